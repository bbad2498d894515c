"""People, places and messages, as plain data. Ids are Discord's own, without a prefix."""

from dataclasses import dataclass

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.model import Model, Timestamp


class RefusedError(CockpitError):
    """Discord has refused the bot for a reason that trying again cannot change."""


class Account(Model):
    """A bot, and the application that it belongs to."""

    application_id: str
    user_id: str
    name: str
    avatar: str | None = None  # changes with the picture


class Named(Model):
    id: str
    name: str


class Author(Named):
    is_bot: bool = False  # a webhook counts as one
    role_ids: list[str] = []  # in the message's server, @everyone included. A webhook has none.


class Place(Named):
    """A channel, a thread or a direct conversation."""

    server: Named | None = None
    parent: Named | None = None  # the channel of a thread


class Role(Named):
    server: Named


class File(Model):
    name: str
    size: int
    url: str  # it is signed, and expires soon


class DiscordMessage(Model):
    id: str
    place_id: str
    is_direct: bool
    author: Author
    text: str
    mentions_us: bool  # by name, by the bot's own role, or in a reply. @everyone does not count.
    replies_to: str | None
    files: list[File]
    time: Timestamp


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes
