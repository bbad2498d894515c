"""Commit a task's work, and look at what would land. `task.merge` is in `review`."""

from typing import Annotated

from pydantic import Field, StringConstraints

from cockpit_server.protocol.landing import Committed, LandingPreview
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Environment
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.rights import ForTask, Rights

Words = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=10_000)]


class AsUser(Model):
    """For an operation that runs git as the user would. Neither field is stored, and a task may give neither."""

    environment: Environment | None = Field(default=None, repr=False)  # by default, the owner's last known one
    # Of the key that git needs.
    passphrase: Annotated[str, StringConstraints(pattern=r"^[^\x00\n]+$", max_length=1_000)] | None = Field(
        default=None, repr=False
    )


class Committing(AsUser):
    message: Words | None = None  # for the commit of what is uncommitted, or the squash; by default, the preview's
    digest: str | None = None  # refuse unless the task's whole diff still has this one
    leave_out: Annotated[list[Words], Field(max_length=1_000)] = []  # files or folders that stay uncommitted


class PreviewLanding(TaskQuery[LandingPreview]):
    """What a commit or a merge would take, and what it would run. This runs nothing of the repository."""

    op = "task.preview-landing"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    into: Words | None = None


class CommitTask(TaskChange[Committed], Committing):
    """Commit a task's uncommitted work where it is, with the repository's hooks and signing."""

    op = "task.commit"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
