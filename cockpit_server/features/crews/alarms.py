"""Work that is due at a time of day, at most one piece for each key."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.store.events import Clock
from cockpit_server.tasks.moving import limits

Ring = Callable[[], Awaitable[None]]


class Alarms:
    def __init__(self, now: Clock, background: Background) -> None:
        self._now = now
        self._background = background
        self._set: dict[str, tuple[datetime, asyncio.Task[None]]] = {}

    def set(self, key: str, moment: datetime | None, ring: Ring, furthest: timedelta) -> None:
        """None only takes the earlier one away. It rings early if a clock that is set back puts it past `furthest`."""
        if key in self._set:
            if self._set[key][0] == moment:
                return
            self._set.pop(key)[1].cancel()
        if moment:
            self._set[key] = moment, self._background.start(self._wait(key, moment, ring, furthest))

    async def _wait(self, key: str, moment: datetime, ring: Ring, furthest: timedelta) -> None:
        while timedelta(0) < (left := moment - self._now()) <= furthest:  # noqa: ASYNC110 - the machine may sleep
            await asyncio.sleep(min(left.total_seconds(), limits.LONGEST_NAP_SECONDS))
        del self._set[key]
        await ring()
