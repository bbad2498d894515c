"""The discord.py client, and its gateway.

`Client.connect` is not used: it reconnects without any pause, and one malformed event ends it. `listen` makes one
attempt instead, which resumes the last session where it can, so that Discord replays what was missed.
"""

import asyncio
import logging
import os
import re
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from io import BytesIO
from typing import Any, Final

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from cockpit_server.integrations.discord.client.gateway import Link, RefusedError
from cockpit_server.integrations.discord.client.models import Account, Author, File, Named, Place, Role, Said, Upload
from cockpit_server.protocol.errors import CockpitError, Code

REQUEST_SECONDS = 60
_BY_STATUS = {403: Code.MISSING_PERMISSION, 404: Code.NOT_FOUND, 413: Code.FILE_TOO_LARGE, 429: Code.RATE_LIMITED}
_BY_NUMBER = {
    40005: Code.FILE_TOO_LARGE,
    50045: Code.FILE_TOO_LARGE,
    20016: Code.RATE_LIMITED,  # slow mode
    160002: Code.MISSING_PERMISSION,  # a reply needs Read Message History
    160005: Code.MISSING_PERMISSION,  # a locked thread
}


def token_invalid() -> RefusedError:
    return RefusedError(Code.TOKEN_INVALID, "Discord rejected the token. Enter one that Reset Token has just issued.")


def intent_disabled() -> RefusedError:
    message = "The Message Content Intent is off. Turn it on under Bot in Discord's Developer Portal."
    return RefusedError(Code.INTENT_DISABLED, message)


@asynccontextmanager
async def requesting() -> AsyncIterator[None]:
    """Put this around each request. It also limits the time, which the library does not."""
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            yield
    except discord.LoginFailure:
        raise token_invalid() from None
    except discord.RateLimited as error:
        message = f"Discord's rate limit was reached. Try again in {error.retry_after:.0f} s."
        raise CockpitError(Code.RATE_LIMITED, message, retryAfter=error.retry_after) from None
    except discord.HTTPException as error:
        if error.status == 401:
            raise token_invalid() from None
        code = _BY_NUMBER.get(error.code) or _BY_STATUS.get(error.status, Code.REQUEST_FAILED)
        raise CockpitError(code, f"Discord answered {error.status}: {' '.join(error.text.split())[:300]}") from None
    except TimeoutError:
        raise CockpitError(Code.REQUEST_FAILED, "Discord did not answer in time.") from None
    except (aiohttp.ClientError, OSError, discord.InvalidData) as error:
        # Only its kind: the text of such an error may quote the request's headers.
        raise CockpitError(Code.REQUEST_FAILED, f"Discord could not be reached ({type(error).__name__}).") from None
    except RuntimeError as error:
        if str(error) != "Session is closed":  # aiohttp has no type for it
            raise
        raise CockpitError(Code.NOT_CONNECTED, "The connection to Discord was closed meanwhile.") from None


_THREAD_NAME_CHARACTERS = 100
_THREAD_EXISTS = 160004
_A_DAY: Final = 1440  # minutes of silence, after which a thread is archived
_ANNOUNCEMENT: Final = 10  # the public thread of an announcement channel
_PUBLIC: Final = 11


class Api:
    def __init__(self, client: discord.Client) -> None:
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
        """In all the servers that the bot shares with this person."""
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

    async def start_thread(self, place_id: str, name: str, message_id: str | None = None) -> str | None:
        """The public thread's id. None if the message has a thread already."""
        http, name = self._client.http, " ".join(name.split())[:_THREAD_NAME_CHARACTERS]
        channel = self._client.get_channel(int(place_id))
        is_news = isinstance(channel, discord.TextChannel) and channel.is_news()
        async with requesting():
            try:
                thread = await (
                    http.start_thread_with_message(place_id, message_id, name=name, auto_archive_duration=_A_DAY)
                    if message_id
                    else http.start_thread_without_message(
                        place_id, name=name, auto_archive_duration=_A_DAY, type=_ANNOUNCEMENT if is_news else _PUBLIC
                    )
                )
            except discord.HTTPException as error:
                if error.code == _THREAD_EXISTS:
                    return None
                raise
        return str(thread["id"])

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

    async def history(self, place_id: str, limit: int) -> list[Said]:
        """The latest messages, oldest first."""
        channel = self._client.get_partial_messageable(int(place_id))
        async with requesting():
            latest = [message async for message in channel.history(limit=limit)]
        return [said(message, self._client) for message in reversed(latest)]

    async def download(self, file: File) -> bytes:
        async with requesting():
            return await self._client.http.get_from_cdn(file.url)

    async def avatar(self) -> bytes | None:
        """As a PNG."""
        if not (self._client.user and (asset := self._client.user.avatar)):
            return None
        async with requesting():
            return await asset.replace(format="png", size=256).read()

    async def set_avatar(self, picture: bytes | None) -> Account:
        assert self._client.user, "it has logged in"
        async with requesting():
            user = await self._client.user.edit(avatar=picture)
        return self.account().model_copy(update={"avatar": user.avatar and user.avatar.key})


