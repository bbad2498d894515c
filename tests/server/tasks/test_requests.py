import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.turns import AnswerRequest, ApproveRequest, CancelTurn, DenyRequest
from cockpit_server.protocol.requests import Option, Question
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import APP, OWNER

WHERE = Question(
    id="env", question="Where?", options=[Option(label="staging"), Option(label="prod")], allow_custom=False
)
CHECKS = Question(
    id="checks", question="Which?", options=[Option(label="lint"), Option(label="test")], multi_select=True
)
NOTE = Question(id="note", question="Anything else?", required=False)


async def test_three_requests_wait_together_and_each_is_decided_once(desk, working):
    task, puppet = await working()
    keys = [puppet.ask_to_run(command) for command in "ABC"]
    a, b, c = (await desk.get(task)).turn_requests

    racing = [desk.call(ApproveRequest(task_id=task.id, request_id=b.request_id), who) for who in (APP, OWNER)]
    first, second = await asyncio.gather(*racing, return_exceptions=True)
    denied = await desk.call(DenyRequest(task_id=task.id, request_id=a.request_id, reason="Not that"))

    assert first.request == b
    assert isinstance(second, CockpitError)
    assert (second.code, second.exit_status) == ("task_request_not_found", 3)
    assert [pending["detail"] for pending in second.details["pending"]] == ["A", "C"]
    assert puppet.calls == [("allow", keys[1]), ("deny", keys[0], "Not that")]
    assert denied.remaining == [c]
    waiting = await desk.get(task)
    assert (waiting.waiting_reason, waiting.stop_reason, waiting.ready_for_next_prompt) == (
        "permission",
        "approval",
        False,
    )


async def test_a_decision_is_on_disk_before_the_agent_has_it_and_its_caller_learns_if_it_never_does(desk, working):
    stored = []

    async def break_down(key):
        with closing(sqlite3.connect(desk.home.database)) as database:
            stored.extend(database.execute("SELECT json_array_length(body, '$.requests') FROM tasks"))
        raise AgentError("Broken pipe")

    task, puppet = await working()
    puppet.allow = break_down
    puppet.ask_to_run("make deploy")
    await desk.get(task)
    refusal = await desk.refusal(ApproveRequest(task_id=task.id))
    assert (stored, refusal.code) == ([(0,)], "task_requests_unavailable")


async def test_an_approval_wait_is_reported_once_however_many_requests_it_holds(desk, working):
    task, puppet = await working()
    puppet.ask_to_run("A")
    puppet.ask(NOTE)
    puppet.ask_to_run("B")
    await desk.call(ApproveRequest(task_id=task.id, scope="always"))
    assert (await desk.get(task)).stop_reason == "approval"
    await desk.call(DenyRequest(task_id=task.id))
    assert (await desk.get(task)).stop_reason == "question"
    puppet.finish("Done.")

    events_reported = [report.approval_event for report in await desk.reports(task)]
    assert events_reported == ["approval_waiting", "approval_resolved", None]


@pytest.mark.parametrize("ending", ["cancel", "failure", "completion"])
async def test_a_request_expires_with_its_turn_and_the_result_owns_the_final_status(desk, working, ending):
    task, puppet = await working()
    puppet.ask_to_run("make deploy")
    if ending == "failure":
        puppet.finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, "Gone"))
    else:
        await desk.call((CancelTurn if ending == "cancel" else CompleteTask)(task_id=task.id))

    _, resolved, result = await desk.reports(task)
    assert resolved.approval_event == "approval_resolved"
    assert resolved.status == "waiting_confirmation"
    assert result.status == {"cancel": "waiting_confirmation", "failure": "error", "completion": "completed"}[ending]
    assert ("system", "Expired unanswered: make deploy") in await desk.said(task)
    assert (await desk.refusal(ApproveRequest(task_id=task.id))).code == "task_no_pending_approval"


async def test_a_parent_hears_of_its_childs_approval_wait_but_not_of_its_result(desk, working, puppets):
    parent, busy = await working("Orchestrate")
    child, puppet = await working(parent_task_id=parent.id)
    puppet.ask_to_run("make deploy")
    await desk.call(ApproveRequest(task_id=child.id))
    puppet.finish("Deployed.")
    assert puppets.prompts(parent.id) == ["Orchestrate"]

    for _ in range(3):
        (await puppets.prompted(parent.id)).finish()
    assert [json.loads(text) for text in busy.prompts[1:]] == [
        {"event": "cockpit.task.approval_waiting", "version": 1, "task_id": child.id, "seq": 1},
        {"event": "cockpit.task.approval_resolved", "version": 1, "task_id": child.id, "seq": 2},
    ]
    assert (await desk.get(parent)).ready_for_next_prompt


async def test_no_notice_goes_to_a_completed_parent_or_into_a_shell(desk, resting, working):
    completed, _ = await resting()
    await desk.call(CompleteTask(task_id=completed.id))
    shell = await desk.create("", agent_type="terminal")
    for parent in (completed, shell):
        _, puppet = await working(parent_task_id=parent.id)
        puppet.ask_to_run("ls")
        assert not any("approval" in text for text, _ in await desk.receipts(parent))


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ({}, "task_answer_required"),
        ({"texts": ["staging"]}, "task_answer_count_mismatch"),
        ({"texts": ["staging", " ", ""]}, "task_answer_required"),
        ({"texts": ["moon", "lint", ""]}, "task_answer_choice_invalid"),
        ({"choices": {"env": ["staging", "prod"], "checks": ["lint"], "note": []}}, "task_answer_multiple_not_allowed"),
        ({"choices": {"region": ["eu"]}}, "task_answer_question_not_found"),
        ({"texts": ["staging"], "choices": {"env": ["prod"]}}, "option_conflict"),
    ],
)
async def test_a_faulty_answer_reaches_no_agent(desk, working, answer, code):
    task, puppet = await working()
    puppet.ask(WHERE, CHECKS, NOTE)
    refusal = await desk.refusal(AnswerRequest(task_id=task.id, **answer))

    assert (refusal.code, refusal.exit_status) == (code, 1)
    assert puppet.calls == []
    assert (await desk.get(task)).stop_reason == "question"


async def test_the_cli_groups_choices_under_their_questions(desk, working, cli):
    task, puppet = await working()
    key = puppet.ask(WHERE, CHECKS, NOTE)
    groups = "--question checks --choice lint --choice=types --question note --question env --choice prod"
    await cli("task", "answer", task.id, *groups.split())

    assert puppet.calls == [("answer", key, {"env": ["prod"], "checks": ["lint", "types"], "note": []})]
    assert (await desk.get(task)).status == "running"


async def test_an_approval_and_a_question_are_not_taken_for_each_other(desk, working):
    task, puppet = await working()
    puppet.ask(NOTE)
    [question] = (await desk.get(task)).turn_requests

    assert (await desk.refusal(DenyRequest(task_id=task.id))).code == "task_no_pending_approval"
    for decision in (ApproveRequest, DenyRequest):
        refusal = await desk.refusal(decision(task_id=task.id, request_id=question.request_id))
        assert refusal.code == "task_request_kind_mismatch"
