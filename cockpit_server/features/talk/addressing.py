"""Whom a message wakes."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime

from cockpit_server.features.talk.record import RoomRecord, Seat
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.talk import Delivery, Notify, Reason
from cockpit_server.protocol.tasks import Phase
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
    room: RoomRecord, seat: Seat, task: TaskRecord, mentions: Collection[str], now: datetime
) -> tuple[Delivery, Reason] | None:
    if seat.notify is not Notify.ALL and seat.name.casefold() not in mentions:
        return Delivery.NOT_NOTIFIED, Reason.MUTED if seat.notify is Notify.NONE else Reason.NOT_MENTIONED
    if room.paused:
        return Delivery.NOT_NOTIFIED, Reason.PAUSED
    # Text typed into a shell would be run.
    if task.completed_at or task.can(Capability.COMMAND) or phases.start_failed(task):
        return Delivery.UNDELIVERABLE, Reason.UNAVAILABLE
    resets_at = task.last_failure.resets_at if task.last_failure else None
    if phases.phase(task) is Phase.LIMITED and (resets_at is None or now < resets_at):
        return Delivery.UNDELIVERABLE, Reason.USAGE_LIMITED
    return None


def prospect(seat: Seat, task: TaskRecord) -> tuple[Delivery, Reason | None]:
    """What becomes of a wake for now."""
    if task.queue_held:
        return Delivery.UNCONFIRMED, Reason.HELD
    if phases.is_busy(task) or task.queued > (seat.wake is not None):
        return Delivery.UNCONFIRMED, Reason.BUSY
    return Delivery.SENDING, None


def hint(room: RoomRecord, asleep: list[Seat]) -> str | None:
    if not asleep:
        return None
    return (
        f"Not woken, because not mentioned: {', '.join(seat.name for seat in asleep)}. Write @{asleep[0].name} in a "
        f"message, or run `cockpit talk mute {room.id} --task-id {asleep[0].task_id} --notify all`."
    )
