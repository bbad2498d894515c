"""A port for each task, so that their development servers and tests do not collide."""

import socket
from itertools import chain

from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry

PORTS = range(20_000, 32_768)  # below those that systems hand out by themselves


class Ports:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._holders = {record.port: record for record in registry.records.values() if record.port}

    def assign(self, record: TaskRecord) -> None:
        """A completed task keeps its port too, until there is no other left. The caller saves the record."""
        if record.port is not None:
            return
        # Each task looks from another place, so that the servers of two homes seldom arrive at the same port.
        first = int.from_bytes(record.id.encode()) % len(PORTS)
        unheld = (port for port in chain(PORTS[first:], PORTS[:first]) if port not in self._holders)
        record.port = next(filter(_is_free, unheld), None)
        completed = (other for other in self._holders.values() if other.completed_at)
        if record.port is None and (former := next(completed, None)):
            record.port, former.port = former.port, None
            self._registry.save(former)
        if record.port:
            self._holders[record.port] = record


def _is_free(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
