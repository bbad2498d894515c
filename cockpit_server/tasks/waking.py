"""Make a task able to take a message again, after a restart or after its completion."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.tasks import planning
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import Tasks


def lend_environment(tasks: Tasks, record: TaskRecord, caller: Caller, sent: Mapping[str, str] | None) -> None:
    """A task that lost its environment in a restart takes that of whoever wakes it."""
    if sent is not None and caller.task_id is None:
        record.owner_environment = dict(sent)
    if record.environment is None and (sent is not None or caller.task_id):
        record.environment = planning.environment_of(tasks, caller, sent)


@asynccontextmanager
async def revived(tasks: Tasks, task_id: str) -> AsyncIterator[TaskRecord]:
    """Undo the task's completion, if there was one. It cannot be completed or removed while the context lasts."""
    async with tasks.registry.finishing(task_id):
        record = tasks.registry.get(task_id)
        if record.completed_at:
            dropped = await tasks.mailbox.dropped_by_completion(record)
            record.worktree = await tasks.worktrees.restore(record.id)
            tasks.turns.reopen(record)
            for message in dropped:
                tasks.mailbox.mark(record, message, Receipt.QUEUED)
        elif lacks_worktree(record):
            await _rebuild_worktree(tasks, record)
        yield record


def lacks_worktree(record: TaskRecord) -> bool:
    return record.worktree is not None and record.worktree.state == "removed"


async def catch_up_with_worktrees(tasks: Tasks) -> None:
    """A restored store is older than the worktrees. A task that is open in it gets its worktree back."""
    for record in list(tasks.registry.records.values()):
        if (known := record.worktree) is None:
            continue
        is_there = os.path.lexists(known.path)
        has_gone = known.state == "present" and not is_there and tasks.worktrees.is_put_away(record.id)
        if has_gone or (is_there and lacks_worktree(record)):
            record.worktree = tasks.worktrees.look_at(record.id) or known
            tasks.registry.save(record)
        if lacks_worktree(record) and not record.completed_at:
            try:
                await _rebuild_worktree(tasks, record)
            except CockpitError as error:
                note = f"{error.message} `cockpit task restore {record.id}` tries again."
                record.worktree = known.model_copy(update={"state": "removed", "note": note})
                tasks.registry.save(record)


async def _rebuild_worktree(tasks: Tasks, record: TaskRecord) -> None:
    record.worktree = await tasks.worktrees.restore(record.id)
    tasks.registry.save(record)
