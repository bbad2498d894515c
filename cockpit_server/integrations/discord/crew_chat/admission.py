"""Who reaches a Crew, and where. Only ids that Discord reports count, never what a text claims."""

from collections.abc import Iterable
from typing import Literal

from cockpit_server.integrations.discord.client.models import Author, Place, Said
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord
from cockpit_server.protocol.chats import Person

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
