"""The screens of terminal tasks. One is in memory while a process or a watcher uses it, and stored otherwise."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sized
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.terminal import Frame
from cockpit_server.tasks.record import TaskRecord

if TYPE_CHECKING:
    from cockpit_server.host.agents.terminal.screen import Screen

_TYPING_FRAME_SECONDS, _WATCHING_FRAME_SECONDS = 1 / 60, 1 / 15
# A changed screen is stored after a second, or later if it is large or one of many: that bounds both the wear of the
# disk and what a crash takes.
_STORED_BYTES_PER_SECOND, _STORED_BYTES_PER_SECOND_IN_ALL = 50_000, 250_000


class _Loaded:
    def __init__(self, task_id: str, store: Store, stored: list[tuple[int, int, bytes]], peers: Sized) -> None:
        from cockpit_server.host.agents.terminal.screen import Screen  # loads the emulator's library

        self.users = 0
        self.watchers: set[asyncio.Event] = set()
        self._task_id, self._store, self._peers = task_id, store, peers
        self._delay = 1.0
        self._due: asyncio.TimerHandle | None = None
        self.screen = Screen(self._changed)
        for columns, rows, dump in stored:
            self.screen.resize(columns, rows)
            self.screen.feed(dump)
        self._forget_change()

    def save(self) -> None:
        if self._forget_change():
            dump = self.screen.dump()
            share = _STORED_BYTES_PER_SECOND_IN_ALL / len(self._peers)
            self._delay = max(1, len(dump) / min(_STORED_BYTES_PER_SECOND, share))
            self._store.write(
                "REPLACE INTO screens SELECT id, ?, ?, ? FROM tasks WHERE id = ?",
                *(self.screen.columns, self.screen.rows, dump, self._task_id),
            )

    def _changed(self) -> None:
        self._due = self._due or asyncio.get_running_loop().call_later(self._delay, self.save)
        for watcher in self.watchers:
            watcher.set()

    def _forget_change(self) -> bool:
        due, self._due = self._due, None
        if due:
            due.cancel()
        return due is not None


class Screens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[str, _Loaded] = {}

    async def attach(self, record: TaskRecord) -> "Screen":
        """Keep the screen in memory until `detach`."""
        if record.id not in self._loaded:
            stored = await self._store.read("SELECT columns, rows, dump FROM screens WHERE task_id = ?", record.id)
            if record.id not in self._loaded:
                self._loaded[record.id] = _Loaded(record.id, self._store, stored, self._loaded)
        self._loaded[record.id].users += 1
        return self._loaded[record.id].screen

    def detach(self, record: TaskRecord) -> None:
        loaded = self._loaded[record.id]
        loaded.users -= 1
        if loaded.users == 0:
            loaded.save()
            self._loaded.pop(record.id).screen.close()

    def save(self, record: TaskRecord) -> None:
        if loaded := self._loaded.get(record.id):
            loaded.save()

    @asynccontextmanager
    async def using(self, record: TaskRecord) -> AsyncIterator["Screen"]:
        screen = await self.attach(record)
        try:
            yield screen
        finally:
            self.detach(record)

    async def watch(self, record: TaskRecord) -> AsyncGenerator[Frame, None]:
        async with self.using(record) as screen:
            changed, watchers = asyncio.Event(), self._loaded[record.id].watchers
            watchers.add(changed)
            try:
                while True:
                    changed.clear()
                    yield screen.frame()
                    await asyncio.sleep(_TYPING_FRAME_SECONDS if screen.is_attended else _WATCHING_FRAME_SECONDS)
                    await changed.wait()
            finally:
                watchers.discard(changed)
