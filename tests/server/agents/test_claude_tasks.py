"""The real Claude Code behind the server: plan mode, rewinds, and what changes inside it."""

import os
import re
from pathlib import Path

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.reading import ReadTranscript
from cockpit_server.protocol.operations.review import RewindTask, UndoRewind
from cockpit_server.protocol.operations.turns import (
    ApproveRequest,
    CompactThread,
    DenyRequest,
    SetApprovalMode,
    SetModel,
    SetPlanning,
)
from cockpit_server.protocol.tasks import ContextUse, Todo
from cockpit_server.tasks.service import TaskService
from tests.server.agents.harness import files_in
from tests.support.repositories import make_repository
from tests.support.samples import PNG
from tests.support.waiting import until


@pytest.fixture
def agent():
    return "claude"


@pytest.fixture
def services(lasting_patch):
    made, construct = [], TaskService.__init__
    lasting_patch.setattr(TaskService, "__init__", lambda *parts: (made.append(parts[0]), construct(*parts))[1])
    return made


async def reply(desk, task, text, **fields):
    since = (await desk.get(task)).latest_report_seq
    await desk.send(task, text, **fields)
    return (await desk.result(task, since)).message


async def waiting(desk, task, detail):
    async def found():
        return next((one for one in (await desk.get(task)).turn_requests if one.detail == detail), None)

    return await until(found, detail)


async def test_a_plan_changes_nothing_until_it_is_accepted(desk, machine):
    (plans := machine.home / ".claude/plans").mkdir(parents=True)
    # Claude Code ignores a folder for plans that is outside the project.
    own_settings = '{"permissions": {"allow": ["Edit", "Write", "Bash"]}, "plansDirectory": "../plans"}'
    (plans.parent / "settings.json").write_text(own_settings)
    task = await desk.create("[[write: early :: x]]", plan=True, approval_mode="accept-edits")
    assert "plan mode" in (await desk.result(task)).message
    await desk.call(SetApprovalMode(task_id=task.id, approval_mode="auto"))
    assert "plan mode" in await reply(desk, task, f"[[write: {plans}/other.md :: Not its own]]")
    await desk.send(task, "[[shell: touch early]][[plan: # First]]")
    await waiting(desk, task, "touch early")
    await desk.call(DenyRequest(task_id=task.id))
    assert (await waiting(desk, task, "# First")).request_type == "plan_approval"
    await desk.call(DenyRequest(task_id=task.id, reason="Keep the name"))
    assert "Stay in plan mode. Keep the name" in (await desk.result(task, 2)).message

    await desk.restart()
    await desk.call(ResumeTask(task_id=task.id))
    [own] = plans.iterdir()
    revision = f"[[edit: {own} :: # First :: # Second]][[call: ExitPlanMode]]"
    await desk.send(task, f"[[write: early :: x]]{revision}[[write: made :: x]]")
    await waiting(desk, task, "# Second")
    assert ((await desk.get(task)).is_planning, files_in(machine.workspace)) == (True, [])
    await desk.call(ApproveRequest(task_id=task.id, approval_mode="accept-edits"))
    await desk.until(task, is_planning=False, approval_mode="accept-edits", waiting_reason="turn_complete")
    assert files_in(machine.workspace) == ["made"]
    calls = [entry.tool for entry in (await desk.call(ReadTranscript(task_id=task.id, start=0))).entries if entry.tool]
    shown = {Path(call.subject).name for call in calls if not (call.is_bookkeeping or call.name == "Read")}
    assert shown - {"planning"} == {"early", "touch early", "made"}

    assert "not in plan mode" in await reply(desk, task, "[[call: ExitPlanMode]]")
    assert "plan mode changes no file" in await reply(desk, task, "[[call: EnterPlanMode]][[write: late :: x]]")
    assert (await desk.get(task)).is_planning
    await desk.call(SetPlanning(task_id=task.id, is_on=False))
    await reply(desk, task, "[[write: free :: x]]")
    assert files_in(machine.workspace) == ["free", "made"]


async def test_full_access_waits_for_the_plan_too(start_unprivileged):
    run = await start_unprivileged(mode=ApprovalMode.FULL_ACCESS)
    timer = '[[call: CronCreate {"cron": "0 0 1 1 *", "prompt": "x"}]]'
    job = re.search(r"\b[0-9a-f]{8}\b", await run.ask(timer))[0]
    before = files_in(run.workspace)
    await run.set_planning(True)
    others = f'{timer}[[call: CronDelete {{"id": "{job}"}}]]'
    others += '[[call: Agent {"description": "x", "prompt": "x", "isolation": "worktree"}]]'
    await run.send(f"[[write: early :: x]][[shell: touch early]]{others}[[plan: # Do it]][[shell: touch made]]")
    for action in ("create early", "run", "use CronCreate", "use CronDelete", "use Agent"):
        request = await run.next_request()
        assert request.content.action == action
        await run.runtime.deny(request.key, "")
    await run.accept_plan(await run.next_request(), ApprovalMode.FULL_ACCESS)
    await run.reply()
    assert (files_in(run.workspace), run.all(events.ModeChanged)) == ([*before, "made"], [])


