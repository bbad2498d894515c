"""What became of the latest changes, so that the next server can answer a client whose change a crash has cut.

A result is committed with its change. That a change has begun must be known before it has any effect outside the
store, and an empty file says so without a commit. It needs no fsync: if the machine dies, so does the client.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, cast

from pydantic import ValidationError

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.errors import CockpitError, outcome_unknown
from cockpit_server.protocol.operation import Change, Result, Retry, result_adapter

KEPT_SECONDS = 600
_recorder: ContextVar[Callable[[object], None] | None] = ContextVar("recorder", default=None)


def record_result(result: object) -> None:
    """Commit the running change's result now. This is for a handler that goes on waiting once its change is whole."""
    if record := _recorder.get():
        _recorder.set(None)
        record(result)


class Journal:
    def __init__(self, store: Store) -> None:
        self.started_at = time.time()
        self._store = store
        self._folder = store.path.with_name("changes")
        self._folder.mkdir(exist_ok=True)
        self._inherited = [file.name for file in self._folder.iterdir()]

    async def run(self, key: str | None, change: Change[Any], handle: Callable[[], Awaitable[object]]) -> object:
        """Run a change in its own asyncio task. One without a key is not recorded."""
        _recorder.set(None)  # the task may have been started from another change's
        if key is None or change.is_harmless_to_repeat:
            return await handle()
        self._begin(key, change)
        try:
            result = await handle()
        except CockpitError:
            self._forget_refusal(key, change)
            raise
        record_result(result)
        return result

    async def earlier_result(self, key: str, change: Change[Result]) -> Result | None:
        """What an earlier server made of the change, or None if it may run. Raises if that cannot be known."""
        if change.is_harmless_to_repeat:
            return None
        rows = await self._store.read("SELECT result FROM changes WHERE key = ?", key)
        for (stored,) in rows:
            with suppress(ValidationError):  # it is empty, or from another version
                return cast(Result, result_adapter(type(change)).validate_json(stored))
        if rows or key in self._inherited or self._has_outlived_retries:
            raise outcome_unknown()
        return None

    def unmark(self, key: str) -> None:
        """Call this once the change's client has had time to get its answer."""
        with suppress(OSError):
            (self._folder / key).unlink()

    @property
    def _has_outlived_retries(self) -> bool:
        """Until then, nothing that an earlier server has left is removed."""
        return time.time() - self.started_at > KEPT_SECONDS

    def _begin(self, key: str, change: Change[Any]) -> None:
        if change.retry is Retry.TRANSACTIONAL:
            self._write(key, change, "")
        else:
            with suppress(OSError):  # a full disk must not keep a person from making room
                (self._folder / key).touch()
        if change.retry is not Retry.UNRECORDED:
            adapter = result_adapter(type(change))
            _recorder.set(lambda result: self._write(key, change, adapter.dump_json(result).decode()))

    def _forget_refusal(self, key: str, change: Change[Any]) -> None:
        if change.retry is Retry.TRANSACTIONAL:
            self._store.write("DELETE FROM changes WHERE key = ?", key)
        elif not self._store.failure:
            self.unmark(key)

    def _write(self, key: str, change: Change[Any], result: str) -> None:
        now, task_id = time.time(), getattr(change, "task_id", None)
        self._store.write("REPLACE INTO changes VALUES (?, ?, ?, ?)", key, now, task_id, result)
        if self._has_outlived_retries:
            self._store.write("DELETE FROM changes WHERE at < ?", now - KEPT_SECONDS)
            while self._inherited:
                self.unmark(self._inherited.pop())
