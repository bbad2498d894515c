"""Get a worktree ready, look at a task's work, and land it."""

from typing import Annotated

from pydantic import Field, StringConstraints

from cockpit_server.protocol.operation import Query
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.review import Conflicts, Diff, Merged
from cockpit_server.protocol.rights import ForTask, Rights
from cockpit_server.protocol.tasks import Task

Words = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=10_000)]


class SkipSetup(TaskChange[Task]):
    """Start the agent without its worktree's set-up, which is stopped if it is running."""

    op = "task.skip-setup"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)


class GetDiff(TaskQuery[Diff]):
    """What a task changed since it began, committed or not."""

    op = "task.diff"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    paths: Annotated[list[Words], Field(max_length=100)] = []  # files or folders; none means all
    patches: bool = True


class MergeTask(TaskChange[Merged]):
    """Land a worktree's work on a branch. A refusal changes neither side."""

    op = "task.merge"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    into: Words | None = None  # by default, the branch that the worktree was made from
    message: Words | None = None  # for the commit of what is uncommitted; by default, the task's name
    digest: str | None = None  # refuse unless the task's whole diff still has this one


class ListConflicts(Query[Conflicts]):
    """Which worktrees of open tasks would conflict, as they are now."""

    op = "task.conflicts"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str | None = None  # only those of this task
