"""A background result reaches its own parent once, and a specialist keeps to its limits."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.accounts import CreateAccount
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CreateAsk
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RestoreTask, ResumeTask
from cockpit_server.protocol.operations.messages import ListQueue
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.specialists import GetSpecialist, WaitForSpecialist
from cockpit_server.protocol.operations.turns import ApproveRequest, ClearThread, SetModel
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.clock import Clock
from tests.support.desk import as_task
from tests.support.waiting import until

BROKEN = events.Failure(ErrorReason.PROVIDER_ERROR, "The provider is down.")


async def results(desk, parent, count=0):
    """The results that were ever posted to it, once there are at least so many."""

    async def posted():
        await desk.get(parent)  # whatever is being collected is a read ahead of this
        messages = (await desk.call(ListQueue(task_id=parent.id, all=True))).messages
        found = [message for message in messages if message.origin.kind == "specialist"]
        return [found] if len(found) >= count else None

    return (await until(posted))[0]


@pytest.mark.parametrize("restart", ["restart", "crash"])
async def test_each_result_arrives_once_across_restarts(desk, working, delegate, puppets, restart):
    parent, _ = await working()
    children = [await delegate(prompt=f"Part {number}", caller=as_task(parent)) for number in range(6)]
    for number, (_, puppet) in enumerate(children[:4]):
        puppet.finish(f"Found {number}")
    children[4][1].emit(events.Exited(9, "out of memory"))
    await desk.until(children[4][0], phase="failed")
    await getattr(desk, restart)()

    await results(desk, parent, 6)
    await desk.call(ResumeTask(task_id=parent.id))
    for count in range(2, 8):
        await until(lambda count=count: len(puppets.prompts(parent.id)) == count)
        puppets.of(parent.id).finish("Noted.")
    await desk.until(parent, phase="resting")
    await getattr(desk, restart)()

    assert [message.receipt for message in await results(desk, parent)] == ["received"] * 6
    told = puppets.prompts(parent.id)[1:]
    said = [*(f"Found {number}" for number in range(4)), "out of memory", "Cockpit stopped"]
    for (child, _), words in zip(children, said, strict=True):
        assert [words in text for text in told if f"Task ID: {child.id}" in text] == [True]
        assert words in (await desk.wait(child)).report.message


@pytest.mark.parametrize(
    "afresh", [lambda id: ClearThread(task_id=id, confirm=True), lambda id: ResumeTask(task_id=id, fresh_session=True)]
)
async def test_no_result_reaches_another_conversation(desk, working, delegate, puppets, afresh):
    parent, own = await working()
    (early, finishing), (late, lingering) = [await delegate(caller=as_task(parent)) for _ in range(2)]
    finishing.finish("Early")
    await results(desk, parent, 1)
    own.finish(failure=BROKEN)  # holds its queue, with that result in it
    await desk.call(afresh(parent.id))
    lingering.finish("Late")
    await desk.restart()

    assert [(each.receipt, each.reason) for each in await results(desk, parent)] == [
        ("undeliverable", "conversation_changed")
    ]
    assert len(puppets.prompts(parent.id)) == 1
    for child, text in ((early, "Early"), (late, "Late")):
        assert (await desk.call(GetSpecialist(specialist=child.id))).report.message == text
        assert any("new conversation" in said for _, said in await desk.said(child))


async def test_a_switch_of_agent_keeps_the_conversation(desk, resting, delegate, puppets):
    parent, _ = await resting()
    _, child = await delegate(caller=as_task(parent))
    await desk.call(SetModel(task_id=parent.id, agent_type="codex", model="large"))
    await desk.send(parent, "Go on")
    await desk.until(parent, agent_type="codex")
    (await puppets.prompted(parent.id)).finish()
    child.finish("Still wanted")
    await until(lambda: "Still wanted" in puppets.prompts(parent.id)[-1])


async def test_a_result_can_join_the_running_turn_or_the_next_prompt(desk, working, delegate, puppets):
    parent, own = await working(environment={**os.environ, "PI_TASK_COMPLETION_DELIVERY": "steer"})
    (await delegate(caller=as_task(parent)))[1].finish("At once")
    await until(lambda: own.calls and "At once" in own.calls[0][1])

    await desk.call(SetSetting(key="specialists.delivery", value="next-turn"))
    parent, own = await working()
    own.finish()
    (await delegate(caller=as_task(parent)))[1].finish("In due course")
    await desk.restart()
    assert await results(desk, parent) == []
    for text in ("/review", "Go on", "And on"):
        await desk.send(parent, text)
        (await puppets.prompted(parent.id)).finish()
    _, command, first, second = puppets.prompts(parent.id)
    assert (command, second) == ("/review", "And on")
    assert first.startswith("Go on\n\nThe specialist general has finished: Map the login\n\nIn due course")


async def test_the_result_is_that_of_all_the_work(desk, resting, delegate, puppets):
    parent, _ = await resting()
    child, puppet = await delegate(caller=as_task(parent))
    await delegate(prompt="Also the logout", task_id=child.id, caller=as_task(parent))
    assert puppet.calls == [("steer", "Also the logout")]
    ask = await desk.call(CreateAsk(summary="Which branch?"), as_task(child))
    puppet.finish("I have asked.")
    assert (await desk.call(GetSpecialist(specialist=child.id))).state == "waiting"

    await desk.call(CompleteTask(task_id=parent.id))
    await desk.call(AnswerAsk(ask_id=ask.ask_id, answers=[Answer(input="main")]))
    (await puppets.prompted(child.id)).finish("Both are mapped.")
    assert await results(desk, parent) == []
    await desk.call(RestoreTask(task_id=parent.id))
    [result] = await results(desk, parent, 1)
    assert "Both are mapped." in result.text


async def test_a_limit_that_another_account_gets_past_is_no_result(desk, resting, delegate, puppets):
    parent, _ = await resting()
    await desk.call(CreateAccount(agent_type="claude", name="work"))
    child, puppet = await delegate(caller=as_task(parent), task={"agent_type": "claude"})
    puppet.finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "Limit reached."))
    await desk.until(child, account="work")
    (await puppets.prompted(child.id)).finish("Found it.")
    [result] = await results(desk, parent, 1)
    assert "Found it." in result.text


async def test_a_specialist_moves_only_to_an_agent_that_can_keep_its_limit(
    desk, resting, delegate, profile, request_for
):
    profile("brief", "max_turns: 3")
    task, puppet = await delegate("brief", background=True)
    puppet.finish("Done.")
    refusal = await desk.refusal(SetModel(task_id=task.id, agent_type="grok", model="large"))
    assert refusal.code == "restriction_unsupported"

    parent, _ = await resting()
    task, puppet = await delegate(caller=as_task(parent))
    puppet.finish("By Pi.")
    await desk.call(SetModel(task_id=task.id, agent_type="codex", model="large"))
    limited = request_for(task_id=task.id, variables={"PI_TASK_MAX_TURNS": "3"})
    assert (await desk.refusal(limited)).code == "restriction_unsupported"
    moved, puppet = await delegate(prompt="Go on", task_id=task.id, caller=as_task(parent))
    assert (moved.agent_type, moved.pending_agent_switch) == ("codex", None)
    puppet.finish("By Codex.")
    first, second = await results(desk, parent, 2)
    assert ("By Pi." in first.text, "By Codex." in second.text) == (True, True)


async def test_who_is_told_and_who_is_not(desk, working, delegate):
    parent, _ = await working()
    other, _ = await working(approval_mode="full-access")
    shell = await desk.create("", agent_type="terminal", command="cat")
    for fields in ({"caller": as_task(parent), "background": False}, {"caller": as_task(shell)}, {}):
        child, puppet = await delegate(**fields)
        puppet.finish("Unsent")
        assert child.delivery is None

    child, _ = await delegate(caller=as_task(parent), task={"parent_task_id": other.id})
    await desk.call(RemoveTask(task_id=child.id))
    [result] = await results(desk, parent, 1)
    assert child.id in result.text
    assert await results(desk, other) == []

    _, puppet = await delegate(caller=as_task(parent))
    await desk.call(RemoveTask(task_id=parent.id))
    puppet.finish("For nobody")
    await desk.restart()


async def test_max_turns_asks_for_a_wrap_up_and_then_stops(desk, delegate, profile):
    def step(count):
        for _ in range(count):
            puppet.emit(events.StepEnded(puppet.turn))

    profile("brief", "max_turns: 2")
    child, puppet = await delegate("brief", variables={"PI_TASK_MAX_TURNS": "50"})
    step(2)
    await until(lambda: puppet.calls)
    assert "report now" in puppet.calls[0][1]
    step(9)
    assert (await desk.get(child)).phase == "working"
    step(1)
    await desk.until(child, error_reason="turn_limit")
    assert len(puppet.calls) == 1

    child, puppet = await delegate("brief")
    step(2)
    await asyncio.sleep(0)  # the wrap-up is posted, and comes too late
    puppet.finish("Just in time")
    assert (await desk.call(WaitForSpecialist(specialist=child.id))).report.message == "Just in time"
    assert len(puppet.prompts) == 1

    child, puppet = await delegate("brief", background=False)
    step(20)
    assert ((await desk.get(child)).phase, puppet.calls) == ("working", [])


async def test_the_hard_timeout_does_not_count_a_wait_for_a_person(desk, delegate, monkeypatch):
    loop = asyncio.get_running_loop()

    async def pass_minutes(minutes):
        await desk.get(child)
        monkeypatch.setattr(loop, "time", lambda clock=loop.time: clock() + minutes * 60)
        return await desk.get(child)

    await desk.call(SetSetting(key="agents.stallSeconds", value=0))
    child, puppet = await delegate(variables={"PI_TASK_HARD_TIMEOUT_MINUTES": "soon"})
    unlimited, _ = await delegate(variables={"PI_TASK_HARD_TIMEOUT_MINUTES": "0"})
    await pass_minutes(20)
    puppet.ask_to_run("make")
    await pass_minutes(600)
    await desk.call(ApproveRequest(task_id=child.id))
    assert (await pass_minutes(5)).phase == "working"
    await pass_minutes(6)
    await desk.until(child, error_reason="time_limit")
    await until(lambda: puppet.closed)
    assert (await desk.get(unlimited)).phase == "working"


@pytest.mark.parametrize("now", [Clock(datetime(2026, 3, 2, tzinfo=UTC))])
async def test_limits_and_results_go_on_when_only_the_server_is_killed(desk, resting, delegate, profile, now):
    parent, _ = await resting()
    profile("brief", "max_turns: 1")
    counted, counted_puppet = await delegate("brief")
    _, quick_puppet = await delegate(caller=as_task(parent))
    silent, _ = await delegate()
    counted_puppet.emit(events.StepEnded(counted_puppet.turn))
    await until(lambda: counted_puppet.calls)
    await desk.kill()
    await desk.start()
    counted_puppet.emit(events.StepEnded(counted_puppet.turn))
    await desk.get(counted)

    await desk.kill()
    quick_puppet.finish("In time")
    now.time += timedelta(minutes=31)
    await desk.start()
    await desk.until(silent, error_reason="time_limit")
    await results(desk, parent, 1)
    await desk.kill()
    await desk.start()
    [result] = await results(desk, parent, 1)
    assert ("In time" in result.text, len(counted_puppet.calls)) == (True, 1)
