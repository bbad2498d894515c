"""Group commit.

`write` only queues a statement. Whatever is queued without an `await` in between lands in one transaction, so
a handler changes memory, rows and events in plain synchronous code. `settled` waits until all of it is on disk.
Commits that nobody waits for, and that hold no event, are spaced out, so that many busy agents cause few of them.
"""

import asyncio
import logging
import re
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from itertools import groupby, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from cockpit_server.core.observers import Observers
from cockpit_server.core.store import damage, database
from cockpit_server.protocol.errors import CockpitError

log = logging.getLogger(__name__)
Parsed = TypeVar("Parsed")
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


class _ClosingCursor(sqlite3.Cursor):
    """One that fails on a damaged row would stay open, and keep every later read at the same instant."""

    def fetchall(self) -> list[Any]:
        with closing(self):
            return super().fetchall()


class _Reader(sqlite3.Connection):
    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor(_ClosingCursor).execute(sql, parameters)


class _Writer:
    """A connection with a thread of its own. A whole transaction goes there at once, since each hop costs a wake-up."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "store")
        self._open = ExitStack()

    async def open(self, path: Path) -> None:
        def connect() -> None:
            self._database = self._open.enter_context(closing(sqlite3.connect(path)))
            self._database.executescript(_PRAGMAS)

        await self._run(connect)

    async def commit(self, statements: list[tuple[str, Sequence[object]]]) -> None:
        def write() -> None:
            for sql, alike in groupby(statements, key=itemgetter(0)):
                self._database.executemany(sql, [parameters for _, parameters in alike])
            self._database.commit()

        await self._run(write)

    async def close(self) -> None:
        await self._run(self._open.close)
        self._thread.shutdown(wait=False)

    async def _run(self, work: Callable[[], None]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, work)


class Store:
    def __init__(
        self, path: Path, writer: _Writer, reader: aiosqlite.Connection, on_failure: Callable[[], None]
    ) -> None:
        self.failure: CockpitError | None = None
        self.path = path
        self.damage: list[damage.Damage] = []  # what has been set aside since the start
        self.on_damage = Observers[[damage.Damage]]()
        self._tables: Sequence[damage.Table] = ()
        self._writing = asyncio.Lock()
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
        return await self._read(sql, parameters, _as_they_are)

    async def read_parsed(
        self, parse: Callable[..., Parsed], sql: str, *parameters: object, in_thread: bool = False
    ) -> list[Parsed]:
        """For history, which `check` leaves out. `parse` is given the columns of each row."""

        async def parse_all(rows: list[Any]) -> list[Parsed]:
            parsed = starmap(parse, rows)
            return await asyncio.to_thread(list, parsed) if in_thread else list(parsed)

        return await self._read(sql, parameters, parse_all)

    async def check(self, tables: Sequence[damage.Table]) -> None:
        """Set aside what is damaged among the rows that are about to be loaded."""
        self._tables = tables
        await self._set_aside({table.name: table.checked_at_start for table in tables})

    def has_set_aside(self) -> bool:
        return bool(damage.recorded(self.path))

    async def _read(
        self, sql: str, parameters: Sequence[object], parse: Callable[[list[Any]], Awaitable[list[Parsed]]]
    ) -> list[Parsed]:
        await self.settled()
        with suppress(sqlite3.OperationalError, ValueError):  # If damage is not the cause, it is raised again below.
            return await parse(list(await self._reader.execute_fetchall(sql, parameters)))
        words = set(re.findall(r"\w+", sql))
        history = (table.name for table in self._tables if table.checked_at_start != "TRUE" and table.name in words)
        await asyncio.shield(self._set_aside(dict.fromkeys(history, "TRUE")))
        return await parse(list(await self._reader.execute_fetchall(sql, parameters)))

    async def _set_aside(self, suspects: Mapping[str, str]) -> None:
        async with self._writing:
            try:
                found = await asyncio.to_thread(damage.set_aside, self.path, self._tables, suspects)
            except (sqlite3.Error, OSError) as error:
                raise database.unavailable(self.path, error) from error
        if found:
            log.warning("%s", found.describe())
            self.damage.append(found)
            self.on_damage.notify(found)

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
        async with self._writing:
            await self._writer.commit(batch.statements)
        for callback in batch.callbacks:
            callback()


async def _as_they_are(rows: list[Any]) -> list[Any]:
    return rows


@asynccontextmanager
async def open_store(path: Path, on_failure: Callable[[], None]) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        try:
            await asyncio.to_thread(database.prepare, path)
            stack.push_async_callback((writer := _Writer()).close)
            await writer.open(path)
            reader = await stack.enter_async_context(aiosqlite.connect(path, factory=_Reader))
            await reader.execute_fetchall("PRAGMA user_version")  # the first read makes a file, which needs room too
        except (sqlite3.OperationalError, OSError) as error:
            raise database.unavailable(path, error) from error
        store = Store(path, writer, reader, on_failure)
        stack.push_async_callback(store.settled)
        yield store
