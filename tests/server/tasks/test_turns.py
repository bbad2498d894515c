import asyncio
import logging
from datetime import UTC, datetime

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CompleteTask, MarkRead
from cockpit_server.protocol.operations.server import GetSnapshot
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import CancelTurn, CompactThread
from cockpit_server.protocol.tasks import ErrorReason, Goal, Outcome, Usage
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from cockpit_server.tasks import delivery, registry
from tests.support.waiting import until


async def test_a_turn_runs_reports_and_rests(desk, working):
    task, puppet = await working("Fix it")
    assert (task.status, task.stop_reason, task.ready_for_next_prompt) == ("running", None, False)

    puppet.emit(events.ToolStarted(puppet.turn, "a", ToolCall(name="Read", subject="db.py")))
    progress = (await desk.get(task)).progress
    assert (progress.turn_tool_call_count, progress.current_tool) == (1, "Read db.py")
    puppet.emit(events.ToolFinished(puppet.turn, "a", ToolStatus.DONE, "12 lines"))
    puppet.finish("Fixed.")

    done = await desk.get(task)
    assert (done.status, done.waiting_reason, done.stop_reason) == (
        "waiting_confirmation",
        "turn_complete",
        "turn_ended",
    )
    assert done.ready_for_next_prompt
    assert (done.progress.turn_started_at, done.progress.turn_tool_call_count) == (None, 1)
    assert await desk.said(task) == [
        ("user", "Fix it"),
        ("tool", "Read db.py [done]\n12 lines"),
        ("assistant", "Fixed."),
    ]
    assert [(report.seq, report.message) for report in await desk.reports(task)] == [(1, "Fixed.")]


async def test_each_turn_has_one_report_and_none_repeats_an_earlier_answer(desk, resting, puppets):
    task, puppet = await resting()
    await desk.send(task, "Again")
    await puppets.prompted(task.id)
    await desk.call(CancelTurn(task_id=task.id))
    puppet.begin_own_turn()
    assert (await desk.get(task)).status == "running"
    puppet.finish("My own idea.")

    reports = await desk.reports(task)
    assert [(report.outcome, report.message) for report in reports] == [
        ("completed", "Done."),
        ("interrupted", ""),
        ("completed", "My own idea."),
    ]
    assert len({report.turn_id for report in reports}) == 3


def emit_late_events(puppet, turn):
    puppet.emit(events.TextFinished(turn, "late", "A late word"))
    puppet.emit(events.GoalChanged(turn, Goal(objective="Stale", state="active")))
    puppet.emit(events.TurnEnded(turn, Outcome.FAILED, events.Failure(ErrorReason.PROVIDER_ERROR, "Late")))


async def test_an_old_turns_events_change_nothing_in_the_next_turn_or_after_completion(desk, working, puppets):
    task, puppet = await working()
    first = puppet.turn
    puppet.finish("First.")
    await desk.send(task, "Second")
    second = (await puppets.prompted(task.id)).turn

    emit_late_events(puppet, first)
    current = await desk.get(task)
    assert (current.status, current.goal, current.latest_report_seq) == ("running", None, 1)

    await desk.call(CompleteTask(task_id=task.id))
    emit_late_events(puppet, second)
    current = await desk.get(task)
    assert (current.status, current.goal) == ("completed", None)
    assert [(report.status, report.outcome) for report in await desk.reports(task)] == [
        ("waiting_confirmation", "completed"),
        ("completed", "interrupted"),
    ]
    assert ("assistant", "A late word") not in await desk.said(task)


async def test_a_stop_meant_for_a_turn_that_has_ended_does_not_hit_the_next(desk, working, puppets):
    task, puppet = await working()
    seen = puppet.turn
    await desk.send(task, "Next")
    puppet.finish()
    await puppets.prompted(task.id)

    assert (await desk.refusal(CancelTurn(task_id=task.id, turn_id=seen))).code == "task_no_active_turn"
    assert (await desk.refusal(CompleteTask(task_id=task.id, only_at_rest=True))).code == "task_turn_in_flight"
    assert (await desk.get(task)).status == "running"


