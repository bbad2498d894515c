"""Which participants a message wakes, and the text that wakes them.

A wake is one mailbox message. It holds all that the task has missed in a room, and says how to reply.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from cockpit_server.features.talk.record import ParticipantRecord, RoomRecord
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.talk import OWNER_NAME, Delivery, Notify, Reason, TalkMessage
from cockpit_server.protocol.tasks import Phase
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord


def mentioned(text: str, names: Iterable[str]) -> set[str]:
    """The names that follow an `@` whole, case-folded. "@Reviewer 2" does not also mention "Reviewer".

    Only ASCII continues a word, since in Japanese or Chinese a name runs straight into the next one.
    """
    longest_first = sorted((name.casefold() for name in names), key=len, reverse=True)
    pattern = rf"(?<![a-z0-9_])@({'|'.join(map(re.escape, longest_first))})(?!-?[a-z0-9_])"
    return set(re.findall(pattern, text.casefold()))


def why_not_woken(
    room: RoomRecord, participant: ParticipantRecord, task: TaskRecord, mentions: Collection[str], now: datetime
) -> tuple[Delivery, Reason] | None:
    if participant.notify is not Notify.ALL and participant.name.casefold() not in mentions:
        return Delivery.NOT_NOTIFIED, Reason.MUTED if participant.notify is Notify.NONE else Reason.NOT_MENTIONED
    if room.paused:
        return Delivery.NOT_NOTIFIED, Reason.PAUSED
    # Text typed into a shell would be run.
    if task.completed_at or task.can(Capability.COMMAND) or phases.start_failed(task):
        return Delivery.UNDELIVERABLE, Reason.UNAVAILABLE
    resets_at = task.last_failure.resets_at if task.last_failure else None
    if phases.phase(task) is Phase.LIMITED and (resets_at is None or now < resets_at):
        return Delivery.UNDELIVERABLE, Reason.USAGE_LIMITED
    return None


def expected_delivery(participant: ParticipantRecord, task: TaskRecord) -> tuple[Delivery, Reason | None]:
    """Return the delivery status that a wake for this task would have now."""
    if task.queue_held:
        return Delivery.UNCONFIRMED, Reason.HELD
    if phases.is_busy(task) or task.queued > (participant.wake is not None):
        return Delivery.UNCONFIRMED, Reason.BUSY
    return Delivery.SENDING, None


def hint(room: RoomRecord, not_woken: list[ParticipantRecord]) -> str | None:
    if not not_woken:
        return None
    names, first = ", ".join(participant.name for participant in not_woken), not_woken[0]
    return (
        f"Not woken, because not mentioned: {names}. Write @{first.name} in a "
        f"message, or run `cockpit talk mute {room.id} --task-id {first.task_id} --notify all`."
    )


MAX_MESSAGES = 100
_MAX_CHARACTERS = 100_000


def missed(participant: ParticipantRecord, recent: Sequence[TalkMessage]) -> list[TalkMessage]:
    """Return the newest messages that the task has not seen, as many as fit."""
    kept: list[TalkMessage] = []
    characters_left = _MAX_CHARACTERS
    for message in reversed(recent):
        is_fetched = any(
            it.task_id == participant.task_id and it.status is Delivery.RECEIVED for it in message.receipts
        )
        if message.seq > participant.heard_seq and message.author_task_id != participant.task_id and not is_fetched:
            characters_left -= len(message.text)
            if kept and characters_left < 0:
                break
            kept.append(message)
    return kept[::-1]


def wake_text(room: RoomRecord, participant: ParticipantRecord, messages: Sequence[TalkMessage], is_call: bool) -> str:
    news = "You have been called into" if is_call else "There is news in"
    others = [f"@{other.name}" for other in room.present if other is not participant]
    topic = one_line(room.topic, 200)
    parts = [f'{news} the Cockpit Talk room "{topic}" ({room.id}). Your name there is {participant.name}.']
    if messages and messages[0].seq > participant.heard_seq + 1:
        parts.append(f"Earlier messages: cockpit talk log {room.id} --since {participant.heard_seq}")
    parts += [_quoted(message) for message in messages]
    parts.append(
        f"Only what you post is seen in the room: cockpit talk say {room.id} --text TEXT (or --stdin). "
        f"Present: {', '.join([f'{OWNER_NAME} (a person)', *others])}. Post only if you have something to add."
    )
    return "\n\n".join(parts)


def _quoted(message: TalkMessage) -> str:
    """Every line is marked, so that no message can pass for another speaker's or for Cockpit's."""
    text = plain(message.text[:_MAX_CHARACTERS]) + "\n[cut; the room has the rest]" * (
        len(message.text) > _MAX_CHARACTERS
    )
    return "\n".join([f"#{message.seq} {message.author}:", *(f"> {line}" for line in text.splitlines())])
