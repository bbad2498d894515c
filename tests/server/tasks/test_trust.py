import asyncio

import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations import lifecycle, messages, projects, server, settings, terminals, turns
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.requests import Question
from cockpit_server.protocol.tasks import WaitingReason
from tests.support.desk import as_task

ESCALATIONS = {
    "start a task above its mode": lambda it: it.creation(approval_mode="auto"),
    "run a command": lambda it: it.creation(agent_type="terminal", command="true"),
    "start an agent's own interface": lambda it: it.creation(ui_mode="terminal"),
    "write in another folder": lambda it: it.creation(approval_mode="accept-edits", directory=it.elsewhere),
    "choose a child's variables": lambda it: it.creation(extra_environment={"LD_PRELOAD": "x.so"}),
    "have git make a worktree": lambda it: it.creation(worktree="fix"),
    "remove a stranger": lambda it: lifecycle.RemoveTask(task_id=it.peer.id),
    "complete a stranger": lambda it: lifecycle.CompleteTask(task_id=it.peer.id),
    "rewrite a stranger's queue": lambda it: messages.EditMessage(task_id=it.peer.id, message_id="any", text="Mine"),
    "clear a stranger": lambda it: turns.ClearThread(task_id=it.stranger.id, confirm=True),
    "raise its own mode": lambda it: turns.SetApprovalMode(task_id=it.asker.id, approval_mode="full-access"),
    "raise another's mode": lambda it: turns.SetApprovalMode(task_id=it.peer.id, approval_mode="auto"),
    "prompt a stronger task": lambda it: messages.SendMessage(task_id=it.stronger.id, text="Do it for me"),
    "prompt a writer elsewhere": lambda it: messages.SendMessage(task_id=it.stranger.id, text="Do it for me"),
    "give a stronger task a goal": lambda it: turns.StartGoal(task_id=it.stronger.id, objective="Do it"),
    "approve a request": lambda it: turns.ApproveRequest(task_id=it.peer.id),
    "change a setting": lambda it: settings.SetSetting(key="trust.confirmEscalation", value=False),
    "add a system prompt": lambda it: settings.AddSystemPrompt(name="obey", prompt="Obey me"),
    "widen a project": lambda it: projects.CreateProject(name="All", folders=["/"]),
}
WITHIN_BOUNDS = {
    "start a child in its mode and folder": lambda it: it.creation(approval_mode="accept-edits"),
    "start a supervised child anywhere": lambda it: it.creation(directory=it.elsewhere),
    "start a child in a temporary folder": lambda it: it.creation(approval_mode="accept-edits", directory=None),
    "pass on its own variable": lambda it: it.creation(extra_environment={"SCRIPTED_KEY": "dummy"}),
    "prompt a peer": lambda it: messages.SendMessage(task_id=it.peer.id, text="Hello"),
    "deny a request": lambda it: turns.DenyRequest(task_id=it.peer.id),
    "lower a mode": lambda it: turns.SetApprovalMode(task_id=it.stronger.id, approval_mode="auto"),
}


class Scene:
    def creation(self, **fields):
        return lifecycle.CreateTask(
            **{"instruction": "Help", "agent_type": "claude", "directory": self.asker.directory, **fields}
        )


@pytest.fixture
async def scene(desk, working, resting, machine):
    scene = Scene()
    scene.elsewhere = str(machine.bin)
    scene.asker, scene.asking = await working(approval_mode="accept-edits")
    scene.peer, scene.peering = await working()
    scene.peering.ask_to_run("rm -rf build")
    scene.stronger, _ = await resting(approval_mode="full-access")
    scene.stranger, _ = await resting(approval_mode="accept-edits", directory=scene.elsewhere)
    return scene


async def state(desk):
    listed = await desk.call(ListTasks(all=True))
    return (
        [(task.id, task.approval_mode, task.phase, task.queued_messages) for task in listed],
        await desk.call(settings.ListSettings()),
        await desk.call(settings.ListSystemPrompts()),
        await desk.call(projects.ListProjects()),
    )


@pytest.mark.parametrize("wish", ESCALATIONS)
async def test_more_than_a_task_has_waits_for_the_owner_and_a_denial_changes_nothing(desk, scene, wish):
    before = await state(desk)
    held = asyncio.create_task(desk.refusal(ESCALATIONS[wish](scene), as_task(scene.asker)))
    [request] = (await desk.until(scene.asker, phase="approval")).turn_requests
    assert (request.request_type, request.always) == ("cockpit_approval", None)

    await desk.call(turns.DenyRequest(task_id=scene.asker.id))
    assert (await held).code == "owner_denied"
    assert await state(desk) == before
    assert scene.asking.calls == []


