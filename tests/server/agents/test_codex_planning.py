"""Plan mode, which Codex only asks of its model, and Cockpit enforces."""

import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import runtime
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations.turns import ApproveRequest, DenyRequest
from tests.server.agents.harness import files_in
from tests.server.agents.test_codex import configure
from tests.server.agents.test_codex_configuration import PROFILE, write
from tests.server.agents.test_codex_gate import SPAWN, asked
from tests.support.waiting import until


@pytest.fixture
def agent():
    return "codex"


async def test_a_plan_is_sent_back_dropped_and_carried_out(desk, machine, monkeypatch):
    monkeypatch.setattr(runtime, "_IMPLEMENT", "[[shell: touch ~/built]][[todo: x Plan | > Build | Ship]][[info]]")
    configure(machine, "", 'plan_mode_reasoning_effort = "xhigh"')
    looking = "[[write: edited :: x]][[shell: touch made; cockpit task current]]"
    task = await desk.create(f"{looking}[[info]][[plan: # One]]", agent_type="codex", plan=True, approval_mode="auto")

    async def waiting_plan(text):
        async def find():
            return next((one for one in (await desk.get(task)).turn_requests if one.detail.strip() == text), None)

        assert (await until(find)).request_type == "plan_approval"
        return (await desk.get(task)).turn_id

    turn = await waiting_plan("# One")
    said = str(await desk.said(task))
    assert all(text in said for text in ("plan mode changes no file", "Read-only file system", task.id, "effort=xhigh"))
    assert "# One\\n" not in said  # only its request shows it
    await desk.call(DenyRequest(task_id=task.id, reason="[[plan: # Two]]"))
    assert await waiting_plan("# Two") == turn
    await desk.call(DenyRequest(task_id=task.id))
    await desk.until(task, turn_id=None, is_planning=True)

    await desk.send(task, "[[plan: # Three]]")
    turn = await waiting_plan("# Three")
    assert not files_in(machine.workspace)
    await desk.call(ApproveRequest(task_id=task.id, approval_mode="full-access"))
    done = await desk.until(task, turn_id=None, is_planning=False, approval_mode="full-access")
    report = (await desk.reports(task))[-1]
    assert (report.turn_id, report.outcome, "xhigh" in report.message) == (turn, "completed", False)
    assert (machine.home / "built").exists()
    assert [todo.status for todo in done.todos] == ["completed", "in_progress", "pending"]
    assert [text.strip() for _, text in await desk.said(task) if text.startswith(("# ", "Plan "))] == [
        *("# One", "Plan sent back: [[plan: # Two]]"),
        *("# Two", "Plan declined"),
        *("# Three", "Plan accepted, in full-access"),
    ]


async def test_nothing_changes_once_planning_begins_in_the_middle_of_a_turn(start, machine):
    own_settings = 'default_permissions = "mine"\ntools.update_plan.enabled = false'
    write(configure(machine, "", own_settings), f'{PROFILE}filesystem."~/own" = "write"\n')
    write(machine.home / ".codex/rules/a.rules", 'prefix_rule(pattern=["mkdir"], decision="allow")')
    for name in ("own/kept", "private/diary", "ipc/kept"):
        write(machine.home / name, "SECRET")
    for name in (".env", "docs/page"):
        write(machine.workspace / name, "SECRET")
    rules = [{"effect": "deny", "tool": "Read", "folder": str(machine.workspace / ".env")}]
    run = await start(mode=ApprovalMode.FULL_ACCESS, ipc_folder=machine.home / "ipc", rules=rules)
    await run.send("[[shell: while sleep 0.1; do echo busy | tee ~/busy; done]][[shell: touch next]]")
    assert (await run.nth(events.ToolProgressed)).output.startswith("busy\n")
    await run.set_planning(True)
    assert (await run.ended()).outcome == "completed"
    await until(lambda: not run.processes("bash"))
    started = {call.item: call.tool.subject for call in run.all(events.ToolStarted)}
    assert ("touch next", "failed") in [(started[call.item], call.status) for call in run.all(events.ToolFinished)]

    reading = f"{sys.executable} -c \"print(open('.e' + 'nv').read())\"; cat ~/private/diary"
    writing = "touch made ~/made ~/own/made ~/ipc/made $TMPDIR/made"
    await run.ask(f"[[shell: {reading}; {writing}]]{SPAWN % '[[shell: touch made]]'}")
    assert "SECRET" not in run.texts()[-1]
    leaving = await asked(run, "[[shell: mkdir made]][[escalate: touch made]]")
    assert [(one.detail, one.sandbox) for one in leaving] == [("mkdir made", "may_leave"), ("touch made", "may_leave")]
    assert [path.parent.name for path in machine.root.rglob("made")] == ["ipc"]
    assert files_in(machine.workspace) == [".env", "docs/page"]

    await run.stop()
    resumed = await start(mode=ApprovalMode.ACCEPT_EDITS, session_id=run.session_id)
    await resumed.ask("[[shell: touch made]][[plan: Only words now]]")
    assert (machine.workspace / "made").exists()
    assert "SCRIPT ERROR" in await resumed.ask("[[todo: The user has turned this tool off]]")
