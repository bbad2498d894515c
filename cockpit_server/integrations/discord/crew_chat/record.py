"""What is stored for a connection, and for each message that it admitted. A new field needs a default."""

from collections import deque
from datetime import datetime, timedelta

from pydantic import Field

from cockpit_server.integrations.discord.client.models import DiscordMessage, Place
from cockpit_server.protocol.chats import Channel, Pending, Person, Places, Step, prefixed
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

MAX_WAITING = 1_000  # messages that wait for room in the Crew's queue
_MAX_STORED = 3_000  # more than can be waiting or queued, so that a repeated message is recognised
_UNANSWERED_AGE, _MAX_UNANSWERED = timedelta(days=1), 20
_MAX_PENDING, _MAX_THREADS, _MAX_TOLD = 50, 500, 1_000
_HANDED_OVER = (Receipt.SENDING, Receipt.RECEIVED, Receipt.UNCONFIRMED)


class ConnectionRecord(Model):
    step: Step = Step.GUIDE
    earlier_servers: list[str] = []  # the invite step ends when the bot joins a server that is not among these
    candidate_id: str | None = None  # at the owner step, the person who may be the owner
    rejected_ids: list[str] = []  # candidates who turned out not to be the owner

    people: list[Person] = []
    owner_ids: list[str] = []
    pending: list[Pending] = []
    told_ids: list[str] = []  # people who have been told to wait for the owner's approval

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

    def find_pending(self, user_id: str | None) -> Pending | None:
        return next((pending for pending in self.pending if pending.id == user_id), None)

    def add_pending(self, pending: Pending) -> None:
        """When the list is full, its oldest entry goes, unless that is the candidate for the owner."""
        self.pending = [*(other for other in self.pending if other.id != pending.id), pending]
        if len(self.pending) > _MAX_PENDING:
            self.drop_pending(next(other.id for other in self.pending if other.id != self.candidate_id))

    def drop_pending(self, user_id: str) -> None:
        self.pending = [pending for pending in self.pending if pending.id != user_id]
        if self.candidate_id == user_id:
            self.candidate_id = None

    def note_told(self, user_id: str) -> None:
        self.told_ids = [*self.told_ids, user_id][-_MAX_TOLD:]

    def join_thread(self, thread_id: str) -> None:
        self.thread_ids = [*(other for other in self.thread_ids if other != thread_id), thread_id][-_MAX_THREADS:]


class Payload(Model):
    """The part of an inbound message that is dropped once it is in the Crew's queue."""

    message: DiscordMessage = Field(alias="said")
    place: Place
    starts_thread: bool


class InboundMessage(Model):
    id: str  # as the Crew knows it: discord:place:message
    time: Timestamp
    reply_place_id: str
    payload: Payload | None = Field(alias="parcel")
    message_id: str | None = None  # its id in the Crew's queue
    is_answered: bool = False


def id_of(message: DiscordMessage) -> str:
    return prefixed(message.place_id, message.id)


class InboundStore:
    """Each admitted message is stored before anything slow is done for it, so that a killed server loses none."""

    def __init__(self, tasks: Tasks, crew_id: str) -> None:
        self.by_id: dict[str, InboundMessage] = {}  # oldest first
        self.waiting: deque[InboundMessage] = deque()  # not yet in the queue
        self._unanswered: dict[str, Message] = {}  # handed to the Crew, and not answered
        self._tasks, self._crew_id = tasks, crew_id

    async def load(self, task: TaskRecord) -> None:
        rows = await self._tasks.store.read(
            "SELECT body FROM crew_arrivals WHERE crew_id = ? ORDER BY rowid", self._crew_id
        )
        self.by_id = {inbound.id: inbound for inbound in (InboundMessage.model_validate_json(body) for (body,) in rows)}
        self.waiting = deque(inbound for inbound in self.by_id.values() if inbound.payload)
        queued = {None, *(message.id for message in self._tasks.mailbox.with_receipt(task, Receipt.QUEUED))}
        open_ids = [
            one.message_id for one in self.by_id.values() if not one.is_answered and one.message_id not in queued
        ]
        for message_id in filter(None, open_ids[-_MAX_UNANSWERED:]):
            if message := await self._tasks.mailbox.find(task, message_id):
                self.note_receipt(message)

    def add(self, payload: Payload) -> None:
        inbound = InboundMessage(
            id=id_of(payload.message), time=self._tasks.now(), reply_place_id=payload.place.id, payload=payload
        )
        self.by_id[inbound.id] = inbound
        self.waiting.append(inbound)
        self.save(inbound)
        if len(self.by_id) > _MAX_STORED:
            oldest = self.by_id.pop(next(iter(self.by_id)))
            self._tasks.store.write("DELETE FROM crew_arrivals WHERE crew_id = ? AND id = ?", self._crew_id, oldest.id)

    def save(self, inbound: InboundMessage) -> None:
        self._tasks.store.write(
            "INSERT INTO crew_arrivals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(self._crew_id, inbound.id, inbound.model_dump_json()),
        )

    def source_of(self, message: Message) -> InboundMessage | None:
        """The chat message from which this message in the queue was made."""
        return self.by_id.get(message.origin.source_id or "")

    def note_receipt(self, message: Message) -> None:
        if not (inbound := self.source_of(message)):
            return
        if message.receipt in _HANDED_OVER and not inbound.is_answered:
            self._unanswered = dict([*self._unanswered.items(), (inbound.id, message)][-_MAX_UNANSWERED:])
        else:
            self._unanswered.pop(inbound.id, None)

    def note_post(self, place_id: str) -> None:
        """A post counts as the answer to every message that the Crew has received from that place."""
        for inbound in filter(None, map(self.by_id.get, list(self._unanswered))):
            if inbound.reply_place_id == place_id:
                inbound.is_answered = True
                del self._unanswered[inbound.id]
                self.save(inbound)

    def unanswered(self, now: datetime) -> list[Message]:
        return [message for message in self._unanswered.values() if now - message.created_at < _UNANSWERED_AGE]
