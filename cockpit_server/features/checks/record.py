"""What is stored about merges that wait, and about checks that have failed or passed."""

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.checks import CheckFailure, QueuedMerge
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.review import MergeTask

PASSES_KEPT = 2_000
_SECRETS = {"merge": {"environment", "passphrase"}}


class MergeRecord(Model):
    merge: MergeTask
    role: Role  # this and `asking_task_id` are who asked for it
    asking_task_id: str | None
    repository: str
    tree: str  # of the task's files when it was queued
    progress: QueuedMerge


class FailureRecord(Model):
    id: str
    failure: CheckFailure
    trees: dict[str, str]  # by task: its files at that time


class CheckRecords:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.merges: dict[str, MergeRecord] = {}  # by task, oldest first
        self.failures: dict[str, FailureRecord] = {}

    async def load(self) -> None:
        for task_id, body in await self._store.read("SELECT task_id, body FROM queued_merges ORDER BY rowid"):
            self.merges[task_id] = MergeRecord.model_validate_json(body)
        for failure_id, body in await self._store.read("SELECT id, body FROM check_failures ORDER BY rowid"):
            self.failures[failure_id] = FailureRecord.model_validate_json(body)

    def save_merge(self, queued: MergeRecord) -> None:
        """It becomes the newest."""
        task_id = queued.merge.task_id
        self.merges.pop(task_id, None)
        self.merges[task_id] = queued
        sql = "REPLACE INTO queued_merges SELECT id, ? FROM tasks WHERE id = ?"
        self._store.write(sql, queued.model_dump_json(exclude=_SECRETS), task_id)

    def delete_merge(self, task_id: str) -> None:
        if self.merges.pop(task_id, None):
            self._store.write("DELETE FROM queued_merges WHERE task_id = ?", task_id)

    def failures_of(self, task_id: str) -> list[FailureRecord]:
        return [stored for stored in self.failures.values() if task_id in stored.failure.task_ids]

    def save_failure(self, stored: FailureRecord) -> None:
        self.failures[stored.id] = stored
        self._store.write("REPLACE INTO check_failures VALUES (?, ?)", stored.id, stored.model_dump_json())

    def delete_failure(self, stored: FailureRecord) -> None:
        self.failures.pop(stored.id, None)
        self._store.write("DELETE FROM check_failures WHERE id = ?", stored.id)

    async def has_passed(self, key: str) -> bool:
        await self._store.settled()
        return bool(await self._store.read("SELECT 1 FROM passed_checks WHERE key = ?", key))

    def save_pass(self, key: str) -> None:
        self._store.write("REPLACE INTO passed_checks VALUES (?)", key)
        sql = "DELETE FROM passed_checks WHERE rowid <= (SELECT max(rowid) FROM passed_checks) - ?"
        self._store.write(sql, PASSES_KEPT)
