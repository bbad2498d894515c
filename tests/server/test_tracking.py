"""Search, the digest, usage, and agents that sleep."""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations import talk
from cockpit_server.protocol.operations.asks import CloseAsks, CreateAsk
from cockpit_server.protocol.operations.lifecycle import CompleteTask, MarkRead, RemoveTask
from cockpit_server.protocol.operations.reading import PinAnswer
from cockpit_server.protocol.operations.server import GetSnapshot
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.tracking import GetDigest, GetUsage, Search
from cockpit_server.protocol.operations.turns import ClearThread
from cockpit_server.protocol.tasks import ErrorReason, Goal, Outcome, Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from tests.support.desk import as_task
from tests.support.waiting import until


class Clock:
    moment = datetime(2026, 3, 10, 12, tzinfo=UTC)

    def __call__(self):
        return self.moment


@pytest.fixture
def now():
    return Clock()


async def found(desk, text, **filters):
    return (await desk.call(Search(text=text, **filters))).hits


async def test_words_paths_identifiers_and_cjk_are_found_and_no_text_is_query_syntax(desk, working):
    _, puppet = await working("Go")
    said = {
        "Look in src/auth/login_form.py now": ["auth/login_form.py", "login_form", "FORM look", '"look in"', "logi"],
        "getUserName calls GitHub": ["getusername", "UserName", "get_user_name", "github", "hub"],
        "東京都の天気は晴れ。테스트를 고쳤다": ["東京", "天気", "晴", "테스트"],
        "\x1b[31mCafé\x1b[0m Straße Привет": ["cafe", "strasse", "привет", "ｃａｆｅ"],
        'a NOT b OR NEAR(c) words:* "quoted': ["NOT", "OR NEAR(", "words:*", '"quoted', "-words ^a {b}", "a\0 b"],
    }
    for text in said:
        puppet.say(text)
    for position, queries in enumerate(said.values(), 1):
        assert {q: [hit.position for hit in await found(desk, q)] for q in queries} == {q: [position] for q in queries}
    for absent in ('"in look"', "京東", "look github", "'; DROP TABLE tasks; --"):
        assert await found(desk, absent) == []
    assert (await desk.refusal(Search(text=' "" * '))).code == "text_required"

    puppet.say("filler " * 5_000 + "the Needle_here\nnext line" + " filler" * 5_000)
    [hit] = await found(desk, "needle_here")
    assert [hit.excerpt[start:end] for start, end in hit.marks] == ["Needle_here"]
    assert len(hit.excerpt) < 200


async def test_search_follows_what_is_said_cleared_and_removed(desk, working, resting):
    (task, puppet), (other, _) = await working("Go", name="first"), await resting("A zebra")
    puppet.emit(events.TextStreamed(puppet.turn, "text", "zebra cross"))
    puppet.emit(events.ToolStarted(puppet.turn, "tool", ToolCall(name="Run", subject="grep")))
    assert await found(desk, "zebra", task_id=task.id) == []  # streaming costs the index nothing
    puppet.emit(events.TextFinished(puppet.turn, "text", "zebra crossing"))
    puppet.emit(events.ToolFinished(puppet.turn, "tool", ToolStatus.DONE, output="zebra.py"))
    puppet.finish()
    await desk.call(PinAnswer(task_id=task.id, answer_id="entry_1"))
    ask = await desk.call(CreateAsk(task_id=task.id, summary="Which?", choices=["zebra", "horse"]))
    await desk.call(CloseAsks(all=True))
    room = await desk.call(talk.CreateRoom(topic="Zoo"))
    await desk.call(talk.Say(room_id=room.id, text="No zebras"))
    await desk.call(CompleteTask(task_id=other.id))

    hits = await found(desk, "zebra")
    assert [(hit.title, hit.author, hit.position, hit.ask_id, hit.seq) for hit in hits] == [
        ("Zoo", "Owner", None, None, 1),
        ("first", "ask", None, ask.ask_id, None),
        ("first", "tool", 2, None, None),
        ("first", "assistant", 1, None, None),
        (other.name, "user", 0, None, None),
    ]
    page = await desk.call(Search(text="zebra", before=hits[0].id, limit=2))
    assert (page.hits, page.has_more) == (hits[1:3], True)
    assert await found(desk, "zebra", kind="ask") == [hits[1]]

    await desk.call(ClearThread(task_id=task.id, confirm=True))
    await desk.crash()
    assert await found(desk, "zebra") == [*hits[:2], hits[4]]
    for removed in (task, other):
        await desk.call(RemoveTask(task_id=removed.id))
    assert await found(desk, "zebra") == hits[:1]
    with closing(sqlite3.connect(desk.home.database)) as database:
        assert database.execute("SELECT words FROM search_words").fetchall() == [("no zebras",)]


