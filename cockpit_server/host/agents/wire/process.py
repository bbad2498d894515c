"""A child process that speaks one JSON object a line."""

import asyncio
import itertools
import json
import logging
import re
from asyncio.subprocess import Process
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from cockpit_server.host.agents.events import Exited
from cockpit_server.host.agents.runtime import AgentError, KeepPace, let_others_run
from cockpit_server.host.processes.spawner import Family
from cockpit_server.protocol import limits
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.text import plain

Json = dict[str, Any]

CALL_SECONDS = 60.0
STDERR_BYTES = 4096
_BUFFER_BYTES = 256 * 1024  # small, so that an agent which floods has to wait
_DRAIN_SECONDS = 1.0
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")

log = logging.getLogger(__name__)


class RefusedError(AgentError):
    """The agent answered a call with an error."""

    def __init__(self, message: str, error: Json | None = None) -> None:
        super().__init__(message)
        self.error = error or {}  # as it came, where the protocol has more than a message


class JsonLinesProcess:
    """Hands each message to `on_message` in order, then the end of the process to `on_exit`."""

    def __init__(
        self,
        label: str,
        on_message: Callable[[Json], None],
        on_exit: Callable[[Exited], None],
        keep_pace: KeepPace = let_others_run,
    ) -> None:
        self._label = label
        self._on_message = on_message
        self._on_exit = on_exit
        self._keep_pace = keep_pace
        self._process: Process | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._call_ids = itertools.count(1)
        self._calls: dict[str, asyncio.Future[Json]] = {}
        self._stderr = b""
        self._exit_message = f"{label} is not running."
        self.is_running = False

    async def start(
        self, family: Family, argv: Sequence[str], extra_environment: Mapping[str, str] | None = None
    ) -> None:
        try:
            self._process = await family.spawn(argv, extra_environment, _BUFFER_BYTES)
        except OSError as error:
            raise AgentError(f"{self._label} could not be started: {error}", ErrorReason.START_FAILED) from error
        self.is_running = True
        self._watcher = asyncio.create_task(self._watch(self._process))

    async def close(self) -> None:
        self._end_calls()
        if self._watcher:
            await asyncio.wait([self._watcher], timeout=_DRAIN_SECONDS)  # lets asyncio reap the process
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        if self._process:
            _transport(self._process).close()

    def write(self, message: Json) -> None:
        if not (self.is_running and self._process and self._process.stdin):
            raise self.gone()
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def call(self, name: str, message_with_id: Callable[[str], Json]) -> Json:
        """Send a message, and wait until `on_message` passes its id to `resolve` or `refuse`."""
        call_id = str(next(self._call_ids))
        self.write(message_with_id(call_id))
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._calls[call_id] = reply
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await reply
        except TimeoutError:
            raise AgentError(f"{self._label} did not answer {name} within {CALL_SECONDS:g} seconds.") from None
        finally:
            del self._calls[call_id]

    def resolve(self, call_id: str, result: Json) -> None:
        if (reply := self._calls.get(call_id)) and not reply.done():
            reply.set_result(result)

    def refuse(self, call_id: str, message: str, error: Json | None = None) -> None:
        if (reply := self._calls.get(call_id)) and not reply.done():
            reply.set_exception(RefusedError(message, error))

    async def _watch(self, process: Process) -> None:
        assert process.stdout
        assert process.stderr
        readers = [
            asyncio.create_task(self._read_messages(process, process.stdout)),
            asyncio.create_task(self._read_stderr(process.stderr)),
        ]
        try:
            exit_code = await _exit_code(process)
            self._keep_pace, keep_pace = let_others_run, self._keep_pace  # no flood is left to hold back
            await keep_pace()
            # A grandchild may hold the pipes open. What has arrived by then is still handed on, however long it takes.
            await asyncio.wait(readers, timeout=_DRAIN_SECONDS)
            _transport(process).close()
            await asyncio.wait(readers)
        finally:
            for reader in readers:
                reader.cancel()
        output = plain(self._stderr.decode(errors="replace")).strip()
        self._exit_message = output or f"{self._label} exited with status {exit_code}."
        self._end_calls()
        self._on_exit(Exited(exit_code, output))

    async def _read_messages(self, process: Process, stdout: asyncio.StreamReader) -> None:
        try:
            while line := await _read_line(stdout):
                self._dispatch(line)
                # A full buffer never blocks: let the caller of a call, and other tasks, run between lines.
                await self._keep_pace()
        except ValueError:
            # The lost line may be one that the agent waits on, so the run cannot go on.
            limit = limits.AGENT_LINE_BYTES // limits.MIB
            self._stderr += f"\n{self._label} wrote a line of more than {limit} MiB and was stopped.".encode()
            with suppress(ProcessLookupError):
                process.kill()

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(STDERR_BYTES * 16):
            self._stderr = (self._stderr + chunk)[-STDERR_BYTES:]

    def _dispatch(self, line: bytes) -> None:
        if (message := parse_line(line)) is None:
            log.warning("%s wrote a line that is no JSON object: %r", self._label, line[:200])
            return
        try:
            self._on_message(message)
        except Exception:
            log.exception("A message from %s was not understood: %r", self._label, line[:200])

    def _end_calls(self) -> None:
        self.is_running = False
        for reply in self._calls.values():
            if not reply.done():
                reply.set_exception(self.gone())

    def gone(self) -> AgentError:
        return AgentError(self._exit_message, ErrorReason.PROCESS_EXITED)