async def test_a_plan_that_is_accepted_in_a_mode_that_it_refuses_goes_on_supervised(start):
    run = await start(is_planning=True, selection=Selection(model="claude-haiku-4-5"))
    for mode in [ApprovalMode.AUTO, *[ApprovalMode.FULL_ACCESS] * (os.geteuid() == 0)]:
        run.forget()
        await run.set_planning(True)
        await run.send("[[call: ExitPlanMode]][[shell: touch made]]")
        await run.accept_plan(await run.next_request(), mode)
        await run.allow_next()
        await run.reply()
        assert run.all(events.ModeChanged | events.PlanningChanged) == [events.ModeChanged(ApprovalMode.SUPERVISED)]


async def test_after_a_rewind_it_remembers_exactly_what_came_before(services, desk, machine):
    async def rewind_to_before(prompt):
        prompts = [text for role, text in await desk.said(task) if role == "user"]
        [number] = [number for number, text in enumerate(prompts, 1) if text.endswith(prompt)]
        await desk.call(RewindTask(task_id=task.id, before=number))

    async def remembered():
        words = ("ALPHA", "BRAVO", "CHARLIE", "DELTA", "SCRIPTED SUMMARY")
        return [word for word in words if await reply(desk, task, f"[[recall: {word}]]") == "RECALL: yes"]

    def method():
        return services[-1].registry.get(task.id).sessions[-1].transplant.method

    task = await desk.create('[[call: TaskCreate {"subject": "Test", "description": ""}]] ALPHA')
    await desk.result(task)
    await reply(desk, task, '[[call: TaskUpdate {"taskId": "1", "status": "completed"}]] BRAVO')
    await desk.restart()
    await desk.call(ResumeTask(task_id=task.id))
    await reply(desk, task, "CHARLIE")
    since = (await desk.get(task)).latest_report_seq
    await desk.call(CompactThread(task_id=task.id))
    await desk.result(task, since)
    await reply(desk, task, "DELTA")

    await rewind_to_before("DELTA")
    assert {"DELTA", "SCRIPTED SUMMARY"} & {*await remembered()} == {"SCRIPTED SUMMARY"}
    await rewind_to_before("BRAVO")
    await desk.call(UndoRewind(task_id=task.id))
    assert await reply(desk, task, "[[recall: SCRIPTED SUMMARY]]") == "RECALL: yes"
    await rewind_to_before("CHARLIE")
    assert (await remembered(), method()) == (["ALPHA", "BRAVO"], "native_fork")

    await rewind_to_before("[[recall: BRAVO]]")
    await rewind_to_before("BRAVO")
    await services[-1].delivery.start(services[-1].registry.get(task.id))
    shown = await desk.until(task, todos=[Todo(text="Test", status="pending")])
    await desk.restart()
    await desk.call(ResumeTask(task_id=task.id))
    assert (await remembered(), method()) == (["ALPHA"], "native_fork")

    await rewind_to_before("[[recall: BRAVO]]")
    next(machine.home.glob(f".claude/projects/*/{shown.session_id}.jsonl")).write_text("")
    assert (await remembered(), method()) == (["ALPHA"], "claude_session_file")


async def test_the_task_follows_what_changes_inside_it(desk, machine):
    make_repository(machine)
    script = '[[todo: x Read | > Write | Test | Idle]][[call: TaskUpdate {"taskId": "4", "status": "deleted"}]]'
    task = await desk.create(script, approval_mode="accept-edits")
    await desk.result(task)
    shown = await desk.get(task)
    assert [(todo.text, todo.status) for todo in shown.todos] == [
        ("Read", "completed"),
        ("Write", "in_progress"),
        ("Test", "pending"),
    ]
    assert shown.context == ContextUse(tokens=1050, limit=400_000)

    assert "--worktree" in await reply(desk, task, '[[call: EnterWorktree {"name": "x"}]][[write: here :: x]]')
    assert ((machine.workspace / "here").exists(), (machine.workspace / ".git/worktrees").exists()) == (True, False)
    await reply(desk, task, "/compact")
    assert (await desk.get(task)).context.tokens != 1050

    await reply(desk, task, "/model haiku")
    await reply(desk, task, "/effort low")
    await desk.restart()
    await desk.call(ResumeTask(task_id=task.id))
    (image := machine.root / "shot.png").write_bytes(PNG)
    assert "model=claude-haiku-5-5 effort=low tier=None images=1" in await reply(
        desk, task, "[[info]]", media=[str(image)]
    )
    await reply(desk, task, "/model sonnet")
    await reply(desk, task, "/effort high")
    await desk.call(SetModel(task_id=task.id, model="haiku", effort="low"))
    assert "model=claude-haiku-5-5 effort=low" in await reply(desk, task, "[[info]]")
    await reply(desk, task, "/clear")
    assert (await desk.get(task)).todos == []


async def test_a_running_command_shows_its_output_and_a_sub_agent_fills_no_context(start, machine):
    def todo(text):
        return f'[[call: TodoWrite {{"todos": [{{"content": "{text}", "status": "in_progress", "activeForm": "x"}}]}}]]'

    run = await start(environment={"CLAUDE_CODE_ENABLE_TASKS": "0"})
    await run.ask(f"{todo('Write')}[[delegate: {todo('Its own')}]]")
    assert run.all(events.TodosChanged) == [events.TodosChanged([Todo(text="Write", status="in_progress")])]
    assert len(run.all(events.ContextMeasured)) <= len(run.all(events.StepEnded)) + 1

    await run.send("[[shell: echo begun; until test -e go; do sleep 0.05; done]]")
    request = await run.allow_next()
    assert await run.nth(events.ToolProgressed) == events.ToolProgressed(run.turn, request.item, "begun\n", True)
    (machine.workspace / "go").touch()
    await run.reply()
