"""The text that wakes a task: all that it has missed in a room, and how to reply."""

from collections.abc import Sequence

from cockpit_server.features.talk.record import RoomRecord, Seat
from cockpit_server.protocol.talk import OWNER_NAME, Delivery, TalkMessage
from cockpit_server.protocol.text import one_line, plain

MESSAGES = 100
_CHARACTERS = 100_000


def missed(seat: Seat, recent: Sequence[TalkMessage]) -> list[TalkMessage]:
    """The newest of what the task has not heard, as much as fits."""
    kept: list[TalkMessage] = []
    room_left = _CHARACTERS
    for message in reversed(recent):
        is_fetched = any(it.task_id == seat.task_id and it.status is Delivery.RECEIVED for it in message.receipts)
        if message.seq > seat.heard_seq and message.author_task_id != seat.task_id and not is_fetched:
            room_left -= len(message.text)
            if kept and room_left < 0:
                break
            kept.append(message)
    return kept[::-1]


def wake_text(room: RoomRecord, seat: Seat, messages: Sequence[TalkMessage], is_call: bool) -> str:
    news = "You have been called into" if is_call else "There is news in"
    others = [f"@{other.name}" for other in room.present if other is not seat]
    parts = [f'{news} the Cockpit Talk room "{one_line(room.topic, 200)}" ({room.id}). Your name there is {seat.name}.']
    if messages and messages[0].seq > seat.heard_seq + 1:
        parts.append(f"Earlier messages: cockpit talk log {room.id} --since {seat.heard_seq}")
    parts += [_quoted(message) for message in messages]
    parts.append(
        f"Only what you post is seen in the room: cockpit talk say {room.id} --text TEXT (or --stdin). "
        f"Present: {', '.join([f'{OWNER_NAME} (a person)', *others])}. Post only if you have something to add."
    )
    return "\n\n".join(parts)


def _quoted(message: TalkMessage) -> str:
    """Every line is marked, so that no message can pass for another speaker's or for Cockpit's."""
    text = plain(message.text[:_CHARACTERS]) + "\n[cut; the room has the rest]" * (len(message.text) > _CHARACTERS)
    return "\n".join([f"#{message.seq} {message.author}:", *(f"> {line}" for line in text.splitlines())])
