"""Plan a worktree, clear away those that are done with, and follow a folder that has moved."""

from typing import Literal

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Query
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.operations.projects import SetProjectSetup
from cockpit_server.protocol.rights import Rights
from cockpit_server.protocol.tasks import Task


class WorktreePreview(Model):
    branch: str | None = None  # that the folder is on
    remotes: list[str] = []
    branches: list[str] = []  # the most recent ones
    # Only for a repository's first worktree, if nothing says yet what to copy
    lacking: list[str] = []  # files such as `.env`
    copying: SetProjectSetup | None = None  # the call that brings them into every new worktree


class PreviewWorktree(Query[WorktreePreview]):
    """What a worktree of this folder could begin at, and what it would lack. Empty outside a repository."""

    op = "worktree.preview"
    rights = Rights(device=True)
    directory: AbsolutePath | None = None  # by default, the project's first folder
    project: str | None = None


class PruneItem(Model):
    task_id: str
    name: str | None  # None for a task that was removed
    branch: str
    source_directory: str
    holds: Literal["nothing", "landed", "ignored_files", "work"]
    reason: str
    is_branch_deleted: bool = False


class Pruned(Model):
    dry_run: bool
    cleared: list[PruneItem]  # or, in a dry run, what would be
    kept: list[PruneItem]


class PreviewPrune(Query[Pruned]):
    op = "worktree.prune.preview"
    rights = Rights(device=True)
    ignored: bool = False


class Prune(Change[Pruned]):
    """Delete the worktrees, archives, saved refs and branches of finished tasks, where no work would be lost."""

    op = "worktree.prune"
    rights = Rights(device=True)
    ignored: bool = False  # also those that hold nothing but ignored files
    task_ids: list[str] | None = None  # only these


class SetTaskFolder(TaskChange[Task]):
    """Point a task at the new place of its folder, or of the folder that its worktree was made from."""

    op = "task.set-folder"
    rights = Rights(device=True)
    directory: AbsolutePath
