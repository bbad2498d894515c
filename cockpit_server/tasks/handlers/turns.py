"""Stop a turn, and tend the conversation."""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host import messages
from cockpit_server.protocol.agents import AgentCommand, Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.turns import (
    CancelTurn,
    ClearThread,
    CompactThread,
    ListCommands,
    StartGoal,
    StoppedTurn,
    TurnResult,
)
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.protocol.workspaces import SETUP_STEP
from cockpit_server.tasks import options
from cockpit_server.tasks.checks import require_rest, require_started, with_turn_lifecycle
from cockpit_server.tasks.record import Purpose, TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def cancel_turn(tasks: TaskService, cancel: CancelTurn, caller: Caller) -> StoppedTurn:
    record = tasks.registry.get(cancel.task_id)
    turn = record.turn
    is_setting_up = turn and not record.has_process and (turn.current_tool or "").startswith(SETUP_STEP)
    if not is_setting_up:  # which a terminal task can give up too
        with_turn_lifecycle(tasks, record.id, Capability.CANCEL)
    run = tasks.runs.running(record)
    if turn is None and cancel.turn_id is None and run and record.has_active_goal:  # between two turns of the goal
        await run.ask(messages.PauseGoal())
        if (turn := record.turn) is None:  # else the next one began meanwhile
            return StoppedTurn(task_id=record.id, agent_type=record.agent_type)
    if turn is None or cancel.turn_id not in (None, turn.id):
        raise CockpitError(Code.TASK_NO_ACTIVE_TURN, f"{record.id} has no such turn in flight.")
    await tasks.delivery.cancel(record, turn)
    dropped = [await tasks.mailbox.get(record, message_id) for message_id in turn.dropped_message_ids]
    return StoppedTurn(task_id=record.id, agent_type=record.agent_type, dropped=dropped)


@handlers.operation
async def compact_thread(tasks: TaskService, compact: CompactThread, caller: Caller) -> TurnResult:
    record = _at_rest(tasks, compact.task_id, Capability.COMPACT)
    tasks.lend_environment(record, caller, compact.environment)
    tasks.delivery.wake(record, Purpose.COMPACTION)
    return _result(record)


@handlers.operation
async def clear_thread(tasks: TaskService, clear: ClearThread, caller: Caller) -> TurnResult:
    with_turn_lifecycle(tasks, clear.task_id, Capability.CLEAR)
    if not clear.confirm:
        raise CockpitError(
            Code.TASK_CLEAR_CONFIRMATION_REQUIRED, "Clearing makes the agent forget this conversation. Add --confirm."
        )
    record = _at_rest(tasks, clear.task_id, Capability.CLEAR)
    had_process = record.has_process
    tasks.forget_conversation(record)
    tasks.transcripts.clear(record)
    tasks.registry.set_instruction(record, "")
    tasks.turns.recover(record)
    if had_process:
        await tasks.delivery.start(record)
    return _result(record)


@handlers.operation
async def start_goal(tasks: TaskService, goal: StartGoal, caller: Caller) -> TurnResult:
    record = _at_rest(tasks, goal.task_id, Capability.GOAL)
    if not goal.objective.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "A goal needs an objective.")
    tasks.lend_environment(record, caller, goal.environment)
    tasks.turns.note_sender(record, caller.origin)
    tasks.delivery.wake(record, Purpose.GOAL, goal.objective)
    tasks.transcripts.append(record, "user", EntryKind.MESSAGE, f"/goal {goal.objective}", origin=caller.origin)
    return _result(record)


@handlers.operation
async def list_commands(tasks: TaskService, wanted: ListCommands, caller: Caller) -> list[AgentCommand]:
    record = tasks.registry.get(wanted.task_id)
    if not record.commands and (run := tasks.runs.running(record)):  # it may have listed them to the last server
        options.note_commands(record, (await run.ask(messages.ListCommands())).commands)
    return record.commands


def _at_rest(tasks: TaskService, task_id: str, needed: Capability) -> TaskRecord:
    with_turn_lifecycle(tasks, task_id, needed)
    record = tasks.registry.get_open(task_id)
    require_started(record)
    require_rest(record)
    return record


def _result(record: TaskRecord) -> TurnResult:
    return TurnResult(task_id=record.id, agent_type=record.agent_type)
