"""Claude Code's text and tool calls as events."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.host.agents.claude import tools
from cockpit_server.host.agents.events import (
    Heartbeat,
    StepEnded,
    TextFinished,
    TextStreamed,
    ToolFinished,
    ToolStarted,
)
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import OpenTurn
from cockpit_server.protocol.transcript import ToolStatus

_EXIT_CODE = re.compile(r"Exit code (\d+)\n?")


@dataclass
class _OpenCall:
    turn: OpenTurn
    name: str
    arguments: Json
    denied: bool = False


class Conversation:
    """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""

    def __init__(self, emit: Emit, directory: Path) -> None:
        self._emit = emit
        self._directory = directory
        self._items = (f"text-{number}" for number in itertools.count(1))
        self._streaming: str | None = None
        self._calls: dict[str, _OpenCall] = {}

    def on_stream_event(self, turn: OpenTurn, message: Json) -> None:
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

    def on_assistant(self, turn: OpenTurn, message: Json) -> None:
        for block in message["message"]["content"]:
            kind = block["type"]
            if kind == "tool_use":
                self._calls[block["id"]] = _OpenCall(turn, block["name"], block["input"])
                call = tools.tool_call(block["name"], block["input"], self._directory)
                self._emit(ToolStarted(turn.id, block["id"], call))
            elif kind in ("text", "thinking") and block[kind] and not message.get("parent_tool_use_id"):
                item, self._streaming = self._streaming or next(self._items), None
                self._emit(TextFinished(turn.id, item, block[kind], thinking=kind == "thinking"))

    def failed_calls(self, message: Json) -> list[tuple[str, str, Json]]:
        """The item, name and arguments of each call whose failure this message reports."""
        content = message["message"]["content"]
        items = (
            [block["tool_use_id"] for block in content if block.get("is_error")] if isinstance(content, list) else []
        )
        return [(item, call.name, call.arguments) for item in items if (call := self._calls.get(item))]

    def on_user(self, message: Json) -> None:
        content = message["message"]["content"]
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_result" and (call := self._calls.pop(block["tool_use_id"], None)):
                self._emit(_finished(call, block, message.get("tool_use_result")))

    def on_result(self) -> None:
        self._streaming = None

    def mark_denied(self, item: str) -> None:
        if call := self._calls.get(item):
            call.denied = True


def _finished(call: _OpenCall, block: Json, result: object) -> ToolFinished:
    turn, item, output = call.turn.id, block["tool_use_id"], tools.output(block)
    is_command = call.name == "Bash"
    if not block.get("is_error"):
        # Claude Code also counts some other statuses as success, such as grep's 1, and then says so.
        is_zero = isinstance(result, dict) and not {"backgroundTaskId", "returnCodeInterpretation"} & result.keys()
        exit_code = 0 if is_command and is_zero else None
        return ToolFinished(turn, item, ToolStatus.DONE, output, exit_code, tools.applied_changes(result))
    if call.denied:
        return ToolFinished(turn, item, ToolStatus.DENIED)
    if call.turn.interrupted:
        return ToolFinished(turn, item, ToolStatus.INTERRUPTED)
    if is_command and (found := _EXIT_CODE.match(output)):
        return ToolFinished(turn, item, ToolStatus.FAILED, output[found.end() :], int(found[1]))
    return ToolFinished(turn, item, ToolStatus.FAILED, output)
