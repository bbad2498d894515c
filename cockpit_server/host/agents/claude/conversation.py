"""Turns Claude Code's messages into events: text, tool calls, notices, usage and failures."""

import itertools
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cockpit_server.host.agents.claude import messages, tools
from cockpit_server.host.agents.events import (
    Failure,
    Heartbeat,
    Noted,
    StepEnded,
    TextFinished,
    TextStreamed,
    ToolFinished,
    ToolStarted,
)
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import OpenTurn
from cockpit_server.protocol.tasks import ErrorReason, Usage
from cockpit_server.protocol.transcript import ToolStatus

_EXIT_CODE = re.compile(r"Exit code (\d+)\n?")
SIGNED_OUT_ERRORS = ("authentication_failed", "oauth_org_not_allowed")
_WINDOWS = {"five_hour": "5h", "seven_day": "7d", "overage": "credits"}
_LIMIT_NAMES = {"5h": "five-hour limit", "7d": "weekly limit", "credits": "limit of extra usage"}
_CONTEXT_FULL = ("prompt_too_long", "blocking_limit")
_HOOK_ERROR_CHARACTERS = 1000
_MCP_PROBLEMS = {
    "failed": "Claude Code could not start the MCP server {}.",
    "needs-auth": "The MCP server {} needs you to sign in, with /mcp in Claude Code.",
}

_LATEST_WAKEUP_SECONDS = 3_900  # it allows a delay of at most an hour, and may be some minutes late


@dataclass
class _OpenCall:
    turn: OpenTurn
    name: str
    arguments: Json
    denied: bool = False


class _Timers:
    """Claude Code does not announce the turns that it has scheduled, so they are read off its tool calls."""

    def __init__(self) -> None:
        self._cron_jobs = 0  # one that runs only once still counts after it has run
        self._wakeup_due = 0.0

    @property
    def is_set(self) -> bool:
        return self._cron_jobs > 0 or time.time() < self._wakeup_due

    def note_success(self, call: _OpenCall) -> None:
        match call.name:
            case "CronCreate":
                self._cron_jobs += 1
            case "CronDelete":
                self._cron_jobs = max(0, self._cron_jobs - 1)
            case "ScheduleWakeup":
                self._wakeup_due = 0 if call.arguments.get("stop") else time.time() + _LATEST_WAKEUP_SECONDS


