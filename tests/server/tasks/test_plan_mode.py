import asyncio

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.protocol.operations import turns
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.rules import AddRules
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import Terms
from tests.support.desk import as_task
from tests.support.waiting import until


def call(kind, action, detail, **more):
    return RequestContent(kind=RequestKind.APPROVAL, request_type=kind, action=action, detail=detail, **more)


def command(line):
    return call(RequestType.COMMAND_EXECUTION_APPROVAL, "run", line)


EDIT = call(RequestType.FILE_CHANGE_APPROVAL, "edit app.py", "app.py")


async def test_while_planning_neither_a_mode_nor_a_rule_lets_anything_change(desk, working):
    await desk.call(AddRules(rules=[Terms(effect="allow", tool="Run", command="make")]))
    task, puppet = await working(plan=True, approval_mode="full-access")
    rulings = {
        "git log | head; cat app.py 2>/dev/null": Ruling.PASS,
        "make": Ruling.ASK,
        "sed -i s/a/b/ app.py": Ruling.ASK,
        "cat $(./script)": Ruling.ASK,
        "find . -delete": Ruling.ASK,
        "echo x > app.py": Ruling.DENY,
        "cd sub && rm app.py": Ruling.ASK,
    }
    gate = puppet.launch.gate
    assert {line: gate.check(command(line), rules_only=True) for line in rulings} == rulings
    assert gate.check(call(RequestType.TOOL_APPROVAL, "use mcp__db__drop", "{}")) is Ruling.ASK

    puppet.emit(events.RequestRaised(puppet.turn, "edit", EDIT))
    puppet.ask_to_run("make")
    [request] = (await desk.until(task, phase="approval")).turn_requests
    assert (request.detail, request.always, "plan mode" in request.asked_because) == ("make", None, True)
    await until(lambda: puppet.calls)
    assert puppet.calls == [("deny", "edit", "plan mode changes no file. Propose the change in your plan")]

    await desk.call(turns.SetPlanning(task_id=task.id, is_on=False))
    assert gate.check(EDIT) is Ruling.PASS


@pytest.mark.parametrize(
    "change",
    [
        lambda task: turns.SetPlanning(task_id=task.id, is_on=False),
        lambda task: CreateTask(instruction="Edit it for me", agent_type="claude", directory=task.directory),
    ],
)
async def test_a_planning_task_changes_nothing_through_cockpit_unasked(desk, working, change):
    task, _ = await working(plan=True, approval_mode="full-access")
    asking = asyncio.create_task(desk.refusal(change(task), as_task(task)))
    await desk.until(task, phase="approval")
    await desk.call(turns.DenyRequest(task_id=task.id))
    assert (await asking).code == "owner_denied"


async def test_a_plan_is_sent_back_and_then_accepted_with_a_mode_across_a_restart(desk, working):
    task, puppet = await working(plan=True)
    first = puppet.propose("1. Rewrite it all")
    await desk.until(task, phase="approval")
    await desk.call(turns.DenyRequest(task_id=task.id, reason="Smaller, please"))
    second = puppet.propose("1. Fix the clock")
    await desk.until(task, phase="approval", is_planning=True)
    await desk.leave()
    await desk.start()

    assert (await desk.refusal(turns.SetPlanning(task_id=task.id, is_on=False))).code == "task_turn_in_flight"
    refusal = await desk.refusal(turns.ApproveRequest(task_id=task.id, approval_mode="bold"))
    assert refusal.code == "task_approval_mode_invalid"
    await desk.call(turns.ApproveRequest(task_id=task.id, approval_mode="accept-edits"))
    assert puppet.calls == [("deny", first, "Smaller, please"), ("accept plan", second, "accept-edits")]
    assert puppet.launch.gate.check(EDIT) is Ruling.PASS
    await desk.until(task, is_planning=False, approval_mode="accept-edits")
    assert (await desk.said(task))[1:] == [
        ("assistant", "1. Rewrite it all"),
        ("system", "Plan sent back: Smaller, please"),
        ("assistant", "1. Fix the clock"),
        ("system", "Plan accepted, in accept-edits"),
    ]

    puppet.ask_to_run("make")
    await desk.until(task, phase="approval")
    refusal = await desk.refusal(turns.ApproveRequest(task_id=task.id, approval_mode="auto"))
    assert refusal.code == "option_unsupported"


async def test_an_agent_without_plan_mode_refuses_it(desk, puppets):
    create = CreateTask(instruction="Plan it", agent_type="pi", plan=True)
    assert (await desk.refusal(create)).code == "option_unsupported"
