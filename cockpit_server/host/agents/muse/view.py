"""A conversation's notifications, each once and in order. Muse Code drops some when its reader falls behind."""

from collections import deque
from collections.abc import Callable

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import Rpc

_PAGE = 200
_REMEMBERED = 1_000


class View:
    def __init__(self, rpc: Rpc, on_event: Callable[[str, Json], None]) -> None:
        self.gaps: list[Json] = []  # while there are any, what comes is held back
        self._rpc = rpc
        self._on_event = on_event
        self._held: list[Json] = []
        self._cursors: deque[str] = deque(maxlen=_REMEMBERED)  # a page may repeat what has come already

    def take(self, notification: Json) -> None:
        if self.gaps:
            self._held.append(notification)
        else:
            self._pass_on(notification)

    async def fill_gaps(self) -> None:
        missed = []
        try:
            for gap in self.gaps:  # which may grow meanwhile
                missed += await self._since(gap["sessionId"], gap["after"])
        finally:
            held, self._held, self.gaps = self._held, [], []
            for notification in (*missed, *held):
                self._pass_on(notification)

    async def _since(self, session: str, cursor: str | None) -> list[Json]:
        """To the end, since a gap may close with a delta, which no page has."""
        found = []
        while cursor:
            page = await self._rpc.call("view/page", sessionId=session, cursor=cursor, limit=_PAGE)
            found += page["events"]
            cursor = page["nextCursor"] if page["events"] else None
        return found

    def _pass_on(self, notification: Json) -> None:
        method, params = notification["method"], notification["params"]
        if method != "item/delta" and (cursor := params.get("viewCursor")):
            if cursor in self._cursors:
                return
            self._cursors.append(cursor)
        self._on_event(method, params)
