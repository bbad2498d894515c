"""Runs agent nodes and message nodes: sends the prompt to a task, and follows that task until it has a result."""

import json

from cockpit_server.features.fleets import planner, values, workspaces
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.grammar import AgentNode, PromptedNode
from cockpit_server.features.fleets.record import LOST_IN_RESTART, FailureReason, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.service import RUN_CALLER, Fleets
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Phase, Report
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import CARRY_ON, Tasks, require_started
from cockpit_server.tasks.record import TaskRecord

_HOW_TO_SUBMIT = (
    "End your reply with that result as JSON in a fenced code block, or submit it before you finish with "
    "`cockpit fleet output --value JSON`."
)
MAX_CORRECTIONS = 2


async def run_node(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    """After a restart this is called again. It then follows the task without repeating the prompt."""
    tasks, step = fleets.tasks, run.step(state)
    if not state.attempt.has_begun:
        await _send_first_prompt(fleets, run, state)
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
    """The task's last report, once it is idle. That is after any Ask, and after any message that a person added."""
    async for _ in tasks.watch(record.id):
        if record.id not in tasks.by_id:
            break
        seq, is_asking = record.report_seq, record.has_pending_ask and not (record.last_failure or record.completed_at)
        if is_asking or not phases.is_at_rest(record) or await _will_continue_after_limit(tasks, record):
            continue
        report = await tasks.reports.first_after(record, seq - 1)
        if report and report.outcome is None:  # it reports the completion of an idle task, or the end of an approval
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
            if record.queue_held:  # an earlier turn failed, and that failure is the node's result
                stop_node(tasks, state)
                return await tasks.reports.last_result(record)
        elif record.turn_id != message.turn_id:
            report = await tasks.reports.first_after(record, message.after_report_seq, message.turn_id)
            while report and report.approval_event:
                report = await tasks.reports.first_after(record, report.seq, message.turn_id)
            return report
    return None


async def _will_continue_after_limit(tasks: Tasks, record: TaskRecord) -> bool:
    """Whether the task will continue by itself, when its usage limit resets or on another account."""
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
    """The node's outcome, or None if the task has been prompted again."""
    node, attempt = run.step(state).node, state.attempt
    assert isinstance(node, PromptedNode)
    attempt.report = report.message if report else attempt.report
    if record is None or report is None or report.outcome is Outcome.INTERRUPTED:
        is_completed = record is not None and record.completed_at is not None
        return _outcome_of_output(node, state) if is_completed and attempt.has_output else _interrupted()
    can_continue = record.id in fleets.tasks.by_id and not record.completed_at
    if report.error_reason is ErrorReason.STALLED and can_continue and not attempt.was_nudged:
        attempt.was_nudged = True
        _send(fleets, run, state, record, CARRY_ON)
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
            correction = f"Your result could not be used. {error.message}\n{_HOW_TO_SUBMIT}"
            _send(fleets, run, state, record, correction)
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


# Sending the prompt, and withdrawing it


async def _send_first_prompt(fleets: Fleets, run: OpenRun, state: NodeState) -> None:
    """Prompt an agent node's own task, creating it if necessary, or the task that a message node names."""
    node, loop = run.step(state).node, run.loop_of(state)
    assert isinstance(node, PromptedNode)
    prompt, contract = values.render(run, state, "prompt"), _contract_instructions(node)
    if not isinstance(node, AgentNode):
        _send(fleets, run, state, _recipient(fleets, run, state), _join_prompt(prompt, contract))
        return
    followup = values.render(run, state, "followup_prompt") if loop and loop.iteration > 1 else ""
    workspace = await workspaces.enter(fleets, run, state)
    earlier = fleets.tasks.by_id.get(state.task_id or "")
    if earlier and not earlier.completed_at:
        if node.session == "continue" and state.keeps_session:
            _send(fleets, run, state, earlier, _join_prompt(followup or prompt, contract))
            return
        await _end_previous_attempt(fleets.tasks, earlier)
    text = _join_prompt(prompt, followup, contract)
    _send(fleets, run, state, await _create_task(fleets, run, state, workspace, text), text)


def _send(fleets: Fleets, run: OpenRun, state: NodeState, record: TaskRecord, text: str) -> None:
    """The node is saved in the same transaction as its message, so a crash neither loses nor repeats the message."""
    if record.inherited_environment is None:
        fleets.tasks.set_environment(record, run.environment)
    message = fleets.tasks.send(
        record, text, Origin(kind=OriginKind.FLEET, task_id=run.record.task_id, source_id=run.id)
    )
    state.task_id, attempt = record.id, state.attempt
    attempt.has_begun, attempt.message_id, attempt.since = True, message.id, record.report_seq
    fleets.store.save_node(run, state)


def stop_node(tasks: Tasks, state: NodeState) -> None:
    """Withdraw the node's message and interrupt its task. A task that the node did not create finishes its turn."""
    if not (state.attempt.has_begun and (record := tasks.by_id.get(state.task_id or ""))):
        return
    for message in tasks.mailbox.with_receipt(record, Receipt.QUEUED):
        if message.id == state.attempt.message_id:
            tasks.mailbox.mark(record, message, Receipt.UNDELIVERABLE, "removed")
    if record.id in state.own_task_ids:
        _interrupt_and_hold_queue(tasks, record)


async def _create_task(
    fleets: Fleets, run: OpenRun, state: NodeState, workspace: workspaces.Workspace, text: str
) -> TaskRecord:
    label = run.step(state).node.title or state.step_id
    if state.is_item:
        label += f" {state.item if isinstance(state.item, str) else state.id.rpartition('.')[2]}"
    create = planner.create_request(run.config.launch_options[state.step_id], text, run.record.directory)
    create.name = one_line(f"{run.record.title} / {label}", limits.NAME_CHARACTERS)
    create.parent_task_id = run.record.task_id
    fleets.apply_crew_limits(run, create)
    record = fleets.plan_task(run, create)  # planned for the source folder, which decides its project
    record.fleet_node, record.stands_in_for, record.directory = state.id, record.directory, str(workspace.directory)
    if workspace.unowned and state.worktree_id:
        record.id, record.worktree = state.worktree_id, workspace.unowned
    async with fleets.tasks.lock(f"create in {run.id}"):  # so that nodes which start together are listed in order
        await fleets.tasks.create(record, create.model_copy(update={"instruction": ""}), RUN_CALLER)
    fleets.tasks.set_instruction(record, text)
    fleets.add_to_crew(run, record)
    state.own_task_ids = [*state.own_task_ids, record.id]
    return record


def _recipient(fleets: Fleets, run: OpenRun, state: NodeState) -> TaskRecord:
    record = fleets.tasks.get_open(values.render(run, state, "task").strip())
    if record.ui_mode is UiMode.TERMINAL or record.kept_by:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"{record.id} is a terminal or a Crew, and takes no such message.")
    is_own = record.fleet_run_id == run.id or record.creator_id == run.record.caller_task_id
    if run.record.crew_id and not is_own:  # even if the Crew has been removed since
        raise CockpitError(Code.FORBIDDEN_FROM_CREW, f"The Run of a Crew cannot direct {record.id}.")
    if (crew := fleets.crew_of(run)) and record.approval_mode and record.approval_mode.exceeds(crew.approval_mode):
        raise CockpitError(Code.EXCEEDS_CREW_APPROVAL_MODE, f"{record.id} runs in {record.approval_mode}.")
    require_started(record)
    fleets.tasks.mailbox.check_room(record)
    return record


async def _end_previous_attempt(tasks: Tasks, record: TaskRecord) -> None:
    """Two attempts must never work at once. A task that owns a worktree stays open, so that it can be merged."""
    last = await tasks.reports.last_result(record)
    _interrupt_and_hold_queue(tasks, record)
    if not (record.worktree or record.completed_at) and record.id in tasks.by_id:
        tasks.complete(record, last.message if last else "")
    await tasks.agent_stopped(record)


def _interrupt_and_hold_queue(tasks: Tasks, record: TaskRecord) -> None:
    tasks.interrupt(record)
    tasks.mailbox.hold(record, record.queued > 0)
    tasks.mark_read(record)


def _contract_instructions(node: PromptedNode) -> str:
    if node.output_contract is None:
        return ""
    schema = json.dumps(node.output_contract, ensure_ascii=False)
    return f"A later step reads your result, which must meet this JSON Schema: {schema}\n{_HOW_TO_SUBMIT}"


def _join_prompt(*parts: str) -> str:
    if text := "\n\n".join(filter(None, map(str.strip, parts))):
        return text
    raise CockpitError(Code.TEXT_REQUIRED, "With its values put in, the prompt is empty.")
