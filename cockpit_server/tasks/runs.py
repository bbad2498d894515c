"""The agent processes that are running now: at most one run for each task.

This is the only writer of a record's `ProcessState`. The caller saves the record.
"""

import asyncio
import logging
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, AsyncExitStack
from functools import partial
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.store.events import Clock
from cockpit_server.host.agents.events import AgentEvent, Exited, TurnEnded
from cockpit_server.host.agents.runtime import Runtime
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.tasks.launcher import Launcher
from cockpit_server.tasks.listener import AgentListener
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)

# Serves a task's file IPC folder for as long as the context lasts.
IpcFolders = Callable[[str], AbstractContextManager[Path]]


class AgentRun:
    def __init__(self, record: TaskRecord) -> None:
        self.record = record
        self.listener: AgentListener | None = None
        self.starting: asyncio.Task[None] | None = None
        self.last_heard = time.monotonic()
        self.resources = AsyncExitStack()


class AgentRuns:
    def __init__(
        self,
        launcher: Launcher,
        mailbox: Mailbox,
        ipc_folders: IpcFolders,
        new_listener: Callable[[TaskRecord, Runtime], AgentListener],
        now: Clock,
    ) -> None:
        self._launcher = launcher
        self._mailbox = mailbox
        self._ipc_folders = ipc_folders
        self._new_listener = new_listener
        self._now = now
        self._runs: dict[str, AgentRun] = {}
        self._endings: dict[str, asyncio.Task[None]] = {}
        self._background = Background()

    def runtime(self, record: TaskRecord) -> Runtime | None:
        """The task's agent, once it has started."""
        run = self._runs.get(record.id)
        return run.listener.runtime if run and run.listener and record.has_process else None

    def silence(self, record: TaskRecord) -> float:
        run = self._runs.get(record.id)
        return time.monotonic() - run.last_heard if run else 0

    async def start(self, record: TaskRecord) -> None:
        """Raises what kept the agent from starting. Returns without a runtime if the run was stopped meanwhile."""
        if record.id not in self._runs:
            run = self._runs[record.id] = AgentRun(record)
            record.asleep = False
            run.starting = self._background.start(self._start(run, self._endings.get(record.id)))
        starting = self._runs[record.id].starting
        assert starting
        await asyncio.wait([starting])
        if not starting.cancelled():
            starting.result()

    def stop(self, record: TaskRecord) -> None:
        """From now on the run is not heard. Its processes end in the background; the caller saves the record."""
        if run := self._runs.pop(record.id, None):
            record.has_process = False
            self._mailbox.mark_all(record, Receipt.SENDING, Receipt.UNCONFIRMED, "agent_stopped")
            ending = self._endings[record.id] = self._background.start(self._end(run, self._endings.get(record.id)))
            ending.add_done_callback(partial(self._forget_ending, record.id))

    def abandon(self, record: TaskRecord, counts_as_started: bool) -> None:
        """Stop the run, or forget one that ended with an earlier server."""
        self.stop(record)
        record.has_process = False
        record.has_started |= counts_as_started

    def set_asleep(self, record: TaskRecord, is_asleep: bool = True) -> None:
        record.asleep = is_asleep

    def forget_exit(self, record: TaskRecord) -> None:
        record.exit_code = None

    async def stopped(self, record: TaskRecord) -> None:
        if ending := self._endings.get(record.id):
            await asyncio.wait([ending])

    async def close(self) -> None:
        for run in list(self._runs.values()):
            self.stop(run.record)
        await self._background.join()

    async def _start(self, run: AgentRun, previous_ending: asyncio.Task[None] | None) -> None:
        record, resources, screens = run.record, run.resources, self._launcher.screens
        if previous_ending:
            await asyncio.wait([previous_ending])  # two processes must never share a conversation
        scratch = tempfile.TemporaryDirectory(dir=self._launcher.home.scratch, ignore_cleanup_errors=True)
        launch = await self._launcher.prepare(
            record, Path(resources.enter_context(scratch)), resources.enter_context(self._ipc_folders(record.id))
        )
        record.extra_folders = tuple(launch.extra_folders)
        if launch.screen:
            resources.callback(screens.detach, record)
        runtime = record.interface.load()(launch, partial(self._hear, run))
        run.listener = self._new_listener(record, runtime)
        resources.push_async_callback(runtime.close)
        resources.push_async_callback(launch.process_group.end)
        record.exit_code = None
        await runtime.start()
        if self._runs.get(record.id) is run:
            log.info("%s started %s in %s", record.id, launch.program[0], record.directory)
            record.has_started = record.has_process = True

    async def _end(self, run: AgentRun, previous_ending: asyncio.Task[None] | None) -> None:
        assert run.starting
        run.starting.cancel()
        await asyncio.wait(filter(None, [run.starting, previous_ending]))
        await run.resources.aclose()

    def _forget_ending(self, task_id: str, ending: asyncio.Task[None]) -> None:
        if self._endings.get(task_id) is ending:
            del self._endings[task_id]

    def _hear(self, run: AgentRun, event: AgentEvent) -> None:
        record = run.record
        if self._runs.get(record.id) is not run or run.listener is None:
            return
        run.last_heard, record.last_event_at = time.monotonic(), self._now()
        if isinstance(event, Exited):
            log.info("%s exited with status %s", record.id, event.exit_code)
            record.has_started, record.exit_code = True, event.exit_code
            self.stop(record)
        if isinstance(event, TurnEnded | Exited):
            self._launcher.screens.save(record)  # with the report that quotes it
        run.listener.hear(event)
