"""Complete, restore and remove."""

import asyncio
import shutil

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import (
    CompleteTask,
    KeptWorktree,
    ListWorktrees,
    RemovedTask,
    RemoveTask,
    RestoredTask,
    RestoreTask,
)
from cockpit_server.protocol.tasks import Task
from cockpit_server.tasks import workspace
from cockpit_server.tasks.checks import require_rest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService
from cockpit_server.tasks.workspace import lacks_worktree, revived

handlers = Handlers[TaskService]()


@handlers.operation
async def complete_task(tasks: TaskService, complete: CompleteTask, caller: Caller) -> Task:
    async with tasks.registry.finishing(complete.task_id):
        record = tasks.registry.get(complete.task_id)
        await _complete(tasks, record, complete.keep_worktree, complete.only_at_rest)
    return tasks.registry.view(record)


@handlers.operation
async def remove_task(tasks: TaskService, remove: RemoveTask, caller: Caller) -> RemovedTask:
    async with tasks.registry.finishing(remove.task_id):
        record = tasks.registry.get(remove.task_id)
        await _complete(tasks, record, keep_worktree=False)
        tasks.transcripts.forget(record)
        tasks.registry.remove(record)
    shutil.rmtree(tasks.media_folder(record), ignore_errors=True)
    shutil.rmtree(tasks.home.conversations / record.id, ignore_errors=True)
    workspace.remove_temporary_folder(tasks, record)
    return RemovedTask(id=record.id, worktree=record.worktree)


@handlers.operation
async def restore_task(tasks: TaskService, restore: RestoreTask, caller: Caller) -> RestoredTask:
    if restore.task_id not in tasks.registry.records:
        async with tasks.registry.finishing(restore.task_id):
            if worktree := await tasks.worktrees.restore(restore.task_id):
                return RestoredTask(task_id=restore.task_id, task=None, worktree=worktree)
    known = tasks.registry.get(restore.task_id)
    if not (known.completed_at or lacks_worktree(known)):
        raise CockpitError(Code.TASK_NOT_COMPLETED, f"{restore.task_id} is not completed.")
    async with revived(tasks, restore.task_id) as record:
        return RestoredTask(task_id=record.id, task=tasks.registry.view(record), worktree=record.worktree)


@handlers.operation
async def list_worktrees(tasks: TaskService, _: ListWorktrees, caller: Caller) -> list[KeptWorktree]:
    found, records = await asyncio.to_thread(tasks.worktrees.on_disk), tasks.registry.records
    return [
        KeptWorktree(task_id=task_id, name=records[task_id].name if task_id in records else None, worktree=worktree)
        for task_id, worktree in found.items()
    ]


async def _complete(tasks: TaskService, record: TaskRecord, keep_worktree: bool, only_at_rest: bool = False) -> None:
    if not record.completed_at:
        last = await tasks.reports.last_result(record)
        if only_at_rest:
            require_rest(record)
        tasks.runs.stop(record)
        tasks.turns.complete(record, last.message if last else "")
    await tasks.runs.stopped(record)
    if not keep_worktree:
        await workspace.remove_worktree(tasks, record)
