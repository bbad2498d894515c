"""One of each part, and what they do before an agent starts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from cockpit_server.features.review.baselines import Baselines
from cockpit_server.features.review.forecast import Forecast
from cockpit_server.features.review.setup import Setups
from cockpit_server.tasks.interface import LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord


class Review:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.setups = Setups(tasks)
        self.baselines = Baselines(tasks)
        self.forecast = Forecast(tasks)
        tasks.on.starting.append(self._prepare_start)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self.setups.load()
        self.forecast.load()
        try:
            yield self
        finally:
            await self.forecast.close()

    async def _prepare_start(self, record: TaskRecord, _: LaunchExtras) -> None:
        await self.prepare(record)

    async def prepare(self, record: TaskRecord) -> None:
        self.tasks.assign_port(record)
        await (self.setups.run(record) if record.worktree else self.baselines.take(record))
