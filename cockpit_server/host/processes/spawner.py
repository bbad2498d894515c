"""Starts processes, and records them first so that a crash leaves none behind."""

import asyncio
import os
import secrets
import signal
import subprocess
import threading
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Container, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ptyprocess import PtyProcess

from cockpit_server.host.processes.sweep import MARKER_VARIABLE, has_detached_member, interrupt, record_root, sweep
from cockpit_server.protocol import limits

_Started = TypeVar("_Started")


class ProcessGroup:
    """The processes of one run of a task, and all that they start. Each one started here leads a new session."""

    def __init__(self, record: Path, directory: Path, environment: Mapping[str, str]) -> None:
        self.directory = directory
        self.environment = {**environment, MARKER_VARIABLE: record.name}
        self._record = record

    async def spawn(self, argv: Sequence[str], extra_environment: Mapping[str, str] | None = None) -> Process:
        """Start a program with all three standard streams piped."""

        async def start() -> Process:
            self._record.touch()
            options = self._options(extra_environment)
            process = await asyncio.create_subprocess_exec(*argv, limit=limits.AGENT_LINE_BYTES, **options)
            record_root(self._record, process.pid)
            return process

        return await _without_interruption(start())

    async def spawn_with_protocol(
        self,
        argv: Sequence[str],
        extra_environment: Mapping[str, str] | None,
        protocol: asyncio.SubprocessProtocol,
    ) -> asyncio.SubprocessTransport:
        """Like `spawn`, for a caller that must close the pipes, or hear of the exit while they are still open."""

        async def start() -> asyncio.SubprocessTransport:
            self._record.touch()
            options = self._options(extra_environment)
            transport, _ = await asyncio.get_running_loop().subprocess_exec(lambda: protocol, *argv, **options)
            record_root(self._record, transport.get_pid())
            return transport

        return await _without_interruption(start())

    def _options(self, extra_environment: Mapping[str, str] | None) -> dict[str, Any]:
        return {
            "cwd": self.directory,
            "env": {**self.environment, **(extra_environment or {})},
            "stdin": PIPE,
            "stdout": PIPE,
            "stderr": PIPE,
            "start_new_session": True,
        }

    def spawn_in_terminal(
        self, argv: Sequence[str], columns: int, rows: int, extra_environment: Mapping[str, str] | None = None
    ) -> PtyProcess:
        """Start a program on a new pseudo-terminal. The caller reaps it."""
        environment = {**self.environment, **(extra_environment or {})}
        # ptyprocess lets any error of exec but an OSError escape in the fork, which would live on as a second server.
        if any(b"\0" in os.fsencode(word) for word in (*argv, *environment, *environment.values())):
            raise ValueError("embedded null byte")
        if any(not name or "=" in name for name in environment):
            raise ValueError("illegal environment variable name")
        self._record.touch()
        process = PtyProcess.spawn(
            list(argv), env=environment, dimensions=(rows, columns), preexec_fn=self._prepare_terminal_child
        )
        record_root(self._record, process.pid, in_terminal=True)
        return process

    def _prepare_terminal_child(self) -> None:
        os.chdir(self.directory)  # With ptyprocess's `cwd`, a missing folder would escape in the fork too.
        # Signals that the server ignores would stay ignored: ctrl+c would do nothing, and `yes | head` complain.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)

    async def has_background_command(self) -> bool:
        return await asyncio.to_thread(has_detached_member, self._record)

    async def interrupt(self) -> None:
        await asyncio.to_thread(interrupt, self._record)

    async def end(self) -> None:
        if self._record.exists():
            await asyncio.to_thread(sweep, [self._record])


async def _without_interruption(start: Coroutine[Any, Any, _Started]) -> _Started:
    """If a start is cancelled half-way, asyncio waits for pipes that a grandchild may hold open for ever."""
    starting = asyncio.create_task(start)
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        await asyncio.wait([starting])  # The process must be on record, so that `end` finds it.
        raise


class Spawner:
    """A server and each host has one. The name of a group's record begins with the id of its spawner."""

    def __init__(self, records: Path, spawner_id: str | None = None) -> None:
        self.id = spawner_id or secrets.token_hex(6)
        self._records = records

    def process_group(self, directory: Path, environment: Mapping[str, str]) -> ProcessGroup:
        return ProcessGroup(self._records / f"{self.id}-{secrets.token_hex(6)}", directory, environment)

    async def end_groups_of(self, spawner_id: str) -> None:
        await _end(list(self._records.glob(f"{spawner_id}-*")))

    async def end_all_but(self, spawner_ids: Container[str]) -> None:
        self._records.mkdir(exist_ok=True)
        await _end([record for record in self._records.iterdir() if record.name.partition("-")[0] not in spawner_ids])


async def _end(records: list[Path]) -> None:
    if records:
        await asyncio.to_thread(sweep, records)


class Detached(NamedTuple):
    pid: int
    exited: asyncio.Event


def start_detached(
    argv: Sequence[str], environment: Mapping[str, str], log: Path, descriptors: Sequence[int] = ()
) -> Detached:
    """Start a server or a host, which outlives this process. asyncio would kill it with its event loop."""
    loop, exited = asyncio.get_running_loop(), asyncio.Event()
    with log.open("ab") as errors:
        process = subprocess.Popen(
            argv,
            env=environment,
            cwd="/",
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=errors,
            pass_fds=descriptors,
            start_new_session=True,
        )

    def reap() -> None:
        process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(exited.set)

    threading.Thread(target=reap, daemon=True).start()
    return Detached(process.pid, exited)
