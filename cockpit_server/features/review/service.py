"""One of each part, and what they do before an agent starts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from cockpit_server.features.review.baselines import Baselines
from cockpit_server.features.review.forecast import Forecast
from cockpit_server.features.review.ports import Ports
from cockpit_server.features.review.setup import Setups
from cockpit_server.tasks import waking
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import Tasks


class Review:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.setups = Setups(tasks)
        self.baselines = Baselines(tasks)
        self.forecast = Forecast(tasks)
        self._ports = Ports(tasks.registry)
        tasks.on.starting.append(lambda record, _: self.prepare(record))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        await waking.catch_up_with_worktrees(self.tasks)
        self.setups.load()
        self.forecast.load()
        try:
            yield self
        finally:
            await self.forecast.close()

    async def prepare(self, record: TaskRecord) -> None:
        self._ports.assign(record)
        await (self.setups.run(record) if record.worktree else self.baselines.take(record))
