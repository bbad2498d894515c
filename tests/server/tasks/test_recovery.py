import asyncio
import json
import os

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.operations.lifecycle import CompleteTask, MarkRead, ReconnectTask, ResumeTask, RetryStart
from cockpit_server.protocol.operations.messages import ListQueue, RemoveMessage, SendMessage
from cockpit_server.protocol.operations.settings import ResetSetting, SetSetting
from cockpit_server.protocol.operations.turns import ApproveRequest, CompactThread
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks.handlers.lifecycle import CARRY_ON
from tests.support.desk import APP, as_task
from tests.support.waiting import until


@pytest.mark.parametrize("ending", ["crash", "restart"])
async def test_a_turn_that_is_cut_short_never_looks_like_a_success(desk, working, puppets, ending):
    task, puppet = await working("Deploy")
    puppet.emit(events.TextStreamed(puppet.turn, "t", "About to"))
    puppet.ask_to_run("make deploy")
    session = (await desk.get(task)).session_id
    await getattr(desk, ending)()

    cut = await desk.get(task)
    assert (cut.status, cut.error_reason, cut.needs_resume, cut.turn_requests) == ("error", "server_stopped", True, [])
    assert (cut.attention.kind, cut.progress.last_runtime_event_at) == ("failure", None)
    assert (await desk.wait(task)).report.outcome == "failed"
    assert (await desk.said(task))[1:4] == [
        ("assistant", "About to"),
        ("tool", "Run make deploy [interrupted]"),
        ("system", "Expired unanswered: make deploy"),
    ]

    await desk.call(ResumeTask(task_id=task.id, carry_on=True))
    resumed = await puppets.prompted(task.id)
    assert (resumed.launch.session_id, resumed.prompts) == (session, [CARRY_ON])


@pytest.mark.parametrize("ending", ["crash", "restart"])
async def test_follow_ups_wait_behind_a_turn_that_was_cut_short(desk, working, puppets, ending):
    task, _ = await working("Migrate")
    await desk.send(task, "Then deploy")
    await getattr(desk, ending)()
    cut = await desk.call(MarkRead(task_id=task.id, report_seq=1))
    assert (cut.error_reason, cut.attention.kind, cut.queued_messages) == ("server_stopped", "failure", 1)

    await desk.call(ResumeTask(task_id=task.id, carry_on=True))
    for _ in range(2):
        (await puppets.prompted(task.id)).finish()
    assert puppets.prompts(task.id) == ["Migrate", CARRY_ON, "Then deploy"]


async def test_a_delivery_that_a_crash_cuts_is_shown_as_unconfirmed_and_not_repeated(desk, puppets):
    puppets.before_send = lambda _: asyncio.Event().wait()
    task = await desk.create("In doubt")
    await puppets.prompted(task.id)
    await desk.send(task, "Queued")
    puppets.before_send = None
    await desk.crash()
    await desk.call(ResumeTask(task_id=task.id))

    (await puppets.prompted(task.id)).finish()
    assert puppets.prompts(task.id) == ["In doubt", "Queued"]
    [doubtful] = (await desk.get(task)).queue
    assert (doubtful.text, doubtful.receipt, doubtful.reason) == ("In doubt", "unconfirmed", "server_stopped")
    await desk.call(RemoveMessage(task_id=task.id, message_id=doubtful.id))
    assert (await desk.get(task)).queue == []


async def test_a_prompt_whose_agent_was_still_starting_is_delivered_after_a_crash(desk, puppets):
    puppets.before_start = lambda _: asyncio.Event().wait()
    task = await desk.create("Not yet sent")
    await until(lambda: puppets.started)
    puppets.before_start = None
    await desk.crash()

    (await puppets.prompted(task.id)).finish("Done.")
    assert puppets.prompts(task.id) == ["Not yet sent"]
    assert [report.message for report in await desk.reports(task)] == ["Done."]


async def test_messages_queued_during_compaction_arrive_once_and_in_order_after_a_crash(desk, resting, puppets):
    task, _ = await resting("one")
    await desk.call(CompactThread(task_id=task.id))
    await puppets.prompted(task.id)
    for text in ("two", "three"):
        await desk.send(task, text)
    await desk.crash()

    for _ in range(2):
        (await puppets.prompted(task.id)).finish()
    assert puppets.prompts(task.id) == ["one", "two", "three"]


async def test_the_reports_of_five_children_and_their_notices_outlast_a_crash(desk, working, puppets):
    parent, _ = await working("Orchestrate")
    children = [await working(f"Part {number}", parent_task_id=parent.id) for number in range(5)]
    children[0][1].ask_to_run("make")
    await desk.call(ApproveRequest(task_id=children[0][0].id))
    for number, (_, puppet) in enumerate(children[:4]):
        puppet.finish(f"Result {number}")
    children[4][1].emit(events.Exited(1, "Segmentation fault"))
    await desk.get(parent)
    await desk.crash()
    await desk.call(ResumeTask(task_id=parent.id))

    reports = [(await desk.wait(child)).report for child, _ in children]
    assert [report.message for report in reports[:4]] == [f"Result {number}" for number in range(4)]
    assert reports[4].status == "error"
    for _ in range(2):
        (await puppets.prompted(parent.id)).finish()
    await desk.until(parent, ready_for_next_prompt=True)
    await desk.crash()
    assert [json.loads(text)["seq"] for text in puppets.prompts(parent.id)[1:]] == [1, 2]
    assert (await desk.get(parent)).queued_messages == 0


