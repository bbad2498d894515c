"""One Chromium, with one identity's folder."""

import asyncio
import base64
import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.integrations.browser.devtools import PIPING, DevTools
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks

# What `clear` deletes, within an identity's folder.
PARTS = {
    "cookies": ("profile/*/Cookies*", "profile/*/Network/Cookies*"),
    "cache": ("cache", "profile/*/*Cache"),
    "all": ("*",),
}
LOAD_SECONDS = 30
_CLOSE_SECONDS = 10
_TALLEST = 16_384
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
        chromium = cls(process_group, DevTools(await process_group.spawn([*PIPING, *argv])))
        try:
            await chromium._devtools.call("Browser.setDownloadBehavior", behavior="deny")
        except CockpitError:
            await process_group.end()
            raise
        return chromium

    @property
    def has_ended(self) -> bool:
        return self._devtools.listening.done()

    async def stop(self) -> None:
        """Asked first, because it writes its cookies down as it leaves."""
        self._devtools.send("Browser.close")
        await asyncio.wait([self._devtools.listening], timeout=_CLOSE_SECONDS)
        await self._process_group.end()

    async def new_page(self) -> Page:
        target = (await self._devtools.call("Target.createTarget", url="about:blank"))["targetId"]
        page = Page(
            target, (await self._devtools.call("Target.attachToTarget", targetId=target, flatten=True))["sessionId"]
        )
        await self._devtools.call("Page.enable", page.session)
        return page

    async def go(self, page: Page, url: str) -> bool:
        """Whether the page loaded in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LOAD_SECONDS):
                if error := (await self._devtools.call("Page.navigate", page.session, url=url)).get("errorText"):
                    raise CockpitError(Code.BROWSER_NAVIGATION_FAILED, f"Cannot open {one_line(url, 200)}: {error}.")
                await self._devtools.until_loaded(page.target)
                return True
        return False

    async def pages(self) -> dict[str, tuple[str, str]]:
        """The URL and the title of each, by target. One that has ended has none."""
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
            clip = {"x": 0, "y": 0, "scale": 1} | {side: min(size[side], _TALLEST) for side in ("width", "height")}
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
