"""A link is the connection to one other machine. It runs over SSH, or for a paired device over HTTPS.

The HTTPS link is in `https`, so that a CLI that uses only SSH does not load aiohttp.
"""

import asyncio
import itertools
import json
import re
from abc import ABC, abstractmethod
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from cockpit_server.core.store.feed import Reader
from cockpit_server.core.timers import Timers
from cockpit_server.protocol import limits
from cockpit_server.protocol.devices import host_unreachable
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line

CONNECT_SECONDS = 10
NO_SERVER = b"0"
# Nobody can answer a prompt, and a dead link must be noticed. Everything else comes from the user's SSH configuration.
_SSH = [
    *("ssh", "-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oRemoteCommand=none"),
    *(f"-oConnectTimeout={CONNECT_SECONDS}", "-oServerAliveInterval=5", "-oServerAliveCountMax=3"),
]
# This is the only text that a remote shell sees. Its PATH seldom has `cockpit`, so this adds the server's `bin` folder.
_BRIDGE = """sh -c 'PATH="${COCKPIT_HOME:-$HOME/.cockpit}/bin:$PATH"; exec cockpit bridge'"""
_LINE = re.compile(rb"cockpit (\d+) ?")
_NOT_AUTHENTICATED = re.compile(r"Permission denied \(|Host key verification failed|Too many authentication failures")
_COMMAND_NOT_FOUND = 127
_IDLE_SECONDS = 600


class LinkCutError(Exception):
    """The call was sent, and its answer did not come."""


@dataclass(frozen=True)
class Request:
    path: str
    fields: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


class Link(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_open = True

    @abstractmethod
    def _exchange(self, request: Request) -> AsyncGenerator[bytes, None]:
        """The HTTP status, then each line of the answer. If the link is cut, they end without an error."""

    @abstractmethod
    async def close(self) -> None: ...

    async def call(self, request: Request) -> Any:
        async with aclosing(await self._begin(request)) as lines:
            return (await _next_json(lines))["data"]

    async def follow(self, request: Request) -> AsyncGenerator[Any, None]:
        return _items(await self._begin(request))

    async def _begin(self, request: Request) -> AsyncGenerator[bytes, None]:
        lines = self._exchange(request)
        if (status := await anext(lines, None)) == b"200":
            return lines
        async with aclosing(lines):
            if status == NO_SERVER:
                raise host_unreachable(self.name, "Cockpit is not running there. Run `cockpit serve --detach` on it")
            refusal = await _next_json(lines)
        raise CockpitError.from_json(refusal)


async def _next_json(lines: AsyncGenerator[bytes, None]) -> Any:
    try:
        return json.loads(await anext(lines, b""))
    except ValueError:
        raise LinkCutError from None


async def _items(lines: AsyncGenerator[bytes, None]) -> AsyncGenerator[Any, None]:
    async with aclosing(lines):
        while True:
            try:
                yield await _next_json(lines)
            except LinkCutError:
                return


class SshLink(Link):
    """One `ssh` process, which runs `cockpit bridge` on the host. That command documents the format of the lines."""

    def __init__(self, name: str, process: Process) -> None:
        super().__init__(name)
        self._process = process
        self._ids = itertools.count()
        self._answers: dict[int, Reader[bytes]] = {}
        self._timers = Timers(lambda: datetime.now(UTC))
        self._stderr_tail = b""
        self._jobs = [asyncio.create_task(self._read_stdout()), asyncio.create_task(self._read_stderr())]

    @classmethod
    async def start(cls, name: str, host: str, environment: Mapping[str, str]) -> Self:
        """This does not use the spawner, which a CLI lacks. ssh exits anyway when its input closes."""
        try:
            process = await asyncio.create_subprocess_exec(
                *(*_SSH, "--", host, _BRIDGE),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env={name: value for name, value in environment.items() if not name.startswith("AGI_COCKPIT_")},
                cwd="/",
                start_new_session=True,
                limit=limits.AGENT_LINE_BYTES,
            )
        except OSError as error:
            raise host_unreachable(name, f"`ssh` does not run here ({error.strerror}). Install OpenSSH") from None
        return cls(name, process)

    async def exit_error(self) -> CockpitError:
        await asyncio.wait(self._jobs, timeout=1)  # a ProxyCommand or a shared master may hold the pipes open
        await self.close()
        last_line = self._stderr_tail.decode(errors="replace").strip().rpartition("\n")[2]
        cause = one_line(last_line, 300).removeprefix("ssh: ").rstrip(".")
        if _NOT_AUTHENTICATED.search(self._stderr_tail.decode(errors="replace")):
            advice = "`ssh` must log in there without asking anything"
            return CockpitError(Code.AUTHENTICATION_FAILED, f"Cannot log in to {self.name}: {cause}. {advice}.")
        if self._process.returncode == _COMMAND_NOT_FOUND:
            return host_unreachable(
                self.name, "it has no `cockpit`. Install it, and run `cockpit serve --detach` there"
            )
        return host_unreachable(self.name, f"{cause or 'the link was cut'}. Check the host, port and network")

    async def close(self) -> None:
        self._disconnect()
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)

    async def _exchange(self, request: Request) -> AsyncGenerator[bytes, None]:
        if not self.is_open:
            return
        number = next(self._ids)
        answer = self._answers[number] = Reader()
        try:
            self._send(id=number, path=request.path, headers=request.headers, body=json.dumps(request.fields))
            async for line in answer:
                yield line
        finally:
            self._end_request(number)

    def _end_request(self, number: int) -> None:
        if answer := self._answers.pop(number, None):
            answer.end()
            self._send(id=number)

    def _send(self, **line: object) -> None:
        assert self._process.stdin
        self._timers.cancel("idle")
        if self.is_open:
            self._process.stdin.write(json.dumps(line).encode() + b"\n")
            if not self._answers:
                self._timers.after("idle", _IDLE_SECONDS, self._disconnect)

    async def _read_stdout(self) -> None:
        assert self._process.stdout
        with suppress(ValueError):  # a line past the limit
            async for line in self._process.stdout:
                if (found := _LINE.match(line)) and (answer := self._answers.get(int(found[1]))):
                    text = line[found.end() :].rstrip(b"\n")
                    if not (text and answer.offer(text, len(text))):  # the answer has ended, or its reader lags
                        self._end_request(int(found[1]))
        self.is_open = False
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)  # for its exit status
        self._disconnect()

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(4096):
            self._stderr_tail = (self._stderr_tail + chunk)[-4096:]

    def _disconnect(self) -> None:
        assert self._process.stdin
        self.is_open = False
        for number in list(self._answers):
            self._end_request(number)
        self._process.stdin.close()
        with suppress(ProcessLookupError):
            self._process.terminate()
