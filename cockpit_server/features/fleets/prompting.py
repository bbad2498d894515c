"""Give an agent node its task, or a message node's prompt to the task that it names."""

import json

from cockpit_server.features.fleets import runtimes, values, workspaces
from cockpit_server.features.fleets.language.grammar import AgentNode, PromptedNode
from cockpit_server.features.fleets.record import NodeState, OpenRun
from cockpit_server.features.fleets.service import RUN_CALLER, Fleets
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.interface import Tasks, require_started
from cockpit_server.tasks.record import TaskRecord

_HOW_TO_SUBMIT = (
    "End your reply with that result as JSON in a fenced code block, or submit it before you finish with "
    "`cockpit fleet output --value JSON`."
)


async def _send_first_prompt(fleets: Fleets, run: OpenRun, state: NodeState) -> None:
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
    """The node is stored with its message, so a kill neither loses nor repeats that."""
    if record.environment is None:
        fleets.tasks.set_environment(record, run.environment)
    message = fleets.tasks.send(
        record, text, Origin(kind=OriginKind.FLEET, task_id=run.record.task_id, source_id=run.id)
    )
    state.task_id, attempt = record.id, state.attempt
    attempt.has_begun, attempt.message_id, attempt.since = True, message.id, record.report_seq
    fleets.store.save_node(run, state)


def stop_node(tasks: Tasks, state: NodeState) -> None:
    """Withdraw the node's message. A task that is not the node's own is left to finish its turn."""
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
    create = runtimes.create_request(run.config.launch_options[state.step_id], text, run.record.directory)
    create.name = one_line(f"{run.record.title} / {label}", limits.NAME_CHARACTERS)
    create.parent_task_id = run.record.task_id
    fleets.apply_crew_limits(run, create)
    record = fleets.plan_task(run, create)  # for the source folder, which decides its project
    record.fleet_node, record.stands_in_for, record.directory = state.id, record.directory, str(workspace.directory)
    if workspace.unowned and state.worktree_id:
        record.id, record.worktree = state.worktree_id, workspace.unowned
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
    """Two attempts must never work at once. The task that owns a worktree stays, to diff and merge it."""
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
