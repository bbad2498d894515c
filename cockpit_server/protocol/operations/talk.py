"""Talk rooms. `task_id` names the participant: by default the caller, and only the owner may name another."""

from typing import Annotated, Generic, Literal

from pydantic import Field, StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    Change,
    Count,
    Environment,
    IdempotencyKey,
    Name,
    PromptText,
    Query,
    Result,
    Seconds,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.talk import Delivery, Notify, Participant, Reason, Room, RoomSummary, TalkMessage

DisplayName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50)]
Limit = Annotated[int, Field(ge=1, lt=2**31)]


class RoomQuery(Query[Result], Generic[Result]):
    room_id: str


class RoomChange(Change[Result], Generic[Result]):
    room_id: str


class CreateRoom(Change[Room]):
    """A task that creates a room joins it, and wakes for every message."""

    op = "talk.create"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    topic: Name
    task_id: str | None = None
    name: DisplayName | None = None


class Rooms(Model):
    rooms: list[RoomSummary]


class ListRooms(Query[Rooms]):
    op = "talk.list"
    rights = Rights(task=ForTask.ALLOWED)
    all: bool = False  # closed ones too


class GetRoom(RoomQuery[Room]):
    """The room with its latest messages, which a calling task thereby receives."""

    op = "talk.get"
    rights = Rights(task=ForTask.ALLOWED)
    limit: Limit = 50


class Messages(Model):
    messages: list[TalkMessage]
    latest_seq: int


class ReadRoom(RoomQuery[Messages]):
    """The messages after `since`. Changes no receipt."""

    op = "talk.log"
    rights = Rights(task=ForTask.ALLOWED)
    since: Count = 0
    limit: Limit | None = None


class NewMessages(Messages):
    timeout: bool
    state: Literal["open", "closed"]


class WaitInRoom(RoomQuery[NewMessages]):
    """Wait for messages after `since`; by default, for the next one."""

    op = "talk.wait"
    rights = Rights(task=ForTask.ALLOWED)
    since: Count | None = None
    timeout: Seconds = 110


class Addressee(Model):
    task_id: str
    name: str
    reason: Reason | None = None


class Wake(Model):
    notified: list[Addressee] = []
    skipped: list[Addressee] = []


class Said(Model):
    message: TalkMessage
    wake: Wake
    hint: str | None


class Say(RoomChange[Said]):
    """`@` and a participant's whole name wakes that participant."""

    op = "talk.say"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    text: PromptText
    task_id: str | None = None
    send_key: IdempotencyKey | None = None
    environment: Environment | None = None


class Membership(Model):
    room_id: str
    participant: Participant


class Called(Membership):
    delivery: Delivery


class CallTask(RoomChange[Called]):
    """Bring a task into the room and wake it, even from completion."""

    op = "talk.call"
    rights = Rights(task=ForTask.DIRECTS_TASKS, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    task_id: str
    name: DisplayName | None = None
    notify: Notify | None = None
    timeout: Seconds | None = 20  # for a task at rest to take the call. None: do not wait.
    environment: Environment | None = None


class JoinRoom(RoomChange[Membership]):
    op = "talk.join"
    rights = Rights(task=ForTask.DIRECTS_TASKS, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    task_id: str | None = None
    name: DisplayName | None = None
    notify: Notify | None = None


class LeaveRoom(RoomChange[Membership]):
    op = "talk.leave"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP_OR_CLI,
    )
    task_id: str | None = None


class SetNotify(RoomChange[Membership]):
    op = "talk.mute"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    task_id: str | None = None
    notify: Notify = Notify.NONE


class CloseRoom(RoomChange[RoomSummary]):
    op = "talk.close"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)


class ReopenRoom(RoomChange[RoomSummary]):
    op = "talk.reopen"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)


class MarkRoomRead(Change[RoomSummary]):
    op = "talk.mark-read"
    room_id: str
    seq: Count


class SelectRoom(RoomChange[RoomSummary]):
    """Show the room in every open app, or in the next one to open."""

    op = "talk.show"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)
