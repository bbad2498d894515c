"""The ordered event log. An event is committed with the change that it reports, and published only then."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import datetime
from functools import partial

from pydantic import TypeAdapter

from cockpit_server.core.store.feed import Feed
from cockpit_server.core.store.store import Store
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import Event, TaskEvent

Clock = Callable[[], datetime]
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_PAGE = 25  # an event can hold a reply of 1 MiB
_PRUNE_EVERY = 1_000


class EventLog:
    def __init__(self, store: Store, now: Clock) -> None:
        self.cursor = 0
        self._store = store
        self._now = now
        self._feed = Feed[Event]()

    async def load(self) -> None:
        [(self.cursor,)] = await self._store.read("SELECT coalesce(max(seq), 0) FROM events")

    def append(self, event: Event) -> None:
        self.cursor += 1
        event.seq, event.at = self.cursor, self._now()
        body = event.model_dump_json()
        self._store.write("INSERT INTO events VALUES (?, ?, ?)", event.seq, _task_of(event), body)
        if event.seq % _PRUNE_EVERY == 0:
            self._store.write("DELETE FROM events WHERE seq <= ?", event.seq - limits.KEPT_EVENTS)
        self._store.after_commit(partial(self._feed.publish, event, size=len(body)))

    def forget_task(self, task_id: str) -> None:
        """A removed task's words must not live on in its events."""
        self._store.write("DELETE FROM events WHERE task_id = ?", task_id)

    def check_cursor(self, since: int) -> None:
        if not self.cursor - limits.KEPT_EVENTS <= since <= self.cursor:
            oldest = max(0, self.cursor - limits.KEPT_EVENTS)
            raise CockpitError(
                Code.EVENTS_EXPIRED,
                f"Events can be followed from {oldest} to {self.cursor}, not from {since}.",
                oldest=oldest,
                newest=self.cursor,
            )

    async def follow(self, since: int, task_id: str | None = None) -> AsyncGenerator[Event, None]:
        """Every event after `since`, once. A follower who falls behind the feed catches up from the disk."""
        while since >= self.cursor - limits.KEPT_EVENTS:
            async with aclosing(self._stored_then_live(since)) as events:
                async for event in events:
                    if event.seq > since:
                        since = event.seq
                        if task_id in (None, _task_of(event)):
                            yield event

    async def _stored_then_live(self, since: int) -> AsyncGenerator[Event, None]:
        """One page from the disk. If that was the last, what is published from then on, until the feed cuts it off."""
        with self._feed.subscribe() as live:
            sql = "SELECT body FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
            stored = await self._store.read_parsed(parse_event, sql, since, _PAGE)
            is_last = len(stored) < _PAGE
            while stored:
                yield stored.pop(0)
            if is_last:
                async for event in live:
                    yield event


def parse_event(body: str) -> Event:
    return _EVENT.validate_json(body)


def _task_of(event: Event) -> str | None:
    return event.task_id if isinstance(event, TaskEvent) else None
