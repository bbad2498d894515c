"""The operations on the server as a whole: its snapshot and events, the inbox, what the app shows, and stopping."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from cockpit_server import __version__
from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.store.events import EventLog
from cockpit_server.features.asks import Asks
from cockpit_server.features.talk.service import Rooms
from cockpit_server.protocol.attention import NeedKind, in_order, needs_of
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import Event, RoomSelected, Selection, ServerOutdated, TaskSelected
from cockpit_server.protocol.home import Lifetime
from cockpit_server.protocol.operation import Call, Role
from cockpit_server.protocol.operations.inbox import Counts, GetCounts, GetInbox, Inbox
from cockpit_server.protocol.operations.lifecycle import SelectTask
from cockpit_server.protocol.operations.server import (
    AwaitIdle,
    FollowEvents,
    GetServerInfo,
    GetSnapshot,
    RestartServer,
    ServerInfo,
    Snapshot,
    StopServer,
)
from cockpit_server.protocol.operations.talk import SelectRoom
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)
# An upgrade is noticed by this file's time. An installer rewrites every file, even if the version stays the same.
INSTALLED_FILE = Path(__file__)


class Stopping(asyncio.Event):
    """Once it is set, whoever holds the server should leave its context."""

    def __init__(self, lifetime: Lifetime) -> None:
        super().__init__()
        self.lifetime = lifetime
        self.is_restart = False  # the agents go on, for the next server


class Installation:
    def __init__(self, events: EventLog) -> None:
        self.is_outdated = False
        self._events = events
        self._at_start = _installed_at()

    async def check_for_upgrade(self, call: Call[Any], caller: Caller) -> None:
        if not self.is_outdated and _installed_at() != self._at_start:
            self.is_outdated = True
            log.warning("Another version has been installed. `cockpit restart` switches to it.")
            self._events.append(ServerOutdated())


def _installed_at() -> int | None:
    try:
        return INSTALLED_FILE.stat().st_mtime_ns
    except FileNotFoundError:
        return None


@dataclass
class Overview:
    tasks: Tasks
    asks: Asks
    rooms: Rooms
    stopping: Stopping
    installation: Installation
    services: Mapping[str, Callable[[], bool]]
    autoruns_needing_attention: set[str] = field(default_factory=set)
    open_apps: int = 0
    pending_selection: Selection | None = None

    def info(self) -> ServerInfo:
        return ServerInfo(
            version=__version__,
            pid=os.getpid(),
            home=str(self.tasks.home.path),
            cursor=self.tasks.events.cursor,
            open_apps=self.open_apps,
            live_tasks=sum(self._is_live(it) or it in self.tasks.background_work for it in self.tasks.by_id.values()),
            services=[name for name, is_in_use in self.services.items() if is_in_use()],
            is_outdated=self.installation.is_outdated,
            is_foreground=self.stopping.lifetime is Lifetime.FOREGROUND,
        )

    def unfinished(self) -> TaskRecord | None:
        records = self.tasks.by_id.values()
        return next((record for record in records if self._is_live(record) or phases.has_mail_due(record)), None)

    def _is_live(self, record: TaskRecord) -> bool:
        """A Run's task has a turn while a gate runs, and a task has one during its set-up."""
        return phases.is_live(record) or record in self.tasks.merges

    def show(self, wanted: Selection | None) -> None:
        """Tell the open apps now, or the next one to open."""
        self.pending_selection = wanted
        if self.open_apps and wanted:
            self.tasks.events.append(wanted)
            self.pending_selection = None

    async def counting_app(self, events: AsyncGenerator[Event, None]) -> AsyncGenerator[Event, None]:
        self.open_apps += 1
        self.show(self.pending_selection)
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        finally:
            self.open_apps -= 1


handlers = Handlers[Overview]()


@handlers.operation
async def get_info(overview: Overview, _: GetServerInfo, caller: Caller) -> ServerInfo:
    await overview.tasks.background_work.check_briefly()
    return overview.info()


@handlers.operation
async def await_idle(overview: Overview, _: AwaitIdle, caller: Caller) -> ServerInfo:
    while record := overview.unfinished():
        await overview.tasks.until(record, lambda: overview.unfinished() is not record)
    return overview.info()


