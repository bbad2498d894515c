"""Start a task from an issue or a pull request, push its work, and pass on what the forge says about it."""

from typing import Annotated

from pydantic import Field, StringConstraints

from cockpit_server.protocol.forge import PullRequestDetail, Pushed
from cockpit_server.protocol.landing import LandingPreview
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Environment, PromptText, Retry
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.operations.landing import Committing, Words
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.rights import ForCrew, ForTask, Rights
from cockpit_server.protocol.tasks import Task

Title = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00\r\n]+$", max_length=250)]
Body = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=65_000)]
FeedbackIds = Annotated[list[str], Field(max_length=10_000)]


class CreateFromForge(CreateTask):
    """Start a task in a new worktree, on an issue or a pull request of the folder's repository."""

    op = "task.create-from-forge"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.NEVER, device=True)

    item: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2_000)]  # its number or address
    instruction: PromptText = "Do what the issue or pull request below calls for."
    worktree: str = ""

    @classmethod
    def of(cls, create: CreateTask, item: str) -> "CreateFromForge":
        given = {name: value for name, value in create if value is not None}
        if not create.instruction.strip():
            del given["instruction"]
        return cls(**given, item=item)


class TrustFork(TaskChange[Task]):
    """Agree that a fork's code may be run. The task then gets its set-up, checks, hooks and folder trust."""

    op = "task.trust-fork"
    retry = Retry.HARMLESS


class PullRequestDraft(Model):
    """What `task.pr` would do, for the owner to edit first."""

    task_id: str
    repository: str  # host and path
    branch: str
    into: str | None = None
    title: str = ""
    body: str = ""
    commits: list[str] = []  # the subjects of those that the remote's `into` lacks, oldest first; 50 at most
    work: LandingPreview
    new_files: list[str]  # that it would be the first to commit
    open_already: int | None = None  # the number of the pull request that the branch has
    no_pull_request_because: str | None = None  # if set, the branch is only pushed
    note: str | None = None  # what would not be pushed


class PreviewPullRequest(TaskQuery[PullRequestDraft]):
    """The title and body that `task.pr` would use. This pushes nothing."""

    op = "task.preview-pr"
    rights = Rights(device=True)
    into: Words | None = None
    environment: Environment | None = None


class PushTask(TaskChange[Pushed], Committing):
    """Commit and push a task's work, and open its pull request. Of an open one, only what is given changes."""

    op = "task.pr"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    title: Title | None = None
    body: Body | None = None
    into: Words | None = None  # by default, the branch that the worktree was made from
    draft: bool = False
    force: bool = False  # replace what was pushed, unless somebody else has pushed since


class GetPullRequest(TaskQuery[PullRequestDetail]):
    """The checks, the reviews, and the feedback that waits. That may be a stranger's, so no task can read it."""

    op = "task.get-pr"
    rights = Rights(device=True)
    refresh: bool = False  # ask the forge first. If that fails, `problem` says why
    environment: Environment | None = None


class SendFeedback(TaskChange[PullRequestDetail]):
    """Give the agent feedback that waits."""

    op = "task.send-feedback"
    rights = Rights(device=True)
    retry = Retry.TRANSACTIONAL
    ids: FeedbackIds


class DismissFeedback(TaskChange[PullRequestDetail]):
    op = "task.dismiss-feedback"
    rights = Rights(device=True)
    retry = Retry.TRANSACTIONAL
    ids: FeedbackIds
