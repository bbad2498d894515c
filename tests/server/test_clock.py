"""The wall clock jumps, as when it is set or the machine has slept. Autoruns and Crews have their own such tests."""

from datetime import UTC, datetime, timedelta

import pytest

from cockpit_server.core import timers
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.hooks import AddHook, GetHook, ListHookRuns, PressHotkey
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks.moving.usage_limits import CARRY_ON
from tests.support.clock import Clock
from tests.support.desk import APP
from tests.support.waiting import until


@pytest.fixture
def now():
    return Clock(datetime.now(UTC))


async def test_no_turn_stalls_no_time_is_negative_and_a_reset_resumes_once(desk, working, now, monkeypatch):
    monkeypatch.setattr(timers, "CLOCK_CHECK_SECONDS", 0.01)
    await desk.call(SetSetting(key="agents.resumeAfterLimit", value=True))
    (thinking, _), (limited, puppet) = await working(), await working()
    puppet.finish(failure=Failure(ErrorReason.USAGE_LIMIT, "Limit reached.", now() + timedelta(hours=5)))
    now.advance(days=-1)
    assert (await desk.get(thinking)).progress.turn_elapsed_ms == 0
    assert (await desk.get(limited)).phase == "limited"

    now.advance(days=2)
    await until(lambda: puppet.prompts[-1] == CARRY_ON)
    puppet.finish()
    for days in (-2, 2):
        now.advance(days=days)
        assert [(await desk.get(task)).phase for task in (thinking, limited)] == ["working", "resting"]
    assert len(puppet.prompts) == 2


async def test_a_clock_that_is_set_back_neither_holds_a_hook_nor_trips_it(desk, now, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_FIRINGS_A_MINUTE", 1)
    hook = (await desk.call(AddHook(event="hotkey", key="f6", run="true", debounce_seconds=0.01))).hook

    async def have_all_run():
        return {run.status for run in (await desk.call(ListHookRuns(hook_id=hook.id))).runs} == {"succeeded"}

    for _ in range(2):
        await desk.call(PressHotkey(key="f6"), APP)
        now.advance(hours=-1)
        await until(have_all_run)
    assert (await desk.call(GetHook(hook_id=hook.id))).hook.enabled
