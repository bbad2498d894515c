"""Show a task's terminal and type into it, and lend a conversation to its agent's own interface."""

from collections.abc import AsyncGenerator

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host import messages
from cockpit_server.protocol.agents import Equipment, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Done
from cockpit_server.protocol.operations.moving import TakeBack, TakeOver
from cockpit_server.protocol.operations.terminals import ReadScreen, ResizeScreen, TypeKeys, WatchScreen
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.terminal import Frame
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import conversation, options
from cockpit_server.tasks.checks import require_rest, require_started
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.subscription
async def watch_screen(tasks: TaskService, watch: WatchScreen, caller: Caller) -> AsyncGenerator[Frame, None]:
    return tasks.screens.watch(_in_terminal(tasks, watch.task_id))


@handlers.operation
async def read_screen(tasks: TaskService, read: ReadScreen, caller: Caller) -> Frame:
    return await tasks.screens.ask(_in_terminal(tasks, read.task_id), messages.ReadFrame(read.lines_back))


@handlers.operation
async def resize_screen(tasks: TaskService, resize: ResizeScreen, caller: Caller) -> Done:
    query = messages.Resize(resize.columns, resize.rows, resize.colors)
    await tasks.screens.ask(_in_terminal(tasks, resize.task_id), query)
    return Done()


@handlers.operation
async def type_keys(tasks: TaskService, keys: TypeKeys, caller: Caller) -> Done:
    record = _in_terminal(tasks, keys.task_id)
    await tasks.registry.until(record, lambda: record.has_process or record.turn is None)
    run = tasks.runs.running(record)
    if run is None:
        raise CockpitError(Code.TASK_NEEDS_RESUME, f"The program of {record.id} has ended. Resume the task first.")
    await run.ask(messages.TypeKeys(keys.text, keys.paste))
    return Done()


def _in_terminal(tasks: TaskService, task_id: str) -> TaskRecord:
    record = tasks.registry.get(task_id)
    if record.ui_mode is not UiMode.TERMINAL:
        raise CockpitError(Code.TASK_HAS_NO_TERMINAL, f"{record.id} does not run in a terminal.")
    return record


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
        conversation.set_context(record, None)  # the agent's own interface does not report it
        tasks.transcripts.note(record, f"In {record.spec.label}'s own interface", EntryKind.DIVIDER)
        await tasks.delivery.start(record)
        if not record.has_process:
            raise CockpitError(
                Code.AGENT_ERROR, record.last_failure.message if record.last_failure else "It ended at once."
            )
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
    if record.session_id is None or record.pending_history:
        return "The agent has no conversation to open yet. Send it a message first."
    return None
