"""Create, recover and finish tasks."""

from typing import Self

from pydantic import Field, StrictBool, model_validator
from pydantic.json_schema import SkipJsonSchema

from cockpit_server.protocol.launch_options import TaskOptions
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Environment,
    IdempotencyKey,
    Name,
    PromptText,
    Query,
    Retry,
)
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.routing import SmartRouting
from cockpit_server.protocol.studio import MasterWord, StudioKind
from cockpit_server.protocol.tasks import FullTask, Task
from cockpit_server.protocol.workspaces import Worktree


class CreatedTask(FullTask):
    task_id: str
    replayed: bool = False
    smart_routing: SmartRouting | None = None


class CreateTask(Change[CreatedTask], TaskOptions):
    """Start a task. If its agent is not installed, the app gets a task with `start_failed`; others an error."""

    op = "task.create"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.WITHIN_ITS_MODE, device=True)

    instruction: PromptText = ""
    name: Name | None = None
    command: PromptText | None = None
    media: list[AbsolutePath] = []
    plan: bool = False  # begin in plan mode

    directory: AbsolutePath | MasterWord | None = None  # with no project either, a temporary folder
    studio: StudioKind | None = None  # work in a new Studio of this kind
    project: str | None = None
    worktree: str | None = None  # a branch name, or "" for one made from the task's name
    base: Name | None = None  # where the worktree's branch begins: a branch, tag or commit, a remote or a branch of one

    model: Name | None = None
    account: Name | None = None
    browser_identity: Name | None = None

    branch_from: Name | None = None  # a task whose conversation this one begins with
    confirm_stop: bool = False  # stop that task's turn, if it is in one

    smart_routing: bool = False  # the owner's model chooses agent, model, effort and, if none is given, the folder
    routed: SkipJsonSchema[SmartRouting | None] = Field(default=None, exclude=True)  # only the server sets this

    parent_task_id: Name | None = None
    top_level: StrictBool = False
    pin: bool = False
    create_key: IdempotencyKey | None = None

    environment: Environment | None = None  # the owner's own; a task's child gets its creator's
    extra_environment: Environment = {}
    kept_names: list[str] = []  # of inherited variables that the task keeps as if they were in `extra_environment`

    @model_validator(mode="after")
    def _give_base_a_worktree(self) -> Self:
        if self.base is not None and self.worktree is None:
            self.worktree = ""
        return self


class FindCreatedTask(Query[CreatedTask]):
    op = "task.created"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    create_key: IdempotencyKey


class ResumedTask(Task):
    already_resumed: bool = False


class ResumeTask(TaskChange[ResumedTask]):
    """Start the stopped process of a task again, and let its held queue go on."""

    op = "task.resume"
    rights = Rights(task=ForTask.DIRECTS_NAMED_TASK, owner_on_crew_task=OwnerFrom.APP, device=True)
    fresh_session: bool = False
    carry_on: bool = False  # also tell the agent to finish a turn that was cut short or failed
    environment: Environment | None = None
    extra_environment: Environment = {}  # only from the owner

    @property
    def is_harmless_to_repeat(self) -> bool:
        return not self.fresh_session


class RetryStart(TaskChange[Task]):
    """Launch a task whose process never started."""

    op = "task.retry-start"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew_on_own_task=ForCrew.ANY_TURN, device=True)
    confirm_stop: bool = False  # for a branch: stop its source's turn, if it is in one
    instruction: PromptText | None = None
    directory: AbsolutePath | None = None
    environment: Environment | None = None
    extra_environment: Environment = {}  # only from the owner


class ReconnectTask(TaskChange[Task]):
    """Restart a resting agent in place, as is needed after signing in."""

    op = "task.reconnect"
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    environment: Environment | None = None


class CompleteTask(TaskChange[Task]):
    op = "task.complete"
    retry = Retry.HARMLESS  # a repeat finishes what is left
    rights = Rights(
        task=ForTask.CHECKED,
        own_tasks_only=True,
        runs_commands=True,
        supervised=InSupervised.CHECKED,
        crew_on_own_task=ForCrew.NEVER,
        device=True,
    )
    keep_worktree: bool = False
    only_at_rest: bool = False  # refuse, rather than interrupt a turn


class RestoredTask(Model):
    task_id: str
    task: Task | None  # None for a removed task, of which only the worktree comes back
    worktree: Worktree | None


class RestoreTask(TaskChange[RestoredTask]):
    """Undo a completion: the task returns with its queue and its worktree."""

    op = "task.restore"
    rights = Rights(task=ForTask.DIRECTS_NAMED_TASK, device=True)


class KeptWorktree(Model):
    task_id: str
    name: str | None  # None for a task that was removed, or that is newer than a restored backup
    worktree: Worktree


class ListWorktrees(Query[list[KeptWorktree]]):
    """Each worktree that is on disk or saved, with or without its task."""

    op = "task.worktrees"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class RemovedTask(Model):
    id: str
    removed: bool = True
    worktree: Worktree | None


class RemoveTask(TaskChange[RemovedTask]):
    op = "task.remove"
    rights = Rights(
        task=ForTask.CHECKED, own_tasks_only=True, runs_commands=True, crew_on_own_task=ForCrew.NEVER, device=True
    )


class RenameTask(TaskChange[Task]):
    op = "task.rename"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    name: Name


class PinTask(TaskChange[Task]):
    op = "task.pin"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    pinned: bool = True


class MarkRead(Change[Task]):
    op = "task.mark-read"
    rights = Rights(owner_on_crew_task=OwnerFrom.ANYWHERE, device=True)
    task_id: str
    report_seq: int  # the newest report that was on screen; a later one stays unread


class SelectTask(TaskChange[Task]):
    """Show the task in every open app, or in the next one to open."""

    op = "task.goto"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP_OR_CLI,
        device=True,
    )
