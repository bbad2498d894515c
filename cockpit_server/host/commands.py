"""The commands that a host runs for the user: worktree set-ups, Fleet gates and hooks.

A command's result is kept until a server ends the command, so it can be asked for again.
"""

import asyncio
import os
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from cockpit_server.host import messages
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.host.processes.spawner import Spawner

LOG_BYTES = 20_000_000
_CHUNK_BYTES = 64 * 1024
_TRUNCATION_MARK = b"\n[... Cockpit cut the middle of this log ...]\n"
_PROGRESS_SECONDS = 0.5


class HostedCommands:
    def __init__(self, spawner: Spawner, scratch: Path) -> None:
        self._spawner, self._scratch = spawner, scratch
        self._by_id: dict[str, _HostedCommand] = {}

    @property
    def keys(self) -> dict[str, str]:
        return {command_id: held.key for command_id, held in self._by_id.items()}

    async def answer(self, command_id: str, query: messages.CommandQuery[Any]) -> object:
        match query:
            case messages.HoldCommand():
                self._by_id[command_id] = _HostedCommand(query.key, query.command)
            case messages.AwaitCommand() if held := self._by_id.get(command_id):
                held.start_once(self._spawner, self._scratch)
                return await held.next_state(query.seen_bytes)
            case messages.EndCommand():
                return await self._end(command_id)
            case _:
                return messages.Gone()
        return None

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, list(self._by_id)))

    async def _end(self, command_id: str) -> CommandState:
        if (held := self._by_id.get(command_id)) is None:
            return CommandState()
        await held.end()
        self._by_id.pop(command_id, None)
        return held.state()


class _HostedCommand:
    def __init__(self, key: str, command: Command) -> None:
        self.key, self._command = key, command
        self._result = CommandState()
        self._output, self._total_bytes = bytearray(), 0
        self._changed = asyncio.Event()
        self._job: asyncio.Task[None] | None = None

    def start_once(self, spawner: Spawner, scratch: Path) -> None:
        if self._job is None:
            self._job = asyncio.create_task(self._run(spawner, scratch))
            self._job.add_done_callback(lambda _: self._changed.set())

    def state(self) -> CommandState:
        return replace(self._result, output=self._output.decode(errors="replace"), total_bytes=self._total_bytes)

    async def next_state(self, seen_bytes: int | None) -> CommandState | messages.Gone:
        assert self._job
        while seen_bytes == self._total_bytes and not self._job.done():
            self._changed.clear()
            await self._changed.wait()
        await asyncio.wait([self._job], timeout=None if seen_bytes is None else _PROGRESS_SECONDS)
        if self._job.cancelled():
            return messages.Gone()
        if self._job.done():
            self._job.result()
        return self.state()

    async def end(self) -> None:
        if self._job:
            if not self._job.cancelling():  # a second time would cut short the ending of its processes
                self._job.cancel()
            await asyncio.wait([self._job])

    async def _run(self, spawner: Spawner, scratch: Path) -> None:
        began = time.monotonic()
        try:
            self._result = CommandState(is_over=True, exit_status=await self._execute(spawner, scratch))
        except TimeoutError:
            self._result = CommandState(is_over=True)
        except (OSError, ValueError) as error:
            self._result = CommandState(is_over=True, start_error=str(error))
        finally:
            self._result = replace(self._result, seconds=time.monotonic() - began)

    async def _execute(self, spawner: Spawner, scratch: Path) -> int:
        command, stdin = self._command, Path(os.devnull)
        argv = ["/bin/sh", "-c", command.script]
        with ExitStack() as stack:
            scratch.mkdir(parents=True, exist_ok=True)
            folder = Path(stack.enter_context(TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)))
            if command.is_program:
                (program := folder / "program").write_text(command.script, encoding="utf-8")
                program.chmod(0o700)
                argv = [str(program)]
            if command.stdin:
                (stdin := folder / "stdin").write_text(command.stdin, encoding="utf-8")
            log = _Log(stack.enter_context(command.log.open("wb", buffering=0))) if command.log else None

            async def listen(stream: asyncio.StreamReader) -> None:
                while chunk := await stream.read(_CHUNK_BYTES):
                    self._keep(chunk)
                    if log:
                        log.add(chunk)
                    await asyncio.sleep(0)  # reading from a full buffer would never yield to other tasks

            if log:
                stack.callback(log.finish)
            group = spawner.process_group(command.directory, command.environment)
            return await run_to_end(group, argv, listen, command.seconds, stdin)

    def _keep(self, chunk: bytes) -> None:
        self._output += chunk
        del self._output[: -self._command.kept_bytes]
        self._total_bytes += len(chunk)
        self._changed.set()


class _Log:
    """Keeps the start and the end of long output. The start is written as it arrives, and the end afterwards."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._tail, self._tail_bytes, self._is_cut = deque[bytes](), 0, False

    def add(self, chunk: bytes) -> None:
        if not self._tail and self._file.tell() < LOG_BYTES // 2:
            with suppress(OSError):  # what a full disk does not take is tried again at the end
                chunk = chunk[self._file.write(chunk) :]
        if chunk:
            self._tail.append(chunk)
            self._tail_bytes += len(chunk)
        while self._tail_bytes > LOG_BYTES // 2:
            self._tail_bytes, self._is_cut = self._tail_bytes - len(self._tail.popleft()), True

    def finish(self) -> None:
        with suppress(OSError):
            self._file.write(_TRUNCATION_MARK * self._is_cut + b"".join(self._tail))
