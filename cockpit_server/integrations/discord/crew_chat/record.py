"""A connection's stored state. A new field needs a default."""

from collections import deque
from datetime import datetime, timedelta

from cockpit_server.integrations.discord.client.models import Place, Said
from cockpit_server.protocol.chats import Channel, Pending, Person, Places, Step, prefixed
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

_PENDING, _THREADS, _TOLD = 50, 500, 1_000


class ConnectionRecord(Model):
    step: Step = Step.GUIDE
    earlier_servers: list[str] = []  # joining any other ends the invite step
    candidate_id: str | None = None  # for the owner, at that step
    rejected_ids: list[str] = []  # "Someone else"

    people: list[Person] = []
    owner_ids: list[str] = []
    pending: list[Pending] = []
    told_ids: list[str] = []  # that they wait for the owner

    places: Places = Places()
    removed_channel_ids: list[str] = []
    thread_ids: list[str] = []  # those that the Crew has joined, the latest last
    bot_streaks: dict[str, int] = {}  # by channel: bots' messages since a person last wrote there

    def channel(self, channel_id: str) -> Channel | None:
        return next((channel for channel in self.places.channels if channel.id == channel_id), None)

    def listed_channel(self, channel_id: str) -> Channel:
        if channel := self.channel(channel_id):
            return channel
        raise CockpitError(Code.CHANNEL_NOT_FOUND, f"The channel {channel_id} is not among the Crew's places.")

    def waiting(self, user_id: str | None) -> Pending | None:
        return next((pending for pending in self.pending if pending.id == user_id), None)

    def add_pending(self, pending: Pending) -> None:
        """The candidate for the owner is never pushed out."""
        self.pending = [*(other for other in self.pending if other.id != pending.id), pending]
        if len(self.pending) > _PENDING:
            self.drop_pending(next(other.id for other in self.pending if other.id != self.candidate_id))

    def drop_pending(self, user_id: str) -> None:
        self.pending = [pending for pending in self.pending if pending.id != user_id]
        if self.candidate_id == user_id:
            self.candidate_id = None

    def note_told(self, user_id: str) -> None:
        self.told_ids = [*self.told_ids, user_id][-_TOLD:]

    def join(self, thread_id: str) -> None:
        self.thread_ids = [*(other for other in self.thread_ids if other != thread_id), thread_id][-_THREADS:]


WAITING = 1_000  # beside a full queue
_REMEMBERED = 3_000  # more than can be on their way
_OWED_FOR, _OWED = timedelta(days=1), 20
_HANDED_OVER = (Receipt.SENDING, Receipt.RECEIVED, Receipt.UNCONFIRMED)


class Parcel(Model):
    """What is needed only until the message is in the queue."""

    said: Said
    place: Place
    starts_thread: bool


class Arrival(Model):
    id: str  # as the Crew knows it: discord:place:message
    time: Timestamp
    reply_place_id: str
    parcel: Parcel | None
    message_id: str | None = None  # in the queue
    is_answered: bool = False


def id_of(said: Said) -> str:
    return prefixed(said.place_id, said.id)


class Arrivals:
    def __init__(self, tasks: Tasks, crew_id: str) -> None:
        self.by_id: dict[str, Arrival] = {}  # oldest first
        self.waiting: deque[Arrival] = deque()  # not yet in the queue
        self._owed: dict[str, Message] = {}  # handed to the Crew, and not answered
        self._tasks, self._crew_id = tasks, crew_id

    async def load(self, task: TaskRecord) -> None:
        rows = await self._tasks.store.read(
            "SELECT body FROM crew_arrivals WHERE crew_id = ? ORDER BY rowid", self._crew_id
        )
        self.by_id = {arrival.id: arrival for arrival in (Arrival.model_validate_json(body) for (body,) in rows)}
        self.waiting = deque(arrival for arrival in self.by_id.values() if arrival.parcel)
        queued = {None, *(message.id for message in self._tasks.mailbox.with_receipt(task, Receipt.QUEUED))}
        open_ids = [
            one.message_id for one in self.by_id.values() if not one.is_answered and one.message_id not in queued
        ]
        for message_id in filter(None, open_ids[-_OWED:]):
            if message := await self._tasks.mailbox.find(task, message_id):
                self.note_receipt(message)

    def add(self, parcel: Parcel) -> None:
        arrival = Arrival(id=id_of(parcel.said), time=self._tasks.now(), reply_place_id=parcel.place.id, parcel=parcel)
        self.by_id[arrival.id] = arrival
        self.waiting.append(arrival)
        self.save(arrival)
        if len(self.by_id) > _REMEMBERED:
            oldest = self.by_id.pop(next(iter(self.by_id)))
            self._tasks.store.write("DELETE FROM crew_arrivals WHERE crew_id = ? AND id = ?", self._crew_id, oldest.id)

    def save(self, arrival: Arrival) -> None:
        self._tasks.store.write(
            "INSERT INTO crew_arrivals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(self._crew_id, arrival.id, arrival.model_dump_json()),
        )

    def behind(self, message: Message) -> Arrival | None:
        return self.by_id.get(message.origin.source_id or "")

    def note_receipt(self, message: Message) -> None:
        if not (arrival := self.behind(message)):
            return
        if message.receipt in _HANDED_OVER and not arrival.is_answered:
            self._owed = dict([*self._owed.items(), (arrival.id, message)][-_OWED:])
        else:
            self._owed.pop(arrival.id, None)

    def note_post(self, place_id: str) -> None:
        """A post answers all that the Crew has been handed from that place."""
        for arrival in filter(None, map(self.by_id.get, list(self._owed))):
            if arrival.reply_place_id == place_id:
                arrival.is_answered = True
                del self._owed[arrival.id]
                self.save(arrival)

    def unanswered(self, now: datetime) -> list[Message]:
        return [message for message in self._owed.values() if now - message.created_at < _OWED_FOR]
