"""Fan-out that never waits: a reader who falls behind is cut off, and reloads."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, Self, TypeVar
from weakref import WeakValueDictionary

from cockpit_server.protocol import limits

Item = TypeVar("Item")
_ITEM_BYTES = 1024  # what holding even the smallest item costs


class Reader(Generic[Item]):
    def __init__(self) -> None:
        self._backlog = 0  # in bytes
        self._items: asyncio.Queue[tuple[Item, int] | None] = asyncio.Queue()

    def offer(self, item: Item, size: int) -> bool:
        """False if the reader is too far behind to take it. `size` is that of the item's text, roughly."""
        if has_room := self._backlog < limits.BACKLOG_BYTES:
            self._backlog += size + _ITEM_BYTES
            self._items.put_nowait((item, size))
        return has_room

    def end(self) -> None:
        self._items.put_nowait(None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        if (entry := await self._items.get()) is None:
            raise StopAsyncIteration
        item, size = entry
        self._backlog -= size + _ITEM_BYTES
        return item


class Feed(Generic[Item]):
    """Items by topic."""

    def __init__(self) -> None:
        self._readers: dict[str, set[Reader[Item]]] = {}

    @contextmanager
    def subscribe(self, topic: str = "") -> Iterator[Reader[Item]]:
        reader = Reader[Item]()
        self._readers.setdefault(topic, set()).add(reader)
        try:
            yield reader
        finally:
            self._drop(topic, reader)

    def publish(self, item: Item, topic: str = "", size: int = 0) -> None:
        for reader in list(self._readers.get(topic, ())):
            if not reader.offer(item, size):
                self._drop(topic, reader)

    def close(self, topic: str) -> None:
        for reader in list(self._readers.get(topic, ())):
            self._drop(topic, reader)

    def _drop(self, topic: str, reader: Reader[Item]) -> None:
        reader.end()
        readers = self._readers.get(topic, set())
        readers.discard(reader)
        if not readers:
            self._readers.pop(topic, None)


class Changes:
    """Lets a waiter sleep until something with a key has changed."""

    def __init__(self) -> None:
        self._next: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def announce(self, key: str) -> None:
        if change := self._next.pop(key, None):
            change.set()

    async def each(self, key: str, timeout: float | None = None) -> AsyncIterator[None]:
        """Yields at once, and again after any change since the last yield, until the time is up."""
        deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        while True:
            change = self._next.setdefault(key, asyncio.Event())
            yield
            if deadline is not None and asyncio.get_running_loop().time() >= deadline:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await change.wait()
