"""Follow the task of an agent or message node until its work has a verdict. This can begin anew after a restart."""

from cockpit_server.features.fleets import prompting, workspaces
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.grammar import AgentNode, Prompted
from cockpit_server.features.fleets.record import NodeState, OpenRun, Verdict
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.fleets import NodeKind, NodeStatus
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Phase, Report
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import CARRY_ON, Tasks
from cockpit_server.tasks.record import TaskRecord

MOST_CORRECTIONS = 2
LOST_IN_RESTART = Verdict(NodeStatus.INTERRUPTED, ErrorReason.SERVER_STOPPED, "it did not survive the restart")


async def work(fleets: Fleets, run: OpenRun, state: NodeState) -> Verdict:
    tasks, step = fleets.tasks, run.step(state)
    if not state.attempt.has_begun:
        await prompting.begin(fleets, run, state)
    verdict, follow = None, _own_result if state.kind is NodeKind.AGENT else _reply
    while verdict is None:
        record = tasks.by_id.get(state.task_id or "")
        report = await follow(tasks, record, state) if record else None
        verdict = _judge(fleets, run, state, record, report)
    if record and isinstance(step.node, AgentNode) and verdict.status is not NodeStatus.INTERRUPTED:
        if step.node.session == "fresh":
            tasks.put_to_sleep(record)
        if step.lists_files:
            state.attempt.files = await workspaces.changed_files(fleets, run, state)
    return verdict


def was_cut_short(tasks: Tasks, state: NodeState) -> bool:
    record = tasks.by_id.get(state.task_id or "")
    is_news = record is not None and record.report_seq > state.attempt.since
    return bool(is_news and record and record.last_failure and record.last_failure.reason is ErrorReason.SERVER_STOPPED)


async def _own_result(tasks: Tasks, record: TaskRecord, state: NodeState) -> Report | None:
    """The last report once the task has nothing left to do: after any Ask, and any word that a person added."""
    async for _ in tasks.watch(record.id):
        if record.id not in tasks.by_id:
            break
        seq, is_asking = record.report_seq, record.has_pending_ask and not (record.last_failure or record.completed_at)
        if is_asking or not phases.is_at_rest(record) or await _will_pass_limit(tasks, record):
            continue
        report = await tasks.reports.first_after(record, seq - 1)
        if report and report.outcome is None:  # a completion at rest, or the end of an approval
            report = await tasks.reports.last_result(record)
        if record.report_seq == seq and phases.is_at_rest(record):
            return report if report and report.seq > state.attempt.since else None
    return None


async def _reply(tasks: Tasks, record: TaskRecord, state: NodeState) -> Report | None:
    """The report of the turn that the node's message began."""
    async for _ in tasks.watch(record.id):
        message = await tasks.mailbox.find(record, state.attempt.message_id or "")
        if message is None or message.receipt is Receipt.UNDELIVERABLE:
            break
        if message.receipt is Receipt.QUEUED:
            if record.queue_held:  # behind a failure, which is then the answer
                prompting.halt(tasks, state)
                return await tasks.reports.last_result(record)
        elif record.turn_id != message.turn_id:
            report = await tasks.reports.first_after(record, message.after_report_seq, message.turn_id)
            while report and report.approval_event:
                report = await tasks.reports.first_after(record, report.seq, message.turn_id)
            return report
    return None


async def _will_pass_limit(tasks: Tasks, record: TaskRecord) -> bool:
    """Whether the task carries on by itself, after the reset or on another account."""
    if phases.phase(record) is not Phase.LIMITED or record.last_failure is None:
        return False
    resets_at = record.last_failure.resets_at
    if resets_at and resets_at > record.last_activity_at and tasks.settings.read_last_good()["agents.resumeAfterLimit"]:
        return True
    if record.pins_account or len(tasks.accounts.ids(record.spec)) == 1 or (resets_at and resets_at <= tasks.now()):
        return False
    usable = await tasks.logins.with_room(record.spec, environment.inheritable(record.environment))
    return any(account_id != record.account_id for account_id in usable)


def _judge(
    fleets: Fleets, run: OpenRun, state: NodeState, record: TaskRecord | None, report: Report | None
) -> Verdict | None:
    """None if the task has been prompted again."""
    node, attempt = run.step(state).node, state.attempt
    assert isinstance(node, Prompted)
    attempt.report = report.message if report else attempt.report
    if record is None or report is None or report.outcome is Outcome.INTERRUPTED:
        is_completed = record is not None and record.completed_at is not None
        return _by_output(node, state) if is_completed and attempt.has_output else _interrupted()
    can_go_on = record.id in fleets.tasks.by_id and not record.completed_at
    if report.error_reason is ErrorReason.STALLED and can_go_on and not attempt.was_nudged:
        attempt.was_nudged = True
        prompting.send(fleets, run, state, record, CARRY_ON)
        return None
    if report.outcome is Outcome.FAILED:
        return _failure(record, report)
    if node.output_contract is not None and not attempt.has_output:
        try:
            attempt.output = contracts.checked_output(contracts.json_in(report.message), node.output_contract)
        except CockpitError as error:
            if not can_go_on:
                return _interrupted()
            if attempt.corrections == MOST_CORRECTIONS:
                return Verdict(NodeStatus.FAILED, error.code, error.message)
            attempt.corrections += 1
            fleets.book.log(run, f"asked for a correction: {error.message}", state.id)
            correction = f"Your result could not be used. {error.message}\n{prompting.HOW_TO_SUBMIT}"
            prompting.send(fleets, run, state, record, correction)
            return None
    return _by_output(node, state)


def _by_output(node: Prompted, state: NodeState) -> Verdict:
    value = state.attempt.output
    for name in node.success_output.split(".") if node.success_output else ():
        value = value.get(name) if isinstance(value, dict) else None
    if node.success_output and value is not True:
        return Verdict(NodeStatus.FAILED, "unsuccessful_output", f"Its `{node.success_output}` is not true.")
    return Verdict(NodeStatus.COMPLETED)


def _failure(record: TaskRecord, report: Report) -> Verdict:
    if report.error_reason is ErrorReason.SERVER_STOPPED:
        return LOST_IN_RESTART
    if report.error_reason is ErrorReason.USAGE_LIMIT:
        until = (
            f" until {format_time(record.last_failure.resets_at)}"
            if record.last_failure and record.last_failure.resets_at
            else ""
        )
        return Verdict(NodeStatus.INTERRUPTED, report.error_reason, f"usage limit reached{until}")
    return Verdict(NodeStatus.FAILED, report.error_reason, report.error_message)


def _interrupted() -> Verdict:
    return Verdict(NodeStatus.INTERRUPTED, "user_interrupt", "its task was stopped, completed or removed")
