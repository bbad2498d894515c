import asyncio
import os

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError, Selection
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations import turns
from cockpit_server.protocol.operations.accounts import CreateAccount
from cockpit_server.protocol.operations.settings import ListSettings, SetSetting
from cockpit_server.protocol.tasks import ErrorReason, Goal


async def test_two_tasks_keep_their_own_model_account_and_mode_and_the_defaults_stay(desk, resting, puppets):
    work = await desk.call(CreateAccount(agent_type="claude", name="work"))
    defaults = await desk.call(ListSettings())
    (careful, _), (bold, _) = await asyncio.gather(
        resting(model="large", effort="high", account="default"),
        resting(model="medium", approval_mode="accept-edits", account="work"),
    )
    await desk.call(turns.SetApprovalMode(task_id=bold.id, approval_mode="full-access"))
    await desk.call(turns.SetModel(task_id=bold.id, model="small"))
    await desk.restart()
    await asyncio.gather(desk.send(careful, "Again"), desk.send(bold, "Again"))

    launches = [(await puppets.prompted(task.id)).launch for task in (careful, bold)]
    assert [
        (it.approval_mode, it.selection, it.process_group.environment.get("CLAUDE_CONFIG_DIR")) for it in launches
    ] == [
        ("supervised", Selection(model="large", effort="high"), os.environ.get("CLAUDE_CONFIG_DIR")),
        ("full-access", Selection(model="small"), str(desk.home.path / "accounts" / work.id)),
    ]
    assert await desk.call(ListSettings()) == defaults


async def test_a_changed_default_mode_applies_only_to_new_tasks(desk, resting):
    earlier, _ = await resting()
    await desk.call(SetSetting(key="agents.approvalMode.claude", value="accept-edits"))
    later, _ = await resting()
    assert [(await desk.get(task)).approval_mode for task in (earlier, later)] == ["supervised", "accept-edits"]


async def test_a_new_model_keeps_what_it_supports_and_reports_the_rest(desk, resting):
    task, _ = await resting(agent_type="codex", model="large", effort="high", service_tier="fast")
    medium = await desk.call(turns.SetModel(task_id=task.id, model="medium"))
    assert (medium.effort, medium.service_tier) == ("medium", "standard")
    assert dict(medium.effort_fallback) == {"previous": "high", "selected": "medium"}
    assert (await desk.call(turns.SetModel(task_id=task.id, model="small"))).effort_fallback.selected is None

    unknown = await desk.refusal(turns.SetModel(task_id=task.id, model="huge"))
    assert (unknown.code, unknown.details["choices"]) == ("invalid_model", ["large", "medium", "small"])
    assert (await desk.refusal(turns.SetModel(task_id=task.id, model="medium", effort="high"))).code == "invalid_effort"
    too_fast = turns.SetModel(task_id=task.id, model="medium", service_tier="fast")
    assert (await desk.refusal(too_fast)).code == "invalid_service_tier"
    assert (await desk.call(turns.GetModel(task_id=task.id))).model == "small"


async def test_a_new_model_ends_a_wait_for_a_usage_limit(desk, working):
    task, puppet = await working()
    puppet.finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "Limit reached"))
    await desk.call(turns.SetModel(task_id=task.id, model="small"))
    assert (await desk.get(task)).ready_for_next_prompt


async def test_a_task_shows_the_mode_that_is_really_in_effect(desk, resting):
    async def refuse(mode):
        raise AgentError("Not as root")

    task, puppet = await resting(approval_mode="auto")
    puppet.emit(events.ModeChanged(ApprovalMode.SUPERVISED))
    puppet.set_approval_mode = refuse
    refusal = await desk.refusal(turns.SetApprovalMode(task_id=task.id, approval_mode="full-access"))

    assert refusal.message == "Not as root"
    assert (await desk.call(turns.GetApprovalMode(task_id=task.id))).approval_mode == "supervised"
    assert ("system", "Claude Code runs in supervised, not in auto.") in await desk.said(task)


async def test_a_goal_runs_as_a_turn_and_ends_with_a_clear(desk, resting, puppets):
    task, puppet = await resting()
    assert (await desk.get(task)).goal_command_available
    await desk.call(turns.StartGoal(task_id=task.id, objective="Pass the tests"))
    await puppets.prompted(task.id)
    puppet.emit(events.GoalChanged(puppet.turn, Goal(objective="Pass the tests", state="active")))

    pursuing = await desk.get(task)
    assert (pursuing.status, pursuing.goal.state, pursuing.goal_command_available) == ("running", "active", False)
    assert puppet.calls == [("goal", "Pass the tests")]
    assert (await desk.refusal(turns.CompactThread(task_id=task.id))).code == "task_turn_in_flight"
    puppet.finish()
    await desk.call(turns.ClearThread(task_id=task.id, confirm=True))
    assert (await desk.get(task)).goal is None


async def test_a_terminal_has_no_turn_lifecycle(desk):
    task = await desk.create("", agent_type="terminal", command="true")
    for operation in (
        *(turns.ApproveRequest, turns.DenyRequest, turns.AnswerRequest, turns.CancelTurn),
        *(turns.CompactThread, turns.ClearThread, turns.GetApprovalMode, turns.GetModel),
    ):
        refusal = await desk.refusal(operation(task_id=task.id))
        assert (refusal.code, refusal.exit_status) == ("turn_lifecycle_unsupported", 1), operation


async def test_a_cancel_between_two_turns_of_a_goal_pauses_it(desk, resting):
    task, puppet = await resting()
    assert (await desk.refusal(turns.CancelTurn(task_id=task.id))).code == "task_no_active_turn"
    puppet.emit(events.GoalChanged(None, Goal(objective="Ship", state="active")))
    await desk.call(turns.CancelTurn(task_id=task.id))
    assert puppet.calls == [("pause goal",)]
