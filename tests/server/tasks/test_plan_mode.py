import asyncio

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations import turns
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.rules import AddRules
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.rules import Terms
from cockpit_server.tasks.run import AgentRun
from tests.support.desk import as_task
from tests.support.waiting import until


def call(kind, action, detail, **more):
    return RequestContent(kind=RequestKind.APPROVAL, request_type=kind, action=action, detail=detail, **more)


def command(line, **more):
    return call(RequestType.COMMAND_EXECUTION_APPROVAL, "run", line, **more)


EDIT = call(RequestType.FILE_CHANGE_APPROVAL, "edit app.py", "app.py")


async def test_while_planning_neither_a_mode_nor_a_rule_lets_anything_change(desk, working):
    await desk.call(AddRules(rules=[Terms(effect="allow", tool="*")]))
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
    tools = {"mcp__db__drop": Ruling.ASK, "CronCreate": Ruling.ASK, "Delegate": Ruling.ASK}
    tools |= {"Fetch": Ruling.PASS, "Search": Ruling.PASS}
    assert {name: gate.check(call(RequestType.TOOL_APPROVAL, f"use {name}", "{}")) for name in tools} == tools
    assert gate.check(call(RequestType.TOOL_APPROVAL, "use Delegate", "{}"), is_harmless=True) is Ruling.PASS
    assert gate.check(command("make", sandbox=Sandbox.INSIDE)) is Ruling.ASK  # Claude Code's sandbox lets it write

    puppet.emit(events.RequestRaised(puppet.turn, "edit", EDIT))
    puppet.ask_to_run("make")
    [request] = (await desk.until(task, phase="approval")).turn_requests
    assert (request.detail, request.always, "plan mode" in request.asked_because) == ("make", None, True)
    await until(lambda: puppet.calls)
    assert puppet.calls == [("deny", "edit", "plan mode changes no file. Propose the change in your plan")]

    await desk.call(turns.SetPlanning(task_id=task.id, is_on=False))
    assert gate.check(EDIT) is Ruling.PASS


async def test_only_a_rule_that_names_plans_accepts_one(desk, working):
    await desk.call(AddRules(rules=[Terms(effect="allow", tool="*")]))
    task, puppet = await working(plan=True)
    puppet.propose("1. Fix the clock")
    await desk.until(task, phase="approval", is_planning=True)
    await desk.call(turns.DenyRequest(task_id=task.id))
    await desk.call(AddRules(rules=[Terms(effect="allow", tool="Plan")]))
    puppet.propose("1. Fix the clock")
    await desk.until(task, is_planning=False)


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


async def test_a_plan_stays_accepted_if_the_server_dies_before_the_agent_is_told(desk, working, monkeypatch):
    task, puppet = await working(plan=True)
    key = puppet.propose("1. Fix the clock")
    await desk.until(task, phase="approval")
    with monkeypatch.context() as patch:
        patch.setattr(AgentRun, "send_call", lambda *_: stored.set())
        stored = asyncio.Event()
        approving = asyncio.create_task(desk.call(turns.ApproveRequest(task_id=task.id, approval_mode="accept-edits")))
        await stored.wait()
        await desk.kill()
        approving.cancel()
    await desk.start()
    await until(lambda: puppet.calls == [("accept plan", key, "accept-edits")])
    puppet.finish("Fixed")
    shown = await desk.until(task, turn_id=None)
    assert (shown.is_planning, shown.approval_mode) == (False, "accept-edits")
    assert [text for role, text in await desk.said(task) if "runs in" in text] == []


async def test_a_task_goes_on_planning_if_its_agent_could_not_take_the_acceptance(desk, working):
    async def refuse(key, mode):
        raise AgentError("The agent no longer waits for this request.")

    task, puppet = await working(plan=True)
    puppet.accept_plan = refuse
    puppet.propose("1. Fix the clock")
    await desk.until(task, phase="approval")
    await desk.refusal(turns.ApproveRequest(task_id=task.id, approval_mode="full-access"))
    await desk.until(task, is_planning=True, approval_mode="supervised")
    assert (puppet.launch.gate.check(EDIT), ("planning", True) in puppet.calls) == (Ruling.DENY, True)


async def test_a_plan_outside_plan_mode_is_allowed_like_any_request(desk, working):
    """Cursor raises such plans, and so do the runs of a host that knows no plan mode."""
    task, puppet = await working()
    key = puppet.propose("1. Fix the clock")
    await desk.until(task, phase="approval")
    await desk.call(turns.ApproveRequest(task_id=task.id, approval_mode="accept-edits"))
    assert (puppet.calls[-1], puppet.launch.gate.check(EDIT)) == (("allow", key), Ruling.PASS)


async def test_a_rewind_inside_the_agent_spares_the_prompt_that_was_sent_since(desk, working):
    task, puppet = await working(instruction="Forgotten")
    puppet.finish("Done")
    await desk.result(task)
    await desk.send(task, "Sent since")
    await until(lambda: len(puppet.prompts) == 2)
    puppet.emit(events.Rewound(["Forgotten"]))

    async def prompts():
        return [text for role, text in await desk.said(task) if role == "user"]

    async def is_rewound():
        return "Forgotten" not in await prompts()

    await until(is_rewound)
    assert await prompts() == ["Sent since"]


async def test_an_agent_without_plan_mode_refuses_it(desk, puppets):
    create = CreateTask(instruction="Plan it", agent_type="pi", plan=True)
    assert (await desk.refusal(create)).code == "option_unsupported"
