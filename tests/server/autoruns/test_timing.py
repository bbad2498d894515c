"""Each slot has exactly one run, whatever the clock and the server do."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cockpit_server.core.store.store import Store
from cockpit_server.features.autoruns import schedules
from cockpit_server.protocol.autoruns import Schedule
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.autoruns import (
    CreateAutorun,
    DeleteAutoruns,
    ListAutoruns,
    RunAutorun,
    ToggleAutorun,
    UpdateAutorun,
)
from cockpit_server.protocol.operations.reading import ListTaskSummaries
from tests.support.waiting import until

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("expression", "after", "expected"),
    [
        ("0 9 31 * *", "2026-01-31T08:00", ["2026-03-31T07:00", "2026-05-31T07:00"]),
        ("0 9 * * 0", "2026-01-30T00:00", ["2026-02-01T08:00", "2026-02-08T08:00"]),
        ("0 9 3 * SUN", "2026-01-30T00:00", ["2026-02-01T08:00", "2026-02-03T08:00"]),
        # 02:30 does not exist on 29 March, and comes twice on 25 October.
        ("30 2 * * *", "2026-03-28T12:00", ["2026-03-29T01:00", "2026-03-30T00:30"]),
        ("0,30 2,3 * * *", "2026-03-28T12:00", ["2026-03-29T01:00", "2026-03-29T01:30", "2026-03-30T00:00"]),
        ("30 2 * * *", "2026-10-24T12:00", ["2026-10-25T00:30", "2026-10-26T01:30"]),
        ("30 2 * * *", "2026-10-25T01:10", ["2026-10-26T01:30"]),
        ("30 * * * *", "2026-10-25T00:00", ["2026-10-25T00:30", "2026-10-25T01:30", "2026-10-25T02:30"]),
    ],
)
def test_cron_follows_the_local_calendar(zone, expression, after, expected):
    zone(BERLIN)
    slot, schedule = utc(after), Schedule(type="cron", expression=expression)
    assert [slot := schedules.next_slot(schedule, slot) for _ in expected] == list(map(utc, expected))


CRON_PIECES = ["*", "*", "1", "2", "30", "0", "/", "-", ",", "L", "W", "#", "5", "sun", "FEB", "²", "9" * 20]
cron_fields = st.sampled_from(["*", "2", "*/5", "1-3"]) | st.lists(st.sampled_from(CRON_PIECES), max_size=3).map(
    "".join
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    fields=st.tuples(*[cron_fields] * 5),
    change=st.sampled_from(["2026-03-29T01:00", "2026-10-25T01:00", "2028-02-29T00:00"]),
    seconds=st.integers(-8_000, 8_000),
    minutes_late=st.integers(0, 200),
)
def test_an_expression_is_refused_or_has_slots_that_only_move_on(zone, fields, change, seconds, minutes_late):
    zone(BERLIN)
    start = utc(change) + timedelta(seconds=seconds)
    try:
        schedule = schedules.from_draft(CreateAutorun(expression=" ".join(fields) + " "), None, start)
    except CockpitError as error:
        assert error.code == "schedule_invalid"  # noqa: PT017 - either outcome is right
        return
    due = schedules.next_slot(schedule, start)
    now = due + timedelta(minutes=minutes_late)
    slot = schedules.latest_slot(schedule, due, now)
    assert start < due <= slot <= now < schedules.next_slot(schedule, slot)


async def test_a_monthly_cron_runs_once_despite_an_early_timer_a_crash_an_edit_and_a_clock_set_back(desk, planner, now):
    monthly = await planner.create(expression="0 9 1 * *")
    assert monthly.next_run_at == utc("2026-02-01T09:00")
    now.set("2026-02-01T08:59:59.999")
    assert await planner.outcomes(monthly) == []

    now.set("2026-02-01T09:00")
    assert await planner.outcomes(monthly) == ["created"]
    await desk.crash()
    await desk.call(UpdateAutorun(autorun_id=monthly.id, expression="0 9 1,15 * *"))
    assert await planner.outcomes(monthly) == ["created"]
    assert (await planner.get(monthly)).next_run_at == utc("2026-02-15T09:00")

    now.set("2026-02-01T08:30")
    await planner.runs(monthly)
    now.set("2026-02-01T09:00:01")
    assert await planner.outcomes(monthly) == ["created", "skipped-period"]
    assert len(await desk.call(ListTaskSummaries())) == 1

    await desk.call(UpdateAutorun(autorun_id=monthly.id, expression="0 10 15 * *"))
    now.set("2026-02-15T09:30")
    assert len(await planner.runs(monthly)) == 2
    now.set("2026-02-15T10:00")
    assert (await planner.runs(monthly))[-1].scheduled_at == now()
    assert len(await desk.call(ListTaskSummaries())) == 2


async def test_after_downtime_or_sleep_each_catches_up_once_or_is_missed(desk, planner, now):
    hourly, daily = await planner.create(minutes=60), await planner.create(expression="0 9 * * *")
    soon = await planner.create(type="once", minutes=5)
    late = await planner.create(run_at=utc("2026-02-02T06:00"))
    paused = await planner.create()
    await desk.call(ToggleAutorun(autorun_id=paused.id))

    await desk.stop()
    now.set("2026-02-02T08:20")
    await desk.start()
    seen = [[(run.status, run.scheduled_at) for run in await planner.runs(it)] for it in (hourly, daily, soon, late)]
    assert seen == [
        [("created", utc("2026-02-02T08:00"))],
        [("created", utc("2026-02-01T09:00"))],
        [("missed", utc("2026-01-30T08:05"))],
        [("created", utc("2026-02-02T06:00"))],
    ]
    upcoming = [it.next_run_at for it in (await desk.call(ListAutoruns())).autoruns]
    assert upcoming == [utc("2026-02-02T09:20"), utc("2026-02-02T09:00"), None, None, None]

    now.advance(days=400)  # a sleep, or a wrong clock
    assert await planner.outcomes(hourly) == ["created"] * 2
    now.advance(days=-400)
    await planner.runs(hourly)
    assert (await planner.get(hourly)).next_run_at == utc("2026-02-02T09:20")

    # Neither a new instruction nor a run by hand moves the next run, and what was off owes nothing.
    now.advance(minutes=10)
    await desk.call(RunAutorun(autorun_id=hourly.id))
    edited = await desk.call(UpdateAutorun(autorun_id=hourly.id, instruction="Other", minutes=60))
    assert edited.next_run_at == utc("2026-02-02T09:20")
    assert (await desk.call(ToggleAutorun(autorun_id=paused.id))).next_run_at == now() + timedelta(hours=1)
    assert await planner.runs(paused) == []

    assert (await desk.refusal(ToggleAutorun(autorun_id=soon.id))).code == "schedule_invalid"
    assert (await desk.call(UpdateAutorun(autorun_id=soon.id, type="once", minutes=5))).enabled
    assert (await desk.refusal(DeleteAutoruns(finished_once=True))).code == "confirmation_required"
    assert (await desk.call(DeleteAutoruns(finished_once=True, confirm=True))).deleted == [late.id]


async def test_what_a_wrong_clock_made_it_miss_runs_once_the_clock_is_right(desk, planner, now):
    monthly, once = await planner.create(expression="0 9 1 * *"), await planner.create(run_at=utc("2026-02-01T09:00"))
    now.set("2036-01-20T08:00")
    assert [await planner.outcomes(it) for it in (monthly, once)] == [["missed"]] * 2
    now.set("2026-01-30T08:10")
    await planner.runs(once)
    assert (await desk.call(DeleteAutoruns(finished_once=True, confirm=True))).deleted == []
    for _ in range(2):
        now.set("2026-02-01T09:00")
        await planner.runs(once)
        now.set("2026-01-30T08:10")
        await planner.runs(once)
    assert await planner.outcomes(monthly) == ["missed", "created", "skipped-period"]
    assert await planner.outcomes(once) == ["missed", "created"]


async def test_no_commit_holds_a_run_without_its_effect(desk, planner, resting, now, monkeypatch):
    task, _ = await resting()
    autoruns = [await planner.create(), await planner.create(target_task_id=task.id)]
    counts, commit = set(), Store._commit

    async def commit_and_look(store, batch):
        await commit(store, batch)
        with closing(sqlite3.connect(desk.home.database)) as database:
            counts.update(
                database.execute(
                    "SELECT (SELECT count(*) FROM autorun_runs),"
                    " (SELECT count(*) FROM messages WHERE json_extract(body, '$.origin.kind') = 'autorun'),"
                    " (SELECT count(*) FROM autoruns WHERE json_extract(body, '$.dueAt') > '2026-01-30T09:30')"
                )
            )

    monkeypatch.setattr(Store, "_commit", commit_and_look)
    now.advance(hours=1)
    await planner.runs(autoruns[0])
    await until(lambda: (2, 2, 2) in counts)
    assert counts <= {(0, 0, 0), (1, 1, 1), (2, 2, 2)}


async def test_the_timer_wakes_by_itself(desk, puppets, now):
    once = await desk.call(CreateAutorun(instruction="Go", run_at=now() + timedelta(milliseconds=20)))
    now.advance(seconds=1)
    await until(lambda: [puppet for puppet in puppets.started if puppet.prompts == [once.instruction]])


async def test_a_bad_request_is_refused_with_its_cause(desk, planner):
    cases = [
        ({}, "option_required"),
        ({"expression": "0 9 * *"}, "schedule_invalid"),
        ({"expression": "* * * * * *"}, "schedule_invalid"),
        ({"expression": "61 * * * *"}, "schedule_invalid"),
        ({"expression": "0 0 30 2 *"}, "schedule_invalid"),
        ({"run_at": "2020-01-01T00:00"}, "schedule_invalid"),
        ({"run_at": "9999-12-31T23:59-12:00"}, "schedule_invalid"),
        ({"minutes": 5, "expression": "* * * * *"}, "option_conflict"),
        ({"minutes": 5, "type": "cron"}, "option_conflict"),
        ({"minutes": 5, "instruction": "\ufeff \0\n"}, "text_required"),
        ({"minutes": 5, "directory": "/no/such/folder"}, "directory_not_found"),
        ({"minutes": 5, "target_task_id": "task_0"}, "task_not_found"),
        ({"minutes": 5, "target_crew": "Nobody"}, "crew_not_found"),
        ({"minutes": 5, "execution_target": "existing-task"}, "option_required"),
        ({"minutes": 5, "execution_target": "new-task", "target_crew": "Ada"}, "option_conflict"),
        ({"minutes": 5, "agent_type": "terminal", "complete_on_finish": True}, "option_unsupported"),
        ({"minutes": 5, "account": "nobody"}, "account_not_found"),
    ]
    refusals = [await desk.refusal(CreateAutorun(**{"instruction": "Go", **fields})) for fields, _ in cases]
    assert [refusal.code for refusal in refusals] == [code for _, code in cases]
    assert (await desk.call(ListAutoruns())).autoruns == []


async def test_runs_are_skipped_while_three_have_not_finished(desk, planner, puppets, now):
    autorun = await planner.create(minutes=5)
    for _ in range(5):
        now.advance(minutes=5)
        runs = await planner.runs(autorun)
    assert [run.status for run in runs] == ["created"] * 3 + ["skipped-overlap"] * 2
    assert (await planner.get(autorun)).last_run_detail == "3 earlier runs have not finished."

    (await puppets.prompted(runs[1].task_id)).finish()
    for expected in ("created", "skipped-overlap"):
        now.advance(minutes=5)
        assert (await planner.outcomes(autorun))[-1] == expected


async def test_no_more_than_three_runs_wait_in_a_tasks_queue(desk, planner, working, now):
    task, _ = await working()
    await desk.send(task, "Not of the Autorun")
    autorun = await planner.create(minutes=5, target_task_id=task.id)
    for _ in range(4):
        now.advance(minutes=5)
        outcomes = await planner.outcomes(autorun)
    assert outcomes == ["queued"] * 3 + ["skipped-overlap"]