@handlers.operation
async def stop_server(overview: Overview, stop: StopServer, caller: Caller) -> ServerInfo:
    tasks = overview.tasks
    await tasks.store.settled()
    await (tasks.background_work.check() if stop.only_if_idle else tasks.background_work.check_briefly())
    if stop.only_if_idle:
        if record := overview.unfinished():
            raise CockpitError(Code.TASK_TURN_IN_FLIGHT, f"{record.id} is at work.")
        if record := next((each for each in tasks.by_id.values() if each in tasks.background_work), None):
            raise CockpitError(Code.TASK_TURN_IN_FLIGHT, f"{record.id} has a background command or a timer.")
        tasks.merges.refuse_new()
        for record in tasks.by_id.values():
            tasks.set_asleep(record, record.asleep or record.has_process)  # it rests, and will not need resuming
        await tasks.stop_delivering()
    overview.stopping.set()
    return overview.info()


@handlers.operation
async def restart_server(overview: Overview, _: RestartServer, caller: Caller) -> ServerInfo:
    if not overview.stopping.is_set():
        overview.tasks.merges.refuse_new()
        overview.stopping.is_restart = True
        overview.stopping.set()
    return overview.info()


@handlers.operation
async def get_snapshot(overview: Overview, _: GetSnapshot, caller: Caller) -> Snapshot:
    tasks = overview.tasks
    return Snapshot(
        cursor=tasks.events.cursor,
        tasks=[tasks.view(record) for record in tasks.by_id.values() if not record.completed_at],
        projects=list(tasks.projects.by_id.values()),
        asks=[ask.model_copy() for ask in overview.asks.open.values()],
        rooms=[room.summary() for room in overview.rooms.by_id.values()],
        settings=dict(tasks.settings.read_last_good()),
        setting_problems=tasks.settings.problems(),
        today=tasks.usage.today(),
        autoruns_needing_attention=sorted(overview.autoruns_needing_attention),
        is_outdated=overview.installation.is_outdated,
    )


@handlers.subscription
async def follow_events(overview: Overview, follow: FollowEvents, caller: Caller) -> AsyncGenerator[Event, None]:
    log = overview.tasks.events
    if follow.task_id is not None:
        overview.tasks.get(follow.task_id)
    since = log.cursor if follow.since is None else follow.since
    log.check_cursor(since)
    events = log.follow(since, follow.task_id)
    return overview.counting_app(events) if caller.role is Role.APP else events


@handlers.operation
async def select_task(overview: Overview, select: SelectTask, caller: Caller) -> Task:
    record = overview.tasks.get_open(select.task_id)
    overview.show(TaskSelected(task_id=record.id))
    return overview.tasks.view(record)


@handlers.operation
async def select_room(overview: Overview, select: SelectRoom, caller: Caller) -> RoomSummary:
    room = overview.rooms.get(select.room_id)
    overview.show(RoomSelected(room_id=room.id))
    return room.summary()


@handlers.operation
async def get_inbox(overview: Overview, _: GetInbox, caller: Caller) -> Inbox:
    asks, tasks = overview.asks, overview.tasks
    concerned = {
        record.id: tasks.view(record)
        for record in tasks.by_id.values()
        if not record.completed_at and (record.has_pending_ask or phases.attention(record))
    }
    of_tasks = (need for task in concerned.values() for need in needs_of(task))
    items = in_order(of_tasks, [ask.model_copy() for ask in asks.open.values()], concerned)
    return Inbox(items=items, autoruns_off=len(overview.autoruns_needing_attention))


@handlers.operation
async def get_counts(overview: Overview, _: GetCounts, caller: Caller) -> Counts:
    """A status bar asks every few seconds, so this builds no views."""
    records, off = overview.tasks.by_id.values(), len(overview.autoruns_needing_attention)
    kinds: dict[NeedKind, int] = dict.fromkeys(get_args(NeedKind), 0)
    kinds["ask"] = len(overview.asks.open)
    for record in records:
        if attention := phases.attention(record):
            kinds[attention.kind] += len(record.requests) or 1
    running = sum(phases.phase(record) is Phase.WORKING for record in records)
    return Counts(running=running, needs=sum(kinds.values()), needs_by_kind=kinds, autoruns_off=off)


async def wire_overview(builder: ServerBuilder, asks: Asks, rooms: Rooms, stopping: Stopping) -> Overview:
    installation = Installation(builder.tasks.events)
    overview = Overview(builder.tasks, asks, rooms, stopping, installation, builder.services)
    builder.add_policy(Stage.ARRIVED, installation.check_for_upgrade)
    builder.mount(overview, handlers)
    return overview
