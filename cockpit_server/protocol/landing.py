"""Committing a task's work, and what a commit or a merge would take. Paths are from the root of the repository."""

from typing import Literal

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.review import ChangedFile, Obstacle


class Committed(Model):
    task_id: str
    branch: str | None  # None for a detached HEAD
    outcome: Literal["committed", "nothing_to_commit"]
    commit: str | None  # HEAD afterwards; None before a repository's first commit
    files: list[str]
    left_out: list[str]  # too large, a repository, or left out on request
    warnings: list[str] = []  # of earlier edits that went in too, and of what failed once the commit had been made


class LandingFile(ChangedFile):
    """It comes without its patch."""

    is_uncommitted: bool = False
    is_left_out: bool = False  # untracked, and too large or a repository
    has_earlier_edits: bool = False  # it was already changed when the task began, and is committed whole


class LandingPreview(Model):
    task_id: str
    branch: str | None  # None for a detached HEAD
    into: str | None  # the target of a worktree
    digest: str  # of the task's whole diff
    message: str  # the default
    files: list[LandingFile]
    commits: int  # how many of the branch's the target lacks
    hooks: list[str]  # the names of those that the repository has for commits and merges
    is_signed: bool
    changed_hooks: list[str]  # files that say what the hooks do, and have changed since the task began
    changed_checks: list[str]  # the same for the project's check
    checks: list[str] = []  # the commands that a merge must pass
    repositories: list[str] = []  # of a task with several: the names of those that it has changed
    obstacle: Obstacle | None = None  # known without running anything of the repository
