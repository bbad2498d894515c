"""Decides which messages reach a Crew. A message is admitted or ignored, or its author is told to wait for approval.

Only the ids that Discord reports count, never what the text of a message claims.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from enum import Enum, auto

from cockpit_server.integrations.discord.client.models import Author, DiscordMessage, Place
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.record import MAX_WAITING, ConnectionRecord, Payload, id_of
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.chats import Pending, Person, Step
from cockpit_server.protocol.errors import CockpitError, Code

log = logging.getLogger(__name__)
# The most messages from bots in a row, in a channel and its threads. Two bots could otherwise talk for ever.
MAX_BOT_STREAK = 10
RETRY_SECONDS: tuple[float, ...] = (2, 4, 8, 16)
_WAIT_NOTICE = "I can't talk with you until my owner approves. Once they have, please send your message again."
_CONFIRM_NOTICE = "If you are my owner, confirm in Cockpit that this is you. Then send your message again."
_BOTS_PAUSED_NOTICE = (
    f"Bots have written to me {MAX_BOT_STREAK} times in a row here. I'll ignore them until a person writes."
)


class ReplyPlace(Enum):
    SAME_PLACE = auto()
    NEW_THREAD = auto()


def channel_id_of(place: Place) -> str:
    """A thread has the settings of its channel."""
    return (place.parent or place).id


def is_among(author: Author, people: Iterable[Person]) -> bool:
    own_kind = "crew" if author.is_bot else "user"
    return any(
        person.id in author.role_ids if person.kind == "group" else (person.id, person.kind) == (author.id, own_kind)
        for person in people
    )


def may_talk(record: ConnectionRecord, author: Author, place: Place) -> bool:
    channel = record.channel(channel_id_of(place))
    return is_among(author, record.people) or (channel is not None and is_among(author, channel.people))


def is_owner(record: ConnectionRecord, author: Author) -> bool:
    return author.id in record.owner_ids and not author.is_bot


def reply_place(record: ConnectionRecord, message: DiscordMessage, place: Place) -> ReplyPlace | None:
    """Where a message in a server would be answered. None if the Crew does not listen to it."""
    channel = record.channel(channel_id_of(place))
    mode = channel.mode if channel else record.places.other
    if channel and mode == "off":
        return None
    if mode == "all" or place.id in record.thread_ids:
        return ReplyPlace.SAME_PLACE
    if mode == "mention" and message.mentions_us:
        return ReplyPlace.SAME_PLACE if place.parent else ReplyPlace.NEW_THREAD
    return None


class Admission:
    def __init__(self, connection: Connection, on_admitted: Callable[[], None]) -> None:
        self._connection, self._record = connection, connection.record
        self._on_admitted = on_admitted

    def receive(self, message: DiscordMessage) -> None:
        self._connection.background.start(self._decide(message))

    async def _decide(self, message: DiscordMessage) -> None:
        # Messages keep their order. Direct messages have a lock for each author, because looking up roles is slow.
        order_key = message.author.id if message.is_direct else "servers"
        async with self._connection.tasks.lock(f"chat {self._connection.crew.id} {order_key}"):
            if id_of(message) in self._connection.inbound_store.by_id:
                return
            backoff = Backoff(RETRY_SECONDS)
            while True:
                try:
                    await (self._decide_direct(message) if message.is_direct else self._decide_public(message))
                    return
                except CockpitError as error:
                    is_final = backoff.failures == len(RETRY_SECONDS)
                    if is_final or error.code in (Code.NOT_FOUND, Code.MISSING_PERMISSION):
                        log.warning("Dropped the chat message %s: %s", id_of(message), error.message)
                        return
                    await asyncio.sleep(backoff.next_delay())

    async def _decide_direct(self, message: DiscordMessage) -> None:
        record, author = self._record, message.author
        if record.step is Step.DONE and record.places.dm == "off":
            return
        has_groups = any(person.kind == "group" for person in record.people)
        if record.step is Step.DONE and has_groups and not is_among(author, record.people):
            author.role_ids = await self._connection.api.role_ids(author.id)
        if record.step is Step.DONE and is_among(author, record.people):
            self._admit(message, Place(id=message.place_id, name="DM"), starts_thread=False)
        elif not author.is_bot:
            self._add_pending(author, message.place_id)

    async def _decide_public(self, message: DiscordMessage) -> None:
        record = self._record
        if record.step is not Step.DONE:
            return
        place = await self._connection.api.place(message.place_id)
        channel_id = channel_id_of(place)
        if not message.author.is_bot and channel_id in record.bot_streaks:
            del record.bot_streaks[channel_id]
            self._connection.save()
        where = reply_place(record, message, place)
        if not (where and may_talk(record, message.author, place)):
            return
        if not message.author.is_bot or self._count_bot_message(channel_id, place):
            self._admit(message, place, starts_thread=where is ReplyPlace.NEW_THREAD)

    def _count_bot_message(self, channel_id: str, place: Place) -> bool:
        """Count one more message from a bot. Returns whether it is within the limit."""
        streak = self._record.bot_streaks.get(channel_id, 0)
        if streak <= MAX_BOT_STREAK:
            self._record.bot_streaks[channel_id] = streak + 1
            self._connection.save()
        if streak == MAX_BOT_STREAK:
            self._post_notice(place.id, _BOTS_PAUSED_NOTICE)
        return streak < MAX_BOT_STREAK

    def _admit(self, message: DiscordMessage, place: Place, starts_thread: bool) -> None:
        connection = self._connection
        if connection.is_removed or not (message.text.strip() or message.files):  # such as a sticker
            return
        if len(connection.inbound_store.waiting) >= MAX_WAITING:
            log.warning("Dropped the chat message %s: the Crew's queue is full.", id_of(message))
            return
        if self._record.find_pending(message.author.id):
            self._record.drop_pending(message.author.id)
            connection.save()
        connection.inbound_store.add(Payload(message=message, place=place, starts_thread=starts_thread))
        self._on_admitted()

    def _add_pending(self, author: Author, place_id: str) -> None:
        record = self._record
        if record.step is Step.OWNER and not record.candidate_id and author.id not in record.rejected_ids:
            record.candidate_id = author.id
        record.add_pending(Pending(id=author.id, name=author.name, requested_at=self._connection.tasks.now()))
        if author.id not in record.told_ids:
            record.note_told(author.id)
            self._post_notice(place_id, _CONFIRM_NOTICE if author.id == record.candidate_id else _WAIT_NOTICE)
        self._connection.save()

    def _post_notice(self, place_id: str, text: str) -> None:
        async def post() -> None:
            try:
                await self._connection.tasks.store.settled()  # so that a restart does not post it again
                await self._connection.api.send(place_id, text)
            except CockpitError as error:
                log.warning("A notice could not be posted in %s: %s", place_id, error.message)

        self._connection.background.start(post())
