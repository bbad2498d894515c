"""Codex's notifications about text, tools and tokens as events."""

import json

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus


class Conversation:
    """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._token_totals: dict[str, Json] = {}  # by thread
        self.proposed_changes: dict[str, list[FileChange]] = {}  # by item: an approval request has no diff
        self._unannounced: dict[str, str] = {}  # the turns of calls that are shown before Codex has begun them
        self._mcp_calls: dict[str, tuple[str, str, object]] = {}  # by item: its thread, server and arguments

    def announce(self, turn: str, item: str, call: ToolCall) -> None:
        if item not in self._unannounced:
            self._unannounced[item] = turn
            self._emit(events.ToolStarted(turn, item, call))

    def finish_unannounced(self, item: str, status: ToolStatus, output: str = "") -> None:
        if turn := self._unannounced.pop(item, None):
            self._emit(events.ToolFinished(turn, item, status, output))

    def mcp_call(self, thread: str, asked: RequestContent) -> str | None:
        """Codex's request for one does not name its item."""
        wanted = (thread, asked.subject, json.loads(asked.detail))
        item = next((item for item, call in self._mcp_calls.items() if call == wanted), None)
        self._mcp_calls.pop(item or "", None)
        return item

    def on_item_message(self, turn: str, method: str, params: Json, is_main_thread: bool) -> None:
        match method:
            case "item/started" if call := tools.tool_call(item := params["item"]):
                if call.changes:
                    self.proposed_changes[item["id"]] = call.changes
                if item["type"] == "mcpToolCall":
                    self._mcp_calls[item["id"]] = (params["threadId"], item["server"], item["arguments"] or {})
                if not self._unannounced.pop(item["id"], None):
                    self._emit(events.ToolStarted(turn, item["id"], call))
            case "item/completed" if call := tools.tool_call(item := params["item"]):
                self.proposed_changes.pop(item["id"], None)
                self._mcp_calls.pop(item["id"], None)
                status, output = tools.status(item), tools.output(item)
                self._emit(events.ToolFinished(turn, item["id"], status, output, item.get("exitCode"), call.changes))
            case _ if not is_main_thread:
                self._emit(events.Heartbeat())
            case "item/completed":
                self._on_completed(turn, params["item"])
            case "item/agentMessage/delta" | "item/plan/delta":
                self._emit(events.TextStreamed(turn, params["itemId"], params["delta"]))
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
                self._emit(events.TextStreamed(turn, params["itemId"], params["delta"], thinking=True))
            case _:
                self._emit(events.Heartbeat())

    def on_token_usage(self, params: Json, is_replayed: bool) -> None:
        """Totals run on across a resume, and are repeated after a request that failed."""
        total, last = params["tokenUsage"]["total"], params["tokenUsage"]["last"]
        before = self._token_totals.get(params["threadId"])
        self._token_totals[params["threadId"]] = total
        used = [
            max(0, total[name] - before[name]) if before else last[name] for name in ("inputTokens", "outputTokens")
        ]
        if any(used) and not is_replayed:
            self._emit(events.TokensUsed(Usage(input_tokens=used[0], output_tokens=used[1])))

    def _on_completed(self, turn: str, item: Json) -> None:
        match item["type"]:
            case "agentMessage" | "plan" if item["text"]:
                self._emit(events.TextFinished(turn, item["id"], item["text"]))
            case "reasoning" if text := "\n\n".join(item.get("summary") or item.get("content") or ()):
                self._emit(events.TextFinished(turn, item["id"], text, thinking=True))
            case "contextCompaction":
                self._emit(events.Compacted())
