"""What a task changed, how to take that back, and how it would land. Paths are from the root of the repository."""

from typing import Literal

from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.tasks import ChangeSummary

FileStatus = Literal["added", "modified", "deleted", "renamed"]
Omission = Literal["binary", "too_large", "repository", "ignored", "unreadable", "edited_later", "moved_in", "kept"]
OMISSIONS: dict[Omission, str] = {
    "binary": "binary",
    "too_large": "too large",
    "repository": "a repository",
    "ignored": "ignored by git",
    "unreadable": "unreadable",
    "edited_later": "edited after the turn",
    "moved_in": "may be the only copy",
    "kept": "as you asked",
}
RewindPart = Literal["files", "conversation"]
Strategy = Literal["merge", "squash", "rebase"]
MergeOutcome = Literal["fast_forward", "merge_commit", "squashed", "rebased", "nothing_to_merge"]


class ChangedFile(Model):
    path: str
    old_path: str | None = None  # before a rename
    status: FileStatus
    added: int = 0  # lines
    removed: int = 0
    omitted: Omission | None = None  # why its lines are not shown
    patch: str = ""  # in git's format, headers included
    digest: str = ""  # differs whenever this file's change does
    is_viewed: bool = False  # the owner has marked this very change

    @property
    def headers(self) -> str:
        return self.patch[: self.patch.find("\n@@ ") + 1 or None]

    @property
    def hunks(self) -> str:
        """The patch from its first "@@" on."""
        return self.patch[len(self.headers) :]


class Diff(Model):
    task_id: str
    base: str  # the commit or tree that the files are compared with
    digest: str  # differs whenever the changes do
    added: int
    removed: int
    files: list[ChangedFile]
    root: str = ""  # the absolute path of the checkout
    turn: int | None = None  # the number of the one turn that it shows
    checkpoint: str | None = None  # of the files that it ends with; `task.mark-seen` takes it
    overlapping_task_ids: list[str] = []  # worked in the same checkout during that turn, so their changes are here too
    # A file of the task's other repositories is named from `root` too, as in "../lib/app.py". By that prefix:
    other_bases: dict[str, str] = {}


class TurnSummary(Model):
    number: int  # from 1
    turn_id: str
    position: int  # of its first entry in the transcript
    prompt: str  # shortened to one line; empty for a turn that the agent began by itself
    started_at: Timestamp
    is_running: bool
    has_checkpoints: bool  # so its diff can be shown
    changes: ChangeSummary | None  # None without checkpoints


class TurnList(Model):
    task_id: str
    turns: list[TurnSummary]  # oldest first, without those that a rewind took out of the conversation


class RestoredFile(Model):
    path: str
    action: Literal["restore", "recreate", "delete"]
    added: int = 0  # in a plan: the lines of the change that is taken back
    removed: int = 0
    is_named: bool = True  # False if no tool call named it: a command changed it, or the user did meanwhile


class SkippedFile(Model):
    """It has changed, and stays as it is: no checkpoint holds it, taking it back could lose it, or it was kept."""

    path: str
    reason: Omission


class KeptCommit(Model):
    commit: str
    subject: str


class Obstacle(Model):
    """The error with which a part of a rewind would be refused."""

    code: str
    message: str


class RewindPlan(Model):
    """What a rewind would do, or has done."""

    task_id: str
    before: int  # the turn's number
    turns: int  # how many it takes back
    prompt: str  # of that turn, whole, to edit and send again
    media: list[str]  # the absolute paths of the prompt's images
    files: list[RestoredFile] = []
    skipped: list[SkippedFile] = []
    conflicts: list[str] = []  # files that somebody else has changed since
    overlapping_task_ids: list[str] = []  # those that had a turn in the same checkout at the same time
    is_shared: bool = False  # the checkout is not a worktree of the task's own, so `is_named` matters
    # Made in those turns. No branch moves: they stay, and the files that go back show as uncommitted changes.
    commits: list[KeptCommit] = []
    files_obstacle: Obstacle | None = None
    conversation_obstacle: Obstacle | None = None
    digest: str = ""  # differs whenever the plan does


class Rewound(RewindPlan):
    parts: list[RewindPart]  # what went back


class Restored(Model):
    """What a revert or an undo did."""

    task_id: str
    files: list[RestoredFile]
    has_conversation: bool = False  # the conversation came back too


class Merged(Model):
    task_id: str
    branch: str
    into: str
    outcome: MergeOutcome
    commit: str  # the tip of `into`
    files: list[str]  # that changed in `into`
    work_commit: str | None  # made of what the task had not committed
    left_out: list[str]  # too large, a repository, or left out on request
    warnings: list[str] = []  # of what failed once it had landed, or is left to do
    # With worktrees in several repositories: the new tip of each target that has moved, by its repository's folder.
    commits: dict[str, str] = {}


class Conflict(Model):
    task_ids: list[str]
    files: list[str]


class TargetConflict(Conflict):
    """One task, with the branch that it would land on."""

    branch: str


class Unchecked(Model):
    task_id: str
    reason: str


class Conflicts(Model):
    conflicts: list[Conflict] = []  # each of two tasks
    target_conflicts: list[TargetConflict] = []
    unchecked: list[Unchecked] = []
