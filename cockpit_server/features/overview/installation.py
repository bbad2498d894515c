"""Notices that the package was installed anew. It looks when somebody calls, so nothing polls."""

import logging
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.store.events import EventLog
from cockpit_server.protocol.events import ServerOutdated
from cockpit_server.protocol.operation import Call

log = logging.getLogger(__name__)
# An installer writes every file anew, also where the version number stays the same.
WITNESS = Path(__file__)


class Installation:
    def __init__(self, events: EventLog) -> None:
        self.is_outdated = False
        self._events = events
        self._at_start = _stamp()

    async def look(self, call: Call[Any], caller: Caller) -> None:
        if not self.is_outdated and _stamp() != self._at_start:
            self.is_outdated = True
            log.warning("Another version has been installed. `cockpit restart --when-idle` switches to it.")
            self._events.append(ServerOutdated())


def _stamp() -> int | None:
    try:
        return WITNESS.stat().st_mtime_ns
    except FileNotFoundError:
        return None