async def test_cancelling_while_the_agent_starts_withdraws_the_prompt(desk, puppets):
    puppets.before_start = lambda _: asyncio.Event().wait()
    task = await desk.create("Never mind")
    await until(lambda: puppets.started)
    await desk.call(CancelTurn(task_id=task.id))

    assert (await desk.result(task)).outcome == "interrupted"
    assert await desk.receipts(task) == [("Never mind", "undeliverable")]
    await until(lambda: puppets.of(task.id).closed)
    assert puppets.prompts(task.id) == []


async def test_cancelling_a_compaction_that_is_starting_keeps_the_message_behind_it(desk, resting, puppets):
    task, _ = await resting("one")
    await desk.restart()
    ready = asyncio.Event()
    puppets.before_start = lambda _: ready.wait()
    await desk.call(CompactThread(task_id=task.id))
    await desk.send(task, "two")
    await desk.call(CancelTurn(task_id=task.id))
    ready.set()
    assert (await puppets.prompted(task.id)).prompts == ["two"]


async def test_an_agent_that_ignores_a_stop_is_ended(desk, working, monkeypatch):
    monkeypatch.setattr(delivery, "CANCEL_SECONDS", 0)
    task, puppet = await working()
    puppet.cancel = lambda _: asyncio.Event().wait()
    await desk.call(CancelTurn(task_id=task.id))

    assert (await desk.result(task)).outcome == "interrupted"
    await until(lambda: puppet.closed)


async def test_an_agent_that_dies_fails_its_turn_and_wakes_for_the_next_message(desk, working, puppets):
    task, puppet = await working()
    puppet.emit(events.TextStreamed(puppet.turn, "t", "Half a sent"))
    puppet.emit(events.Exited(-9, "out of memory"))

    failed = await desk.get(task)
    assert (failed.status, failed.error_reason, failed.needs_resume) == ("error", "process_exited", True)
    assert "signal 9" in failed.error_message
    assert "out of memory" in failed.error_message
    assert ("assistant", "Half a sent") in await desk.said(task)

    await desk.send(task, "Go on")
    assert (await puppets.prompted(task.id)).launch.session_id == failed.session_id


async def test_a_prompt_that_the_agent_refuses_is_unconfirmed_and_not_sent_again(desk, puppets):
    async def refuse(_):
        raise AgentError("Broken pipe")

    puppets.before_send = refuse
    task = await desk.create("Once")

    assert (await desk.result(task)).error_message == "Broken pipe"
    assert await desk.receipts(task) == [("Once", "unconfirmed")]
    assert puppets.prompts(task.id) == ["Once"]


async def test_three_identical_failures_make_a_session_unrecoverable(desk, working, puppets):
    task, _ = await working()
    verdicts = []
    for message in ["Bad gateway", "Rejected", "Rejected", "Rejected"]:
        (await puppets.prompted(task.id)).finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, message))
        verdicts.append((await desk.get(task)).session_unrecoverable_error)
        await desk.send(task, "Again")
    assert verdicts == [None, None, None, "Rejected"]

    (await puppets.prompted(task.id)).finish("It works after all.")
    assert not (await desk.get(task)).session_unrecoverable


