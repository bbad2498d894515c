"""The agent processes that are running now: at most one run for each task, and those that are still ending.

This is the only writer of a record's `ProcessState`.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

from cockpit_server.core.background import Background
from cockpit_server.core.observers import Observers
from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.host import messages
from cockpit_server.host.agents.events import AgentEvent, Exited
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import Failed, Packet
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks.hosts import HostConnection, Hosts, RunGoneError
from cockpit_server.tasks.launcher import Launcher
from cockpit_server.tasks.listener import AgentListener
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.run import AgentRun, RunState
from cockpit_server.tasks.screens import Screens

log = logging.getLogger(__name__)


class IpcFolders(Protocol):
    def serve(self, task_id: str, is_new: bool = True) -> Path: ...

    def remove(self, task_id: str) -> None: ...


class AgentRuns:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        mailbox: Mailbox,
        hosts: Hosts,
        launcher: Launcher,
        screens: Screens,
        ipc_folders: IpcFolders,
        new_listener: Callable[[AgentRun], AgentListener],
        now: Clock,
    ) -> None:
        self.replied = Observers[[TaskRecord, messages.Call, messages.Replied]]()
        self.lost: set[str] = set()  # the tasks whose run had no host when this server came
        self._store, self._registry, self._mailbox, self._hosts = store, registry, mailbox, hosts
        self._launcher, self._screens, self._ipc_folders = launcher, screens, ipc_folders
        self._new_listener, self._now = new_listener, now
        self._runs: dict[str, AgentRun] = {}  # by task
        self._newest: dict[str, AgentRun] = {}  # by task, until it has ended
        self._hosted: dict[str, AgentRun] = {}  # by id
        self._listeners: dict[str, AgentListener] = {}
        self._launches: dict[AgentRun, asyncio.Task[None]] = {}
        self._background = Background()
        hosts.hear = self._hear
        hosts.swept.add(self._forget_runs_of)

    def __iter__(self) -> Iterator[AgentRun]:
        """Every run that a host holds."""
        return iter(list(self._hosted.values()))

    def __contains__(self, record: TaskRecord) -> bool:
        return record.id in self._runs

    def running(self, record: TaskRecord) -> AgentRun | None:
        """The task's run, once its agent has started."""
        return self._runs.get(record.id) if record.has_process else None

    def with_processes(self, record: TaskRecord) -> list[AgentRun]:
        """Its run from the moment that a host has it, and those that have yet to end."""
        return [run for run in self._hosted.values() if run.record is record]

    def is_outdated(self, record: TaskRecord) -> bool:
        run = self._runs.get(record.id)
        return bool(run and run.host and self._hosts.is_outdated(run.host))

    def silence(self, record: TaskRecord) -> float:
        run = self._runs.get(record.id)
        return time.monotonic() - run.last_heard if run else 0

    async def start(self, record: TaskRecord) -> None:
        """Raises what kept the agent from starting. Returns without a process if the run was stopped meanwhile."""
        if (run := self._runs.get(record.id)) is None:
            run, record.asleep = AgentRun(record, self._store), False
            run.previous = self._newest.get(record.id)
            self._launches[run] = self._background.start(self._launch(run))
            self._runs[record.id] = self._newest[record.id] = run
        if launch := self._launches.get(run):
            await asyncio.wait([launch])
            if not launch.cancelled():
                launch.result()
        await run.started.wait()
        if run.state.start_failure:
            raise run.state.start_failure.error()

    def stop(self, record: TaskRecord) -> None:
        """From now on the run is not heard. Its processes end once that is on disk."""
        if run := self._runs.pop(record.id, None):
            record.has_process, run.state.is_ending = False, True
            self._mailbox.mark_all(record, Receipt.SENDING, Receipt.UNCONFIRMED, "agent_stopped")
            self._registry.save(record)
            run.started.set()
            if launch := self._launches.get(run):
                launch.cancel()
            if run.host:
                run.save()
                self._store.after_commit(partial(run.send, messages.End()))
            else:
                self._background.start(self._give_up(run))

    def abandon(self, record: TaskRecord, counts_as_started: bool) -> None:
        """Stop the run, or forget one that ended with its host."""
        self.stop(record)
        record.has_process = False
        record.has_started |= counts_as_started

    def set_asleep(self, record: TaskRecord, is_asleep: bool = True) -> None:
        record.asleep = is_asleep

    def forget_exit(self, record: TaskRecord) -> None:
        record.exit_code = None

    async def stopped(self, record: TaskRecord) -> None:
        if (run := self._newest.get(record.id)) and run.state.is_ending:
            await run.ended.wait()

    async def all_stopped(self) -> None:
        for run in list(self._newest.values()):
            await run.ended.wait()

    async def close(self) -> None:
        await self._background.cancel()

    # Taking over from the last server

    async def load(self) -> None:
        for run_id, body in await self._store.read("SELECT id, body FROM runs"):
            state = RunState.model_validate_json(body)
            record, host = self._registry.records.get(state.task_id), self._hosts.by_id.get(state.host_id)
            state.is_ending |= record is not None and record.completed_at is not None  # it stands in for a damaged task
            if record and host and (state.is_ending or state.start_failure or run_id in host.runs):
                await self._adopt(AgentRun(record, self._store, run_id, state), host)
                continue
            if host is None and not state.is_ending:  # else it was to end, or the host was never told to start it
                self.lost.add(state.task_id)
            self._store.write("DELETE FROM runs WHERE id = ?", run_id)
        self._store.write("DELETE FROM run_calls WHERE run_id NOT IN (SELECT id FROM runs)")
        for (stored,) in await self._store.read("SELECT packet FROM run_calls ORDER BY number"):
            packet = Packet.decode(stored)
            self._hosted[packet.run].calls[packet.number] = packet.message
            self._hosted[packet.run].send_call(packet.number)  # before any new one, which has a higher number

    def resume(self) -> None:
        """End what the last server wanted ended, and what it had not stored."""
        for run in self:
            if run.state.is_ending:
                run.send(messages.End())
        for host in list(self._hosts.by_id.values()):
            for run_id in host.runs - self._hosted.keys():
                host.send(messages.End(), run_id)
            self.retire_if_empty(host)

    async def _adopt(self, run: AgentRun, host: HostConnection) -> None:
        record = run.record
        run.host, self._hosted[run.id], self._newest[record.id] = host, run, run
        try:
            self._ipc_folders.serve(record.id, is_new=False)
        except OSError as error:  # the task controls that folder, and must not keep every server from starting
            log.warning("%s: its file IPC folder cannot be used: %s", record.id, error)
        run.resources.callback(self._ipc_folders.remove, record.id)
        if run.state.has_terminal:
            self._screens.hand_to(run)
        if not run.state.is_ending:
            self._runs[record.id] = run
            self._listeners[run.id] = self._new_listener(run)
            await self._listeners[run.id].load()
        if record.has_process or run.state.start_failure:
            run.started.set()

    # Starting and ending

    async def _launch(self, run: AgentRun) -> None:
        record = run.record
        await run.after_previous()  # two processes must never share a conversation
        ipc_folder = self._ipc_folders.serve(record.id)
        run.resources.callback(self._ipc_folders.remove, record.id)
        start = await self._launcher.prepare(record, ipc_folder)
        host = await self._hosts.current()
        async with self._screens.lending(record, start) as start:
            if host.is_closed:
                raise RunGoneError
            packet = _encoded(start, run.id)
            record.extra_folders, record.has_cockpit_tools = start.plan.extra_folders, start.facts.has_cockpit_tools
            record.exit_code, run.state.has_terminal = None, start.has_terminal
            self._registry.save(record)
            self._hosted[run.id], self._listeners[run.id] = run, self._new_listener(run)
            run.place(host)
            await self._store.settled()  # a process that no stored run names would start twice
            host.link.send(packet)
            if start.has_terminal:
                self._screens.hand_to(run)
        log.info("%s starts %s in %s", record.id, start.plan.program[0], record.directory)

    async def _give_up(self, run: AgentRun) -> None:
        """End a run that no host has heard of."""
        await asyncio.wait([self._launches[run]])
        await run.after_previous()  # since whoever waits for this run's end counts on that one's too
        self._forget(run)

    def _forget(self, run: AgentRun) -> None:
        self._hosted.pop(run.id, None)
        self._listeners.pop(run.id, None)
        self._launches.pop(run, None)
        if self._newest.get(run.record.id) is run:
            del self._newest[run.record.id]
        for number in list(run.calls):
            self._settle(run, messages.Replied(number, failed=Failed.of(RunGoneError())))
        self._screens.take_from(run)
        run.resources.close()
        run.ended.set()
        run.save()

    def _forget_runs_of(self, host: HostConnection) -> None:
        for run in self:
            if run.host is host:
                self._forget(run)

    def retire_if_empty(self, host: HostConnection) -> None:
        if self._hosts.is_outdated(host) and not (host.commands or any(run.host is host for run in self)):
            self._hosts.retire(host)

    # Hearing

    def _hear(self, packet: Packet) -> None:
        if (run := self._hosted.get(packet.run)) is None:
            return
        match message := packet.message:
            case messages.Replied():
                self._settle(run, message)
            case messages.ScreenCopy():
                self._screens.save(run.record, message)
            case messages.Ended():
                self._hear_end(run, message)
            case Failed():
                log.error("%s: %s", run.record.id, message.message)
            case _ if run.state.is_ending:
                pass
            case messages.Started():
                self._hear_start(run, message)
            case _:
                self._hear_agent(run, message)

    def _hear_start(self, run: AgentRun, started: messages.Started) -> None:
        if started.failed:
            run.state.start_failure = started.failed
            run.save()
        else:
            run.record.has_started = run.record.has_process = True
            self._registry.save(run.record)
        run.started.set()

    def _hear_end(self, run: AgentRun, ended: messages.Ended) -> None:
        if ended.screen:
            self._screens.save(run.record, ended.screen)
        self._forget(run)
        if run.host and self._hosts.is_outdated(run.host):
            self._store.after_commit(partial(self.retire_if_empty, run.host))

    def _hear_agent(self, run: AgentRun, event: AgentEvent) -> None:
        record = run.record
        run.last_heard, record.last_event_at = time.monotonic(), self._now()
        if isinstance(event, Exited):
            log.info("%s exited with status %s", record.id, event.exit_code)
            record.has_started, record.exit_code = True, event.exit_code
            self.stop(record)
        self._listeners[run.id].hear(event)

    def _settle(self, run: AgentRun, replied: messages.Replied) -> None:
        run.settle(replied, lambda call: self.replied.notify(run.record, call, replied))
        self._registry.flush()


def _encoded(start: messages.Start, run_id: str) -> bytes:
    try:
        return Packet(start, run_id).encode()
    except ValueError:
        raise AgentError("Its folder or command is not valid UTF-8.", ErrorReason.START_FAILED) from None
