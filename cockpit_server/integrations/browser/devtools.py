"""Chromium's DevTools protocol. A pipe, unlike a port, is open to no other process."""

import asyncio
import json
from asyncio.subprocess import Process
from contextlib import suppress
from itertools import count
from typing import Any

from cockpit_server.core.store.feed import Changes
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line

# Chromium reads descriptor 3 and writes 4.
PIPING = ("/bin/sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >&2', "browser")
ANSWER_SECONDS = 60
_KEPT_LOG_BYTES = 400

Json = dict[str, Any]


class DevTools:
    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._ids = count(1)
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._log = b""
        self._loading: set[str] = set()  # frames. A page's main one has the id of its target.
        self._changes = Changes()
        self.listening = asyncio.create_task(self._listen())  # ends when Chromium does

    async def call(self, method: str, session: str | None = None, **parameters: object) -> Json:
        call_id = self.send(method, session, **parameters)
        answer = self._answers[call_id] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([answer, self.listening], timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._answers[call_id]
        if not answer.done():
            said = one_line(self._log.decode(errors="replace"), _KEPT_LOG_BYTES)
            what = f"has ended. {said}" if self.listening.done() else f"did not answer in {ANSWER_SECONDS} seconds."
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

    def _notice(self, event: Json) -> None:
        match event:
            case {"method": "Page.javascriptDialogOpening", "sessionId": session}:  # it would freeze its page
                self.send("Page.handleJavaScriptDialog", session, accept=False)
            case {"method": "Page.frameStartedLoading", "params": {"frameId": frame}}:
                self._loading.add(frame)
            case {"method": "Page.frameStoppedLoading", "params": {"frameId": frame}}:
                self._loading.discard(frame)
                self._changes.announce(frame)

    async def _listen(self) -> None:
        logging = asyncio.create_task(self._keep_log())
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            while True:
                message = json.loads((await self._output.readuntil(b"\0"))[:-1].decode(errors="replace"))
                if answer := self._answers.get(message.get("id")):
                    answer.set_result(message)
                else:
                    self._notice(message)
        await asyncio.wait([logging], timeout=0.5)
        logging.cancel()

    async def _keep_log(self) -> None:
        while chunk := await self._errors.read(2**16):
            self._log = (self._log + chunk)[-_KEPT_LOG_BYTES:]
