"""Starts the runs that are due. Only the clock says what is due, so it does not matter when this wakes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.core import timers
from cockpit_server.core.background import Background
from cockpit_server.features.autoruns.runner import Runner


class Timer:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._book = runner, runner.book
        self._launching: set[str] = set()
        self._background = Background()
        self._timers = timers.Timers(runner.book.tasks.now)

    @asynccontextmanager
    async def ticking(self) -> AsyncIterator[None]:
        self._look_soon()
        try:
            with self._book.changed.added(self._look_soon):
                yield
        finally:
            await self._timers.close()
            await self._background.cancel()

    def _look_soon(self) -> None:
        self._timers.after("look", 0, self._look)

    def _look(self) -> None:
        seconds = self._start_due()
        if seconds is not None and "look" not in self._timers:
            self._timers.after("look", seconds, self._look)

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
                waits.append(timers.CLOCK_CHECK_SECONDS)
            elif record.due_at > now:
                waits.append(min((record.due_at - now).total_seconds(), timers.CLOCK_CHECK_SECONDS))
            else:
                self._launching.add(record.id)
                self._background.start(self._launch(record.id))
        return min(waits, default=None)

    async def _launch(self, autorun_id: str) -> None:
        """After a bug it stays among those launching: trying again at once would never end."""
        await self._runner.run_if_due(autorun_id)
        self._launching.remove(autorun_id)
        self._look_soon()
