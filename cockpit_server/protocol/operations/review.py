"""Get a worktree ready, look at a task's work, take it back, or land it."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from cockpit_server.protocol.operation import Done, Query, Retry
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.operations.landing import Committing, Words
from cockpit_server.protocol.review import (
    Conflicts,
    Diff,
    Merged,
    Restored,
    RewindPart,
    RewindPlan,
    Rewound,
    Strategy,
    TurnList,
)
from cockpit_server.protocol.rights import ForTask, Rights
from cockpit_server.protocol.tasks import Task

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]+$", max_length=64)]
CheckpointId = Annotated[
    str, StringConstraints(pattern=r"^[0-9a-f]+$", max_length=6_400)
]  # longer with each repository
TurnNumber = int | Literal["last"]  # from 1


class SkipSetup(TaskChange[Task]):
    """Start the agent without its worktree's set-up, which is stopped if it is running."""

    op = "task.skip-setup"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)


class GetDiff(TaskQuery[Diff]):
    """What a task changed since it began, committed or not; or in one turn; or since the owner last looked."""

    op = "task.diff"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    paths: Annotated[list[Words], Field(max_length=100)] = []  # files or folders; none means all
    patches: bool = True
    turn: TurnNumber | None = None  # a running turn shows its changes so far
    unseen: bool = False  # since the last `task.mark-seen`; without one, everything
    rewind: TurnNumber | None = None  # what a rewind to before that turn would take back, conflicts included


class ListTurns(TaskQuery[TurnList]):
    """A task's turns, each with the size of its changes."""

    op = "task.turns"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class MarkSeen(TaskChange[Done]):
    """Record that the owner has looked at a task's files. An `unseen` diff begins there."""

    op = "task.mark-seen"
    rights = Rights(device=True)
    retry = Retry.HARMLESS
    checkpoint: CheckpointId | None = None  # of the diff that was shown; by default, the files as they are now


class MarkViewed(TaskChange[Done]):
    """Mark files of a diff as viewed. A mark lapses when its file changes."""

    op = "task.mark-viewed"
    rights = Rights(device=True)
    retry = Retry.HARMLESS
    digests: Annotated[list[Digest], Field(max_length=10_000)]  # of the files, as a diff gave them
    is_viewed: bool = True


class PreviewRewind(TaskQuery[RewindPlan]):
    """What a rewind to before a turn would change, and what stands in its way."""

    op = "task.preview-rewind"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    before: TurnNumber


class RewindTask(TaskChange[Rewound]):
    """Put the files and the conversation back to before a turn. A refusal changes neither."""

    op = "task.rewind"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    before: TurnNumber
    only: RewindPart | None = None  # by default both, and outside git the conversation
    keep: Annotated[list[Words], Field(max_length=10_000)] = []  # files of the preview that are to stay as they are
    digest: str | None = None  # refuse with `diff_changed` unless the preview still has this one


class UndoRewind(TaskChange[Restored]):
    """Undo the latest rewind that has not been undone. Its conversation can come back until a turn has ended."""

    op = "task.undo-rewind"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    only_files: bool = False


class RevertChange(TaskChange[Restored]):
    """Take back the change of one file in a diff, or one hunk of it."""

    op = "task.revert"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    path: Words
    hunk: Annotated[int, Field(ge=1)] | None = None  # counted from 1 within the file's patch
    turn: TurnNumber | None = None  # this and `unseen` choose the diff, as for `task.diff`
    unseen: bool = False
    digest: str | None = None  # refuse with `diff_changed` unless the file still has this one in that diff


class UndoRevert(TaskChange[Restored]):
    """Undo the latest revert that has not been undone."""

    op = "task.undo-revert"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)


class MergeTask(TaskChange[Merged], Committing):
    """Land a worktree's work on a branch. A refusal changes neither side."""

    op = "task.merge"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    into: Words | None = None  # by default, the branch that the worktree was made from
    strategy: Strategy = "merge"  # which fast-forwards if it can


class ListConflicts(Query[Conflicts]):
    """Which worktrees of open tasks would conflict, as they are now."""

    op = "task.conflicts"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str | None = None  # only those of this task
