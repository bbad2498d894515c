"""Every use of a private or undocumented part of discord.py. Check each one when the library is upgraded.

The docstring of each says why the public API cannot do the job.
"""

import asyncio
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final, NoReturn

import discord
import yarl
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from cockpit_server.protocol.errors import CockpitError, Code

log = logging.getLogger(__name__)
# Tokens are sent to this address. It is a variable of the server and not a setting, so that no task can change it.
ADDRESS_VARIABLE = "COCKPIT_DISCORD_URL"
ARCHIVE_MINUTES: Final = 24 * 60  # a thread is archived after this much silence
# These close codes need a new session, but the library would resume the old one. After other codes, it is resumed.
_SESSION_ENDED = (4003, 4007, 4009)
_ANNOUNCEMENT_THREAD: Final = 10
_PUBLIC_THREAD: Final = 11


class ResumableClient(discord.Client):
    """A client whose owner decides when to reconnect.

    The public `Client.connect` reconnects without any pause, and one malformed event ends it. `open_gateway` and
    `read_events` make a single attempt instead. It resumes the last session if it can, so that Discord replays the
    events that were missed.
    """

    def __init__(self, intents: discord.Intents, **options: Any) -> None:
        if address := os.environ.get(ADDRESS_VARIABLE):
            _set_address(address)
        super().__init__(intents=intents, **options)
        self._session: dict[str, Any] = {}
        self._send_request = self.http.request
        self.http.request = self._request  # type: ignore[method-assign]

    async def open_gateway(self, token: str) -> None:
        if self.application is None:
            await self.http.close()  # each login opens an HTTP session, and a failed one leaves it open
            self.http.connector = discord.utils.MISSING
            await self.login(token)
        # The session's own address is tried only once. If it is gone, the next attempt uses the default one.
        gateway = self._session.pop("gateway", None)
        with self._reporting_closure():
            self.ws = await DiscordWebSocket.from_client(self, initial=True, gateway=gateway, **self._session)

    async def read_events(self) -> NoReturn:
        with self._reporting_closure():
            while True:
                await self._read_event()

    def accept_event(self, event: str, *args: Any) -> bool:
        """Called as each event is read. Returns whether the `on_…` methods should get it too."""
        return True

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """The public `on_…` methods run later, when the connection may already have been stopped or lost."""
        if self.accept_event(event, *args):
            super().dispatch(event, *args, **kwargs)

    async def create_thread(self, place_id: str, name: str) -> str:
        """The public method exists only on a text channel. This id may name any place, and Discord says if it fits."""
        channel = self.get_channel(int(place_id))
        is_news = isinstance(channel, discord.TextChannel) and channel.is_news()
        thread = await self.http.start_thread_without_message(
            place_id,
            name=name,
            auto_archive_duration=ARCHIVE_MINUTES,
            type=_ANNOUNCEMENT_THREAD if is_news else _PUBLIC_THREAD,
        )
        return str(thread["id"])

    async def _request(self, route: discord.http.Route, **details: Any) -> Any:
        """If a request is cancelled while it waits out the global rate limit, the library blocks all later ones."""
        try:
            return await self._send_request(route, **details)
        except asyncio.CancelledError:
            self.http._global_over.set()
            raise

    async def _read_event(self) -> None:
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

    @contextmanager
    def _reporting_closure(self) -> Iterator[None]:
        try:
            yield
        except ReconnectWebSocket as request:
            if not request.resume or (self.ws and self.ws.socket.close_code in _SESSION_ENDED):
                self._session = {}
            raise CockpitError(Code.NOT_CONNECTED, "The gateway closed the connection.") from None


def _set_address(given: str) -> None:
    """The library has no option for its addresses. It keeps them in class attributes, for the whole process."""
    if not re.fullmatch(r"https?://[\w.-]+(:\d{1,5})?(/[\w./-]*)?", given):
        raise CockpitError(
            Code.INVALID_SETTING, f"{ADDRESS_VARIABLE} must be an address such as http://127.0.0.1:8080."
        )
    address = yarl.URL(given)
    discord.http.Route.BASE = str(address / "api/v10")
    discord.Asset.BASE = str(address / "cdn")
    DiscordWebSocket.DEFAULT_GATEWAY = address.with_scheme("wss" if address.scheme == "https" else "ws") / "gateway"
