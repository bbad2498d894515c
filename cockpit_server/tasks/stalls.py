"""Fails a turn whose agent has gone silent while nothing was waiting or running."""

import asyncio

from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.tasks import ErrorReason, Phase
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.runs import Runs
from cockpit_server.tasks.turns import Turns


class StallWatch:
    def __init__(self, registry: Registry, runs: Runs, turns: Turns, settings: Settings) -> None:
        self._runs = runs
        self._turns = turns
        self._settings = settings
        self._timers: dict[str, asyncio.TimerHandle] = {}
        registry.on.saved.append(self._notice)

    def _notice(self, record: TaskRecord) -> None:
        if not _should_be_talking(record):
            if timer := self._timers.pop(record.id, None):
                timer.cancel()
        elif record.id not in self._timers and (limit := self._settings.read_last_good()["agents.stallSeconds"]):
            self._check_in(int(limit), record, int(limit))

    def _check_in(self, seconds: float, record: TaskRecord, limit: int) -> None:
        self._timers[record.id] = asyncio.get_running_loop().call_later(seconds, self._check, record, limit)

    def _check(self, record: TaskRecord, limit: int) -> None:
        if (left := limit - self._runs.silence(record)) > 0:
            self._check_in(left, record, limit)
            return
        self._runs.stop(record)
        message = f"{record.spec.label} sent nothing for {limit} seconds, and was stopped."
        self._turns.fail(record, Failure(ErrorReason.STALLED, message))


def _should_be_talking(record: TaskRecord) -> bool:
    turn = record.turn
    is_thinking = turn is not None and turn.under_way and turn.current_tool is None
    return is_thinking and record.ui_mode is UiMode.VISUAL and phases.phase(record) is Phase.WORKING
