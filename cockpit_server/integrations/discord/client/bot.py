"""The bot: its requests and its events, in terms of `models`. A request that fails raises a `CockpitError`."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from io import BytesIO
from typing import Any, NoReturn, Protocol, cast

import aiohttp
import discord

from cockpit_server.integrations.discord.client.internals import ARCHIVE_MINUTES, ResumableClient
from cockpit_server.integrations.discord.client.models import (
    Account,
    Author,
    DiscordMessage,
    File,
    Named,
    Place,
    RefusedError,
    Role,
    Upload,
)
from cockpit_server.protocol.errors import CockpitError, Code

log = logging.getLogger(__name__)
REQUEST_SECONDS = 60
_THREAD_NAME_CHARACTERS = 100
_THREAD_EXISTS = 160004
_USER_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)
_CODE_BY_HTTP_STATUS = {
    403: Code.MISSING_PERMISSION,
    404: Code.NOT_FOUND,
    413: Code.FILE_TOO_LARGE,
    429: Code.RATE_LIMITED,
}
_CODE_BY_DISCORD_CODE = {
    40005: Code.FILE_TOO_LARGE,
    50045: Code.FILE_TOO_LARGE,
    20016: Code.RATE_LIMITED,  # slow mode
    160002: Code.MISSING_PERMISSION,  # a reply needs Read Message History
    160005: Code.MISSING_PERMISSION,  # a locked thread
}


def _token_invalid() -> RefusedError:
    return RefusedError(Code.TOKEN_INVALID, "Discord rejected the token. Enter one that Reset Token has just issued.")


def _intent_disabled() -> RefusedError:
    message = "The Message Content Intent is off. Turn it on under Bot in Discord's Developer Portal."
    return RefusedError(Code.INTENT_DISABLED, message)


@asynccontextmanager
async def requesting() -> AsyncIterator[None]:
    """Wrap each request in this. It turns the library's errors into ours, and adds the time limit that it lacks."""
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            yield
    except discord.LoginFailure:
        raise _token_invalid() from None
    except discord.RateLimited as error:
        message = f"Discord's rate limit was reached. Try again in {error.retry_after:.0f} s."
        raise CockpitError(Code.RATE_LIMITED, message, retryAfter=error.retry_after) from None
    except discord.HTTPException as error:
        if error.status == 401:
            raise _token_invalid() from None
        code = _CODE_BY_DISCORD_CODE.get(error.code) or _CODE_BY_HTTP_STATUS.get(error.status, Code.REQUEST_FAILED)
        raise CockpitError(code, f"Discord answered {error.status}: {' '.join(error.text.split())[:300]}") from None
    except TimeoutError:
        raise CockpitError(Code.REQUEST_FAILED, "Discord did not answer in time.") from None
    except (aiohttp.ClientError, OSError, discord.InvalidData) as error:
        # Only the type is named, because the text of such an error may quote the request's headers.
        raise CockpitError(Code.REQUEST_FAILED, f"Discord could not be reached ({type(error).__name__}).") from None
    except RuntimeError as error:
        if str(error) != "Session is closed":  # aiohttp has no type for it
            raise
        raise CockpitError(Code.NOT_CONNECTED, "The connection to Discord was closed meanwhile.") from None


