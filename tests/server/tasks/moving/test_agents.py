import asyncio

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from cockpit_server.protocol.operations.turns import CancelTurn, ClearThread, DenyRequest, SetModel
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import OWNER, as_task
from tests.support.waiting import until


def told(puppet):
    return [(entry.role, entry.tool.output if entry.tool else entry.text) for entry in puppet.launch.history]


def to(task, agent_type, model="large", **fields):
    return SetModel(task_id=task.id, agent_type=agent_type, model=model, **fields)


async def test_a_switch_waits_for_the_next_send_and_can_be_cancelled(desk, talked):
    task, _ = await talked(model="small")
    scheduled = await desk.call(to(task, "codex", effort="high"))
    assert (scheduled.agent_type, scheduled.model) == ("claude", "small")
    assert (scheduled.pending_agent_switch.agent_type, scheduled.pending_agent_switch.effort) == ("codex", "high")
    assert (await desk.call(to(task, None, "medium"))).pending_agent_switch is None

    await desk.call(to(task, "codex"))
    await desk.call(CompleteTask(task_id=task.id))
    cancelled = await desk.call(to(task, "claude", "small"))
    assert (cancelled.pending_agent_switch, cancelled.model) == (None, "medium")
    assert (await desk.refusal(to(task, "codex"))).code == "task_completed"


async def test_an_agent_gets_the_history_and_on_return_only_what_it_missed(desk, talked, switch):
    task, first = await talked(model="small")
    second = await switch(task, "codex")
    assert "Claude Code (small)" in told(second)[0][1]
    assert told(second)[1:] == [("user", "Fix the login test"), ("tool", "1 failed"), ("assistant", "One test fails.")]
    assert (second.launch.session_id, second.prompts, second.selection.model) == (None, ["Go on"], "large")
    second.finish("Fixed.")
    await desk.restart()

    third = await switch(task, "claude", "Review it")
    assert third.launch.session_id == first.session_id
    assert [text for _, text in told(third)[2:]] == ["Go on", "Fixed."]
    third.finish()
    detail = await desk.get(task, turns=10)
    assert [(s.agent_type, s.origin, s.turns) for s in detail.agent_sessions] == [
        ("claude", "start", 1),
        ("codex", "switch", 1),
        ("claude", "switch", 1),
    ]
    assert detail.agent_sessions[1].transplant.method == "codex_inject"
    assert [item.text for item in detail.conversation if item.kind == "divider"] == [
        "Moved from Claude Code (small) to Codex (large) · 2 messages, 1 tool call",
        "Moved from Codex (large) to Claude Code (large) · 2 messages · in its earlier session",
    ]
    assert len(await desk.reports(task)) == 3


async def test_a_lost_earlier_session_gives_way_to_a_new_one_with_everything(desk, talked, switch, puppets):
    task, _ = await talked()
    (await switch(task, "codex")).finish("Fixed.")

    async def lose(puppet):
        if puppet.launch.session_id:
            raise AgentError("Gone.", ErrorReason.SESSION_LOST)

    puppets.before_start = lose
    back = await switch(task, "claude")
    assert (back.launch.session_id, told(back)[1]) == (None, ("user", "Fix the login test"))


async def test_a_cleared_conversation_does_not_come_back_with_its_agent(desk, talked, switch):
    task, _ = await talked()
    (await switch(task, "codex")).finish()
    await desk.call(ClearThread(task_id=task.id, confirm=True))
    back = await switch(task, "claude")
    assert (back.launch.session_id, told(back)) == (None, [])


@pytest.mark.parametrize("cause", ["refuses", "is cancelled"])
async def test_a_failed_switch_changes_nothing_and_the_next_send_tries_again(desk, talked, puppets, cause):
    task, _ = await talked()
    await desk.call(to(task, "codex"))
    before, began = await desk.get(task), asyncio.Event()

    async def fail(puppet):
        if puppet.task_id:
            began.set()
            if cause == "is cancelled":
                await asyncio.Event().wait()
            raise AgentError("No way.", ErrorReason.START_FAILED)

    puppets.before_start = fail
    sending = asyncio.create_task(desk.refusal(SendMessage(task_id=task.id, text="Lost?")))
    await began.wait()
    if cause == "is cancelled":
        await desk.call(CancelTurn(task_id=task.id))
    assert (await sending).code == "agent_switch_failed"
    same = {"agent_type", "model", "status", "session_id", "agent_sessions", "pending_agent_switch", "needs_resume"}
    assert (await desk.get(task)).model_dump(include=same) == before.model_dump(include=same)

    puppets.before_start = None
    await desk.send(task, "Again")
    assert (await puppets.prompted(task.id)).prompts == ["Again"]
    assert (await desk.get(task)).agent_type == "codex"


