"""Work that is due later."""

import asyncio
from collections.abc import Callable, Coroutine
from datetime import datetime, timedelta
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.store.events import Clock

# The event loop's clock stands still while the machine sleeps, and knows nothing of a clock that is set.
CLOCK_CHECK_SECONDS = 30.0

Work = Callable[[], Coroutine[Any, Any, None] | None]


class Timers:
    """At most one timer for each key: setting it again replaces it. Work that has begun is not cancelled by that."""

    def __init__(self, now: Clock) -> None:
        self._now = now
        self._handles: dict[str, asyncio.TimerHandle] = {}
        self._background = Background()
        self._is_closed = False

    def __contains__(self, key: str) -> bool:
        return key in self._handles

    def after(self, key: str, seconds: float, work: Work) -> None:
        self.cancel(key)
        if not self._is_closed:
            self._handles[key] = asyncio.get_running_loop().call_later(seconds, self._run, key, work)

    def at(self, key: str, moment: datetime | None, work: Work, furthest: timedelta = timedelta.max) -> None:
        """None only cancels. The work runs early if a clock that is set back puts it further away than `furthest`."""
        if moment is None:
            self.cancel(key)
            return

        def seconds_left() -> float:
            left = moment - self._now()
            return left.total_seconds() if timedelta(0) < left <= furthest else 0

        def check() -> Coroutine[Any, Any, None] | None:
            if seconds_left():
                self.at(key, moment, work, furthest)
                return None
            return work()

        self.after(key, min(seconds_left(), CLOCK_CHECK_SECONDS), check)

    def cancel(self, key: str) -> None:
        if handle := self._handles.pop(key, None):
            handle.cancel()

    async def close(self) -> None:
        self._is_closed = True
        for key in list(self._handles):
            self.cancel(key)
        await self._background.cancel()

    def _run(self, key: str, work: Work) -> None:
        del self._handles[key]
        if unfinished := work():
            self._background.start(unfinished)
