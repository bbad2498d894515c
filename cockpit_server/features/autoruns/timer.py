"""Starts the runs that are due. Only the clock says what is due, so it does not matter when this wakes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cockpit_server.core.dispatch.background import Background
from cockpit_server.features.autoruns.running import Runner

# A timer stands still while the machine sleeps, and knows nothing of a clock that is set.
LONGEST_NAP_SECONDS = 30.0


class Timer:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._book = runner, runner.book
        self._launching: set[str] = set()
        self._background = Background()

    @asynccontextmanager
    async def ticking(self) -> AsyncIterator[None]:
        self._background.start(self._keep_time())
        try:
            yield
        finally:
            await self._background.cancel()

    async def _keep_time(self) -> None:
        while True:
            nap = self._start_due()
            self._book.changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(nap):
                    await self._book.changed.wait()

    def _start_due(self) -> float | None:
        """Returns the seconds until it should look again."""
        now, waits = self._book.tasks.now(), []
        for record in self._book.by_id.values():
            if not record.is_waiting or record.id in self._launching:
                continue
            if now < record.planned_at:  # the clock was set back
                record.plan(now)
                self._book.save(record)
            if record.due_at is None:
                waits.append(LONGEST_NAP_SECONDS)
            elif record.due_at > now:
                waits.append(min((record.due_at - now).total_seconds(), LONGEST_NAP_SECONDS))
            else:
                self._launching.add(record.id)
                self._background.start(self._launch(record.id))
        return min(waits, default=None)

    async def _launch(self, autorun_id: str) -> None:
        """After a bug it stays among those launching: trying again at once would never end."""
        await self._runner.run_if_due(autorun_id)
        self._launching.remove(autorun_id)
        self._book.changed.set()