class Api:
    def __init__(self, client: ResumableClient) -> None:
        self._client = client

    def account(self) -> Account:
        user = self._client.user
        assert user, "it has logged in"
        return Account(
            application_id=str(self._client.application_id),
            user_id=str(user.id),
            name=user.display_name,
            avatar=user.avatar.key if user.avatar else None,
        )

    def servers(self) -> list[Named]:
        return [_named(guild) for guild in self._client.guilds if not guild.unavailable]

    def channels(self) -> list[Place]:
        guilds = self._client.guilds
        return [place for guild in guilds for place in (*map(_place, guild.text_channels), *map(_place, guild.forums))]

    def roles(self) -> list[Role]:
        guilds = self._client.guilds
        return [Role(id=str(role.id), name=role.name, server=_named(guild)) for guild in guilds for role in guild.roles]

    async def place(self, place_id: str) -> Place:
        if channel := self._client.get_channel(int(place_id)):
            return _place(channel)
        async with requesting():
            return _place(await self._client.fetch_channel(int(place_id)))

    async def role_ids(self, user_id: str) -> list[str]:
        """This person's roles in all the servers that they share with the bot."""
        found = []
        for guild in self._client.guilds:
            async with requesting():
                with suppress(discord.NotFound):
                    found += [str(role.id) for role in (await guild.fetch_member(int(user_id))).roles]
        return found

    async def send(
        self, place_id: str, text: str, uploads: Sequence[Upload] = (), replying_to: str | None = None
    ) -> str:
        """The new message's id."""
        reference = replying_to and discord.MessageReference(
            message_id=int(replying_to), channel_id=int(place_id), fail_if_not_exists=False
        )
        async with requesting():
            message = await self._client.get_partial_messageable(int(place_id)).send(
                text or None,
                files=[discord.File(BytesIO(upload.content), upload.name) for upload in uploads],
                reference=reference or None,  # type: ignore[arg-type]  # the overloads lack the default
                nonce=secrets.token_hex(12),  # so that the library's own retry after a 502 posts nothing twice
            )
        return str(message.id)

    async def start_thread(self, place_id: str, name: str) -> str:
        """The id of the new public thread."""
        async with requesting():
            return await self._client.create_thread(place_id, _thread_name(name))

    async def start_thread_from(self, place_id: str, message_id: str, name: str) -> bool:
        """Returns False if the message has a thread already."""
        async with requesting():
            channel = self._client.get_channel(int(place_id)) or await self._client.fetch_channel(int(place_id))
            message = cast(discord.TextChannel, channel).get_partial_message(int(message_id))
            try:
                await message.create_thread(name=_thread_name(name), auto_archive_duration=ARCHIVE_MINUTES)
            except discord.HTTPException as error:
                if error.code == _THREAD_EXISTS:
                    return False
                raise
        return True

    async def has_own_thread(self, message_id: str) -> bool:
        """Whether this bot started a thread from the message. Such a thread has the message's id."""
        async with requesting():
            try:
                thread = await self._client.fetch_channel(int(message_id))
            except discord.NotFound:
                return False
        return isinstance(thread, discord.Thread) and str(thread.owner_id) == self.account().user_id

    async def show_typing(self, place_id: str) -> None:
        async with requesting():
            await self._client.get_partial_messageable(int(place_id)).typing()

    async def history(self, place_id: str, limit: int) -> list[DiscordMessage]:
        """The latest messages, oldest first."""
        channel = self._client.get_partial_messageable(int(place_id))
        async with requesting():
            latest = [message async for message in channel.history(limit=limit)]
        return [_message(message, self._client) for message in reversed(latest)]

    async def download(self, file: File) -> bytes:
        """The library can read an attachment only from its own message object, which a restart loses."""
        async with requesting(), aiohttp.request("GET", file.url) as response:
            if response.status != HTTPStatus.OK:
                raise discord.HTTPException(response, response.reason)
            return await response.read()

    async def avatar(self) -> bytes | None:
        """The bot's picture, as a PNG."""
        if not (self._client.user and (asset := self._client.user.avatar)):
            return None
        async with requesting():
            return await asset.replace(format="png", size=256).read()

    async def set_avatar(self, picture: bytes | None) -> Account:
        assert self._client.user, "it has logged in"
        async with requesting():
            user = await self._client.user.edit(avatar=picture)
        return self.account().model_copy(update={"avatar": user.avatar and user.avatar.key})


def _message(message: discord.Message, client: discord.Client) -> DiscordMessage:
    author, own_role = message.author, message.guild and message.guild.self_role
    roles = author.roles if isinstance(author, discord.Member) and not message.webhook_id else []
    reply = message.reference if message.type is discord.MessageType.reply else None
    # A reply mentions the author that it answers only if it was sent with its ping on.
    answers_us = bool(reply and isinstance(reply.resolved, discord.Message) and reply.resolved.author == client.user)
    forwarded = message.message_snapshots  # a forward has no text or files of its own
    quoted = [f"> {line}" for snapshot in forwarded for line in snapshot.content.splitlines()]
    files = [*message.attachments, *(file for snapshot in forwarded for file in snapshot.attachments)]
    return DiscordMessage(
        id=str(message.id),
        place_id=str(message.channel.id),
        is_direct=isinstance(message.channel, discord.DMChannel),
        author=Author(
            id=str(message.webhook_id or author.id),
            name=author.display_name,
            is_bot=author.bot or bool(message.webhook_id),
            role_ids=[str(role.id) for role in roles],
        ),
        text="\n".join(filter(None, [message.content, "Forwarded:" * bool(forwarded), *quoted])),
        mentions_us=answers_us or client.user in message.mentions or own_role in message.role_mentions,
        replies_to=str(reply.message_id) if reply else None,
        files=[File(name=file.filename, size=file.size, url=file.url) for file in files],
        time=message.created_at,
    )


