"""Follow the task of an agent or message node until its work has a verdict. This can begin anew after a restart."""

from cockpit_server.features.fleets import prompting, workspaces
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.grammar import AgentNode, PromptedNode
from cockpit_server.features.fleets.record import FailureReason, NodeOutcome, NodeState, OpenRun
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

MAX_CORRECTIONS = 2
LOST_IN_RESTART = NodeOutcome(NodeStatus.INTERRUPTED, ErrorReason.SERVER_STOPPED, "it did not survive the restart")


async def run_node(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    tasks, step = fleets.tasks, run.step(state)
    if not state.attempt.has_begun:
        await prompting._send_first_prompt(fleets, run, state)
    outcome, follow = None, _wait_for_result if state.kind is NodeKind.AGENT else _wait_for_reply
    while outcome is None:
        record = tasks.by_id.get(state.task_id or "")
        report = await follow(tasks, record, state) if record else None
        outcome = _evaluate_report(fleets, run, state, record, report)
    if record and isinstance(step.node, AgentNode) and outcome.status is not NodeStatus.INTERRUPTED:
        if step.node.session == "fresh":
            tasks.put_to_sleep(record)
        if step.lists_files:
            state.attempt.files = await workspaces.changed_files(fleets, run, state)
    return outcome


def was_lost_in_restart(tasks: Tasks, state: NodeState) -> bool:
    record = tasks.by_id.get(state.task_id or "")
    has_new_report = record is not None and record.report_seq > state.attempt.since
    return bool(
        has_new_report and record and record.last_failure and record.last_failure.reason is ErrorReason.SERVER_STOPPED
    )


async def _wait_for_result(tasks: Tasks, record: TaskRecord, state: NodeState) -> Report | None:
    """The last report once the task has nothing left to do: after any Ask, and any word that a person added."""
    async for _ in tasks.watch(record.id):
        if record.id not in tasks.by_id:
            break
        seq, is_asking = record.report_seq, record.has_pending_ask and not (record.last_failure or record.completed_at)
        if is_asking or not phases.is_at_rest(record) or await _will_continue_after_limit(tasks, record):
            continue
        report = await tasks.reports.first_after(record, seq - 1)
        if report and report.outcome is None:  # a completion at rest, or the end of an approval
            report = await tasks.reports.last_result(record)
        if record.report_seq == seq and phases.is_at_rest(record):
            return report if report and report.seq > state.attempt.since else None
    return None


async def _wait_for_reply(tasks: Tasks, record: TaskRecord, state: NodeState) -> Report | None:
    """The report of the turn that the node's message began."""
    async for _ in tasks.watch(record.id):
        message = await tasks.mailbox.find(record, state.attempt.message_id or "")
        if message is None or message.receipt is Receipt.UNDELIVERABLE:
            break
        if message.receipt is Receipt.QUEUED:
            if record.queue_held:  # behind a failure, which is then the answer
                prompting.stop_node(tasks, state)
                return await tasks.reports.last_result(record)
        elif record.turn_id != message.turn_id:
            report = await tasks.reports.first_after(record, message.after_report_seq, message.turn_id)
            while report and report.approval_event:
                report = await tasks.reports.first_after(record, report.seq, message.turn_id)
            return report
    return None


async def _will_continue_after_limit(tasks: Tasks, record: TaskRecord) -> bool:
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


def _evaluate_report(
    fleets: Fleets, run: OpenRun, state: NodeState, record: TaskRecord | None, report: Report | None
) -> NodeOutcome | None:
    """None if the task has been prompted again."""
    node, attempt = run.step(state).node, state.attempt
    assert isinstance(node, PromptedNode)
    attempt.report = report.message if report else attempt.report
    if record is None or report is None or report.outcome is Outcome.INTERRUPTED:
        is_completed = record is not None and record.completed_at is not None
        return _outcome_of_output(node, state) if is_completed and attempt.has_output else _interrupted()
    can_continue = record.id in fleets.tasks.by_id and not record.completed_at
    if report.error_reason is ErrorReason.STALLED and can_continue and not attempt.was_nudged:
        attempt.was_nudged = True
        prompting._send(fleets, run, state, record, CARRY_ON)
        return None
    if report.outcome is Outcome.FAILED:
        return _failure(record, report)
    if node.output_contract is not None and not attempt.has_output:
        try:
            attempt.output = contracts.parse_output(contracts.extract_json(report.message), node.output_contract)
        except CockpitError as error:
            if not can_continue:
                return _interrupted()
            if attempt.corrections == MAX_CORRECTIONS:
                return NodeOutcome(NodeStatus.FAILED, error.code, error.message)
            attempt.corrections += 1
            fleets.store.log(run, f"asked for a correction: {error.message}", state.id)
            correction = f"Your result could not be used. {error.message}\n{prompting._HOW_TO_SUBMIT}"
            prompting._send(fleets, run, state, record, correction)
            return None
    return _outcome_of_output(node, state)


def _outcome_of_output(node: PromptedNode, state: NodeState) -> NodeOutcome:
    value = state.attempt.output
    for name in node.success_output.split(".") if node.success_output else ():
        value = value.get(name) if isinstance(value, dict) else None
    if node.success_output and value is not True:
        return NodeOutcome(
            NodeStatus.FAILED, FailureReason.UNSUCCESSFUL_OUTPUT, f"Its `{node.success_output}` is not true."
        )
    return NodeOutcome(NodeStatus.COMPLETED)


def _failure(record: TaskRecord, report: Report) -> NodeOutcome:
    if report.error_reason is ErrorReason.SERVER_STOPPED:
        return LOST_IN_RESTART
    if report.error_reason is ErrorReason.USAGE_LIMIT:
        until = (
            f" until {format_time(record.last_failure.resets_at)}"
            if record.last_failure and record.last_failure.resets_at
            else ""
        )
        return NodeOutcome(NodeStatus.INTERRUPTED, report.error_reason, f"usage limit reached{until}")
    return NodeOutcome(NodeStatus.FAILED, report.error_reason, report.error_message)


def _interrupted() -> NodeOutcome:
    return NodeOutcome(
        NodeStatus.INTERRUPTED, FailureReason.USER_INTERRUPT, "its task was stopped, completed or removed"
    )
