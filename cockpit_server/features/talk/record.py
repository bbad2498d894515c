"""A room's stored state, and how tasks join it. A new field needs a default, so that older stores still open."""

from itertools import count

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.talk import NOTICE_AUTHOR, OWNER_NAME, Notify, Participant, RoomSummary
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.record import TaskRecord


class PendingWake(Model):
    """A mailbox message that has not left the queue, and so can still take in more."""

    message_id: str
    first_seq: int  # the messages that called for it
    last_seq: int
    is_call: bool = False


class Seat(Participant):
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
    seats: dict[str, Seat] = {}  # by task
    latest_seq: int = 0
    read_seq: int = 0  # by the owner
    agent_streak: int = 0  # messages since a person last spoke
    paused: bool = False

    @property
    def present(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.state == "active"]

    def summary(self) -> RoomSummary:
        return RoomSummary(
            id=self.id,
            topic=self.topic,
            state="closed" if self.closed else "open",
            latest_seq=self.latest_seq,
            unread=self.latest_seq - self.read_seq,
            paused=self.paused,
            participants=[seat.view() for seat in self.seats.values()],
            created_at=self.created_at,
            updated_at=self.updated_at,
        )


_NAME_WIDTH = 50


def seat_of(room: RoomRecord, task_id: str) -> Seat:
    seat = room.seats.get(task_id)
    if seat is None or seat.state == "left":
        raise CockpitError(Code.NOT_A_PARTICIPANT, f"{task_id} is not in {room.id}. Join it, or be called into it.")
    return seat


def check_seat(room: RoomRecord, task: TaskRecord, name: str | None) -> None:
    if name is not None and one_line(name, _NAME_WIDTH).casefold() in _taken(room, task):
        raise CockpitError(Code.NAME_TAKEN, f"The name {name!r} is taken in this room.")
    if sum(seat.task_id != task.id for seat in room.present) >= limits.ROOM_PARTICIPANTS:
        raise CockpitError(Code.ROOM_FULL, f"A room holds {limits.ROOM_PARTICIPANTS} participants.")


def take_seat(room: RoomRecord, task: TaskRecord, name: str | None, notify: Notify | None) -> Seat:
    """A task that was there before keeps its name and mode, unless it is given new ones."""
    check_seat(room, task, name)
    seat = room.seats.setdefault(task.id, Seat(task_id=task.id, name="", notify=Notify.MENTIONS))
    seat.name = one_line(name or "", _NAME_WIDTH) or seat.name or _free_name(room, task)
    seat.notify, seat.state = notify or seat.notify, "active"
    return seat


def _free_name(room: RoomRecord, task: TaskRecord) -> str:
    base, taken = one_line(task.name, _NAME_WIDTH - 4).removesuffix("…") or task.id, _taken(room, task)
    names = (f"{base} {number}" if number > 1 else base for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _taken(room: RoomRecord, task: TaskRecord) -> set[str]:
    """Also the names of those who left: the history still shows them."""
    others = [seat.name for seat in room.seats.values() if seat.task_id != task.id]
    return {name.casefold() for name in (OWNER_NAME, NOTICE_AUTHOR, *others)}