async def test_a_crash_in_a_switch_undoes_it(desk, talked, puppets):
    task, first = await talked()
    await desk.call(to(task, "codex"))

    async def hang(puppet):
        if puppet.task_id:
            puppet.emit(events.ModelResolved("large", None, None))
            await asyncio.Event().wait()

    puppets.before_start = hang
    sending = asyncio.create_task(desk.send(task, "Lost?"))
    await desk.until(task, agent_type="codex")
    await desk.crash()
    sending.cancel()
    after = await desk.get(task)
    assert (after.agent_type, after.session_id) == ("claude", first.session_id)

    puppets.before_start = None
    await desk.send(task, "Again")
    assert (await puppets.prompted(task.id)).prompts == ["Again"]
    conversation = (await desk.call(GetTask(task_id=task.id, turns=9))).conversation
    [crossing] = [item.agent_switch for item in conversation if item.agent_switch]
    assert (crossing.from_agent_type, crossing.transplant.method) == ("claude", "codex_inject")


async def test_a_history_in_a_prompt_is_kept_until_the_agent_has_confirmed_it(desk, talked, puppets):
    task, _ = await talked()

    async def reject(puppet):
        raise AgentError("Rejected.")

    puppets.before_send = reject
    await desk.call(to(task, "pi"))
    await desk.send(task, "First")
    await desk.until(task, status="error")
    puppets.before_send = None
    await desk.restart()

    await desk.send(task, "Second")
    puppet = await puppets.prompted(task.id)
    assert '"result": "(failed, exit code 1)\\n1 failed"' in puppet.history
    assert "Hmm." not in puppet.history
    puppet.finish()
    await desk.send(task, "Third")
    await until(lambda: puppet.prompts[-1] == "Third")
    assert puppet.history == ""


async def test_refusals(desk, working, resting):
    busy, _ = await working()
    assert (await desk.refusal(to(busy, "codex"))).code == "task_turn_in_flight"
    task, _ = await resting(approval_mode="auto")
    assert (await desk.refusal(to(task, "terminal"))).code == "agent_switch_unsupported"
    assert (await desk.refusal(to(task, "pi"))).code == "task_approval_mode_invalid"
    assert (await desk.refusal(to(task, "codex", "huge"))).code == "invalid_model"
    assert (await desk.refusal(to(task, "codex", "small", effort="high"))).code == "invalid_effort"

    asking = asyncio.create_task(desk.refusal(to(task, "codex"), as_task(busy)))
    await desk.until(busy, phase="approval")
    await desk.call(DenyRequest(task_id=busy.id))
    assert (await asking).code == "owner_denied"


async def test_a_task_works_without_a_break_from_its_switch_to_its_prompt(desk, talked, switch):
    """A hook would take a moment at rest for the end of a turn."""
    task, _ = await talked(model="small")
    before = (await desk.call(GetServerInfo())).cursor
    await switch(task, "codex")
    after = (await desk.call(GetServerInfo())).cursor
    stream = await desk.server.dispatcher.follow(FollowEvents(since=before), OWNER)
    seen = [await anext(stream) for _ in range(after - before)]
    await stream.aclose()
    phases = [event.task.phase for event in seen if event.type == "task.changed"]
    assert set(phases[phases.index("working") :]) == {"working"}


async def test_a_move_is_undone_and_a_history_given_once_when_only_the_server_is_killed(desk, talked, puppets):
    task, _ = await talked()
    await desk.call(to(task, "pi"))
    puppets.before_start = lambda _: asyncio.Event().wait()
    sending = asyncio.create_task(desk.send(task, "Lost?"))
    await until(lambda: len(puppets.started) > 1 and puppets.of(task.id) is puppets.started[-1])
    await desk.kill()
    sending.cancel()
    await desk.start()
    await until(lambda: puppets.started[-1].closed)
    assert (await desk.get(task)).agent_type == "claude"

    confirmed = asyncio.Event()
    puppets.before_start, puppets.before_send = None, lambda _: confirmed.wait()
    await desk.call(to(task, "pi"))
    await desk.send(task, "First")
    puppet = await puppets.prompted(task.id)
    await desk.kill()
    confirmed.set()
    await desk.start()
    assert "One test fails." in puppet.history
    puppet.finish()
    await desk.send(task, "Second")
    assert (await puppets.prompted(task.id)).prompts == ["First", "Second"]
    assert not puppet.history
