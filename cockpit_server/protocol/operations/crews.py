"""Make, change and talk to Crews. The `rights` of each operation say what a Crew itself may call."""

from typing import Annotated, Generic

from pydantic import AwareDatetime, Field, StringConstraints

from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import Checkup, CrewDetail, CrewGlimpse, CrewStatus, ListedCrew, MemberTrust
from cockpit_server.protocol.launch_options import CrewOptions
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Environment,
    IdempotencyKey,
    PromptText,
    Query,
    Result,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, Rights

Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.NAME_CHARACTERS)]


class OnCrew(Model):
    crew: str | None = None  # an id or a name. None: the caller's own.


class CrewQuery(Query[Result], OnCrew, Generic[Result]):
    """A query about one Crew."""


class CrewChange(Change[Result], OnCrew, Generic[Result]):
    """A change to one Crew."""


class CrewList(Model):
    crews: list[Annotated[ListedCrew | CrewGlimpse, Field(union_mode="left_to_right")]]


class ListCrews(Query[CrewList]):
    op = "crew.list"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS)


class GetCrew(CrewQuery[CrewDetail]):
    op = "crew.get"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class GetCrewStatus(CrewQuery[CrewStatus]):
    op = "crew.status"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class Choices(CrewOptions):
    """An empty text goes back to the default."""

    name: Label | None = None
    model: Label | None = None
    approval_mode: ApprovalMode | None = None
    project: str | None = None  # the default is the Crew's home


class CreateCrew(Change[CrewDetail], Choices):
    """Make the home, commit it, and start the Crew."""

    op = "crew.create"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    create_key: IdempotencyKey | None = None
    environment: Environment | None = None


class UpdateCrew(CrewChange[CrewDetail], Choices):
    """Another agent or place applies once the running turn has ended."""

    op = "crew.update"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.CHECKED)
    heartbeat: bool | None = None
    heartbeat_interval: int | None = None  # in minutes
    heartbeat_hours: str | None = None  # "HH:MM-HH:MM" or "always"
    heartbeat_skip: bool | None = None
    member_trust: MemberTrust | None = None


class SetCrewIcon(CrewChange[CrewDetail]):
    op = "crew.icon"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.PERSONS_TURN)
    image: AbsolutePath | None  # None: remove it


class Instructions(Model):
    path: str
    content: str


class GetInstructions(CrewQuery[Instructions]):
    op = "crew.instructions.get"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.READ)


class SetInstructions(CrewChange[Instructions]):
    """Replace AGENTS.md, and commit it."""

    op = "crew.instructions.set"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.PERSONS_TURN)
    content: PromptText
    replaces: PromptText | None = None  # refuse unless the file still says this


class CrewHome(Model):
    home: str


class OpenHome(CrewChange[CrewHome]):
    op = "crew.open-home"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
    environment: Environment | None = None


class StartCrew(CrewChange[CrewDetail]):
    op = "crew.start"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.PERSONS_TURN)
    environment: Environment | None = None


class StopCrew(CrewChange[CrewDetail]):
    """End the session's process, a running turn included. The queue stays."""

    op = "crew.stop"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.PERSONS_TURN)


class RestartCrew(CrewChange[CrewDetail]):
    """Begin a new session, after the messages that wait now. A failing Crew does not wait for them."""

    op = "crew.restart"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.ANY_TURN)
    environment: Environment | None = None


class RetryDelivery(CrewChange[CrewDetail]):
    """Go on at once after a failure. An unconfirmed message that is named is sent again, first."""

    op = "crew.retry"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
    message_id: str | None = None


class CheckCrew(CrewQuery[Checkup]):
    op = "crew.check"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ANY_TURN)


class DeclareSettled(CrewChange[Checkup]):
    op = "crew.settle"
    rights = Rights(task=ForTask.WITH_APPROVAL, supervised=InSupervised.NEVER_ASKS, crew=ForCrew.ANY_TURN)
    next: AwareDatetime | None = None
    note: Annotated[str, StringConstraints(max_length=1_000)] | None = None


class Queued(Model):
    crew_id: str
    task_id: str
    message: Message


class SendToCrew(CrewChange[Queued]):
    op = "crew.send"
    rights = Rights(task=ForTask.DIRECTS_TASKS, supervised=InSupervised.ALLOWED, crew=ForCrew.ALWAYS)
    text: PromptText
    send_key: IdempotencyKey | None = None
    environment: Environment | None = None


class RemovedCrew(Model):
    id: str
    removed: bool = True
    home: str
    home_trashed: bool


class RemoveCrew(CrewChange[RemovedCrew]):
    op = "crew.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL, crew=ForCrew.NEVER)
