"""One Chromium process with one identity's folder, and the DevTools protocol that controls it."""

import asyncio
import base64
import json
import os
import shlex
import shutil
from asyncio.subprocess import Process
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from cockpit_server.core.store.feed import Changes
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks

# Chromium reads descriptor 3 and writes 4.
_PIPE_WRAPPER = ("/bin/sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >&2', "browser")
_ANSWER_SECONDS = 60
_LOG_TAIL_BYTES = 400
# What `clear` deletes, within an identity's folder.
PATTERNS_BY_PART = {
    "cookies": ("profile/*/Cookies*", "profile/*/Network/Cookies*"),
    "cache": ("cache", "profile/*/*Cache"),
    "all": ("*",),
}
LOAD_SECONDS = 30
_CLOSE_SECONDS = 10
_MAX_SCREENSHOT_PIXELS = 16_384
_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")),
)
_FLAGS = (
    *("--no-first-run", "--no-default-browser-check", "--no-startup-window", "--window-size=1280,800"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--disable-default-apps", "--disable-domain-reliability", "--disable-breakpad", "--no-pings"),
    "--disable-features=Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,NetworkTimeServiceQuerying"
    ",AimEnabled,AimServerEligibilityEnabled,AimServerRequestOnStartupEnabled,PreconnectToSearch",
    "--gcm-checkin-url=data:,",  # push messaging has no switch that turns it off
    *("--password-store=basic", "--use-mock-keychain"),  # a server has nobody to unlock a keyring for it
)


Json = dict[str, Any]


class DevTools:
    """The protocol runs over a pipe, because a port would be open to every other process."""

    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._ids = count(1)
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._log = b""
        self._loading: set[str] = set()  # ids of frames. A page's main frame has the id of its target.
        self._changes = Changes()
        self.reader = asyncio.create_task(self._read_messages())  # ends when Chromium does

    async def call(self, method: str, session: str | None = None, **parameters: object) -> Json:
        call_id = self.send(method, session, **parameters)
        answer = self._answers[call_id] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([answer, self.reader], timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._answers[call_id]
        if not answer.done():
            log_tail = one_line(self._log.decode(errors="replace"), _LOG_TAIL_BYTES)
            what = f"has ended. {log_tail}" if self.reader.done() else f"did not answer in {_ANSWER_SECONDS} seconds."
            raise CockpitError(Code.BROWSER_FAILED, f"Chromium {what}".strip())
        if error := answer.result().get("error"):
            raise CockpitError(Code.BROWSER_FAILED, f"Chromium refused: {error['message']}.")
        return dict(answer.result()["result"])

    def send(self, method: str, session: str | None = None, **parameters: object) -> int:
        call_id = next(self._ids)
        message = {"id": call_id, "method": method, "params": parameters} | ({"sessionId": session} if session else {})
        if not self._input.is_closing():
            self._input.write(json.dumps(message).encode() + b"\0")
        return call_id

    async def until_loaded(self, frame: str) -> None:
        async for _ in self._changes.each(frame):
            if frame not in self._loading:
                return

    def _on_event(self, event: Json) -> None:
        match event:
            case {"method": "Page.javascriptDialogOpening", "sessionId": session}:  # it would freeze its page
                self.send("Page.handleJavaScriptDialog", session, accept=False)
            case {"method": "Page.frameStartedLoading", "params": {"frameId": frame}}:
                self._loading.add(frame)
            case {"method": "Page.frameStoppedLoading", "params": {"frameId": frame}}:
                self._loading.discard(frame)
                self._changes.announce(frame)

    async def _read_messages(self) -> None:
        log_reader = asyncio.create_task(self._read_log())
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            while True:
                message = json.loads((await self._output.readuntil(b"\0"))[:-1].decode(errors="replace"))
                if answer := self._answers.get(message.get("id")):
                    answer.set_result(message)
                else:
                    self._on_event(message)
        await asyncio.wait([log_reader], timeout=0.5)
        log_reader.cancel()

    async def _read_log(self) -> None:
        while chunk := await self._errors.read(2**16):
            self._log = (self._log + chunk)[-_LOG_TAIL_BYTES:]


@dataclass(frozen=True)
class Page:
    target: str
    session: str


class Chromium:
    def __init__(self, process_group: ProcessGroup, devtools: DevTools) -> None:
        self._process_group, self._devtools = process_group, devtools

    @classmethod
    async def start(cls, tasks: Tasks, folder: Path) -> Self:
        argv = [*_program(tasks), *_FLAGS, f"--user-data-dir={folder}/profile", f"--disk-cache-dir={folder}/cache"]
        if tasks.settings.read_last_good()["browser.headless"]:
            argv += ["--headless", "--disable-gpu"]
        if os.geteuid() == 0:
            argv.append("--no-sandbox")  # it refuses to start as root otherwise
        folder.mkdir(parents=True, exist_ok=True)
        variables = environment.inheritable(None)
        variables.pop("TMPDIR", None)  # it makes a socket there, and ends if that path is over 107 bytes
        process_group = tasks.spawner.process_group(folder, variables)
        chromium = cls(process_group, DevTools(await process_group.spawn([*_PIPE_WRAPPER, *argv])))
        try:
            await chromium._devtools.call("Browser.setDownloadBehavior", behavior="deny")
        except CockpitError:
            await process_group.end()
            raise
        return chromium

    @property
    def has_ended(self) -> bool:
        return self._devtools.reader.done()

    async def stop(self) -> None:
        """Chromium is asked to close before it is killed, because it saves its cookies as it exits."""
        self._devtools.send("Browser.close")
        await asyncio.wait([self._devtools.reader], timeout=_CLOSE_SECONDS)
        await self._process_group.end()

    async def new_page(self) -> Page:
        target = (await self._devtools.call("Target.createTarget", url="about:blank"))["targetId"]
        page = Page(
            target, (await self._devtools.call("Target.attachToTarget", targetId=target, flatten=True))["sessionId"]
        )
        await self._devtools.call("Page.enable", page.session)
        return page

    async def navigate(self, page: Page, url: str) -> bool:
        """Whether the page loaded in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LOAD_SECONDS):
                if error := (await self._devtools.call("Page.navigate", page.session, url=url)).get("errorText"):
                    raise CockpitError(Code.BROWSER_NAVIGATION_FAILED, f"Cannot open {one_line(url, 200)}: {error}.")
                await self._devtools.until_loaded(page.target)
                return True
        return False

    async def pages(self) -> dict[str, tuple[str, str]]:
        """The URL and the title of each page, by target. A Chromium that has ended has no pages."""
        try:
            targets = (await self._devtools.call("Target.getTargets"))["targetInfos"]
        except CockpitError:
            if not self.has_ended:
                raise
            return {}
        return {target["targetId"]: (target["url"], target["title"]) for target in targets}

    async def screenshot(self, page: Page, full_page: bool) -> bytes:
        await self._devtools.call("Page.bringToFront", page.session)
        area = {}
        if full_page:
            size = (await self._devtools.call("Page.getLayoutMetrics", page.session))["cssContentSize"]
            clip = {"x": 0, "y": 0, "scale": 1} | {
                side: min(size[side], _MAX_SCREENSHOT_PIXELS) for side in ("width", "height")
            }
            area = {"clip": clip, "captureBeyondViewport": True}
        return base64.b64decode((await self._devtools.call("Page.captureScreenshot", page.session, **area))["data"])

    def close_page(self, page: Page) -> None:
        self._devtools.send("Target.closeTarget", targetId=page.target)


def _program(tasks: Tasks) -> list[str]:
    configured = tasks.settings.text("browser.command")
    for name, *arguments in [shlex.split(configured)] if configured else [[name] for name in _PROGRAMS]:
        if found := shutil.which(os.path.expanduser(name)):  # noqa: PTH111 - pathlib raises for an unknown user
            return [str(Path(found).absolute()), *arguments]
    raise CockpitError(
        Code.BROWSER_NOT_INSTALLED,
        f"`{configured or _PROGRAMS[0]}` was not found. Install Chromium or Chrome, or set browser.command.",
    )
