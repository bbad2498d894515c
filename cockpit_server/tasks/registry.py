"""All tasks. Records live in memory, and each change of one is stored and announced once, when it is whole."""

import asyncio
import json
import logging
import secrets
from collections.abc import Callable, Iterator
from typing import TypedDict, Unpack
from weakref import WeakValueDictionary

from cockpit_server.core.observers import Observers
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.feed import Changes
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import TaskChanged, TaskRemoved
from cockpit_server.protocol.forge import PullRequest
from cockpit_server.protocol.tasks import ChangeSummary, Task
from cockpit_server.tasks import views
from cockpit_server.tasks.observers import TaskObservers
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)


_MOST_ROUNDS = 20  # of observers that change a task in answer to each other


class LabelChanges(TypedDict, total=False):
    name: str
    pinned: bool
    project_id: str | None
    browser_identity_ids: list[str]
    fleet_run_id: str | None
    fleet_node: str | None
    has_pending_ask: bool
    changes: ChangeSummary | None
    untrusted_folders: list[str]
    pull_request: PullRequest | None
    untrusted_fork: str | None


class Registry:
    def __init__(self, store: Store, events: EventLog, now: Clock) -> None:
        self.records: dict[str, TaskRecord] = {}  # oldest first
        self.on = TaskObservers()
        # For the parts of `tasks` that draw conclusions from a change. The features are told after them.
        self.concluding = Observers[[TaskRecord]]()
        self.changes = Changes()
        self._store = store
        self._events = events
        self._now = now
        self._changed: dict[str, TaskRecord] = {}
        self._is_flushing = False
        self.moved: set[str] = set()  # the tasks whose present phase has yet to be published
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def load(self) -> None:
        rows = await self._store.read(
            "SELECT body, (SELECT coalesce(max(position) + 1, 0) FROM entries WHERE task_id = tasks.id)"
            " FROM tasks ORDER BY rowid"
        )
        for body, transcript_end in rows:
            record = TaskRecord.model_validate_json(body)
            record.transcript_end = transcript_end
            self.records[record.id] = record

    def new_id(self) -> str:
        while (task_id := f"task_{secrets.token_hex(5)}") in self.records:
            pass
        return task_id

    def get(self, task_id: str) -> TaskRecord:
        if record := self.records.get(task_id):
            return record
        raise CockpitError(Code.TASK_NOT_FOUND, f"There is no task {task_id!r}. See `cockpit task list --all`.")

    def get_open(self, task_id: str) -> TaskRecord:
        record = self.get(task_id)
        if record.completed_at:
            raise CockpitError(
                Code.TASK_COMPLETED, f"{record.id} is completed. `cockpit task restore {record.id}` brings it back."
            )
        return record

    def view(self, record: TaskRecord) -> Task:
        self.flush()  # so that no client is shown what an observer is about to change
        return views.view(Task, record, self._now())

    def children(self, record: TaskRecord) -> list[TaskRecord]:
        return [other for other in self.records.values() if other.parent_id == record.id]

    def descendants(self, record: TaskRecord) -> list[TaskRecord]:
        return [other for other in self.records.values() if any(above is record for above in self.ancestors(other))]

    def ancestors(self, record: TaskRecord) -> Iterator[TaskRecord]:
        while record.parent_id:
            record = self.records[record.parent_id]
            yield record

    def add(self, record: TaskRecord, instruction: str) -> None:
        self.records[record.id] = record
        self._store.write("INSERT INTO tasks VALUES (?, ?)", record.id, record.model_dump_json())
        self.set_instruction(record, instruction)

    def relabel(self, record: TaskRecord, **changes: Unpack[LabelChanges]) -> None:
        for name, value in changes.items():
            if getattr(record, name) != value:
                setattr(record, name, value)
                self.save(record)

    def save(self, record: TaskRecord) -> None:
        """Note that the record has changed. The change is whole once the caller awaits, and is flushed then."""
        if record.id not in self.records:
            return  # not created yet, or removed while a handler waited for its agent
        if not self._changed:
            asyncio.get_running_loop().call_soon(self.flush)
            self._store.before_commit(self, self.flush)  # if the transaction closes first
        self._changed[record.id] = record
        self.changes.announce(record.id)

    def save_progress(self, record: TaskRecord) -> None:
        """For a change that nothing waits for: however many a commit holds, they cost one `save`."""
        self._store.before_commit(record.id, lambda: self.save(record))

    def flush(self) -> None:
        """Tell the observers of each changed task, then store it and publish it with what they made of it."""
        if self._is_flushing or not self._changed:
            return
        self._is_flushing = True
        try:
            for record in self._notify_observers():
                self.publish(record)
        finally:
            self._is_flushing = False

    def publish(self, record: TaskRecord) -> None:
        self.moved.discard(record.id)
        try:
            self._store.write("UPDATE tasks SET body = ? WHERE id = ?", record.model_dump_json(), record.id)
            self._events.append(TaskChanged(task_id=record.id, task=views.view(Task, record, self._now())))
        except Exception:  # or the store would take one task's fault for its own, and stop the server
            log.exception("%s: unexpected error while saving it", record.id)

    def _notify_observers(self) -> list[TaskRecord]:
        """What an observer changes is a new change, of which all are told in the next round."""
        flushed: dict[str, TaskRecord] = {}
        for _ in range(_MOST_ROUNDS):
            changed, self._changed = self._changed, {}
            flushed |= changed
            for observers in (self.concluding, self.on.changed):
                for record in changed.values():
                    observers.notify(record)
            if not self._changed:
                break
        else:
            log.error("Observers keep changing %s, and are not told again.", ", ".join(self._changed))
            flushed, self._changed = flushed | self._changed, {}
        return list(flushed.values())

    def remove(self, record: TaskRecord) -> None:
        for child in self.children(record):
            child.parent_id = record.parent_id
            self.save(child)
        self.flush()
        self._events.forget_task(record.id)
        self.on.removing.notify(record)
        del self.records[record.id]
        self._changed.pop(record.id, None)
        self._store.write("DELETE FROM tasks WHERE id = ?", record.id)
        self._events.append(TaskRemoved(task_id=record.id))
        self.changes.announce(record.id)

    def set_instruction(self, record: TaskRecord, text: str) -> None:
        self._store.write("REPLACE INTO instructions VALUES (?, ?)", record.id, text)

    async def instructions(self, records: list[TaskRecord]) -> dict[str, str]:
        ids = json.dumps([record.id for record in records])
        sql = "SELECT task_id, text FROM instructions WHERE task_id IN (SELECT value FROM json_each(?))"
        return dict(await self._store.read(sql, ids))

    async def until(self, record: TaskRecord, condition: Callable[[], bool]) -> None:
        async for _ in self.changes.each(record.id):
            if condition() or record.id not in self.records:
                return

    def finishing(self, task_id: str) -> asyncio.Lock:
        """Held while a task is completed, removed or revived."""
        return self.lock(f"finish {task_id}")

    def sending(self, task_id: str) -> asyncio.Lock:
        """Held while a message is posted, or the conversation is moved."""
        return self.lock(f"send {task_id}")

    def lock(self, key: str) -> asyncio.Lock:
        """For the few changes that must wait for something, such as git, half-way through."""
        return self._locks.setdefault(key, asyncio.Lock())