async def test_a_silent_turn_fails_but_not_one_that_runs_a_tool_or_waits_for_a_person(desk, working, puppets):
    busy, tool_user = await working()
    tool_user.emit(events.ToolStarted(tool_user.turn, "a", ToolCall(name="Run", subject="make test")))
    asking, asker = await working()
    asker.ask_to_run("make deploy")
    await desk.call(SetSetting(key="agents.stallSeconds", value=1))
    for puppet in (tool_user, asker):
        puppet.emit(events.TokensUsed(Usage(input_tokens=1)))  # any news of a task applies the new limit to it
    silent = await desk.create()

    report = await desk.result(silent)
    assert (report.status, report.waiting_reason, report.error_reason) == ("error", "runtime_error", "stalled")
    await until(lambda: puppets.of(silent.id).closed)
    assert [(await desk.get(task)).phase for task in (busy, asking)] == ["working", "approval"]


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_huge_reply_keeps_its_head_and_tail(desk, working, streamed):
    task, puppet = await working()
    chunks = ["HEAD", *["é" * 100_000] * 30, "TAIL"]
    for chunk in chunks if streamed else []:
        puppet.emit(events.TextStreamed(puppet.turn, "t", chunk))
    puppet.finish(None if streamed else "".join(chunks))

    message = (await desk.result(task)).message
    assert len(message.encode()) <= limits.STORED_TEXT_BYTES
    assert (message[:4], message[-4:], message.count("Cockpit cut")) == ("HEAD", "TAIL", 1)


@pytest.mark.parametrize("now", [lambda: datetime(2026, 3, 2, 12, tzinfo=UTC)], ids=["on one day"])
async def test_usage_adds_up_and_an_unknown_cost_stays_unknown(desk, working):
    priced, first = await working()
    unpriced, second = await working()
    first.emit(events.TokensUsed(Usage(input_tokens=10, output_tokens=1, cost_usd=0.25)))
    first.emit(events.TokensUsed(Usage(input_tokens=10, output_tokens=1, cost_usd=0.25)))
    second.emit(events.TokensUsed(Usage(input_tokens=5)))
    await desk.restart()

    assert (await desk.get(priced)).usage == Usage(input_tokens=20, output_tokens=2, cost_usd=0.5)
    assert (await desk.get(unpriced)).usage.cost_usd is None
    assert (await desk.call(GetSnapshot())).today.usage == Usage(
        input_tokens=25, output_tokens=2, cost_usd=0.5, cost_is_partial=True
    )


async def test_a_finished_turn_needs_a_person_until_it_is_read_unless_it_is_a_childs(desk, resting):
    parent, _ = await resting()
    child, _ = await resting(parent_task_id=parent.id)
    assert (await desk.get(parent)).attention.kind == "unread"
    assert (await desk.get(child)).attention is None

    assert (await desk.call(MarkRead(task_id=parent.id, report_seq=0))).attention is not None
    assert (await desk.call(MarkRead(task_id=parent.id, report_seq=1))).attention is None


async def test_a_task_is_read_without_control_codes_whoever_wrote_them(desk, working):
    noisy = "\x1b[1;31mred\x1b[0m\x1b]0;title\x07\x9b\x08"
    task, puppet = await working()
    puppet.emit(events.ToolStarted(puppet.turn, "a", ToolCall(name="Run", subject="make")))
    puppet.emit(events.ToolFinished(puppet.turn, "a", ToolStatus.DONE, noisy))
    puppet.finish(noisy, failure=events.Failure(ErrorReason.PROVIDER_ERROR, noisy))

    assert (await desk.said(task))[1:] == [("tool", "Run make [done]\nred"), ("assistant", "red"), ("system", "red")]
    assert ((await desk.get(task)).error_message, (await desk.result(task)).message) == ("red", "red")


async def test_a_bug_in_saving_one_tasks_progress_does_not_stop_the_server(desk, working, monkeypatch):
    task, puppet = await working()
    logged = []
    with monkeypatch.context() as patch:
        patch.setattr(registry, "TaskChanged", None)
        patch.setattr(logging.getLogger(registry.__name__), "exception", lambda *words: logged.append(words))
        puppet.emit(events.ToolStarted(puppet.turn, "a", ToolCall(name="Read", subject="db.py")))
        await desk.get(task)
    assert logged
    puppet.finish("Fixed.")
    assert (await desk.result(task)).message == "Fixed."