async def test_an_earlier_store_becomes_searchable(desk):
    await desk.stop()
    desk.home.database.unlink()
    with closing(sqlite3.connect(desk.home.database)) as database:
        database.executescript((Path(__file__).with_name("stores") / "format-2.sql").read_text())
    await desk.start()
    kinds = [{hit.kind for hit in await found(desk, word)} for word in ("app.py", "staging", "hello")]
    assert kinds == [{"conversation"}, {"ask"}, {"room"}]


async def test_the_digest_lists_what_waits_and_what_is_unread_or_new(desk, working, resting, now):
    async def digest(**since):
        result = await desk.call(GetDigest(**since))
        return [[(item.name, item.summary) for item in items] for _, items in result]

    read, _ = await resting(name="read")
    await desk.call(MarkRead(task_id=read.id, report_seq=1))
    await resting(name="early")
    now.moment += timedelta(hours=1)
    busy, puppet = await working(name="busy")
    puppet.ask_to_run("make\x1b deploy")
    await resting(name="child", caller=as_task(busy))
    (await working(name="stopped"))[1].finish(outcome=Outcome.INTERRUPTED)
    (await working(name="broken"))[1].finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, "Overloaded"))
    asking, _ = await resting(name="asking")
    await desk.call(CreateAsk(task_id=asking.id, summary="Deploy\nwhere?"))

    waiting = [("busy", "wants to run: make⟨ESC⟩ deploy"), ("asking", "Deploy where?")]
    assert await digest() == [waiting, [("broken", "Overloaded")], [("early", "Done.")]]
    assert await digest(since=now.moment) == [waiting, [("broken", "Overloaded")], [("child", "Done.")]]
    await desk.crash()
    assert (await digest())[2] == [("early", "Done.")]


async def test_usage_keeps_unknown_costs_apart_and_outlives_a_task(desk, working, now):
    (task, claude), (other, codex) = await working(name="kept"), await working(name="gone", agent_type="codex")
    claude.emit(events.TokensUsed(Usage(input_tokens=100, output_tokens=10, cost_usd=0.5)))
    now.moment += timedelta(days=2)
    claude.emit(events.TokensUsed(Usage(input_tokens=5, cost_usd=0.25)))
    codex.emit(events.TokensUsed(Usage(input_tokens=1_000)))
    before = (await desk.call(GetSnapshot())).today
    await desk.call(RemoveTask(task_id=other.id))
    await desk.restart()

    def brief(usage):
        return usage.tokens, usage.cost_usd, usage.cost_is_partial

    report = await desk.call(GetUsage(days=3))
    assert brief(report.total) == (1_115, 0.75, True)
    assert [brief(day.usage) for day in report.days] == [(110, 0.5, False), (0, None, False), (1_005, 0.25, True)]
    assert report.days[-1] == before == (await desk.call(GetSnapshot())).today
    assert [(used.name, used.is_removed, *brief(used.usage)) for used in report.tasks] == [
        ("gone", True, 1_000, None, False),
        ("kept", False, 115, 0.75, False),
    ]
    assert [agent.agent_type for agent in report.agents] == ["codex", "claude"]
    assert brief((await desk.call(GetUsage(days=2, task_id=task.id))).total) == (5, 0.25, False)
    assert brief((await desk.call(GetUsage(agent_type="codex"))).total) == (1_000, None, False)


async def test_an_agent_at_rest_sleeps_and_wakes_unless_it_has_something_going(desk, working, resting, puppets):
    _, with_goal = await resting()
    with_goal.emit(events.GoalChanged(None, Goal(objective="Ship", state="active")))
    serving, with_command = await resting()
    # As an agent's shell tool does it: in a session of its own, for as long as its input is open.
    detach = "import subprocess; subprocess.run('cat', start_new_session=True)"
    process = await with_command.launch.process_group.spawn([sys.executable, "-c", detach])
    await until(with_command.launch.process_group.has_background_command)
    _, with_timer = await resting()
    with_timer.has_timer = lambda: True
    _, at_work = await working()
    shell = await desk.create("", agent_type="terminal")
    task, puppet = await resting()
    before = await desk.get(task)

    await desk.call(SetSetting(key="agents.sleepSeconds", value="1"))
    asleep = await desk.until(task, is_asleep=True)
    await until(lambda: puppet.closed)
    assert asleep.model_copy(update={"is_asleep": False}) == before

    await desk.send(task, "And now?")
    woken = await puppets.prompted(task.id)
    assert (woken.launch.session_id, woken.prompts) == (before.session_id, ["And now?"])
    assert not (await desk.get(task)).is_asleep
    woken.finish("Done.")
    await desk.until(task, is_asleep=True)
    assert not any([with_goal.closed, with_command.closed, at_work.closed, (await desk.get(shell)).is_asleep])
    assert not with_timer.closed

    await process.communicate(b"")
    await desk.until(serving, is_asleep=True)
    await desk.restart()
    assert not (await desk.get(task)).needs_resume
