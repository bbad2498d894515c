"""All tasks. Records live in memory; `save` writes one through to the store and announces it."""

import asyncio
import json
import logging
import secrets
from collections.abc import Callable, Iterator
from weakref import WeakValueDictionary

from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.feed import Changes
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import TaskChanged, TaskRemoved
from cockpit_server.protocol.tasks import Task
from cockpit_server.tasks import views
from cockpit_server.tasks.observers import Observers
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, store: Store, events: EventLog, now: Clock) -> None:
        self.records: dict[str, TaskRecord] = {}  # oldest first
        self.on = Observers()
        self.changes = Changes()
        self._store = store
        self._events = events
        self._now = now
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

    def save(self, record: TaskRecord) -> None:
        if record.id not in self.records:
            return  # removed while a handler waited for its agent
        for rule in self.on.saving:
            rule(record)
        self._store.write("UPDATE tasks SET body = ? WHERE id = ?", record.model_dump_json(), record.id)
        self._events.append(TaskChanged(task_id=record.id, task=self.view(record)))
        self.changes.announce(record.id)
        for observer in self.on.saved:
            observer(record)

    def save_progress(self, record: TaskRecord) -> None:
        """For a change that no rule waits for: however many a commit holds, they cost one `save`."""

        def save() -> None:
            try:
                self.save(record)
            except Exception:  # or the store would take one task's trouble for its own, and stop the server
                log.exception("%s: unexpected error while saving its progress", record.id)

        self._store.before_commit(record.id, save)

    def remove(self, record: TaskRecord) -> None:
        for child in self.children(record):
            child.parent_id = record.parent_id
            self.save(child)
        self._events.forget_task(record.id)
        for observer in self.on.removing:
            observer(record)
        del self.records[record.id]
        self._store.write("DELETE FROM tasks WHERE id = ?", record.id)
        self._events.append(TaskRemoved(task_id=record.id))
        self.changes.announce(record.id)

    def forget_conversation(self, record: TaskRecord) -> None:
        """Its agent will start afresh. The caller saves the record."""
        for observer in self.on.clearing:
            observer(record)
        record.session_id = record.goal = record.handoff_end = record.owed = None
        record.parked = {}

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
