"""Keeps each task's environment for the next server.

The hosts hold all of an open task's in memory. Only its `KeptVariables` outlast them: the explicit values as a token,
and the agent's folders in a private file. Every task has that file, since a keyring cannot be listed.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from cockpit_server.core.background import Background, in_daemon_thread
from cockpit_server.core.store.files import naming_disk_errors
from cockpit_server.core.store.store import Store
from cockpit_server.core.token_store import KEYRING_SECONDS, TokenStore
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.settings.environment import agent_folders
from cockpit_server.tasks import options
from cockpit_server.tasks.hosts import Hosts
from cockpit_server.tasks.record import KeptVariables, TaskRecord
from cockpit_server.tasks.registry import Registry

Result = TypeVar("Result")
_VALUES = "-env"  # after a task's id, the key of its explicit values
_LOAD_SECONDS = 2  # for which a start of the server waits for the keyring
_NOTHING = KeptVariables()


class KeptEnvironments:
    def __init__(self, store: Store, registry: Registry, hosts: Hosts, folder: Path) -> None:
        self._store, self._registry, self._hosts = store, registry, hosts
        self._tokens = TokenStore(folder)
        self._remembered: dict[str, object] = {}  # by the hosts
        self._saved: dict[str, KeptVariables] = {}  # as far as is known
        self._reading, self._writing = Background(), Background()
        self._keyring = asyncio.Lock()
        registry.on.changed.add(self._follow)
        registry.on.removing.add(self._remove)

    async def load(self) -> None:
        parse = cache(json.loads)  # most tasks have the same
        keys, records = self._tokens.in_files(), self._registry.records
        for record in records.values():
            kept = record.kept
            if record.id in keys:
                with suppress(OSError, ValueError, KeyError):
                    kept = kept.with_folders(parse(self._tokens.read(record.id))["folders"])
            self._saved[record.id] = kept
            if remembered := self._hosts.memory.get(_key(record)):
                inherited, owners, values, are_saved = parse(remembered)
                options.set_environment(record, inherited)
                kept = kept.plus(values)
                if owners is not None:
                    options.set_owner_environment(record, owners)
                if are_saved:
                    self._saved[record.id] = kept
            options.keep_variables(record, kept)
            self._save_soon(record)
        if unread := [record for record in records.values() if record.kept.missing and not record.completed_at]:
            reading = [self._reading.start(self.read_values(record)) for record in unread]
            await asyncio.wait(reading, timeout=_LOAD_SECONDS)
        if not self._store.has_set_aside():  # a file may belong to a task among that
            for task_id in {key for key in keys if not key.endswith(_VALUES)} - records.keys():
                self.discard(task_id)

    async def close(self) -> None:
        await self._reading.cancel()
        await self._writing.join()

    async def read_values(self, record: TaskRecord) -> None:
        """Look for the missing values again. A keyring may have been unlocked since."""
        if record.kept.missing:
            with suppress(CockpitError, OSError, ValueError):
                key = record.id + _VALUES
                read = asyncio.to_thread if self._tokens.is_in_file(key) else self._ask_keyring
                found = json.loads(await read(self._tokens.read, key))
                options.keep_variables(record, record.kept.plus(found | record.kept.values))
                self._saved[record.id] = self._saved.get(record.id, _NOTHING).with_values(found)

    async def require_values(self, record: TaskRecord) -> None:
        await self.read_values(record)
        if missing := record.kept.missing:
            command = f"cockpit task {'resume' if record.has_started else 'retry-start'} {record.id}"
            raise AgentError(
                f"Cockpit cannot find the task's values of {', '.join(missing)}. Unlock the keyring, or give them again"
                f" with `{command} {' '.join(f'--env {name}=VALUE' for name in missing)}`.",
                ErrorReason.START_FAILED,
            )

    async def prepare_start(self, record: TaskRecord) -> None:
        await self.require_values(record)
        await self.save(record)

    async def save(self, record: TaskRecord) -> None:
        async with self._lock(record.id):
            kept, saved = self._to_save(record), self._saved.get(record.id, _NOTHING)
            if kept == saved:
                return
            with naming_disk_errors(Code.DISK_ERROR):
                summary = json.dumps({"folders": kept.folders, "has_values": bool(kept.names)})
                await asyncio.to_thread(self._tokens.store_in_file, record.id, summary)
                if kept.values != saved.values:
                    await self._store_values(record.id + _VALUES, json.dumps(kept.values))
            self._saved[record.id] = kept
            if _key(record) in self._hosts.memory:
                self._remember(record)

    def discard(self, task_id: str) -> None:
        self._writing.start(self._discard(task_id))

    def _follow(self, record: TaskRecord) -> None:
        if record.kept.folders is None and record.inherited_environment and _has_found_conversation(record):
            options.keep_variables(record, record.kept.with_folders(agent_folders(record.inherited_environment)))
        self._save_soon(record)
        self._remember(record)

    def _save_soon(self, record: TaskRecord) -> None:
        if self._to_save(record) != self._saved.get(record.id, _NOTHING):
            self._writing.start(self.save(record))

    def _to_save(self, record: TaskRecord) -> KeptVariables:
        """While some values are missing, the others must not replace those in a locked keyring."""
        kept = record.kept
        return kept.with_values(self._saved.get(record.id, _NOTHING).values) if kept.missing else kept

    def _remember(self, record: TaskRecord) -> None:
        values = record.kept.values
        are_saved = values == self._saved.get(record.id, _NOTHING).values
        now = (record.inherited_environment, record.owner_environment, values, are_saved)
        if record.completed_at or now[:3] == (None, None, {}):
            self._forget(record)
        elif self._remembered.get(record.id) != now:
            self._remembered[record.id] = now
            self._hosts.remember(_key(record), json.dumps(now))

    def _forget(self, record: TaskRecord) -> None:
        self._remembered.pop(record.id, None)
        self._hosts.remember(_key(record), None)

    def _remove(self, record: TaskRecord) -> None:
        self._forget(record)
        self._store.after_commit(partial(self.discard, record.id))

    async def _discard(self, task_id: str) -> None:
        async with self._lock(task_id):
            if task_id in self._registry.records:  # a Fleet's Run has made its task again
                return
            self._saved.pop(task_id, None)
            if not self._tokens.is_in_file(task_id):
                return
            has_values = True
            with suppress(ValueError, KeyError):
                has_values = json.loads(self._tokens.read(task_id))["has_values"]
            with suppress(TimeoutError):  # the task's file then stays, so the next server tries again
                if has_values:
                    self._tokens.remove_file(task_id + _VALUES)
                    await self._ask_keyring(self._tokens.remove_from_keyring, task_id + _VALUES)
                self._tokens.remove_file(task_id)

    async def _store_values(self, key: str, text: str) -> None:
        """A file is read first, so it hides whatever the keyring has or is given late."""
        with suppress(TimeoutError):
            if await self._ask_keyring(self._tokens.store_in_keyring, key, text):
                self._tokens.remove_file(key)
                return
        await asyncio.to_thread(self._tokens.store_in_file, key, text)

    async def _ask_keyring(self, function: Callable[..., Result], /, *arguments: object) -> Result:
        """Raises TimeoutError if the keyring waits for its password, in this call or in one ahead of it."""
        async with asyncio.timeout(KEYRING_SECONDS), self._keyring:
            return await in_daemon_thread(function, *arguments)

    def _lock(self, task_id: str) -> asyncio.Lock:
        return self._registry.lock(f"variables {task_id}")


def _has_found_conversation(record: TaskRecord) -> bool:
    """Until then, the folders in its environment may be those of the wrong shell."""
    return record.session_id is None or (record.has_process and not (record.turn or record.last_failure))


def _key(record: TaskRecord) -> str:
    return f"variables of {record.id}"
