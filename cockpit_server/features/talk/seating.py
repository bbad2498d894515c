"""Who takes part in a room, and under which name."""

from itertools import count

from cockpit_server.features.talk.record import RoomRecord, Seat
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.talk import NOTICE_AUTHOR, OWNER_NAME, Notify
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.record import TaskRecord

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
