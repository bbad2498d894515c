"""The discord.py client, and its gateway.

`Client.connect` is not used: it reconnects without any pause, and one malformed event ends it. `listen` makes one
attempt instead, which resumes the last session where it can, so that Discord replays what was missed.
"""

import asyncio
import logging
import os
import re
from typing import Any

import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from cockpit_server.integrations.discord.client import api
from cockpit_server.integrations.discord.client.failures import intent_disabled, requesting, token_invalid
from cockpit_server.integrations.discord.client.gateway import Link, RefusedError
from cockpit_server.integrations.discord.client.models import Account
from cockpit_server.protocol.errors import CockpitError, Code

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
        self.api = api.Api(self)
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
            link.on_message(api.said(args[0], self))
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
