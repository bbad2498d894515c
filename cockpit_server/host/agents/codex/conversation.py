"""Turns Codex's notifications into events: text, tool calls, tokens, notices, failures and rate limits."""

import json
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Final, Literal

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import hook, messages, tools
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.protocol.accounts import UsageWindow
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Todo, Usage
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

_REVIEWS = {"denied": "Codex's reviewer refused an action.", "timedOut": "Codex's reviewer did not decide in time."}
_TOKENS: Final = ("inputTokens", "outputTokens")
_WARNING_PERCENTS = (75, 90, 95)  # as in Codex's own interface
_MINUTES_PER_DAY = 24 * 60
_WINDOWS: tuple[Literal["primary", "secondary"], ...] = ("primary", "secondary")


class Conversation:
    """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._token_totals: dict[str, messages.TokenCount] = {}  # by thread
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
        """Find the item of the MCP call that a request is about, since Codex does not name it."""
        wanted = (thread, asked.subject, json.loads(asked.detail))
        item = next((item for item, call in self._mcp_calls.items() if call == wanted), None)
        self._mcp_calls.pop(item or "", None)
        return item

    def on_item_message(self, turn: str, message: messages.Notification, is_main_thread: bool) -> None:
        match message["method"]:
            case "item/started" if call := tools.tool_call(item := message["params"]["item"]):
                if call.changes:
                    self.proposed_changes[item["id"]] = call.changes
                if item["type"] == "mcpToolCall":
                    thread = message["params"]["threadId"]
                    self._mcp_calls[item["id"]] = (thread, item["server"], item["arguments"] or {})
                if not self._unannounced.pop(item["id"], None):
                    self._emit(events.ToolStarted(turn, item["id"], call))
            case "item/completed" if call := tools.tool_call(item := message["params"]["item"]):
                self.proposed_changes.pop(item["id"], None)
                self._mcp_calls.pop(item["id"], None)
                status, output = tools.status(item), tools.output(item)
                self._emit(events.ToolFinished(turn, item["id"], status, output, tools.exit_code(item), call.changes))
            case "item/commandExecution/outputDelta":
                self._emit(events.ToolProgressed(turn, message["params"]["itemId"], message["params"]["delta"]))
            case _ if not is_main_thread:
                self._emit(events.Heartbeat())
            case "item/completed":
                self._on_completed(turn, message["params"]["item"])
            case "item/agentMessage/delta":
                self._emit(events.TextStreamed(turn, message["params"]["itemId"], message["params"]["delta"]))
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
                delta = message["params"]
                self._emit(events.TextStreamed(turn, delta["itemId"], delta["delta"], thinking=True))
            case _:
                self._emit(events.Heartbeat())

    def on_token_usage(self, params: messages.TokenUsageUpdate, is_replayed: bool, is_main_thread: bool) -> None:
        """Totals run on across a resume, and are repeated after a request that failed."""
        total, last = params["tokenUsage"]["total"], params["tokenUsage"]["last"]
        before = self._token_totals.get(params["threadId"])
        self._token_totals[params["threadId"]] = total
        used = [max(0, total[name] - before[name]) if before else last[name] for name in _TOKENS]
        if any(used) and not is_replayed:
            self._emit(events.TokensUsed(Usage(input_tokens=used[0], output_tokens=used[1])))
        if is_main_thread and last["totalTokens"]:
            use = ContextUse(tokens=last["totalTokens"], limit=params["tokenUsage"].get("modelContextWindow"))
            self._emit(events.ContextMeasured(use))

    def _on_completed(self, turn: str, item: messages.Item) -> None:
        match item["type"]:
            case "agentMessage" if item["text"]:
                self._emit(events.TextFinished(turn, item["id"], item["text"]))
            case "reasoning" if text := "\n\n".join(item.get("summary") or item.get("content") or ()):
                self._emit(events.TextFinished(turn, item["id"], text, thinking=True))
            case "contextCompaction":
                self._emit(events.Compacted())


def todos(steps: list[messages.Step]) -> list[Todo]:
    return [
        Todo(text=step["step"], status="in_progress" if step["status"] == "inProgress" else step["status"])
        for step in steps
    ]


def notice(message: messages.Notification, is_from_sub_agent: bool) -> str | None:
    """The text for a notification that a reader of the conversation should know of."""
    match message["method"]:
        case "item/autoApprovalReview/completed" if (review := message["params"]["review"])["status"] in _REVIEWS:
            return _joined(_REVIEWS[review["status"]], review.get("rationale"))
        case _ if is_from_sub_agent:
            return None
        case "error" if message["params"].get("willRetry"):
            return f"Codex is trying again: {message['params']['error']['message']}"
        case "model/rerouted":
            return f"Codex moved this turn from {message['params']['fromModel']} to {message['params']['toModel']}."
        case "warning":
            return message["params"].get("message")
        # A warning without a path is advice about the machine, which Codex repeats at each start.
        case "configWarning" if (path := message["params"].get("path")) is not None:
            return _joined(f"{path}:", message["params"]["summary"], message["params"].get("details"))
        case "mcpServer/startupStatus/updated" if message["params"].get("status") == "failed":
            return f"Codex could not start the MCP server {message['params']['name']}."
        case "hook/completed":
            run = message["params"]["run"]
            if not hook.is_ours(run) and run["status"] in ("blocked", "stopped", "failed"):
                said = (entry["text"] for entry in run["entries"] if entry["kind"] != "context")
                return _joined(f"Codex's {run['eventName']} hook {run['status']}.", *said)
            if warnings := [entry["text"] for entry in run["entries"] if entry["kind"] == "warning"]:
                return _joined(f"Codex's {run['eventName']} hook says:", *warnings)
    return None


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


class RateLimits:
    """Codex reports several limits, each under its id, and an update may leave out a window that still holds."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, messages.RateLimit] = {}
        self.latest: messages.RateLimit = {}

    def update(self, limit: messages.RateLimit) -> list[str]:
        """Returns a warning for each window that has come nearer to its end."""
        before: messages.RateLimit = self._by_id.get(limit.get("limitId"), {})
        now = datetime.now(UTC).timestamp()
        updated = limit.copy()
        for name in _WINDOWS:
            if not limit.get(name) and (window := before.get(name)) and (window.get("resetsAt") or 0) > now:
                updated[name] = window
        self.latest = self._by_id[limit.get("limitId")] = updated
        was_used = {window.window: window.used_percent for window in usage_windows(before)}
        return [
            _limit_warning(limit.get("limitName") or "Codex", window)
            for window in usage_windows(updated)
            if any(was_used.get(window.window, 0) < step <= window.used_percent < 100 for step in _WARNING_PERCENTS)
        ]


