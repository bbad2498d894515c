"""A room's stored state. A new field needs a default, so that older stores still open."""

from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.talk import Participant, RoomSummary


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
