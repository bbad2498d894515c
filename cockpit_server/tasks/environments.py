"""Keeps each task's environment for the next server.

The hosts hold all of an open task's in memory. Only its `KeptVariables` outlast them: the explicit values as a token,
and the agent's folders in a private file. Every task has that file, since a keyring cannot be listed.
"""

import asyncio
import json
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.store.files import naming_disk_errors
from cockpit_server.core.store.store import Store
from cockpit_server.core.token_store import TokenStore
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.settings.environment import agent_folders
from cockpit_server.tasks import options
from cockpit_server.tasks.hosts import Hosts
from cockpit_server.tasks.record import KeptVariables, TaskRecord
from cockpit_server.tasks.registry import Registry

_VALUES = "-env"  # after a task's id, the key of its explicit values
_KEYRING_SECONDS = 2  # for which a start of the server waits. The keyring may be waiting for its password.
_NOTHING = KeptVariables()


class KeptEnvironments:
    def __init__(self, store: Store, registry: Registry, hosts: Hosts, folder: Path) -> None:
        self._store, self._registry, self._hosts = store, registry, hosts
        self._tokens = TokenStore(folder)
        self._remembered: dict[str, object] = {}  # by the hosts
        self._saved: dict[str, KeptVariables] = {}
        self._background = Background()
        self._keyring = asyncio.Lock()  # a locked one must not take up every thread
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
            if remembered := self._hosts.memory.get(_key(record)):
                inherited, owners, values = parse(remembered)
                options.set_environment(record, inherited)
                kept = kept.plus(values)
                if owners is not None:
                    options.set_owner_environment(record, owners)
            options.keep_variables(record, kept)
            self._saved[record.id] = kept
        if unread := [record for record in records.values() if record.kept.missing and not record.completed_at]:
            reading = [self._background.start(self.read_values(record)) for record in unread]
            await asyncio.wait(reading, timeout=_KEYRING_SECONDS)
        if not self._store.has_set_aside():  # a file may belong to a task among that
            for task_id in {key for key in keys if not key.endswith(_VALUES)} - records.keys():
                self.discard(task_id)

    async def close(self) -> None:
        await self._background.join()

    async def read_values(self, record: TaskRecord) -> None:
        """Look for the missing values again. A keyring may have been unlocked since."""
        if record.kept.missing:
            with suppress(CockpitError, OSError, ValueError):
                async with self._keyring:
                    found = json.loads(await asyncio.to_thread(self._tokens.read, record.id + _VALUES))
                options.keep_variables(record, record.kept.plus(found | record.kept.values))
                self._saved[record.id] = self._saved.get(record.id, _NOTHING).plus(found)

    async def prepare_start(self, record: TaskRecord) -> None:
        await self.read_values(record)
        if missing := record.kept.missing:
            command = f"cockpit task {'resume' if record.has_started else 'retry-start'} {record.id}"
            raise AgentError(
                f"Cockpit cannot find the task's values of {', '.join(missing)}. Unlock the keyring, or give them again"
                f" with `{command} {' '.join(f'--env {name}=VALUE' for name in missing)}`.",
                ErrorReason.START_FAILED,
            )
        await self.save(record)

    async def save(self, record: TaskRecord) -> None:
        async with self._lock(record.id):
            kept, saved = record.kept, self._saved.get(record.id, _NOTHING)
            if kept == saved:
                return
            with naming_disk_errors(Code.DISK_ERROR):
                summary = json.dumps({"folders": kept.folders, "has_values": bool(kept.names)})
                await asyncio.to_thread(self._tokens.store_in_file, record.id, summary)
                if kept.values != saved.values and not kept.missing:  # or it would replace those in a locked keyring
                    async with self._keyring:
                        await asyncio.to_thread(self._replace_values, record.id, kept.values)
            self._saved[record.id] = kept

    def discard(self, task_id: str) -> None:
        self._background.start(self._discard(task_id))

    def _follow(self, record: TaskRecord) -> None:
        if record.kept.folders is None and record.inherited_environment and _has_found_conversation(record):
            options.keep_variables(record, record.kept.with_folders(agent_folders(record.inherited_environment)))
        if record.kept != self._saved.get(record.id, _NOTHING):
            self._background.start(self.save(record))
        now = (record.inherited_environment, record.owner_environment, record.kept.values)
        if record.completed_at or now == (None, None, {}):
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
            async with self._keyring:
                await asyncio.to_thread(self._delete, task_id)

    def _replace_values(self, task_id: str, values: dict[str, str]) -> None:
        self._tokens.remove(task_id + _VALUES)  # they may be in the other place
        self._tokens.store(task_id + _VALUES, json.dumps(values))

    def _delete(self, task_id: str) -> None:
        if not self._tokens.is_in_file(task_id):
            return
        has_values = True
        with suppress(ValueError, KeyError):
            has_values = json.loads(self._tokens.read(task_id))["has_values"]
        if has_values:
            self._tokens.remove(task_id + _VALUES)
        self._tokens.remove(task_id)

    def _lock(self, task_id: str) -> asyncio.Lock:
        return self._registry.lock(f"variables {task_id}")


def _has_found_conversation(record: TaskRecord) -> bool:
    """Until then, the folders in its environment may be those of the wrong shell."""
    return record.session_id is None or (record.has_process and not (record.turn or record.last_failure))


def _key(record: TaskRecord) -> str:
    return f"environment of {record.id}"
