"""Turns Pi's messages into events: text, tool calls, usage and failures."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cockpit_server.host.agents import events
from cockpit_server.host.agents.pi import messages, tools
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.turns import OpenTurn
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Usage
from cockpit_server.protocol.transcript import FileChange, ToolStatus


def turn_failure(message: str) -> events.Failure:
    """Pi gives no code, only the provider's error as text. Never apply this to a reply or to a tool's output."""
    if _SIGNED_OUT.search(message):
        return events.Failure(ErrorReason.SIGNED_OUT, message)
    if _CREDITS.search(message):
        return events.Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
    if _USAGE_LIMIT.search(message):
        return events.Failure(ErrorReason.USAGE_LIMIT, message, _reset_time(message))
    if _CONTEXT_FULL.search(message):
        return events.Failure(ErrorReason.CONTEXT_FULL, message)
    return events.Failure(ErrorReason.PROVIDER_ERROR, message)


def _reset_time(message: str) -> datetime | None:
    if found := _RESETS_AT.search(message):
        return datetime.fromtimestamp(int(found[1]), UTC)
    if found := _RESETS_IN.search(message):
        return datetime.now(UTC) + timedelta(minutes=int(found[1]))
    return None


_EXIT_CODE = re.compile(r"\n{0,2}Command exited with code (\d+)\Z")
_SIGNED_OUT = re.compile(r"^401\b|\(401\)|authentication_error|^No API key|^Authentication failed|^No model selected")
_CREDITS = re.compile(r"^402\b|\(402\)|insufficient_quota|credit balance is too low")
_USAGE_LIMIT = re.compile(r"usage[ _]?limit", re.IGNORECASE)
_CONTEXT_FULL = re.compile(
    r"context[ _](length|window|size)|prompt (is )?too long|input is too long|input token count", re.IGNORECASE
)
_RESETS_AT = re.compile(r'"resets_at": ?(\d{10})\b')
_RESETS_IN = re.compile(r"Try again in ~(\d{1,6}) min")


@dataclass
class _OpenCall:
    turn: OpenTurn
    changes: list[FileChange]
    denied: bool = False  # by Cockpit
    blocked: bool = False  # by one of the user's own extensions


class Conversation:
    def __init__(self, emit: Emit, process_group: ProcessGroup) -> None:
        self._emit = emit
        self._process_group = process_group
        self.context_limit: int | None = None
        self._answers = 0
        self._calls: dict[str, _OpenCall] = {}

    def on_update(self, turn: OpenTurn, update: messages.Update) -> None:
        if update["type"] in ("text_delta", "thinking_delta") and update["delta"]:
            item, is_thinking = self._item(update["contentIndex"]), update["type"] == "thinking_delta"
            self._emit(events.TextStreamed(turn.id, item, update["delta"], is_thinking))
        else:
            self._emit(events.Heartbeat())

    def on_answer(self, turn: OpenTurn, answer: messages.AssistantMessage) -> None:
        for index, block in enumerate(answer["content"]):
            if block["type"] == "text" and block["text"]:
                self._emit(events.TextFinished(turn.id, self._item(index), block["text"]))
            elif block["type"] == "thinking" and block["thinking"]:
                self._emit(events.TextFinished(turn.id, self._item(index), block["thinking"], thinking=True))
        self._answers += 1
        turn.may_be_marked = False  # If an extension began the turn, a later prompt is only steered into it.
        self.report_usage(answer)
        if answer["stopReason"] == "length":
            self._emit(events.Noted("The reply stopped at the model's limit of tokens."))
        has_failed = answer["stopReason"] == "error"
        # A later answer shows that Pi has recovered.
        turn.failure = turn_failure(answer.get("errorMessage") or "Pi reported an error.") if has_failed else None
        if not has_failed and answer["stopReason"] != "aborted":
            self.report_context(used["totalTokens"] if (used := answer.get("usage")) else None)
            self._emit(events.StepEnded(turn.id))

    def report_context(self, tokens: int | None) -> None:
        if tokens:
            self._emit(events.ContextMeasured(ContextUse(tokens=tokens, limit=self.context_limit)))

    def report_usage(self, source: messages.WithUsage) -> None:
        """An answer, a tool's result and a compaction can each have used a model."""
        if (used := source.get("usage")) and used["totalTokens"]:
            usage = Usage(
                input_tokens=used["input"] + used["cacheRead"] + used["cacheWrite"],
                output_tokens=used["output"],
                cost_usd=used["cost"]["total"] or None,  # Pi says 0 for a model whose price it does not know
            )
            self._emit(events.TokensUsed(usage))

    def on_tool_start(self, turn: OpenTurn, message: messages.ToolStart) -> None:
        call = tools.tool_call(message["toolName"], message["args"], self._process_group)
        self._calls[message["toolCallId"]] = _OpenCall(turn, call.changes)
        self._emit(events.ToolStarted(turn.id, message["toolCallId"], call))

    def on_tool_update(self, message: messages.ToolUpdate) -> None:
        if call := self._calls.get(item := message["toolCallId"]):
            self._emit(events.ToolProgressed(call.turn.id, item, text_of(message["partialResult"]), is_whole=True))

    def on_tool_end(self, message: messages.ToolEnd) -> None:
        if call := self._calls.pop(message["toolCallId"], None):
            self._emit(_finished(call, message))

    def mark_denied(self, item: str) -> None:
        if call := self._calls.get(item):
            call.denied = True

    def mark_blocked(self, item: str) -> None:
        if call := self._calls.get(item):
            call.blocked = True

    def _item(self, index: int) -> str:
        return f"text-{self._answers}-{index}"


def text_of(message: messages.OtherMessage | messages.ToolResult) -> str:
    if isinstance(content := message.get("content") or "", str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _finished(call: _OpenCall, message: messages.ToolEnd) -> events.ToolFinished:
    turn, item, result = call.turn.id, message["toolCallId"], message["result"]
    output = text_of(result)
    is_command = message["toolName"] == "bash"
    if not message["isError"]:
        changes = [tools.applied_change(change, result) for change in call.changes]
        return events.ToolFinished(turn, item, ToolStatus.DONE, output, 0 if is_command else None, changes)
    if call.denied or call.blocked:
        return events.ToolFinished(turn, item, ToolStatus.DENIED, output if call.blocked else "")
    if call.turn.interrupted:
        return events.ToolFinished(turn, item, ToolStatus.INTERRUPTED)
    if is_command and (found := _EXIT_CODE.search(output)):
        return events.ToolFinished(turn, item, ToolStatus.FAILED, output[: found.start()], int(found[1]))
    return events.ToolFinished(turn, item, ToolStatus.FAILED, output)
