from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.features.crews import choices
from cockpit_server.features.crews.heartbeat import is_within, next_check
from cockpit_server.protocol.crews import Heartbeat, Hours
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations import crews


@pytest.fixture
def beat(scout, now):
    async def beat():
        """Go to the next check, and return the pulse once that has come due."""
        now.time = (await scout.status()).heartbeat.next_run_at
        return (await scout.status(lambda status: status.heartbeat.last_run_at == now())).heartbeat

    return beat


def test_checks_keep_their_minute_and_their_hours(now):
    interval = timedelta(minutes=30)
    for waited in (0, 35, 10_000):
        due = next_check(now(), interval, now() + timedelta(minutes=waited)) - now()
        assert waited < due.total_seconds() / 60 <= waited + 36
        assert due % interval <= interval / 5
    night = Hours(start="22:00", end="06:00")
    at = [now().astimezone().replace(hour=hour, minute=0) for hour in (22, 3, 6, 12)]
    assert [is_within(night, moment) for moment in at] == [True, True, False, False]


times = st.times().map(lambda time: f"{time:%H:%M}")
typed_times = times | st.sampled_from(["24:00", "8:00", "08:60", "\u0660\u0668:00", " 08:00\n", ""])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(start=typed_times, end=typed_times, time=times)
def test_hours_are_refused_or_share_the_day_with_their_reverse(start, end, time):
    try:
        hours = choices.resolve_heartbeat(Heartbeat(), crews.UpdateCrew(heartbeat_hours=f"{start}-{end}")).hours
    except CockpitError as error:
        assert error.code == "heartbeat_hours_invalid"  # noqa: PT017 - either outcome is right
        return
    first, other = (datetime.fromisoformat(f"2026-01-15T{each}").astimezone() for each in (hours.start, time))
    assert is_within(hours, first)
    assert is_within(hours, other) != is_within(Hours(start=hours.end, end=hours.start), other)


async def test_a_check_is_skipped_while_a_declaration_from_a_check_holds(desk, scout, beat, now):
    async def check(answer):
        assert (await beat()).last_skip_reason is None
        puppet = await scout.prompted()
        await desk.call(crews.DeclareSettled(note="All quiet"), scout.itself)
        puppet.finish(answer)
        assert puppet.prompts[-1].startswith("<heartbeat ")
        return (await scout.status(lambda status: status.heartbeat.last_result)).heartbeat

    await scout.turn()
    await desk.call(crews.DeclareSettled(), scout.itself)  # in a conversation, which does not count
    await scout.answer()
    assert (await check("HEARTBEAT_OK\n")).last_result == "ok"
    assert (await desk.get(scout)).attention is None
    skipped = await beat()
    assert (skipped.last_result, skipped.last_skip_reason, skipped.settled.note) == ("skipped", "settled", "All quiet")

    Path(scout.home, "work/notes.md").write_text("New")
    assert (await check("I have filed the notes.")).last_result == "acted"
    await desk.call(crews.UpdateCrew(crew="Scout", heartbeat_skip=False))
    assert (await check("HEARTBEAT_OK")).could_have_skipped

    await desk.call(crews.UpdateCrew(crew="Scout", heartbeat=False))
    now.advance(hours=6)
    pulse = (await scout.status()).heartbeat
    assert (pulse.settled, pulse.next_run_at) == (None, None)
    await desk.call(crews.DeclareSettled(crew="Scout"))
    await scout.send("News")
    assert (await scout.status()).heartbeat.settled is None


async def test_a_check_that_cannot_run_is_not_queued_and_one_runs_after_a_long_absence(desk, scout, beat, now):
    puppet = await scout.turn()
    assert (await beat()).last_skip_reason == "working"
    puppet.ask_to_run("ls")
    assert (await beat()).last_skip_reason == "waiting"
    await desk.call(crews.StopCrew(crew="Scout"))
    assert (await beat()).last_skip_reason == "stopped"
    await desk.call(crews.StartCrew(crew="Scout"))
    await desk.call(crews.UpdateCrew(crew="Scout", heartbeat_hours="22:00-06:00"))
    assert (await beat()).last_skip_reason == "outside_hours"

    await desk.call(crews.UpdateCrew(crew="Scout", heartbeat_hours="always"))
    await desk.stop()
    now.advance(days=3)
    await desk.start()
    await scout.answer("HEARTBEAT_OK")
    status = await scout.status(lambda status: status.heartbeat.last_result == "ok")
    assert (len(scout.prompts), status.queue.queued, status.heartbeat.next_run_at > now()) == (2, 0, True)

    await desk.call(crews.DeclareSettled(crew="Scout"))
    now.advance(days=-3)  # the clock was wrong: neither the declaration nor the next check waits for it
    status = await scout.status(lambda status: status.heartbeat.next_run_at < now() + timedelta(hours=1))
    assert (status.heartbeat.settled, status.heartbeat.next_run_at > now(), len(scout.prompts)) == (None, True, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_check_reads_the_home_however_its_files_were_saved(desk, scout, encoding):
    files = {
        "HEARTBEAT.md": "- [ ] Water the plants\n\n- [x] Done\n1. Read the mail  \nProse.\n",
        "memory/old.md": "Until: 2026-03-01\nThe sale is on.",
        "memory/current.md": "until: 2026-03-02\n",
    }
    for name, text in files.items():
        Path(scout.home, name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    found = await desk.call(crews.CheckCrew(crew="Scout"))
    assert found.heartbeat_items == ["Water the plants", "Read the mail"]
    assert [memory.path for memory in found.expired_memories] == ["memory/old.md"]


async def test_a_check_that_outlives_the_server_has_its_result(desk, scout, beat):
    await beat()
    puppet = await scout.prompted()
    await desk.leave()
    puppet.finish("HEARTBEAT_OK")
    await desk.start()
    assert (await scout.status(lambda status: status.heartbeat.last_result)).heartbeat.last_result == "ok"
