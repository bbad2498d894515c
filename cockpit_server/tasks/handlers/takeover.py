"""Lend a conversation to the agent's own interface. Meanwhile the task is one in terminal UI mode."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.agents import Equipment, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.moving import TakeBack, TakeOver
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import options
from cockpit_server.tasks.checks import require_rest, require_started
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def take_over(tasks: TaskService, take: TakeOver, caller: Caller) -> Task:
    async with tasks.registry.sending(take.task_id):
        record = tasks.registry.get_open(take.task_id)
        if record.mode_before_takeover:
            return tasks.registry.view(record)
        if obstacle := _obstacle(record):
            raise CockpitError(Code.TAKEOVER_UNSUPPORTED, obstacle)
        require_started(record)
        require_rest(record)
        tasks.lend_environment(record, caller, take.environment)
        tasks.runs.stop(record)
        options.begin_takeover(record)
        tasks.transcripts.note(record, f"In {record.spec.label}'s own interface", EntryKind.DIVIDER)
        await tasks.courier.start(record)
        if not record.has_process:
            raise CockpitError(Code.AGENT_ERROR, record.trouble.message if record.trouble else "It ended at once.")
    return tasks.registry.view(record)


@handlers.operation
async def take_back(tasks: TaskService, take: TakeBack, caller: Caller) -> Task:
    record = tasks.registry.get(take.task_id)
    if not record.mode_before_takeover:
        raise CockpitError(Code.TASK_NOT_TAKEN_OVER, f"{record.id} is not in its agent's own interface.")
    if record.turn:
        raise CockpitError(Code.TASK_TURN_IN_FLIGHT, f"{record.id} is in a turn. Wait for it, or stop it there.")
    tasks.runs.stop(record)
    tasks.turns.expire_waits(record)
    tasks.registry.save(record)
    return tasks.registry.view(record)


def _obstacle(record: TaskRecord) -> str | None:
    if record.ui_mode is UiMode.TERMINAL:
        return f"{record.id} runs in a terminal already. Use `cockpit task attach`."
    if UiMode.TERMINAL not in record.spec.interfaces:
        return f"Cockpit cannot run {record.spec.label}'s own interface."
    if record.equipment != Equipment():
        return "The agent's own interface would not keep to this task's tool lists."
    if record.session_id is None or record.owed:
        return "The agent has no conversation to open yet. Send it a message first."
    return None