class Conversation:
    """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""

    def __init__(self, emit: Emit, directory: Path, is_plan_file: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_plan_file = is_plan_file
        self._directory = directory
        self._items = (f"text-{number}" for number in itertools.count(1))
        self._streaming: str | None = None
        self._calls: dict[str, _OpenCall] = {}
        self._noted_problems: set[str] = set()
        self.timers = _Timers()

    def note_once(self, problems: list[str]) -> None:
        """Claude Code repeats a lasting problem at every turn."""
        for problem in problems:
            if problem not in self._noted_problems:
                self._noted_problems.add(problem)
                self._emit(Noted(problem))

    def on_stream_event(self, turn: OpenTurn, message: messages.StreamEvent) -> None:
        event = message["event"]
        delta = event.get("delta") or {}
        if message.get("parent_tool_use_id"):
            self._emit(Heartbeat())
        elif event["type"] == "content_block_start":
            self._streaming = None
        elif event["type"] == "message_stop":
            self._emit(StepEnded(turn.id))
        elif text := delta.get("text") or delta.get("thinking"):
            self._streaming = self._streaming or next(self._items)
            self._emit(TextStreamed(turn.id, self._streaming, text, thinking="thinking" in delta))
        else:
            self._emit(Heartbeat())

    def on_assistant(self, turn: OpenTurn, message: messages.AssistantMessage) -> None:
        for block in message["message"]["content"]:
            if block["type"] == "tool_use":
                self._calls[block["id"]] = _OpenCall(turn, block["name"], block["input"])
                call = tools.tool_call(block["name"], block["input"], self._directory)
                call.is_bookkeeping |= any(self._is_plan_file(change.path) for change in call.changes)
                self._emit(ToolStarted(turn.id, block["id"], call))
            elif (text := _text_of(block)) and not message.get("parent_tool_use_id"):
                item, self._streaming = self._streaming or next(self._items), None
                self._emit(TextFinished(turn.id, item, text, thinking=block["type"] == "thinking"))

    def is_running(self, item: str) -> bool:
        return item in self._calls and not self._calls[item].turn.interrupted

    def finished_calls(self, message: messages.UserMessage, failed: bool) -> list[tuple[str, str, Json]]:
        """The item, name and arguments of each call whose failure, or else success, this message reports."""
        items = [block["tool_use_id"] for block in _tool_results(message) if bool(block.get("is_error")) is failed]
        return [(item, call.name, call.arguments) for item in items if (call := self._calls.get(item))]

    def on_user(self, message: messages.UserMessage) -> None:
        ruled_out = {meta["id"] for meta in message.get("tool_result_meta") or () if meta.get("refused_by") == "rule"}
        for block in _tool_results(message):
            if call := self._calls.pop(block["tool_use_id"], None):
                if not block.get("is_error"):
                    self.timers.note_success(call)
                self._emit(_finished(call, block, message.get("tool_use_result"), block["tool_use_id"] in ruled_out))

    def on_result(self) -> None:
        self._streaming = None

    def mark_denied(self, item: str) -> None:
        if call := self._calls.get(item):
            call.denied = True


def _text_of(block: messages.Block) -> str:
    if block["type"] == "thinking":
        return block["thinking"]
    return block["text"] if block["type"] == "text" else ""


def _tool_results(message: messages.UserMessage) -> list[messages.ToolResultBlock]:
    content = message["message"]["content"]
    return [block for block in content if block["type"] == "tool_result"] if isinstance(content, list) else []


def _finished(call: _OpenCall, block: messages.ToolResultBlock, result: object, is_ruled_out: bool) -> ToolFinished:
    turn, item, output = call.turn.id, block["tool_use_id"], tools.output(block.get("content"))
    is_command = call.name == "Bash"
    if not block.get("is_error"):
        # Claude Code also counts some other statuses as success, such as grep's 1, and then says so.
        is_zero = isinstance(result, dict) and not {"backgroundTaskId", "returnCodeInterpretation"} & result.keys()
        exit_code = 0 if is_command and is_zero else None
        return ToolFinished(turn, item, ToolStatus.DONE, output, exit_code, tools.applied_changes(result))
    if call.denied:
        return ToolFinished(turn, item, ToolStatus.DENIED)
    if is_ruled_out:  # by Claude Code's own settings, which only its words explain
        return ToolFinished(turn, item, ToolStatus.DENIED, output)
    if call.turn.interrupted:
        return ToolFinished(turn, item, ToolStatus.INTERRUPTED)
    if is_command and (found := _EXIT_CODE.match(output)):
        return ToolFinished(turn, item, ToolStatus.FAILED, output[found.end() :], int(found[1]))
    return ToolFinished(turn, item, ToolStatus.FAILED, output)


def notice(message: messages.SystemMessage) -> str | None:
    """The text for a `system` message that a reader of the conversation should know of."""
    match message["subtype"]:
        case "api_retry":
            cause = message.get("error_status") or message.get("error")
            return f"The model request failed ({cause}). Claude Code is trying again."
        case "model_refusal_fallback" if "original_model" in message and "fallback_model" in message:
            original, fallback = message["original_model"], message["fallback_model"]
            return f"{original} refused to answer, so Claude Code turned to {fallback}."
        case "status" if message.get("compact_result") == "failed":
            return f"The conversation could not be compacted. {message.get('compact_error') or ''}".strip()
        case "hook_response" if message.get("outcome") == "error" and not _has_blocked(message):
            status = f" with status {message['exit_code']}" if "exit_code" in message else ""
            said = (message.get("stderr") or "").strip()[-_HOOK_ERROR_CHARACTERS:]
            return f"Claude Code's {message['hook_event']} hook failed{status}. {said}".strip()
        case "hook_response" if message["hook_event"] == "SessionStart":  # it passes on only other hooks' messages
            with suppress(ValueError, LookupError, TypeError):
                return f"SessionStart says: {json.loads(message['stdout'])['systemMessage']}"
        case "informational" | "local_command_output" if isinstance(text := message.get("content"), str):
            is_important = message.get("level") in ("notice", "warning") or message.get("prevent_continuation")
            return text if is_important or message["subtype"] == "local_command_output" else None
    return None


def _has_blocked(run: messages.HookRun) -> bool:
    """A hook objects by exiting with 2, which Claude Code reports by itself. A session's start cannot be blocked."""
    return run.get("exit_code") == 2 and run["hook_event"] != "SessionStart"


