"""Codex's notifications about text, tools and tokens as events."""

import json
from datetime import UTC, datetime
from http import HTTPStatus

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import hook, tools
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.accounts import UsageWindow
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import ErrorReason, Usage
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


_REVIEWS = {"denied": "Codex's reviewer refused an action.", "timedOut": "Codex's reviewer did not decide in time."}


def notice(method: str, params: Json, is_from_sub_agent: bool) -> str | None:
    match method, params:
        case "item/autoApprovalReview/completed", {"review": review} if review["status"] in _REVIEWS:
            return _joined(_REVIEWS[review["status"]], review.get("rationale"))
        case "hook/completed", {"run": run} if hook.is_ours(run):
            return None
        case _ if is_from_sub_agent:
            return None
        case "error", {"willRetry": True, "error": error}:
            return f"Codex is trying again: {error['message']}"
        case "model/rerouted", _:
            return f"Codex moved this turn from {params['fromModel']} to {params['toModel']}."
        case "warning", {"message": str(text)}:
            return text
        case "configWarning", {"path": str(path)}:  # the others are advice about the machine, given at each start
            return _joined(f"{path}:", params["summary"], params.get("details"))
        case "mcpServer/startupStatus/updated", {"status": "failed"}:
            return f"Codex could not start the MCP server {params['name']}."
        case "hook/completed", {"run": {"status": "blocked" | "stopped" | "failed" as status} as run}:
            said = (entry["text"] for entry in run["entries"] if entry["kind"] != "context")
            return _joined(f"Codex's {run['eventName']} hook {status}.", *said)
    return None


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


_MINUTES_PER_DAY = 24 * 60
_WINDOWS = ("primary", "secondary")


class RateLimits:
    """Codex reports several limits, each under its id, and an update may leave out a window that still holds."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, Json] = {}
        self.latest: Json = {}

    def update(self, limit: Json) -> None:
        before, now = self._by_id.get(limit.get("limitId"), {}), datetime.now(UTC).timestamp()
        kept = {
            name: window
            for name in _WINDOWS
            if not limit.get(name) and (window := before.get(name)) and (window.get("resetsAt") or 0) > now
        }
        self.latest = self._by_id[limit.get("limitId")] = limit | kept


def turn_failure(error: Json, rate_limits: Json) -> Failure:
    """`rate_limits` is the latest state that Codex reported."""
    message = "\n".join(filter(None, map(error.get, ("message", "additionalDetails")))) or "Codex reported an error."
    match error.get("codexErrorInfo"):
        case "usageLimitExceeded":
            return _usage_limit(message, rate_limits)
        case "contextWindowExceeded":
            return Failure(ErrorReason.CONTEXT_FULL, message)
        case "unauthorized":
            return Failure(ErrorReason.SIGNED_OUT, message)
        case dict(causes) if {"httpStatusCode": HTTPStatus.UNAUTHORIZED} in causes.values():
            return Failure(ErrorReason.SIGNED_OUT, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)


def usage_windows(rate_limits: Json) -> list[UsageWindow]:
    return [
        UsageWindow(
            window=_window_length(window.get("windowDurationMins")),
            used_percent=window["usedPercent"],
            resets_at=datetime.fromtimestamp(window["resetsAt"], UTC) if window.get("resetsAt") else None,
        )
        for window in filter(None, map(rate_limits.get, _WINDOWS))
    ]


def _usage_limit(message: str, rate_limits: Json) -> Failure:
    windows = usage_windows(rate_limits)
    spent = [(window.resets_at, window.window) for window in windows if window.used_percent >= 100 and window.resets_at]
    if not spent:
        is_credits = "credits" in (rate_limits.get("rateLimitReachedType") or "")
        return Failure(ErrorReason.USAGE_LIMIT, message, window="credits" if is_credits else "unknown")
    return Failure(ErrorReason.USAGE_LIMIT, message, *max(spent))


def _window_length(minutes: int | None) -> str:
    if not minutes:
        return "unknown"
    return f"{round(minutes / _MINUTES_PER_DAY)}d" if minutes >= _MINUTES_PER_DAY else f"{minutes / 60:g}h"
