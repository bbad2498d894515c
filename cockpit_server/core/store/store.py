"""Group commit.

`write` only queues a statement. Whatever is queued without an `await` in between lands in one transaction, so
a handler changes memory, rows and events in plain synchronous code. `settled` waits until all of it is on disk.
Commits that nobody waits for, and that hold no event, are spaced out, so that many busy agents cause few of them.
"""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import aiosqlite

from cockpit_server.core.store import database
from cockpit_server.protocol.errors import CockpitError

log = logging.getLogger(__name__)
_PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
_COMMIT_SPACING_SECONDS = 0.25
_FULL_BATCH_BYTES = 1 << 20


class _Batch:
    def __init__(self) -> None:
        self.statements: list[tuple[str, Sequence[object]]] = []
        self.size = 0
        self.last_writers: dict[Hashable, Callable[[], None]] = {}
        self.callbacks: list[Callable[[], None]] = []
        self.awaited = asyncio.Event()
        self.finished = asyncio.Event()


class Store:
    def __init__(
        self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection, on_failure: Callable[[], None]
    ) -> None:
        self.failure: CockpitError | None = None
        self.path = path
        self._writer = writer
        self._reader = reader
        self._on_failure = on_failure
        self._filling: _Batch | None = None
        self._newest: _Batch | None = None
        self._committer: asyncio.Task[None] | None = None
        self._next_commit_at = 0.0

    def write(self, sql: str, *parameters: object) -> None:
        batch = self._batch()
        batch.statements.append((sql, parameters))
        batch.size += sum(len(value) for value in parameters if isinstance(value, (str, bytes)))

    def before_commit(self, key: Hashable, write: Callable[[], None]) -> None:
        """For what changes often: of all calls with one key, only the last writes, as its transaction closes."""
        self._batch().last_writers[key] = write

    def after_commit(self, callback: Callable[[], None]) -> None:
        batch = self._batch()
        batch.callbacks.append(callback)
        batch.awaited.set()

    async def settled(self) -> None:
        if self._newest:
            self._newest.awaited.set()
            await self._newest.finished.wait()
        if self.failure:
            raise self.failure

    async def keep_pace(self) -> None:
        """A loop that may write without limit calls this between writes, so that memory never gets far ahead of the
        disk.
        """
        if (batch := self._filling) and batch.size >= _FULL_BATCH_BYTES:
            batch.awaited.set()
            await batch.finished.wait()
        else:
            await asyncio.sleep(0)

    async def read(self, sql: str, *parameters: object) -> list[Any]:
        """Sees every earlier `write`."""
        await self.settled()
        return list(await self._reader.execute_fetchall(sql, parameters))

    def _batch(self) -> _Batch:
        if self._filling is None:
            self._filling = self._newest = _Batch()
            if self._committer is None or self._committer.done():
                self._committer = asyncio.create_task(self._commit_batches())
        return self._filling

    async def _commit_batches(self) -> None:
        while batch := self._filling:
            await self._space_commits(batch)
            try:
                self._close(batch)
                if not self.failure:
                    await self._commit(batch)
            except Exception as error:
                self._fail(error)
            finally:
                batch.finished.set()

    async def _space_commits(self, batch: _Batch) -> None:
        now = asyncio.get_running_loop().time
        if now() < self._next_commit_at:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._next_commit_at):
                    await batch.awaited.wait()
        self._next_commit_at = now() + _COMMIT_SPACING_SECONDS

    def _close(self, batch: _Batch) -> None:
        try:
            while batch.last_writers:
                batch.last_writers.pop(next(iter(batch.last_writers)))()
        finally:
            self._filling = None

    def _fail(self, error: Exception) -> None:
        """Memory is now ahead of the disk, so the server must stop before it reports something that was not stored."""
        self.failure = self.failure or database.unavailable(self.path, error)
        is_bug = not isinstance(error, sqlite3.OperationalError)
        log.critical("Stopping. %s", self.failure.message, exc_info=is_bug)
        self._on_failure()

    async def _commit(self, batch: _Batch) -> None:
        for sql, statements in groupby(batch.statements, key=itemgetter(0)):
            await self._writer.executemany(sql, [parameters for _, parameters in statements])
        await self._writer.commit()
        for callback in batch.callbacks:
            callback()


@asynccontextmanager
async def open_store(path: Path, on_failure: Callable[[], None]) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        try:
            await asyncio.to_thread(database.prepare, path)
            writer, reader = [await stack.enter_async_context(aiosqlite.connect(path)) for _ in range(2)]
            await writer.executescript(_PRAGMAS)
            await reader.execute_fetchall("PRAGMA user_version")  # the first read makes a file, which needs room too
        except (sqlite3.OperationalError, OSError) as error:
            raise database.unavailable(path, error) from error
        store = Store(path, writer, reader, on_failure)
        stack.push_async_callback(store.settled)
        yield store
