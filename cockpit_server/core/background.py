"""Work that outlives the call that began it."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from cockpit_server.protocol.errors import CockpitError

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Background:
    """Holds on to asyncio tasks and logs their bugs. Unlike in a TaskGroup, one that fails ends no other."""

    def __init__(self) -> None:
        self._jobs: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        job = asyncio.create_task(work)
        self._jobs.add(job)
        job.add_done_callback(self._finished)
        return job

    async def join(self) -> None:
        while self._jobs:
            await asyncio.wait(self._jobs)

    async def cancel(self) -> None:
        for job in self._jobs:
            job.cancel()
        await self.join()

    def _finished(self, job: asyncio.Task[Any]) -> None:
        self._jobs.discard(job)
        error = None if job.cancelled() else job.exception()
        if error and not isinstance(error, CockpitError):
            log.error("Unexpected error in background work", exc_info=error)
