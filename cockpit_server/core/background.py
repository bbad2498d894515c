"""Work that outlives the call that began it."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from cockpit_server.protocol.errors import CockpitError

log = logging.getLogger(__name__)
Result = TypeVar("Result")


async def in_daemon_thread(function: Callable[..., Result], *arguments: object) -> Result:
    """For a call that may block for ever, such as one to a keyring. `to_thread` would keep the process from ending."""
    future = Future[Result]()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(future)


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
