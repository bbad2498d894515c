"""Keeps each open task's environment for the next server. It holds secrets, so the hosts keep it in memory."""

import json
from functools import cache

from cockpit_server.tasks import options
from cockpit_server.tasks.hosts import Hosts
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry

_Environments = tuple[dict[str, str] | None, dict[str, str] | None]


class KeptEnvironments:
    def __init__(self, registry: Registry, hosts: Hosts) -> None:
        self._registry, self._hosts = registry, hosts
        self._kept: dict[str, _Environments] = {}
        registry.on.changed.add(self._keep)
        registry.on.removing.add(self._forget)

    def load(self) -> None:
        parse = cache(json.loads)  # most tasks have the same
        for record in self._registry.records.values():
            if kept := self._hosts.memory.get(_key(record)):
                environment, owners = parse(kept)
                options.set_environment(record, environment and dict(environment))
                if owners is not None:
                    options.set_owner_environment(record, owners)

    def _keep(self, record: TaskRecord) -> None:
        now = (record.environment, record.owner_environment)
        if record.completed_at or now == (None, None):
            self._forget(record)
        elif self._kept.get(record.id) != now:
            self._kept[record.id] = now
            self._hosts.remember(_key(record), json.dumps(now))

    def _forget(self, record: TaskRecord) -> None:
        self._kept.pop(record.id, None)
        self._hosts.remember(_key(record), None)


def _key(record: TaskRecord) -> str:
    return f"environment of {record.id}"
