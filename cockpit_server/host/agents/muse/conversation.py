"""Puts Muse Code's notifications in order, and converts those about text and tool calls to events."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.muse import schema
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.protocol.tasks import Todo
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_IS_THINKING: dict[schema.ItemKind | None, bool] = {"agentMessage": False, "reasoning": True}  # the kinds of text
_HIDDEN_KINDS: tuple[schema.ItemKind, ...] = ("userMessage", "reminderChild", "compaction")
_VERBS = {"bash": "Run", "shell": "Run", "read_file": "Read", "write_file": "Write", "edit_file": "Edit"}
_STATUSES: dict[schema.ItemStatus, ToolStatus] = {
    "completed": ToolStatus.DONE,
    "rejected": ToolStatus.DENIED,
    "cancelled": ToolStatus.INTERRUPTED,
}
_TODO_STATUSES: dict[schema.TodoStatus, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "inProgress": "in_progress",
    "completed": "completed",
}
_PAGE_SIZE = 200
_REMEMBERED_CURSORS = 1_000


class Conversation:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._open: dict[str, schema.ItemKind] = {}  # the kinds of unfinished items

    def on_delta(self, turn: str, params: schema.ItemDeltaParams) -> None:
        thinking = _IS_THINKING.get(kind := self._open.get(params["itemId"]))
        if kind == "toolCall" and params.get("field") in ("output", "visibleOutput"):  # adapters report both
            self._emit(events.ToolProgressed(turn, params["itemId"], params["delta"]))
        elif thinking is None:
            self._emit(events.Heartbeat())
        else:
            self._emit(events.TextStreamed(turn, params["itemId"], params["delta"], thinking))

    def on_todos(self, params: schema.SessionTodoListChangedParams) -> None:
        """Cancelled items are left out."""
        listed = ((item["text"], _TODO_STATUSES.get(item["status"])) for item in params["items"])
        self._emit(events.TodosChanged([Todo(text=text, status=status) for text, status in listed if status]))

    def on_item(self, turn: str, item: schema.Item, is_finished: bool) -> None:
        name, kind = item["itemId"], item["kind"]
        if kind in _HIDDEN_KINDS:
            return
        if kind not in _IS_THINKING and name not in self._open:
            self._emit(events.ToolStarted(turn, name, _tool_call(item)))
        self._open[name] = kind
        if not is_finished:
            return
        del self._open[name]
        if kind not in _IS_THINKING:
            result = (item.get("result") or {}).get("summary") or item.get("message")  # of a sub-agent or workflow
            output = item.get("visibleOutput") or item.get("failureReason") or result or ""
            self._emit(events.ToolFinished(turn, name, _STATUSES.get(item["status"], ToolStatus.FAILED), output))
        elif text := item.get("text") or "\n\n".join(item.get("summary") or ()):
            self._emit(events.TextFinished(turn, name, text, _IS_THINKING[kind]))


def _tool_call(item: schema.Item) -> ToolCall:
    """Sub-agents, workflows and items of unknown kinds are shown as tool calls too."""
    if item["kind"] != "toolCall":
        return ToolCall(name=item["kind"].capitalize(), subject=item.get("objective") or item.get("fallbackText") or "")
    text, subject = item.get("args") or "", ""
    with suppress(ValueError, AttributeError):  # the model wrote the arguments, so they may not be JSON
        arguments = json.loads(text)
        subject = str(arguments.get("command") or arguments.get("path") or "")
    name = _VERBS.get(item["tool"]) or item["tool"]
    return ToolCall(name=name, subject=subject, input="" if name == "Run" and subject else text)


class NotificationStream:
    """Delivers each notification once and in order, fetching those that Muse Code drops when its reader is slow."""

    def __init__(self, rpc: Rpc, on_event: Callable[[schema.NotificationMethod, Any], None]) -> None:
        self.gaps: list[schema.ViewGapParams] = []  # while there are any, new notifications are held back
        self._rpc = rpc
        self._on_event = on_event
        self._held: list[schema.UnframedViewNotification] = []
        self._cursors: deque[str] = deque(maxlen=_REMEMBERED_CURSORS)  # a page may repeat earlier notifications

    def receive(self, notification: schema.UnframedViewNotification) -> None:
        if self.gaps:
            self._held.append(notification)
        else:
            self._deliver(notification)

    async def fill_gaps(self) -> None:
        missed = []
        try:
            for gap in self.gaps:  # which may grow meanwhile
                missed += await self._fetch_since(gap["sessionId"], gap["after"])
        finally:
            held, self._held, self.gaps = self._held, [], []
            for notification in (*missed, *held):
                self._deliver(notification)

    async def _fetch_since(self, session: str, cursor: str | None) -> list[schema.UnframedViewNotification]:
        """Fetch to the very end, because a gap may end with a delta, and pages contain no deltas."""
        found = []
        while cursor:
            result = await self._rpc.call("view/page", sessionId=session, cursor=cursor, limit=_PAGE_SIZE)
            page = cast(schema.ViewPageResult, result)
            found += page["events"]
            cursor = page["nextCursor"] if page["events"] else None
        return found

    def _deliver(self, notification: schema.UnframedViewNotification) -> None:
        method, params = notification["method"], notification["params"]
        if method != "item/delta" and (cursor := params.get("viewCursor")):
            if cursor in self._cursors:
                return
            self._cursors.append(cursor)
        self._on_event(method, params)
