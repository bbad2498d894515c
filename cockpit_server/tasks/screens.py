"""The screens of terminal tasks. While a task has a run, its host draws the screen. Otherwise it is the stored one."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from cockpit_server.core.store.feed import Changes
from cockpit_server.core.store.store import Store
from cockpit_server.host import messages
from cockpit_server.host.screens import copy_of, draw
from cockpit_server.protocol.terminal import Frame
from cockpit_server.tasks.hosts import RunGoneError
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.run import AgentRun

if TYPE_CHECKING:
    from cockpit_server.host.agents.terminal.screen import Screen

Result = TypeVar("Result")
_TYPING_FRAME_SECONDS, _WATCHING_FRAME_SECONDS = 1 / 60, 1 / 15


class Screens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, AgentRun] = {}
        self._changes = Changes()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._drawn: tuple[str, Screen] | None = None  # the latest stored one, since scrolling reads it again and again

    async def ask(self, record: TaskRecord, query: messages.ScreenQuery[Result]) -> Result:
        while True:
            async with self._lock(record):
                if (run := self._runs.get(record.id)) is None:
                    return await self._answer_from_store(record, query)
            with suppress(RunGoneError):
                return await run.ask(query)
            await run.ended.wait()

    async def watch(self, record: TaskRecord) -> AsyncGenerator[Frame, None]:
        async for _ in self._changes.each(record.id):
            if (run := self._runs.get(record.id)) is None:
                yield await self.ask(record, messages.ReadFrame())
                continue
            seen = 0
            with suppress(RunGoneError):
                while True:
                    new = await run.ask(messages.AwaitFrame(seen))
                    seen = new.version
                    yield new.frame
                    await asyncio.sleep(_TYPING_FRAME_SECONDS if new.is_attended else _WATCHING_FRAME_SECONDS)

    @asynccontextmanager
    async def lending(self, record: TaskRecord, start: messages.Start) -> AsyncIterator[messages.Start]:
        """Add the stored screen to a start. Nobody can resize it until the context ends."""
        async with self._lock(record):
            yield replace(start, screen=await self._stored(record)) if start.has_terminal else start

    def hand_to(self, run: AgentRun) -> None:
        self._runs[run.record.id] = run
        if self._drawn and self._drawn[0] == run.record.id:
            self._forget_drawn()
        self._changes.announce(run.record.id)

    def take_from(self, run: AgentRun) -> None:
        if self._runs.get(run.record.id) is run:
            del self._runs[run.record.id]
            self._changes.announce(run.record.id)

    def save(self, record: TaskRecord, copy: messages.ScreenCopy) -> None:
        self._store.write(
            "REPLACE INTO screens SELECT id, ?, ?, ? FROM tasks WHERE id = ?",
            *(copy.columns, copy.rows, copy.dump.encode(), record.id),
        )

    async def _answer_from_store(self, record: TaskRecord, query: messages.ScreenQuery[Result]) -> Result:
        if not (self._drawn and self._drawn[0] == record.id):
            stored = await self._stored(record)
            self._forget_drawn()
            self._drawn = (record.id, draw(stored))
        screen = self._drawn[1]
        size, answer = (screen.columns, screen.rows), query.answer(screen)
        if (screen.columns, screen.rows) != size:
            self.save(record, copy_of(screen))
            self._changes.announce(record.id)
        return answer

    async def _stored(self, record: TaskRecord) -> messages.ScreenCopy | None:
        rows = await self._store.read("SELECT columns, rows, dump FROM screens WHERE task_id = ?", record.id)
        for columns, height, dump in rows:
            return messages.ScreenCopy(columns, height, dump.decode(errors="replace"))
        return None

    def _forget_drawn(self) -> None:
        if self._drawn:
            self._drawn[1].close()
            self._drawn = None

    def _lock(self, record: TaskRecord) -> asyncio.Lock:
        return self._locks.setdefault(record.id, asyncio.Lock())
