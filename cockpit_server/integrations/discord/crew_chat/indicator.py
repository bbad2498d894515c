"""Show "is typing" where the reply will go, while the Crew works on it."""

import asyncio
import logging
import time

from cockpit_server.core.dispatch.background import Background
from cockpit_server.integrations.discord.client.gateway import Link
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)
EVERY_SECONDS = 7.0  # Discord shows it for 10
LONGEST_SECONDS = 30 * 60.0


class Indicator:
    def __init__(self, link: Link, background: Background) -> None:
        self._link, self._background = link, background
        self._place_id: str | None = None  # of the conversation, which may take several turns
        self._turn_id: str | None = None
        self._deadline = 0.0  # for that turn. It has passed once the Crew has posted there.
        self._job: asyncio.Task[None] | None = None

    def begin_conversation(self, place_id: str) -> None:
        self._hide()
        self._place_id, self._turn_id = place_id, None

    def end_conversation(self) -> None:
        self._hide()
        self._place_id = None

    def note_post(self, place_id: str) -> None:
        if place_id == self._place_id:
            self._hide()
            self._deadline = 0

    def follow(self, task: TaskRecord) -> None:
        if task.turn_id != self._turn_id:
            self._hide()
            self._turn_id, self._deadline = task.turn_id, time.monotonic() + LONGEST_SECONDS
        if not task.turn or task.requests:
            self._hide()
        elif self._place_id and not self._job:
            self._job = self._background.start(self._show(self._place_id))

    def _hide(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = None

    async def _show(self, place_id: str) -> None:
        has_failed = False
        while time.monotonic() < self._deadline:
            pause = EVERY_SECONDS
            try:
                await self._link.bot.api.show_typing(place_id)
            except CockpitError as error:
                if not has_failed:
                    log.info("Typing cannot be shown in %s: %s", place_id, error.message)
                has_failed, pause = True, max(pause, error.details.get("retryAfter", 0))
            await asyncio.sleep(pause)
