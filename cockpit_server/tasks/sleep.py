"""Ends the process of an agent that has long been at rest. Its next message starts it again, as after any stop."""

import asyncio
import logging

from cockpit_server.core.dispatch.background import Background
from cockpit_server.protocol.agents import UiMode
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.runs import Runs

log = logging.getLogger(__name__)


class SleepWatch:
    def __init__(self, registry: Registry, runs: Runs, settings: Settings) -> None:
        self._registry = registry
        self._runs = runs
        self._settings = settings
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._background = Background()
        registry.on.saved.append(self._notice)
        registry.on.removing.append(self._forget)
        settings.observers.append(self._start_over)

    async def close(self) -> None:
        await self._background.cancel()

    def _notice(self, record: TaskRecord) -> None:
        if not _may_sleep(record):
            self._forget(record)
        elif record.id not in self._watches and (limit := self._settings.read_last_good()["agents.sleepSeconds"]):
            self._watches[record.id] = self._background.start(self._watch(record, int(limit)))

    def _forget(self, record: TaskRecord) -> None:
        if watch := self._watches.pop(record.id, None):
            watch.cancel()

    def _start_over(self) -> None:
        for record in self._registry.records.values():
            self._forget(record)
            self._notice(record)

    async def _watch(self, record: TaskRecord, limit: int) -> None:
        is_in_use = True
        while is_in_use:
            await asyncio.sleep(limit)
            runtime = self._runs.runtime(record)
            is_in_use = runtime is not None and await runtime.launch.family.has_background_command()
        del self._watches[record.id]
        self.put_to_sleep(record)

    def put_to_sleep(self, record: TaskRecord) -> None:
        if _may_sleep(record):
            log.info("%s sleeps", record.id)
            self._runs.stop(record)
            record.asleep = True
            self._registry.save(record)


def _may_sleep(record: TaskRecord) -> bool:
    can_wake = record.ui_mode is UiMode.VISUAL and record.session_id is not None
    has_goal = record.goal is not None and record.goal.state == "active"
    return record.has_process and can_wake and phases.is_at_rest(record) and not has_goal