def mcp_problems(status: messages.Status) -> list[str]:
    return [
        _MCP_PROBLEMS[server["status"]].format(server["name"])
        for server in status.get("mcp_servers") or ()
        if server["status"] in _MCP_PROBLEMS
    ]


def settings_problems(settings: messages.SettingsResult) -> list[str]:
    described = (
        ": ".join(filter(None, (error.get("file"), error.get("path"), error.get("message"))))
        for error in settings.get("errors") or ()
    )
    return [f"Claude Code found an error in its settings. {each}" for each in described]


def limit_warnings(limit: messages.RateLimitInfo) -> list[str]:
    if limit.get("status") != "allowed_warning":
        return []
    name = _LIMIT_NAMES.get(_window(limit), "usage limit")
    resets_at = limit.get("resetsAt")
    until = f" It resets on {datetime.fromtimestamp(resets_at, UTC).astimezone():%a at %H:%M}." if resets_at else ""
    return [f"This account is close to its {name}.{until}"]


def _window(limit: messages.RateLimitInfo) -> str:
    kind = limit.get("rateLimitType") or ""
    return next((window for prefix, window in _WINDOWS.items() if kind.startswith(prefix)), "unknown")


def token_usage(result: messages.Result) -> Usage | None:
    """Only the usage since the last result is read, since the other totals run on across results and resumes."""
    models = (result.get("model_usage_since_last_result") or {}).values()
    if not models:
        return None
    return Usage(
        input_tokens=sum(map(_input_tokens, models)),
        output_tokens=sum(model.get("outputTokens", 0) for model in models),
        cost_usd=sum(model.get("costUSD", 0) for model in models),
    )


def _input_tokens(usage: messages.ModelUsage) -> int:
    cached = usage.get("cacheReadInputTokens", 0) + usage.get("cacheCreationInputTokens", 0)
    return usage.get("inputTokens", 0) + cached


def was_aborted(result: messages.Result) -> bool:
    return str(result.get("terminal_reason")).startswith("aborted")


def turn_failure(result: messages.Result, error_kind: str | None, rate_limit: messages.RateLimitInfo) -> Failure | None:
    """Only fields count, never the wording of a reply. `error_kind` and `rate_limit` come from earlier messages."""
    if not result.get("is_error") or was_aborted(result):
        return None
    message = result.get("result") or "\n".join(result.get("errors") or ()) or "Claude Code reported an error."
    api_error = result.get("api_error")
    if result.get("startup_failure_reason") == "resume_target_not_found":
        return Failure(ErrorReason.SESSION_LOST, message)
    if error_kind in SIGNED_OUT_ERRORS or api_error == "no_credential":
        return Failure(ErrorReason.SIGNED_OUT, message)
    if error_kind == "billing_error":
        return Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
    if api_error == "usage_limit_reached":
        resets_at = rate_limit.get("resetsAt")
        moment = datetime.fromtimestamp(resets_at, UTC) if resets_at else None
        return Failure(ErrorReason.USAGE_LIMIT, message, moment, _window(rate_limit))
    if result.get("terminal_reason") in _CONTEXT_FULL:
        return Failure(ErrorReason.CONTEXT_FULL, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)
