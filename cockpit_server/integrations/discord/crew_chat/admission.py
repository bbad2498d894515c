"""Who reaches a Crew, and where. Only ids that Discord reports count, never what a text claims."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Literal

from cockpit_server.integrations.discord.client.models import Author, Place, Said
from cockpit_server.integrations.discord.crew_chat import record
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord, Parcel
from cockpit_server.protocol.chats import Pending, Person, Step
from cockpit_server.protocol.errors import CockpitError, Code

# Bots' messages in a row, in one channel and its threads. Two bots would otherwise answer each other for ever.
BOT_STREAK = 10


def channel_id_of(place: Place) -> str:
    """A thread follows its channel."""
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


def hearing(record: ConnectionRecord, said: Said, place: Place) -> Literal["in_place", "in_new_thread"] | None:
    """Where a message in a server would be answered. None if the Crew does not listen to it."""
    channel = record.channel(channel_id_of(place))
    mode = channel.mode if channel else record.places.other
    if channel and mode == "off":
        return None
    if mode == "all" or place.id in record.thread_ids:
        return "in_place"
    if mode == "mention" and said.mentions_us:
        return "in_place" if place.parent else "in_new_thread"
    return None


log = logging.getLogger(__name__)
RETRY_SECONDS: tuple[float, ...] = (2, 4, 8, 16)
_WAIT = "I can't talk with you until my owner approves. Once they have, please send your message again."
_CONFIRM = "If you are my owner, confirm in Cockpit that this is you. Then send your message again."
_PAUSED = f"Bots have written to me {BOT_STREAK} times in a row here. I'll ignore them until a person writes."


class Doorman:
    def __init__(self, connection: Connection, on_arrival: Callable[[], None]) -> None:
        self._connection, self._record = connection, connection.record
        self._on_arrival = on_arrival

    def hear(self, said: Said) -> None:
        self._connection.background.start(self._judge(said))

    async def _judge(self, said: Said) -> None:
        # Messages keep their order, except that none waits for a look-up of somebody else's roles.
        lane = said.author.id if said.is_direct else "servers"
        async with self._connection.tasks.lock(f"chat {self._connection.crew.id} {lane}"):
            if record.id_of(said) in self._connection.arrivals.by_id:
                return
            for pause in (*RETRY_SECONDS, None):
                try:
                    await (self._judge_direct(said) if said.is_direct else self._judge_public(said))
                    return
                except CockpitError as error:
                    if pause is None or error.code in (Code.NOT_FOUND, Code.MISSING_PERMISSION):
                        log.warning("Dropped the chat message %s: %s", record.id_of(said), error.message)
                        return
                    await asyncio.sleep(pause)

    async def _judge_direct(self, said: Said) -> None:
        record, author = self._record, said.author
        if record.step is Step.DONE and record.places.dm == "off":
            return
        has_groups = any(person.kind == "group" for person in record.people)
        if record.step is Step.DONE and has_groups and not is_among(author, record.people):
            author.role_ids = await self._connection.api.role_ids(author.id)
        if record.step is Step.DONE and is_among(author, record.people):
            self._let_in(said, Place(id=said.place_id, name="DM"), starts_thread=False)
        elif not author.is_bot:
            self._keep_waiting(author, said.place_id)

    async def _judge_public(self, said: Said) -> None:
        record = self._record
        if record.step is not Step.DONE:
            return
        place = await self._connection.api.place(said.place_id)
        channel_id = channel_id_of(place)
        if not said.author.is_bot and channel_id in record.bot_streaks:
            del record.bot_streaks[channel_id]
            self._connection.save()
        where = hearing(record, said, place)
        if not (where and may_talk(record, said.author, place)):
            return
        if not said.author.is_bot or self._counts_bot(channel_id, place):
            self._let_in(said, place, starts_thread=where == "in_new_thread")

    def _counts_bot(self, channel_id: str, place: Place) -> bool:
        streak = self._record.bot_streaks.get(channel_id, 0)
        if streak <= BOT_STREAK:
            self._record.bot_streaks[channel_id] = streak + 1
            self._connection.save()
        if streak == BOT_STREAK:
            self._tell(place.id, _PAUSED)
        return streak < BOT_STREAK

    def _let_in(self, said: Said, place: Place, starts_thread: bool) -> None:
        connection = self._connection
        if connection.is_removed or not (said.text.strip() or said.files):  # such as a sticker
            return
        if len(connection.arrivals.waiting) >= record.WAITING:
            log.warning("Dropped the chat message %s: the Crew's queue is full.", record.id_of(said))
            return
        if self._record.waiting(said.author.id):
            self._record.drop_pending(said.author.id)
            connection.save()
        connection.arrivals.add(Parcel(said=said, place=place, starts_thread=starts_thread))
        self._on_arrival()

    def _keep_waiting(self, author: Author, place_id: str) -> None:
        record = self._record
        if record.step is Step.OWNER and not record.candidate_id and author.id not in record.rejected_ids:
            record.candidate_id = author.id
        record.add_pending(Pending(id=author.id, name=author.name, requested_at=self._connection.tasks.now()))
        if author.id not in record.told_ids:
            record.note_told(author.id)
            self._tell(place_id, _CONFIRM if author.id == record.candidate_id else _WAIT)
        self._connection.save()

    def _tell(self, place_id: str, text: str) -> None:
        async def tell() -> None:
            try:
                await self._connection.tasks.store.settled()  # so that it is said at most once
                await self._connection.api.send(place_id, text)
            except CockpitError as error:
                log.warning("A notice could not be posted in %s: %s", place_id, error.message)

        self._connection.background.start(tell())
