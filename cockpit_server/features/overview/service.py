"""The operations on the server as a whole."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

from cockpit_server import __version__
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.features.asks.service import Asks
from cockpit_server.features.overview.installation import Installation
from cockpit_server.features.talk.service import Rooms
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import Event, RoomSelected, Selection, TaskSelected
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import SelectTask
from cockpit_server.protocol.operations.server import (
    AwaitIdle,
    FollowEvents,
    GetServerInfo,
    GetSnapshot,
    ServerInfo,
    Snapshot,
    StopServer,
)
from cockpit_server.protocol.operations.talk import SelectRoom
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


@dataclass
class Overview:
    tasks: Tasks
    asks: Asks
    rooms: Rooms
    stopping: asyncio.Event
    installation: Installation
    autoruns_needing_attention: set[str] = field(default_factory=set)
    open_apps: int = 0
    wanted_on_screen: Selection | None = None

    def info(self) -> ServerInfo:
        return ServerInfo(
            version=__version__,
            pid=os.getpid(),
            home=str(self.tasks.home.path),
            cursor=self.tasks.events.cursor,
            open_apps=self.open_apps,
            live_tasks=sum(map(phases.is_live, self.tasks.by_id.values())),
            is_outdated=self.installation.is_outdated,
        )

    def unfinished(self) -> TaskRecord | None:
        records = self.tasks.by_id.values()
        return next((record for record in records if phases.is_live(record) or phases.has_mail_due(record)), None)

    def show(self, wanted: Selection | None) -> None:
        """Tell the open apps now, or the next one to open."""
        self.wanted_on_screen = wanted
        if self.open_apps and wanted:
            self.tasks.events.append(wanted)
            self.wanted_on_screen = None

    async def counting_app(self, events: AsyncGenerator[Event, None]) -> AsyncGenerator[Event, None]:
        self.open_apps += 1
        self.show(self.wanted_on_screen)
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        finally:
            self.open_apps -= 1


handlers = Handlers[Overview]()


@handlers.operation
async def get_info(overview: Overview, _: GetServerInfo, caller: Caller) -> ServerInfo:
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
    if stop.only_if_idle:
        if record := overview.unfinished():
            raise CockpitError(Code.TASK_TURN_IN_FLIGHT, f"{record.id} is at work.")
        for record in tasks.by_id.values():
            tasks.set_asleep(record, record.asleep or record.has_process)  # it rests, and will not need resuming
        await tasks.stop_delivering()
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
