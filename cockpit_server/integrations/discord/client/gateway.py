"""Keeps one bot connected to Discord. It reconnects after growing pauses, until it is stopped or refused for good."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING

from cockpit_server.core.background import Background, in_daemon_thread
from cockpit_server.integrations.discord.client.models import DiscordMessage, RefusedError
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.errors import CockpitError, Code

if TYPE_CHECKING:
    from discord import Interaction

    from cockpit_server.integrations.discord.client.bot import Bot

log = logging.getLogger(__name__)
# The longest pause keeps a bot under 1,000 new sessions a day, at which Discord would reset its token.
PAUSES_SECONDS: tuple[float, ...] = (0, 1, 2, 5, 10, 30, 60, 120)


class GatewayState(StrEnum):
    DISCONNECTED = "disconnected"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    ERROR = "error"


async def load_library() -> None:
    """Import discord.py in a thread, because that takes a quarter of a second."""
    await asyncio.to_thread(import_module, "cockpit_server.integrations.discord.client.bot")


class Gateway:
    def __init__(self, name: str, read_token: Callable[[], str], reads_messages: bool) -> None:
        self.state = GatewayState.DISCONNECTED
        self.error: CockpitError | None = None  # why it was refused, or why the last attempt failed
        self.on_change: Callable[[], None] = lambda: None  # the state or the bot's servers have changed
        self.on_message: Callable[[DiscordMessage], None] = lambda _: (
            None
        )  # others' messages, in order; one may come twice
        self.on_interaction: Callable[[Interaction], Awaitable[None]] | None = None
        self._name, self._read_token, self._reads_messages = name, read_token, reads_messages
        self._bot: Bot | None = None
        self._job: asyncio.Task[None] | None = None
        self._background = Background()

    @property
    def is_usable(self) -> bool:
        """Requests do not need the WebSocket, so they still work while it reconnects."""
        return self._bot is not None and self._bot.has_been_ready

    @property
    def bot(self) -> "Bot":
        if self._bot and self.is_usable:
            return self._bot
        cause = f" {self.error.message}" if self.error else ""
        raise CockpitError(Code.NOT_CONNECTED, f"Discord is not connected now.{cause}")

    def start(self) -> None:
        """Does nothing if it is already connected or connecting."""
        if self.state in (GatewayState.DISCONNECTED, GatewayState.ERROR):
            self._job = self._background.start(self._run())
            self._set_state(GatewayState.CONNECTING)

    def stop(self) -> None:
        """No event is passed on after this returns."""
        if self._job:
            self._job.cancel()
        self._job = self._bot = None
        if self.state is not GatewayState.DISCONNECTED:
            self._set_state(GatewayState.DISCONNECTED)

    async def close(self) -> None:
        """Stop, and wait until the sockets are closed."""
        self.stop()
        await self._background.join()

    def note_connected(self) -> None:
        self._set_state(GatewayState.CONNECTED)

    def _set_state(self, state: GatewayState, error: CockpitError | None = None) -> None:
        self.state, self.error = state, error
        self.on_change()

    def is_current(self, bot: "Bot") -> bool:
        return bot is self._bot

    async def _run(self) -> None:
        try:
            token = await in_daemon_thread(self._read_token)
            await load_library()
            from cockpit_server.integrations.discord.client.bot import Bot

            async with Bot(self, self._reads_messages) as bot:
                self._bot = bot
                await self._stay_connected(bot, token)
        except CockpitError as error:
            if self._job is asyncio.current_task():
                log.warning("The Discord connection of %s has ended: %s", self._name, error.message)
                self._bot = None
                self._set_state(GatewayState.ERROR, error)

    async def _stay_connected(self, bot: "Bot", token: str) -> None:
        backoff = Backoff(PAUSES_SECONDS)
        while True:
            began = time.monotonic()
            try:
                await bot.listen(token)
            except RefusedError:
                raise
            except CockpitError as error:
                log.info("The Discord connection of %s is down: %s", self._name, error.message)
                self._set_state(GatewayState.CONNECTING, error)
            except Exception:
                log.exception("Unexpected error in the Discord connection of %s", self._name)
                self._set_state(
                    GatewayState.CONNECTING, CockpitError(Code.INTERNAL_ERROR, "The connection failed. See server.log.")
                )
            if time.monotonic() - began > PAUSES_SECONDS[-1]:
                backoff.reset()
            await asyncio.sleep(backoff.next_delay())