async def _read_line(stream: asyncio.StreamReader) -> bytes:
    """Unlike `readline`, it allows a line longer than the stream's buffer."""
    line = bytearray()
    while len(line) <= limits.AGENT_LINE_BYTES:
        if line.endswith(b"\n"):
            return bytes(line)
        try:
            line += await stream.readuntil()
        except asyncio.LimitOverrunError as overrun:
            line += await stream.readexactly(overrun.consumed)
        except asyncio.IncompleteReadError as end:
            return bytes(line + end.partial)
    raise ValueError("The line is too long.")


def parse_line(line: bytes) -> Json | None:
    """None unless it is a JSON object."""
    try:
        message = json.loads(line.decode(errors="replace"))
        if _SURROGATE_ESCAPE.search(line):  # half of a pair can be neither stored nor shown
            message = json.loads(json.dumps(message, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def _transport(process: Process) -> asyncio.SubprocessTransport:
    """`Process` offers no way to close its pipes, or to hear of an exit while they are open."""
    transport: asyncio.SubprocessTransport = process._transport  # type: ignore[attr-defined]
    return transport


async def _exit_code(process: Process) -> int:
    if process.returncode is not None:
        return process.returncode
    exited = asyncio.Event()
    protocol: Any = _transport(process).get_protocol()
    tell_streams = protocol.process_exited

    def process_exited() -> None:
        tell_streams()
        exited.set()

    protocol.process_exited = process_exited
    while process.returncode is None:
        await exited.wait()
    return process.returncode


_ERROR_PATTERNS = {
    ErrorReason.USAGE_LIMIT: (
        r"usage.?limit|insufficient.quota|exceeded your current quota|exhausted your|quota (is |was )?exhausted"
        r"|resource.exhausted.*quota|out of credits|credit balance|payment required"
    ),
    ErrorReason.CONTEXT_FULL: (
        r"context.?(length|window|overflow|is too large)|prompt is too long|maximum prompt length"
    ),
    ErrorReason.SIGNED_OUT: (
        r"(?<![\w:./-])401(?![\w./-])|unauthori[sz]ed|authentication.(required|error)|(invalid|incorrect).api.key"
        r"|not (signed|logged) in|please (pattern|log) in|authentication failed|api.key.not.valid"
    ),
}


def classify_error(error: str) -> ErrorReason | None:
    return next(
        (reason for reason, pattern in _ERROR_PATTERNS.items() if re.search(pattern, error, re.IGNORECASE)), None
    )