async def test_the_app_keeps_a_task_whose_agent_is_missing_and_a_retry_launches_it(desk, puppets, machine):
    await desk.call(SetSetting(key="agents.command.claude", value="no-such-agent"))
    task = await desk.create("Keep this prompt", caller=APP)
    failed = await desk.until(task, start_failed=True)
    assert (failed.status, failed.error_reason, failed.needs_resume) == ("error", "not_installed", False)
    assert (failed.launch.command, failed.launch.prompt) == ("no-such-agent", "Keep this prompt")
    assert "npm install" in failed.next_step
    for refused in (
        ResumeTask(task_id=task.id),
        ReconnectTask(task_id=task.id),
        SendMessage(task_id=task.id, text="x"),
    ):
        assert (await desk.refusal(refused)).code == "task_launch_failed"
    again = await desk.refusal(RetryStart(task_id=task.id))
    assert (again.code, again.exit_status, again.details) == ("task_start_failed", 1, {"retryable": True})

    await desk.call(ResetSetting(key="agents.command.claude"))
    await desk.call(RetryStart(task_id=task.id, instruction="A better prompt", directory=str(machine.home)))
    puppet = await puppets.prompted(task.id)
    assert (puppet.prompts, puppet.launch.process_group.directory) == (["A better prompt"], machine.home)
    assert (await desk.get(task)).instruction == "A better prompt"


async def test_an_instruction_that_a_task_has_replaced_is_no_longer_the_owners(desk, working):
    other, _ = await working()
    await desk.call(SetSetting(key="agents.command.claude", value="no-such-agent"))
    task = await desk.create(caller=APP)
    await desk.until(task, start_failed=True)
    await desk.refusal(RetryStart(task_id=task.id, instruction="See @/secret"), as_task(other))
    [message] = (await desk.call(ListQueue(task_id=task.id))).messages
    assert (message.text, message.origin.kind, message.origin.task_id) == ("See @/secret", "agent", other.id)


async def test_each_way_to_start_again_refuses_the_states_of_the_others(desk, working):
    task, puppet = await working()
    assert (await desk.refusal(RetryStart(task_id=task.id))).code == "task_start_retry_unavailable"
    assert (await desk.refusal(ReconnectTask(task_id=task.id))).code == "task_turn_in_flight"
    assert (await desk.call(ResumeTask(task_id=task.id))).already_resumed
    puppet.finish()
    await desk.restart()
    assert (await desk.refusal(RetryStart(task_id=task.id))).code == "task_not_launch_failed"

    resumed = await desk.call(ResumeTask(task_id=task.id))
    assert (resumed.already_resumed, resumed.needs_resume, resumed.latest_report_seq) == (False, False, 1)
    await desk.call(CompleteTask(task_id=task.id))
    for start in (ResumeTask, RetryStart, ReconnectTask):
        refusal = await desk.refusal(start(task_id=task.id))
        assert (refusal.code, refusal.exit_status) == ("task_completed", 3)


async def test_reconnecting_after_a_sign_in_restarts_the_agent_on_the_same_session(desk, working, puppets):
    task, puppet = await working()
    puppet.finish(failure=events.Failure(ErrorReason.SIGNED_OUT, "Not logged in"))
    signed_out = await desk.call(ResumeTask(task_id=task.id))
    assert (signed_out.already_resumed, signed_out.error_reason) == (True, "signed_out")
    assert "claude auth login" in signed_out.next_step

    reconnected = await desk.call(ReconnectTask(task_id=task.id))
    assert (reconnected.error_reason, reconnected.ready_for_next_prompt) == (None, True)
    assert puppet.closed
    assert puppets.of(task.id).launch.session_id == signed_out.session_id


async def test_a_lost_session_can_be_replaced_by_a_fresh_one_that_is_briefed(desk, resting, puppets):
    async def lose_session(puppet):
        if puppet.launch.session_id:
            raise AgentError("No conversation found", ErrorReason.SESSION_LOST)

    task, _ = await resting("Remember the walrus")
    await desk.restart()
    puppets.before_start = lose_session
    message = await desk.send(task, "Still there?")
    assert (await desk.wait(task, message_id=message.id)).report.error_reason == "session_lost"
    assert (await desk.get(task)).session_unrecoverable

    await desk.call(ResumeTask(task_id=task.id, fresh_session=True))
    fresh = await puppets.prompted(task.id)
    assert fresh.prompts == ["Still there?"]
    assert "user: Remember the walrus\nassistant: Done." in fresh.launch.system_prompt
    assert [(session.origin, session.turns) for session in (await desk.get(task)).agent_sessions] == [
        ("start", 1),
        ("restart", 0),
    ]


async def test_after_a_restart_a_task_takes_the_environment_of_whoever_wakes_it(desk, resting, puppets, home):
    task, _ = await resting(environment={**os.environ, "PROFILE": "creators-secret"})
    await desk.restart()
    await desk.send(task, "Wake up", environment={**os.environ, "PROFILE": "waker"})

    assert (await puppets.prompted(task.id)).launch.process_group.environment["PROFILE"] == "waker"
    stored = b"".join(path.read_bytes() for path in home.path.iterdir() if path.is_file())
    assert b"creators-secret" not in stored
