"""Show, resize and type into a task's terminal."""

from collections.abc import AsyncGenerator

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Done
from cockpit_server.protocol.operations.terminals import ReadScreen, ResizeScreen, TypeKeys, WatchScreen
from cockpit_server.protocol.terminal import Frame
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.subscription
async def watch_screen(tasks: TaskService, watch: WatchScreen, caller: Caller) -> AsyncGenerator[Frame, None]:
    return tasks.screens.watch(_in_terminal(tasks, watch.task_id))


@handlers.operation
async def read_screen(tasks: TaskService, read: ReadScreen, caller: Caller) -> Frame:
    async with tasks.screens.using(_in_terminal(tasks, read.task_id)) as screen:
        return screen.frame(read.lines_back)


@handlers.operation
async def resize_screen(tasks: TaskService, resize: ResizeScreen, caller: Caller) -> Done:
    async with tasks.screens.using(_in_terminal(tasks, resize.task_id)) as screen:
        screen.resize(resize.columns, resize.rows)
    return Done()


@handlers.operation
async def type_keys(tasks: TaskService, keys: TypeKeys, caller: Caller) -> Done:
    record = _in_terminal(tasks, keys.task_id)
    await tasks.registry.until(record, lambda: record.has_process or record.turn is None)
    runtime = tasks.runs.runtime(record)
    if runtime is None:
        raise CockpitError(Code.TASK_NEEDS_RESUME, f"The program of {record.id} has ended. Resume the task first.")
    await runtime.type_keys(keys.text, keys.paste)
    return Done()


def _in_terminal(tasks: TaskService, task_id: str) -> TaskRecord:
    record = tasks.registry.get(task_id)
    if record.ui_mode is not UiMode.TERMINAL:
        raise CockpitError(Code.TASK_HAS_NO_TERMINAL, f"{record.id} does not run in a terminal.")
    return record