def said(message: discord.Message, client: discord.Client) -> Said:
    author, own_role = message.author, message.guild and message.guild.self_role
    roles = author.roles if isinstance(author, discord.Member) and not message.webhook_id else []
    reply = message.reference if message.type is discord.MessageType.reply else None
    # Its author is among the mentions only if the reply was sent with its ping on.
    answers_us = bool(reply and isinstance(reply.resolved, discord.Message) and reply.resolved.author == client.user)
    forwarded = message.message_snapshots  # a forward has no text or files of its own
    quoted = [f"> {line}" for snapshot in forwarded for line in snapshot.content.splitlines()]
    files = [*message.attachments, *(file for snapshot in forwarded for file in snapshot.attachments)]
    return Said(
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


def _named(thing: discord.Guild | discord.abc.GuildChannel | discord.Thread) -> Named:
    return Named(id=str(thing.id), name=thing.name or str(thing.id))


def _place(channel: discord.abc.GuildChannel | discord.Thread | discord.abc.PrivateChannel) -> Place:
    if isinstance(channel, discord.abc.PrivateChannel):
        return Place(id=str(channel.id), name="DM")
    place = Place(id=str(channel.id), name=channel.name, server=_named(channel.guild))
    if isinstance(channel, discord.Thread):
        parent_id = str(channel.parent_id)
        place.parent = Named(id=parent_id, name=channel.parent.name if channel.parent else parent_id)
    return place


log = logging.getLogger(__name__)
# A variable of the server's, and no setting: tokens are sent there, so no task may be able to change it.
ADDRESS_VARIABLE = "COCKPIT_DISCORD_URL"
_SPOKEN = (discord.MessageType.default, discord.MessageType.reply)
_SESSION_ENDED = (4003, 4007, 4009)  # close codes after which the library would resume, and be closed on again


class _Client(discord.Client):
    def __init__(self, reads_messages: bool) -> None:
        if address := os.environ.get(ADDRESS_VARIABLE):
            _point_at(address)
        super().__init__(
            intents=discord.Intents(guilds=True, messages=reads_messages, message_content=reads_messages),
            allowed_mentions=discord.AllowedMentions(everyone=False, roles=False, users=True, replied_user=True),
            max_messages=None,
            max_ratelimit_timeout=30,  # the least that the library takes
            guild_ready_timeout=0.1,  # a server that comes later is announced then
        )
        self.api = Api(self)
        self._send_request = self.http.request
        self.http.request = self._request  # type: ignore[method-assign]

    async def _request(self, route: discord.http.Route, **details: Any) -> Any:
        """A request that is cancelled while it waits out the global rate limit would hold up all others for ever."""
        try:
            return await self._send_request(route, **details)
        except asyncio.CancelledError:
            self.http._global_over.set()
            raise


async def check(token: str, reads_messages: bool) -> Account:
    async with _Client(reads_messages) as client, requesting():
        await client.login(token)
        flags = client.application_flags
        if reads_messages and not (flags.gateway_message_content or flags.gateway_message_content_limited):
            raise intent_disabled()
        return client.api.account()


class Bot(_Client):
    def __init__(self, link: Link) -> None:
        super().__init__(link.reads_messages)
        self.has_been_ready = False
        self._link = link
        self._session: dict[str, Any] = {}

    async def listen(self, token: str) -> None:
        """Ends only by raising the reason."""
        try:
            async with requesting():
                await self._log_in(token)
                # The session's own gateway gets one try: if it is gone, the usual one must do.
                gateway = self._session.pop("gateway", None)
                self.ws = await DiscordWebSocket.from_client(self, initial=True, gateway=gateway, **self._session)
            while True:
                await self._take_event()
        except ReconnectWebSocket as request:
            if not request.resume or (self.ws and self.ws.socket.close_code in _SESSION_ENDED):
                self._session = {}
            raise CockpitError(Code.NOT_CONNECTED, "The gateway closed the connection.") from None
        except discord.ConnectionClosed as closed:
            raise _closed_by(closed.code) from None
        except OSError:
            raise CockpitError(Code.NOT_CONNECTED, "The connection to the gateway broke.") from None

    async def _log_in(self, token: str) -> None:
        if self.application is None:
            await self.http.close()  # each login opens a session, so that of a failed one must go
            self.http.connector = discord.utils.MISSING
            await self.login(token)

    async def _take_event(self) -> None:
        try:
            await self.ws.poll_event()
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            log.warning("An event from Discord was not understood (%s).", type(error).__name__)
        finally:
            if (socket := self.ws).session_id:
                self._session = {
                    "resume": True,
                    "session": socket.session_id,
                    "sequence": socket.sequence,
                    "gateway": socket.gateway,
                }

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """Not through `on_…` methods, which run later: by then the link may have been stopped, or have dropped."""
        link = self._link
        if not link.is_current(self):
            return
        if event in ("ready", "resumed"):
            self.has_been_ready = True
            link.report("connected")
        elif event in ("guild_join", "guild_available", "guild_remove", "guild_update"):
            link.on_change()
        elif event == "message" and args[0].author != self.user and args[0].type in _SPOKEN:
            link.on_message(said(args[0], self))
        super().dispatch(event, *args, **kwargs)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if self._link.on_interaction:
            await self._link.on_interaction(interaction)

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        log.exception("Unexpected error in %s", event_method)


def _closed_by(code: int) -> CockpitError:
    if code == 4004:
        return token_invalid()
    if code == 4014:
        return intent_disabled()
    kind = RefusedError if 4010 <= code <= 4013 else CockpitError
    return kind(Code.REQUEST_FAILED, f"The gateway closed the connection with the code {code}.")


def _point_at(given: str) -> None:
    """The library keeps these for the whole process."""
    if not re.fullmatch(r"https?://[\w.-]+(:\d{1,5})?(/[\w./-]*)?", given):
        raise CockpitError(
            Code.INVALID_SETTING, f"{ADDRESS_VARIABLE} must be an address such as http://127.0.0.1:8080."
        )
    address = yarl.URL(given)
    discord.http.Route.BASE = str(address / "api/v10")
    discord.Asset.BASE = str(address / "cdn")
    DiscordWebSocket.DEFAULT_GATEWAY = address.with_scheme("wss" if address.scheme == "https" else "ws") / "gateway"
