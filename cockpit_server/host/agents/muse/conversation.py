"""Muse Code's notifications about text and tools as events."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_TEXTS = {"agentMessage": False, "reasoning": True}  # whether it is thinking
_UNSHOWN = ("userMessage", "reminderChild", "compaction")
_VERBS = {"bash": "Run", "shell": "Run", "read_file": "Read", "write_file": "Write", "edit_file": "Edit"}
_STATUSES = {"completed": ToolStatus.DONE, "rejected": ToolStatus.DENIED, "cancelled": ToolStatus.INTERRUPTED}


class Conversation:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._open: dict[str, str] = {}  # the kinds of unfinished items

    def on_delta(self, turn: str, params: Json) -> None:
        thinking = _TEXTS.get(self._open.get(params["itemId"], ""))
        if thinking is None:
            self._emit(events.Heartbeat())
        else:
            self._emit(events.TextStreamed(turn, params["itemId"], params["delta"], thinking))

    def on_item(self, turn: str, item: Json, is_over: bool) -> None:
        name, kind = item["itemId"], item["kind"]
        if kind in _UNSHOWN:
            return
        if kind not in _TEXTS and name not in self._open:
            self._emit(events.ToolStarted(turn, name, _tool_call(item)))
        self._open[name] = kind
        if not is_over:
            return
        del self._open[name]
        if kind not in _TEXTS:
            result = (item.get("result") or {}).get("summary") or item.get("message")  # of a sub-agent or workflow
            output = item.get("visibleOutput") or item.get("failureReason") or result or ""
            self._emit(events.ToolFinished(turn, name, _STATUSES.get(item["status"], ToolStatus.FAILED), output))
        elif text := item.get("text") or "\n\n".join(item.get("summary") or ()):
            self._emit(events.TextFinished(turn, name, text, _TEXTS[kind]))


def _tool_call(item: Json) -> ToolCall:
    """Sub-agents, workflows and kinds that are yet to come show as tool calls too."""
    if item["kind"] != "toolCall":
        return ToolCall(name=item["kind"].capitalize(), subject=item.get("objective") or item.get("fallbackText") or "")
    text, subject = item.get("args") or "", ""
    with suppress(ValueError, AttributeError):  # they are as the model wrote them
        arguments = json.loads(text)
        subject = str(arguments.get("command") or arguments.get("path") or "")
    name = _VERBS.get(item["tool"]) or item["tool"]
    return ToolCall(name=name, subject=subject, input="" if name == "Run" and subject else text)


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