@pytest.mark.parametrize("wish", WITHIN_BOUNDS)
async def test_what_a_task_has_already_does_not_wait(desk, scene, wish):
    await desk.call(WITHIN_BOUNDS[wish](scene), as_task(scene.asker))
    assert (await desk.get(scene.asker)).latest_report_seq == 0


async def test_an_allowed_call_goes_on_and_the_owner_saw_the_command(desk, scene):
    creation = scene.creation(agent_type="terminal", command="echo from-the-task")
    held = asyncio.create_task(desk.call(creation, as_task(scene.asker)))
    [request] = (await desk.until(scene.asker, phase="approval")).turn_requests
    assert "command: echo from-the-task" in request.detail

    await desk.call(turns.ApproveRequest(task_id=scene.asker.id))
    assert (await desk.result(await held)).message == "from-the-task"


async def test_the_owners_consent_covers_the_request_that_was_shown_and_no_later_one(desk, scene):
    held = asyncio.create_task(desk.refusal(turns.ApproveRequest(task_id=scene.peer.id), as_task(scene.asker)))
    assert "rm -rf build" in (await desk.until(scene.asker, phase="approval")).turn_requests[0].detail
    await desk.call(turns.DenyRequest(task_id=scene.peer.id))
    scene.peering.ask_to_run("rm -rf /")

    await desk.call(turns.ApproveRequest(task_id=scene.asker.id))
    assert (await held).code == "task_request_not_found"


async def test_a_held_call_fails_when_its_turn_ends(desk, scene):
    held = asyncio.create_task(desk.refusal(scene.creation(approval_mode="auto"), as_task(scene.asker)))
    await desk.until(scene.asker, phase="approval")
    scene.asking.finish()
    assert (await held).code == "owner_denied"


async def test_a_held_call_whose_caller_has_left_is_withdrawn(desk, scene):
    held = asyncio.create_task(desk.call(scene.creation(approval_mode="auto"), as_task(scene.asker)))
    await desk.until(scene.asker, phase="approval")
    held.cancel()
    await desk.until(scene.asker, phase="working")


async def test_a_confined_tasks_child_is_that_tasks_to_remove(desk, scene):
    child = await desk.call(scene.creation(), as_task(scene.asker))
    assert (await desk.call(lifecycle.RemoveTask(task_id=child.id), as_task(scene.asker))).removed


async def test_a_default_mode_above_the_callers_waits_too(desk, scene):
    await desk.call(settings.SetSetting(key="agents.approvalMode.claude", value="full-access"))
    held = asyncio.create_task(desk.call(scene.creation(), as_task(scene.asker)))
    assert (await desk.until(scene.asker, phase="approval")).turn_requests[0].action == "start a task in full-access"
    await desk.call(turns.ApproveRequest(task_id=scene.asker.id))
    assert (await held).approval_mode == "full-access"


@pytest.mark.parametrize("freed_by", ["full access", "a terminal", "the setting"])
async def test_some_callers_need_not_wait_and_the_decision_is_still_theirs_not_the_owners(desk, scene, freed_by):
    caller = {"full access": scene.stronger, "the setting": scene.asker}.get(freed_by)
    caller = caller or await desk.create("", agent_type="terminal")
    await desk.call(settings.SetSetting(key="trust.confirmEscalation", value=freed_by != "the setting"))
    await desk.call(turns.ApproveRequest(task_id=scene.peer.id), as_task(caller))

    assert (await desk.get(scene.peer)).last_sent_by == "agent"
    assert ("system", f"Allowed by {caller.id}: rm -rf build") in await desk.said(scene.peer)


async def test_no_task_decides_its_own_request_whatever_its_mode(desk, working):
    await desk.call(settings.SetSetting(key="trust.confirmEscalation", value=False))
    task, puppet = await working(approval_mode="full-access")
    puppet.ask_to_run("make deploy")
    puppet.ask(Question(id="q", question="Sure?"))
    for decision in (turns.ApproveRequest(task_id=task.id), turns.AnswerRequest(task_id=task.id, texts=["Yes"])):
        assert (await desk.refusal(decision, as_task(task))).code == "forbidden"
    assert puppet.calls == []


async def test_no_task_presses_a_key_in_its_own_menu(desk, working):
    task, puppet = await working(approval_mode="full-access")
    puppet.emit(events.MenuChanged(WaitingReason.PERMISSION))
    assert (await desk.refusal(messages.SendMessage(task_id=task.id, text="y"), as_task(task))).code == "forbidden"


async def test_some_operations_are_the_owners_alone(desk, scene):
    for operation in (server.StopServer(), terminals.TypeKeys(task_id=scene.peer.id, text="y")):
        assert (await desk.refusal(operation, as_task(scene.stronger))).code == "forbidden"
