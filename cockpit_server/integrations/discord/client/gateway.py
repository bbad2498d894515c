"""One connection to Discord. It is kept up, with growing pauses, until it is stopped or Discord refuses it for good."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from cockpit_server.core.dispatch.background import Background
from cockpit_server.integrations.discord.client.models import Said
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.errors import CockpitError, Code

if TYPE_CHECKING:
    from discord import Interaction

    from cockpit_server.integrations.discord.client.bot import Bot

log = logging.getLogger(__name__)
State = Literal["disconnected", "connecting", "connected", "error"]
# Before each attempt in a row. The last keeps a day under the 1,000 sessions at which Discord resets a token.
PAUSES_SECONDS: tuple[float, ...] = (0, 1, 2, 5, 10, 30, 60, 120)


class RefusedError(CockpitError):
    """Trying again cannot help."""


async def load_library() -> None:
    """In a thread, because it takes a quarter of a second."""
    await asyncio.to_thread(import_module, "cockpit_server.integrations.discord.client.bot")


class Link:
    def __init__(self, name: str, read_token: Callable[[], str], reads_messages: bool) -> None:
        self.state: State = "disconnected"
        self.error: CockpitError | None = None  # why it was refused, or why the last attempt failed
        self.reads_messages = reads_messages
        self.on_change: Callable[[], None] = lambda: None  # of the state, or of the servers that it is in
        self.on_message: Callable[[Said], None] = lambda _: None  # others' messages, in order; one may come twice
        self.on_interaction: Callable[[Interaction], Awaitable[None]] | None = None
        self._name, self._read_token = name, read_token
        self._bot: Bot | None = None
        self._job: asyncio.Task[None] | None = None
        self._background = Background()

    @property
    def is_usable(self) -> bool:
        """Requests do not need the gateway, so they go on while it reconnects."""
        return self._bot is not None and self._bot.has_been_ready

    @property
    def bot(self) -> "Bot":
        if self._bot and self.is_usable:
            return self._bot
        cause = f" {self.error.message}" if self.error else ""
        raise CockpitError(Code.NOT_CONNECTED, f"Discord is not connected now.{cause}")

    def start(self) -> None:
        """Nothing happens if it is connected, or on its way."""
        if self.state in ("disconnected", "error"):
            self._job = self._background.start(self._keep_up())
            self.report("connecting")

    def stop(self) -> None:
        """From now on, nothing more is heard."""
        if self._job:
            self._job.cancel()
        self._job = self._bot = None
        if self.state != "disconnected":
            self.report("disconnected")

    async def close(self) -> None:
        """Stop, and wait until the sockets are closed."""
        self.stop()
        await self._background.join()

    def report(self, state: State, error: CockpitError | None = None) -> None:
        self.state, self.error = state, error
        self.on_change()

    def is_current(self, bot: "Bot") -> bool:
        return bot is self._bot

    async def _keep_up(self) -> None:
        try:
            token = await asyncio.to_thread(self._read_token)
            await load_library()
            from cockpit_server.integrations.discord.client.bot import Bot

            async with Bot(self) as bot:
                self._bot = bot
                await self._attempt(bot, token)
        except CockpitError as error:
            if self._job is asyncio.current_task():
                log.warning("The Discord connection of %s has ended: %s", self._name, error.message)
                self._bot = None
                self.report("error", error)

    async def _attempt(self, bot: "Bot", token: str) -> None:
        backoff = Backoff(PAUSES_SECONDS)
        while True:
            began = time.monotonic()
            try:
                await bot.listen(token)
            except RefusedError:
                raise
            except CockpitError as error:
                log.info("The Discord connection of %s is down: %s", self._name, error.message)
                self.report("connecting", error)
            except Exception:
                log.exception("Unexpected error in the Discord connection of %s", self._name)
                self.report("connecting", CockpitError(Code.INTERNAL_ERROR, "The connection failed. See server.log."))
            if time.monotonic() - began > PAUSES_SECONDS[-1]:
                backoff.reset()
            await asyncio.sleep(backoff.next_delay())
