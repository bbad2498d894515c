"""Delegate to specialists, and read their profiles."""

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Environment,
    Name,
    PromptText,
    Query,
    Seconds,
)
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask
from cockpit_server.protocol.operations.panes import WorkspaceGroup
from cockpit_server.protocol.rights import ForTask, InSupervised, Rights
from cockpit_server.protocol.specialists import (
    BrokenProfile,
    DeliveryMode,
    Profile,
    Specialist,
    SpecialistSummary,
    Thinking,
)


class FromFolder(Model):
    folder: AbsolutePath | None = None  # whose profiles and conversations are meant; default: the calling task's


class Profiles(Model):
    profiles: list[Profile]
    broken: list[BrokenProfile]
    may_delegate: bool  # False for a specialist


class ListProfiles(Query[Profiles], FromFolder):
    op = "profiles.list"
    rights = Rights(task=ForTask.ALLOWED)
    all: bool = False  # hidden ones too
    environment: Environment | None = None


class GetProfile(Query[Profile], FromFolder):
    op = "profiles.get"
    rights = Rights(task=ForTask.ALLOWED)
    name: Name
    environment: Environment | None = None


class Delegated(CreatedTask):
    conversation_id: str | None
    compared_with: str | None
    resumed: bool
    delivery: DeliveryMode | None  # None: the result is sent to nobody
    warnings: list[str]


class Delegate(Change[Delegated], FromFolder):
    """Start a specialist, or give one more work, and return at once."""

    op = "specialists.delegate"
    rights = Rights(task=ForTask.CHECKED_IN_STEPS, supervised=InSupervised.ALLOWED, device=True)

    profile: Name
    task: CreateTask
    parent_context: PromptText = ""
    proposed_changes: list[PromptText] = []
    background: bool = True  # False: the caller waits for the result, so it is not sent to it
    task_id: Name | None = None  # the specialist to resume
    conversation_id: Name | None = None  # the first use starts a specialist, and later ones resume it
    compare: bool = False
    thinking: Thinking | None = None
    fast: bool | None = None
    workspace_group: WorkspaceGroup | None = None

    @property
    def create_key(self) -> str | None:
        return self.task.create_key


class ListSpecialists(Query[list[SpecialistSummary]]):
    op = "specialists.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    all: bool = False  # also completed ones that have no conversation id


class OneSpecialist(FromFolder):
    specialist: Name  # a task id or a conversation id


class GetSpecialist(Query[Specialist], OneSpecialist):
    op = "specialists.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class Findings(Specialist):
    timeout: bool
    comparison: list[Specialist]  # both, where two are compared
    text: str | None  # the result as a parent is told it, once there is one


class WaitForSpecialist(Query[Findings], OneSpecialist):
    """Wait until a specialist has finished, and so has the one that it is compared with."""

    op = "specialists.wait"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    timeout: Seconds | None = None
    until_approval: bool = False  # also return when one of them needs an approval


class CancelSpecialist(Change[Specialist], OneSpecialist):
    """Stop its turn and withdraw what is queued for it. It can be resumed."""

    op = "specialists.cancel"
    rights = Rights(task=ForTask.DIRECTS_TASKS, supervised=InSupervised.ALLOWED, device=True)
