"""Stops an agent that does nothing.

One that is silent in a turn, while no tool runs and no request waits, has stalled, and its turn fails. One that has
long been at rest is put to sleep, and its next message starts it again. After an upgrade, one that the old host
holds sleeps as soon as it rests, so that it next starts with the new code.
"""

import logging
from functools import partial

from cockpit_server.core.store.events import Clock
from cockpit_server.core.timers import Timers
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.messages import HasBackgroundWork
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.tasks import ErrorReason, Phase
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.runs import AgentRuns
from cockpit_server.tasks.turns import Turns

log = logging.getLogger(__name__)
_OUTDATED_RECHECK_SECONDS = 60


class IdleWatch:
    def __init__(self, registry: Registry, runs: AgentRuns, turns: Turns, settings: Settings, now: Clock) -> None:
        self._registry = registry
        self._runs = runs
        self._turns = turns
        self._settings = settings
        self._stall_timers, self._sleep_timers = Timers(now), Timers(now)
        registry.on.changed.add(self.watch)
        settings.observers.add(self._time_rests_anew)

    def watch(self, record: TaskRecord) -> None:
        self._time_silence(record)
        self._time_rest(record)

    async def close(self) -> None:
        await self._stall_timers.close()
        await self._sleep_timers.close()

    def put_to_sleep(self, record: TaskRecord) -> None:
        if _may_sleep(record):
            log.info("%s sleeps", record.id)
            self._runs.stop(record)
            self._runs.set_asleep(record)
            self._registry.save(record)

    def _time_silence(self, record: TaskRecord) -> None:
        if not _should_be_talking(record):
            self._stall_timers.cancel(record.id)
        elif record.id not in self._stall_timers and (limit := self._seconds("agents.stallSeconds")):
            self._stall_timers.after(record.id, limit, partial(self._fail_if_stalled, record, limit))

    def _fail_if_stalled(self, record: TaskRecord, limit: int) -> None:
        if not _should_be_talking(record):
            return
        if (left := limit - self._runs.silence(record)) > 0:
            self._stall_timers.after(record.id, left, partial(self._fail_if_stalled, record, limit))
            return
        self._runs.stop(record)
        message = f"{record.spec.label} sent nothing for {limit} seconds, and was stopped."
        self._turns.fail(record, Failure(ErrorReason.STALLED, message))

    def _time_rest(self, record: TaskRecord, outdated_delay: float = 0) -> None:
        if not _may_sleep(record):
            self._sleep_timers.cancel(record.id)
        elif record.id in self._sleep_timers:
            pass
        elif self._runs.is_outdated(record):
            self._sleep_timers.after(record.id, outdated_delay, partial(self._sleep_if_unused, record))
        elif limit := self._seconds("agents.sleepSeconds"):
            self._sleep_timers.after(record.id, limit, partial(self._sleep_if_unused, record))

    def _time_rests_anew(self) -> None:
        for record in self._registry.records.values():
            self._sleep_timers.cancel(record.id)
            self._time_rest(record)

    async def _sleep_if_unused(self, record: TaskRecord) -> None:
        if (run := self._runs.running(record)) is None:
            return
        if await run.ask(HasBackgroundWork()):
            self._time_rest(record, _OUTDATED_RECHECK_SECONDS)
        elif record.id not in self._sleep_timers:  # else it has been active meanwhile
            self.put_to_sleep(record)

    def _seconds(self, setting: str) -> int:
        return int(self._settings.read_last_good()[setting] or 0)


def _should_be_talking(record: TaskRecord) -> bool:
    turn = record.turn
    is_thinking = turn is not None and turn.under_way and turn.current_tool is None
    return is_thinking and record.ui_mode is UiMode.VISUAL and phases.phase(record) is Phase.WORKING


def _may_sleep(record: TaskRecord) -> bool:
    can_wake = record.ui_mode is UiMode.VISUAL and record.session_id is not None
    return record.has_process and can_wake and phases.is_at_rest(record) and not record.has_active_goal