def _thread_name(text: str) -> str:
    return " ".join(text.split())[:_THREAD_NAME_CHARACTERS]


def _named(source: discord.Guild | discord.abc.GuildChannel | discord.Thread) -> Named:
    return Named(id=str(source.id), name=source.name or str(source.id))


def _place(channel: discord.abc.GuildChannel | discord.Thread | discord.abc.PrivateChannel) -> Place:
    if isinstance(channel, discord.abc.PrivateChannel):
        return Place(id=str(channel.id), name="DM")
    place = Place(id=str(channel.id), name=channel.name, server=_named(channel.guild))
    if isinstance(channel, discord.Thread):
        parent_id = str(channel.parent_id)
        place.parent = Named(id=parent_id, name=channel.parent.name if channel.parent else parent_id)
    return place


class _Client(ResumableClient):
    """Its intents are Guilds and, if it reads messages, Guild Messages, Direct Messages and Message Content."""

    def __init__(self, reads_messages: bool) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, messages=reads_messages, message_content=reads_messages),
            allowed_mentions=discord.AllowedMentions(everyone=False, roles=False, users=True, replied_user=True),
            max_messages=None,
            max_ratelimit_timeout=30,  # the lowest value that the library accepts
            guild_ready_timeout=0.1,  # a server that arrives later is announced by its own event
        )
        self.api = Api(self)


async def check_token(token: str, reads_messages: bool) -> Account:
    async with _Client(reads_messages) as client, requesting():
        await client.login(token)
        flags = client.application_flags
        if reads_messages and not (flags.gateway_message_content or flags.gateway_message_content_limited):
            raise _intent_disabled()
        return client.api.account()


class Listener(Protocol):
    """Receives a bot's events."""

    on_change: Callable[[], None]
    on_message: Callable[[DiscordMessage], None]
    on_interaction: Callable[[discord.Interaction], Awaitable[None]] | None

    def is_current(self, bot: "Bot") -> bool: ...

    def note_connected(self) -> None: ...


class Bot(_Client):
    def __init__(self, listener: Listener, reads_messages: bool) -> None:
        super().__init__(reads_messages)
        self.has_been_ready = False
        self._listener = listener

    async def listen(self, token: str) -> NoReturn:
        """Connect once, and pass events on until the connection ends. The error says why it ended."""
        try:
            async with requesting():
                await self.open_gateway(token)
            await self.read_events()
        except discord.ConnectionClosed as closed:
            raise _error_for_close_code(closed.code) from None
        except OSError:
            raise CockpitError(Code.NOT_CONNECTED, "The connection to the gateway broke.") from None

    def accept_event(self, event: str, *args: Any) -> bool:
        listener = self._listener
        if not listener.is_current(self):
            return False
        if event in ("ready", "resumed"):
            self.has_been_ready = True
            listener.note_connected()
        elif event in ("guild_join", "guild_available", "guild_remove", "guild_update"):
            listener.on_change()
        elif event == "message" and args[0].author != self.user and args[0].type in _USER_MESSAGE_TYPES:
            listener.on_message(_message(args[0], self))
        return True

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if self._listener.on_interaction:
            await self._listener.on_interaction(interaction)

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        log.exception("Unexpected error in %s", event_method)


def _error_for_close_code(code: int) -> CockpitError:
    """The close codes 4004 and 4010 to 4014 are final, so the gateway gives up after them."""
    if code == 4004:
        return _token_invalid()
    if code == 4014:
        return _intent_disabled()
    kind = RefusedError if 4010 <= code <= 4013 else CockpitError
    return kind(Code.REQUEST_FAILED, f"The gateway closed the connection with the code {code}.")
