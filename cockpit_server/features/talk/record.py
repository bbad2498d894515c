"""A room's stored state, and how tasks join it. A new field needs a default, so that older stores still open."""

from itertools import count

from pydantic import Field

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.talk import NOTICE_AUTHOR, OWNER_NAME, Notify, Participant, RoomSummary
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.record import TaskRecord


class PendingWake(Model):
    """A mailbox message that has not left the queue, and so can still take in more."""

    message_id: str
    first_seq: int  # the range of room messages that caused it
    last_seq: int
    is_call: bool = False


class ParticipantRecord(Participant):
    heard_seq: int = 0  # a wake repeats nothing up to here
    wake: PendingWake | None = None

    def view(self) -> Participant:
        return Participant(task_id=self.task_id, name=self.name, notify=self.notify, state=self.state)


class RoomRecord(Model):
    id: str
    topic: str
    created_at: Timestamp
    updated_at: Timestamp
    closed: bool = False
    participants: dict[str, ParticipantRecord] = Field(default={}, alias="seats")  # by task id
    latest_seq: int = 0
    read_seq: int = 0  # by the owner
    agent_streak: int = 0  # messages since a person last spoke
    paused: bool = False

    @property
    def present(self) -> list[ParticipantRecord]:
        return [participant for participant in self.participants.values() if participant.state == "active"]

    def summary(self) -> RoomSummary:
        return RoomSummary(
            id=self.id,
            topic=self.topic,
            state="closed" if self.closed else "open",
            latest_seq=self.latest_seq,
            unread=self.latest_seq - self.read_seq,
            paused=self.paused,
            participants=[participant.view() for participant in self.participants.values()],
            created_at=self.created_at,
            updated_at=self.updated_at,
        )


_NAME_WIDTH = 50


def find_participant(room: RoomRecord, task_id: str) -> ParticipantRecord:
    participant = room.participants.get(task_id)
    if participant is None or participant.state == "left":
        raise CockpitError(Code.NOT_A_PARTICIPANT, f"{task_id} is not in {room.id}. Join it, or be called into it.")
    return participant


def check_can_join(room: RoomRecord, task: TaskRecord, name: str | None) -> None:
    if name is not None and one_line(name, _NAME_WIDTH).casefold() in _taken_names(room, task):
        raise CockpitError(Code.NAME_TAKEN, f"The name {name!r} is taken in this room.")
    if sum(participant.task_id != task.id for participant in room.present) >= limits.ROOM_PARTICIPANTS:
        raise CockpitError(Code.ROOM_FULL, f"A room holds {limits.ROOM_PARTICIPANTS} participants.")


def add_participant(room: RoomRecord, task: TaskRecord, name: str | None, notify: Notify | None) -> ParticipantRecord:
    """A task that was there before keeps its name and mode, unless it is given new ones."""
    check_can_join(room, task, name)
    participant = room.participants.setdefault(
        task.id, ParticipantRecord(task_id=task.id, name="", notify=Notify.MENTIONS)
    )
    participant.name = one_line(name or "", _NAME_WIDTH) or participant.name or _free_name(room, task)
    participant.notify, participant.state = notify or participant.notify, "active"
    return participant


def _free_name(room: RoomRecord, task: TaskRecord) -> str:
    base, taken = one_line(task.name, _NAME_WIDTH - 4).removesuffix("…") or task.id, _taken_names(room, task)
    names = (f"{base} {number}" if number > 1 else base for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _taken_names(room: RoomRecord, task: TaskRecord) -> set[str]:
    """Names of participants who have left are taken too, because the history still shows them."""
    others = [participant.name for participant in room.participants.values() if participant.task_id != task.id]
    return {name.casefold() for name in (OWNER_NAME, NOTICE_AUTHOR, *others)}
