"""A child process that reads and writes one JSON object a line, and the errors that it reports."""

import asyncio
import itertools
import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from cockpit_server.host.agents.events import Exited
from cockpit_server.host.agents.runtime import AgentError, KeepPace, let_others_run
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol import limits
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.text import plain

Json = dict[str, Any]

CALL_SECONDS = 60.0
STDERR_BYTES = 4096
_BUFFER_BYTES = 256 * 1024  # This is small, so that an agent that writes too fast has to wait.
_DRAIN_SECONDS = 1.0
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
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
        r"|not (signed|logged) in|please (sign|log) in|authentication failed|api.key.not.valid"
    ),
}

log = logging.getLogger(__name__)


class RefusedError(AgentError):
    """The agent answered a call with an error."""

    def __init__(self, message: str, error: Json | None = None) -> None:
        super().__init__(message)
        self.error = error or {}  # The whole error, if the protocol sends more than a message.


class _Pipes(asyncio.SubprocessProtocol):
    """A child's output as streams. Unlike `asyncio.subprocess.Process`, it reports an exit while the pipes are open."""

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(_BUFFER_BYTES)
        self.stderr = asyncio.StreamReader(_BUFFER_BYTES)
        self.exited = asyncio.Event()
        self._streams = {1: self.stdout, 2: self.stderr}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        for fd, stream in self._streams.items():
            pipe = self._process.get_pipe_transport(fd)
            assert pipe
            stream.set_transport(pipe)  # The stream pauses the pipe while its buffer is full.

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._streams[fd].feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if stream := self._streams.get(fd):
            if exc:
                stream.set_exception(exc)
            else:
                stream.feed_eof()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._process.close()  # Nobody else closes it if the start was cancelled.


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
        self._process: asyncio.SubprocessTransport | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._call_ids = itertools.count(1)
        self._calls: dict[str, asyncio.Future[Json]] = {}
        self._stderr = b""
        self._exit_message = f"{label} is not running."
        self.on_error_line: Callable[[str], None] | None = None
        self.is_running = False
        self.is_starting = False  # The start as a whole then has a time limit, and a call has none.

    async def start(
        self, process_group: ProcessGroup, argv: Sequence[str], extra_environment: Mapping[str, str] | None = None
    ) -> None:
        pipes = _Pipes()
        try:
            self._process = await process_group.spawn_with_protocol(argv, extra_environment, pipes)
        except OSError as error:
            raise AgentError(f"{self._label} could not be started: {error}", ErrorReason.START_FAILED) from error
        self.is_running = True
        self._watcher = asyncio.create_task(self._watch(self._process, pipes))

    async def close(self) -> None:
        self._end_calls()
        if self._watcher:
            await asyncio.wait([self._watcher], timeout=_DRAIN_SECONDS)  # lets asyncio reap the process
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        if self._process:
            self._process.close()

    @property
    def error_output(self) -> str:
        """Its end, if it is long."""
        return plain(self._stderr.decode(errors="replace")).strip()

    def write(self, message: Mapping[str, object]) -> None:
        if not (self.is_running and self._process):
            raise self.gone()
        stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        stdin.write(json.dumps(message).encode() + b"\n")

    async def call(self, name: str, message_with_id: Callable[[str], Mapping[str, object]]) -> Json:
        """Send a message, and wait until `on_message` passes its id to `resolve` or `refuse`."""
        call_id = str(next(self._call_ids))
        self.write(message_with_id(call_id))
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._calls[call_id] = reply
        try:
            async with asyncio.timeout(None if self.is_starting else CALL_SECONDS):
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

    async def _watch(self, process: asyncio.SubprocessTransport, pipes: _Pipes) -> None:
        readers = [
            asyncio.create_task(self._read_messages(process, pipes.stdout)),
            asyncio.create_task(self._read_stderr(pipes.stderr)),
        ]
        try:
            await pipes.exited.wait()
            self._keep_pace, keep_pace = let_others_run, self._keep_pace  # The output can no longer grow.
            await keep_pace()
            # A grandchild may hold the pipes open. What has arrived by then is still handed on, however long it takes.
            await asyncio.wait(readers, timeout=_DRAIN_SECONDS)
            process.close()
            await asyncio.wait(readers)
        finally:
            for reader in readers:
                reader.cancel()
        exit_code = process.get_returncode()
        assert exit_code is not None
        output = self.error_output
        self._exit_message = output or f"{self._label} exited with status {exit_code}."
        self._end_calls()
        self._on_exit(Exited(exit_code, output))

    async def _read_messages(self, process: asyncio.SubprocessTransport, stdout: asyncio.StreamReader) -> None:
        try:
            while line := await _read_line(stdout):
                self._dispatch(line)
                # Reading from a full buffer never yields, so other tasks get their turn here.
                await self._keep_pace()
        except ValueError:
            # The lost line may be one that the agent waits on, so the run cannot go on.
            limit = limits.AGENT_LINE_BYTES // limits.MIB
            self._stderr += f"\n{self._label} wrote a line of more than {limit} MiB and was stopped.".encode()
            with suppress(ProcessLookupError):
                process.kill()

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(STDERR_BYTES * 16):
            if self.on_error_line:
                for line in (self._stderr.rpartition(b"\n")[2] + chunk).split(b"\n")[:-1]:
                    self.on_error_line(plain(line.decode(errors="replace")))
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
        if _SURROGATE_ESCAPE.search(line):  # A lone surrogate can be neither stored nor shown.
            message = json.loads(json.dumps(message, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def classify_error(error: str) -> ErrorReason | None:
    """For an error that has no code. Never apply this to a reply or to a tool's output, which may say anything."""
    return next(
        (reason for reason, pattern in _ERROR_PATTERNS.items() if re.search(pattern, error, re.IGNORECASE)), None
    )