def _limit_warning(name: str, window: UsageWindow) -> str:
    length = "usage" if window.window == "unknown" else window.window
    return f"You have used {window.used_percent:g}% of your {length} limit for {name}."


def turn_failure(error: messages.RunError, rate_limits: messages.RateLimit) -> Failure:
    """Only the error's code counts, never its wording. `rate_limits` is the latest state that Codex reported."""
    said = (error.get("message"), error.get("additionalDetails"))
    message = "\n".join(filter(None, said)) or "Codex reported an error."
    match error.get("codexErrorInfo"):
        case "usageLimitExceeded":
            return _usage_limit(message, rate_limits)
        case "apiKeySpendLimitExceeded" | "projectSpendLimitExceeded" | "organizationSpendLimitExceeded":
            return Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
        case "contextWindowExceeded":
            return Failure(ErrorReason.CONTEXT_FULL, message)
        case "unauthorized":
            return Failure(ErrorReason.SIGNED_OUT, message)
        case dict(causes) if {"httpStatusCode": HTTPStatus.UNAUTHORIZED} in causes.values():
            return Failure(ErrorReason.SIGNED_OUT, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)


def usage_windows(rate_limits: messages.RateLimit) -> list[UsageWindow]:
    return [
        UsageWindow(
            window=_window_length(window.get("windowDurationMins")),
            used_percent=window["usedPercent"],
            resets_at=datetime.fromtimestamp(resets_at, UTC) if (resets_at := window.get("resetsAt")) else None,
        )
        for name in _WINDOWS
        if (window := rate_limits.get(name))
    ]


def _usage_limit(message: str, rate_limits: messages.RateLimit) -> Failure:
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
