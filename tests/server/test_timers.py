import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from cockpit_server.core import timers
from cockpit_server.protocol.backoff import Backoff
from tests.support.clock import Clock
from tests.support.waiting import until


@pytest.fixture
async def clocked(monkeypatch):
    monkeypatch.setattr(timers, "CLOCK_CHECK_SECONDS", 0.001)
    now = Clock(datetime(2026, 3, 2, tzinfo=UTC))
    yield (made := timers.Timers(now)), now
    await made.close()


async def test_a_key_has_only_its_latest_timer(clocked):
    (each, now), ran = clocked, []
    each.after("replaced", 0, lambda: ran.append("old"))
    each.after("cancelled", 0, lambda: ran.append("cancelled"))
    each.at("cancelled", None, lambda: ran.append("none"))
    each.at("replaced", now(), lambda: ran.append("new"))
    await until(lambda: ran)
    assert (ran, "replaced" in each) == (["new"], False)


async def test_a_moment_follows_the_clock_forward_and_too_far_back(clocked):
    (each, now), ran = clocked, []
    each.at("later", now() + timedelta(hours=1), lambda: ran.append("later"))
    each.at("bounded", now() + timedelta(hours=1), lambda: ran.append("bounded"), furthest=timedelta(hours=2))
    now.advance(days=-1)
    await until(lambda: ran)
    assert ran == ["bounded"]
    now.advance(days=2)
    await until(lambda: ran == ["bounded", "later"])


async def test_closing_cancels_work_that_has_begun(clocked):
    (each, _), began = clocked, asyncio.Event()

    async def work():
        began.set()
        await asyncio.Event().wait()

    each.after("work", 0, work)
    await began.wait()
    await each.close()
    each.after("late", 0, work)
    assert "late" not in each


def test_a_backoff_grows_to_its_longest_delay_and_starts_over():
    backoff = Backoff.doubling(1, 5)
    assert [backoff.next_delay() for _ in range(5)] == [1, 2, 4, 5, 5]
    backoff.reset()
    assert backoff.next_delay() == 1
