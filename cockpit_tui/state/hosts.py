"""Show the tasks of other machines. Each host has its own event feed, and a call goes to the host that owns its id."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

from cockpit_server.protocol.asks import AskStatus
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.devices import PAUSE_AFTER_REFUSAL_SECONDS, RETRY_SECONDS, Device, host_not_supported
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import (
    AskCreated,
    AskResolved,
    Event,
    FleetRunChanged,
    TaskChanged,
    TaskEvent,
    TaskRemoved,
    UsageRecorded,
)
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.devices import GetIdentity, WatchDevices
from cockpit_server.protocol.operations.server import FollowEvents, GetSnapshot, Snapshot
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.navigation import Navigation
from cockpit_tui.state.server_state import Change, ServerState
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import RemoteTask, host_of

FIRST_RETRY_SECONDS = 0.25
_ID_FIELDS = ("task_id", "ask_id", "branch_from", "parent_task_id", "run_id", "crew")
# These calls cannot go to another host: they use this machine's terminal, rules, projects, rooms or Crews.
_LOCAL_CALLS = ("pane.", "rules.", "task.project.", "talk.", "crew.")


class Hosts:
    def __init__(
        self, client: Client, state: ServerState, navigation: Navigation, environment: Mapping[str, str]
    ) -> None:
        self.offline: dict[str, str] = {}  # the reason, by host alias
        self.changed = Signal[[]]()
        self._client = client
        self._state = state
        self._navigation = navigation
        self._environment = dict(environment)
        # By id. Entries are never dropped, because a dismissed task can be restored.
        self._host_of: dict[str, str] = {}
        # The alias for each server's run id, because two aliases may lead to the same server.
        self._shown_as: dict[str, str] = {}
        self._has_reloaded = asyncio.Event()
        self._forwarded: Snapshot | None = None
        client.route = self._route
        state.changed.subscribe(self._handle_change)

    @property
    def online(self) -> list[str]:
        return sorted(set(self._shown_as.values()) - self.offline.keys())

    def client_of(self, host: str | None) -> Client:
        """The client for a call that names no id. None means this machine."""
        return self._client.on_host(host=host, environment=self._environment) if host else self._client

    def adopt(self, task: Task, host: str) -> Task:
        """Register a task that was just created on `host`, so that it can be opened before the feed reports it."""
        self._host_of[task.id] = host
        return RemoteTask.of(task, host)

    async def run(self) -> None:
        """Restart all feeds whenever this machine's snapshot is loaded, because that replaces the whole state."""
        while await self._has_reloaded.wait():
            self._has_reloaded.clear()
            for host in {*self.offline, *self._shown_as.values()}:
                self._forget(host)
            async with asyncio.TaskGroup() as group:
                following = group.create_task(self._follow_devices())
                await self._has_reloaded.wait()
                following.cancel()

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot) and change is not self._forwarded:
            self._has_reloaded.set()

    def _route(self, call: Call[Any]) -> dict[str, Any] | None:
        named = call.task if isinstance(call, Delegate) else call
        ids = (getattr(named, field, None) or "" for field in _ID_FIELDS)
        host = next(filter(None, map(self._host_of.get, ids)), None)
        if host is None:
            return None
        if call.op.startswith(_LOCAL_CALLS):
            raise host_not_supported("That")
        if host in self.offline:  # fail at once instead of after a timeout
            raise CockpitError(Code.HOST_UNREACHABLE, self.offline[host])
        return {"host": host}

    async def _follow_devices(self) -> None:
        feeds: dict[str, tuple[Device, asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as group:
            try:
                async for devices in self._client.follow(WatchDevices()):
                    for alias, (device, feed) in list(feeds.items()):
                        if device not in devices:
                            self._forget(alias)
                        # A change to the devices is a reason to retry a failed feed at once.
                        if device not in devices or alias in self.offline or feed.done():
                            feeds.pop(alias)[1].cancel()
                    for device in devices:
                        if device.alias not in feeds:
                            feeds[device.alias] = device, group.create_task(self._feed(device.alias))
            except CockpitError as error:
                if error.code == Code.DEVICES_FILE_INVALID:  # the header already reports a lost server
                    self._set_offline("devices", error.message)

    async def _feed(self, host: str) -> None:
        remote, backoff = self.client_of(host), Backoff.doubling(FIRST_RETRY_SECONDS, RETRY_SECONDS)
        while True:
            try:
                if not await self._is_new(host, remote):
                    return self._forget(host)
                snapshot = await remote.call(GetSnapshot())
                self._load(host, snapshot)
                backoff.reset()
                async with aclosing(remote.follow(FollowEvents(since=snapshot.cursor))) as events:
                    async for event in events:
                        self._apply(host, event)
            except CockpitError as error:
                if error.code != Code.EVENTS_EXPIRED:
                    self._mark_offline(host, error.message)
                if error.code == Code.AUTHENTICATION_FAILED:
                    backoff.failures = len(backoff.delays)  # any later failure waits for the longest delay
                    await asyncio.sleep(PAUSE_AFTER_REFUSAL_SECONDS)
                    continue
            await asyncio.sleep(backoff.next_delay())

    async def _is_new(self, host: str, remote: Client) -> bool:
        own, other = await self._client.call(GetIdentity()), await remote.call(GetIdentity())
        return other.run != own.run and self._shown_as.setdefault(other.run, host) == host

    def _load(self, host: str, snapshot: Snapshot) -> None:
        self._set_offline(host, None)
        self._clear(host, kept={task.id for task in snapshot.tasks} | {ask.id for ask in snapshot.asks})
        for task in snapshot.tasks:
            self._apply(host, TaskChanged(task_id=task.id, task=task))
        for ask in snapshot.asks:
            self._apply(host, AskCreated(task_id=ask.task_id, ask=ask))
        if host_of(self._navigation.task) == host:  # make the open task's views subscribe again
            self._forwarded = snapshot
            self._state.changed.emit(snapshot)

    def _apply(self, host: str, event: Event) -> None:
        if isinstance(event, FleetRunChanged):
            self._state.apply(event)
        if not isinstance(event, TaskEvent) or isinstance(event, UsageRecorded):
            return
        self._host_of[event.task_id] = host
        if isinstance(event, TaskChanged):
            event.task = RemoteTask.of(event.task, host)
            self._host_of |= dict.fromkeys(filter(None, [event.task.fleet_run_id, event.task.kept_by]), host)
        elif isinstance(event, AskCreated):
            self._host_of[event.ask.id] = host
        self._state.apply(event)

    def _mark_offline(self, host: str, cause: str) -> None:
        if self.offline.get(host) != cause:
            self._set_offline(host, cause)
            tasks = self._tasks_of(host)
            self._clear(host, kept={task.id for task in tasks})
            for task in tasks:
                self._state.apply(TaskChanged(task_id=task.id, task=task.offline(cause)))

    def _forget(self, host: str) -> None:
        self._set_offline(host, None)
        self._shown_as = {run: alias for run, alias in self._shown_as.items() if alias != host}
        self._clear(host, kept=set())

    def _clear(self, host: str, kept: set[str]) -> None:
        for ask in list(self._state.asks.values()):
            if self._host_of.get(ask.id) == host and ask.id not in kept:
                self._state.apply(AskResolved(task_id=ask.task_id, ask_id=ask.id, status=AskStatus.CLOSED))
        for task in self._tasks_of(host):
            if task.id not in kept:
                self._state.apply(TaskRemoved(task_id=task.id))

    def _tasks_of(self, host: str) -> list[RemoteTask]:
        return [task for task in self._state.tasks.values() if isinstance(task, RemoteTask) and task.host == host]

    def _set_offline(self, host: str, cause: str | None) -> None:
        self.offline.pop(host, None)
        if cause:
            self.offline[host] = cause
        self.changed.emit()
