"""One of each part, wired together. Handlers are given this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cockpit_server.core.background import Background
from cockpit_server.features.specialists.deliveries import Deliveries
from cockpit_server.features.specialists.limits import TurnLimits
from cockpit_server.features.specialists.store import SpecialistStore
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import CheckChanges
from cockpit_server.tasks.record import TaskRecord


class Specialists:
    def __init__(self, tasks: Tasks, check_changes: CheckChanges) -> None:
        self.tasks, self.check_changes = tasks, check_changes
        self._background = Background()
        self.store = SpecialistStore(tasks)
        self.deliveries = Deliveries(tasks, self.store, self._background)
        self._limits = TurnLimits(tasks, self.store, self._background)

    async def load(self) -> None:
        await self.store.load()
        await self.deliveries.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter it once agents may start. What befalls a specialist outside it is found on the next entry."""
        try:
            with self.tasks.on.changed.added(self._on_task_changed):
                self.deliveries.deliver_ready()
                yield
        finally:
            await self._background.cancel()

    def _on_task_changed(self, task: TaskRecord) -> None:
        self._limits.on_task_changed(task)
        self.deliveries.on_task_changed(task)
