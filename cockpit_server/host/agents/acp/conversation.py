"""Converts the agent's updates about text, tool calls, to-dos and tokens to events."""

import itertools
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast, get_args

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import schema
from cockpit_server.host.agents.acp.content import block_text
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.text_buffer import TextBuffer
from cockpit_server.protocol.tasks import ContextUse, Todo, Usage
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

FILE_KINDS: tuple[schema.ToolKind, ...] = ("edit", "delete", "move")

_VERBS: dict[schema.ToolKind, str] = {
    "execute": "Run",
    "read": "Read",
    "edit": "Edit",
    "delete": "Delete",
    "move": "Move",
    "search": "Search",
    "fetch": "Fetch",
    "think": "Think",
    "switch_mode": "Plan",
}
_LIVE_OUTPUT_CHARACTERS = 8_000
_REMEMBERED_CALLS = 1_000


class Call:
    """One tool call, assembled from the updates about it."""

    def __init__(self, directory: Path, call_id: str = "") -> None:
        self.id = call_id
        self.directory = directory
        self.first_title = ""
        self.fields: schema.ToolCallFields = {}
        self.changes: list[FileChange] = []
        self.has_started = False
        self.is_shown = False
        self.is_denied = False

    def update(self, fields: schema.ToolCallFields) -> None:
        self.fields |= cast(schema.ToolCallFields, {name: value for name, value in fields.items() if value is not None})
        self.first_title = self.first_title or str(fields.get("title") or "")
        self.has_started |= fields.get("status") == "in_progress"
        # After the edit has run, the file no longer shows where it was made.
        if not (self.is_finished and self.changes):
            parts = [part for part in fields.get("content") or () if part.get("type") == "diff"]
            self.changes = [self._change(cast(schema.FileEditToolCallContent, part)) for part in parts] or self.changes

    @property
    def kind(self) -> schema.ToolKind:
        return cast(schema.ToolKind, str(self.fields.get("kind", "other")))

    @property
    def title(self) -> str:
        """For a tool of an unknown kind, this includes its name, since two such tools may have the same title."""
        title = str(self.fields.get("title", ""))
        return f"{self.name} {title}".strip() if self.kind not in _VERBS and self.name != title else title

    @property
    def name(self) -> str:
        return str(self.fields.get("name") or _object(self.fields.get("_meta")).get("toolName") or "")

    @property
    def meta(self) -> schema.Meta:
        return self.fields.get("_meta") or {}

    @property
    def arguments(self) -> Json:
        return _object(self.fields.get("rawInput"))

    def input(self, indent: int | None = None) -> str:
        """The arguments as text. They may be any JSON value."""
        return _as_text(self.fields.get("rawInput") or "", indent)

    @property
    def is_finished(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")

    @property
    def is_described(self) -> bool:
        """Whether enough is known to show the call. Agents announce it while the model is still writing it."""
        if self.kind == "edit":
            return bool(self.changes)
        if self.fields.get("status") == "pending":
            return "rawInput" not in self.fields or "command" in self.arguments
        return bool(self.fields.keys() & {"kind", "status"})

    @property
    def command(self) -> str:
        raw = self.fields.get("rawInput")
        if (command := raw.get("command") if isinstance(raw, dict) else raw or None) is None:
            is_quoted = self.title.startswith("`") and self.title.endswith("`")
            return self.title[1:-1] if is_quoted else self.title
        return _as_text(command)

    def path_in(self, *names: str) -> str | None:
        """The absolute path in the first of the named arguments that holds one."""
        path = next((path for name in names if (path := self.arguments.get(name)) and isinstance(path, str)), None)
        return path and self.absolute(path)

    def absolute(self, path: str) -> str:
        return path if path.startswith("~") else str(self.directory / path)

    @property
    def paths(self) -> list[str]:
        named = [location["path"] for location in self.fields.get("locations") or ()]
        files = self.arguments.get("files")
        moved = [_object(file).get("movePath") for file in files] if isinstance(files, list) else []
        paths = (*(change.path for change in self.changes), *named, *map(str, filter(None, moved)))
        return list(dict.fromkeys(map(self.absolute, paths)))

    @property
    def text(self) -> str:
        return "\n".join(block_text(part["content"]) for part in self.fields.get("content") or () if "content" in part)

    def as_tool_call(self) -> ToolCall:
        name = _VERBS.get(self.kind)
        if self.kind == "execute":
            return ToolCall(name="Run", subject=self.command)
        title = self.title.removeprefix(f"{name} ")
        if name and self.kind in ("read", *FILE_KINDS):
            is_new = self.changes and all(change.kind == "add" for change in self.changes)
            subject = ", ".join(self.paths) or title
            return ToolCall(name="Write" if is_new else name, subject=subject, changes=self.changes)
        return ToolCall(name=name or "Use", subject=title, input=self.input())

    def output(self) -> str:
        raw = self.fields.get("rawOutput")
        if not isinstance(raw, dict):
            return self.text or _as_text(raw or "")
        if self.kind == "execute" and isinstance(raw.get("output"), str):
            return str(raw["output"])
        return self.text or "".join(str(raw.get(stream) or "") for stream in ("stdout", "stderr", "error"))

    def exit_code(self) -> int | None:
        raw = _object(self.fields.get("rawOutput"))
        codes = (raw.get("exit_code"), raw.get("exitCode"), _object(raw.get("metadata")).get("exit"))
        return next((code for code in codes if isinstance(code, int)), None)

    def _change(self, diff: schema.FileEditToolCallContent) -> FileChange:
        """Some agents send the whole file, others only the piece that is replaced."""
        path, old, new = self.directory / diff["path"], diff.get("oldText") or "", diff.get("newText") or ""
        current = None if self.is_finished else diffs.current_text(path)
        if current and old and old in current:
            old, new = current, current.replace(old, new, -1 if self.arguments.get("replace_all") else 1)
        elif current and not old and current != new:
            old = current
        kind = "delete" if self.kind == "delete" else "update" if old or current == "" else "add"
        return FileChange.model_validate({"path": str(path), "kind": kind, "diff": diffs.unified(old, new)})


@dataclass
class _OpenText:
    turn: str
    item: str
    thinking: bool
    message_id: str | None
    parts: TextBuffer = field(default_factory=TextBuffer)


class Conversation:
    """The protocol does not mark the end of a text, so a text is finished when anything else arrives."""

    def __init__(
        self, emit: Emit, directory: Path, describe: Callable[[Call], ToolCall], is_new: bool, denial_pattern: str = ""
    ) -> None:
        self._describe = describe
        self._denial_pattern = denial_pattern
        self._emit = emit
        self._directory = directory
        self._numbers = itertools.count(1)
        self._text: _OpenText | None = None
        self._calls: dict[str, tuple[str, Call]] = {}  # the unfinished calls, each with its turn
        self._finished: deque[str] = deque(maxlen=_REMEMBERED_CALLS)
        self._context: ContextUse | None = None
        self._cost = 0.0 if is_new else None  # agents report a running total, which continues after a resume

    def on_update(self, turn: str, update: schema.SessionUpdate, is_main_session: bool) -> None:
        """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""
        match update["sessionUpdate"]:
            case "tool_call_update" if self._is_late(update):
                self._emit(events.Heartbeat())
            case "tool_call" | "tool_call_update":
                self.on_call(turn, update)
            case "agent_message_chunk" | "agent_thought_chunk" if is_main_session:
                self._on_text(turn, update)
            case "plan" if is_main_session:
                self.set_todos(update["entries"])
            case _:
                self._emit(events.Heartbeat())
        self.count_tokens(update)

    def on_call(self, turn: str, fields: schema.ToolCallUpdate, is_asked_about: bool = False) -> Call:
        item = fields["toolCallId"]
        turn, call = self._calls.setdefault(item, (turn, Call(self._directory, item)))
        call.update(fields)
        if not call.is_shown and (is_asked_about or call.is_finished or call.is_described):
            call.is_shown = True
            self.finish_text()
            self._emit(events.ToolStarted(turn, item, self._describe(call)))
        if call.is_finished:
            self._finish_call(item)
        elif call.kind == "execute" and _is_output(fields) and (output := call.text):
            self._emit(events.ToolProgressed(turn, item, output[-_LIVE_OUTPUT_CHARACTERS:], is_whole=True))
        else:
            self._emit(events.Heartbeat())
        return call

    def known_call(self, item: str) -> Call | None:
        return self._calls[item][1] if item in self._calls else None

    def open_calls(self) -> list[Call]:
        return [call for _, call in self._calls.values()]

    def set_todos(self, entries: Iterable[Mapping[str, Any]]) -> None:
        """An item that has some other status, such as `cancelled`, is left out."""
        listed = ((entry["content"], entry.get("status", "pending")) for entry in entries)
        known = get_args(schema.PlanEntryStatus)
        self._emit(events.TodosChanged([Todo(text=text, status=status) for text, status in listed if status in known]))

    def measure_context(self, tokens: int | None, limit: int | None) -> None:
        if tokens and (use := ContextUse(tokens=tokens, limit=limit or None)) != self._context:
            self._context = use
            self._emit(events.ContextMeasured(use))

    def note_compaction(self) -> None:
        """These agents tell the size of the shorter context only with their next reply."""
        self._context = None
        self._emit(events.Compacted())
        self._emit(events.ContextMeasured(None))

    def finish(self) -> None:
        """Finish what is still open at the end of a turn. Not every agent reports the end of a denied call."""
        self.finish_text()
        for item in [item for item, (_, call) in self._calls.items() if call.is_denied]:
            self._finish_call(item)

    def finish_text(self) -> None:
        if text := self._text:
            self._text = None
            self._emit(events.TextFinished(text.turn, text.item, text.parts.text(), text.thinking))

    def count_cost(self, total: float, is_replay: bool) -> None:
        before, self._cost = self._cost, total
        if before is not None and total > before and not is_replay:
            self._emit(events.TokensUsed(Usage(cost_usd=total - before)))

    def count_tokens(self, message: Mapping[str, Any]) -> None:
        """Agents add `usage` to various messages, or to their `_meta`, although the protocol has no such field."""
        if not isinstance(usage := message.get("usage") or (message.get("_meta") or {}).get("usage"), dict):
            return
        read, written, thought, total = (
            count if isinstance(count := usage.get(f"{name}Tokens"), int) else 0
            for name in ("input", "output", "thought", "total")
        )
        # Only some agents include cached and thought tokens in the input and output. All include them in the total.
        unlisted = max(0, total - read - written)
        thought = min(thought, unlisted)
        if read or written:
            cost = 0.0 if self._cost else None  # an agent that reports a cost does so in a separate update
            used = Usage(input_tokens=read + unlisted - thought, output_tokens=written + thought, cost_usd=cost)
            self._emit(events.TokensUsed(used))

    def _is_late(self, update: schema.ToolCallUpdate) -> bool:
        """Whether it is about a call that has finished. Of one that it refuses, an agent may tell only the failure."""
        item = update["toolCallId"]
        is_refusal = update.get("status") == "failed" and item not in self._finished
        return not (item in self._calls or update.get("title") or is_refusal)

    def _on_text(self, turn: str, update: schema.AgentMessageChunk) -> None:
        if not (chunk := block_text(update["content"])):
            return
        thinking = update["sessionUpdate"] == "agent_thought_chunk"
        text, message_id = self._text, update.get("messageId")
        if not text or (text.turn, text.thinking, text.message_id) != (turn, thinking, message_id):
            self.finish_text()
            text = self._text = _OpenText(turn, f"text-{next(self._numbers)}", thinking, message_id)
        text.parts.append(chunk)
        self._emit(events.TextStreamed(turn, text.item, chunk, thinking))

    def _finish_call(self, item: str) -> None:
        turn, call = self._calls.pop(item)
        self._finished.append(item)
        status = ToolStatus.FAILED if call.fields.get("status") == "failed" or call.exit_code() else ToolStatus.DONE
        may_be_refusal = self._denial_pattern and status is ToolStatus.FAILED and not call.exit_code()
        if call.is_denied or (may_be_refusal and re.match(self._denial_pattern, call.output())):
            status = ToolStatus.DENIED
        self._emit(events.ToolFinished(turn, item, status, call.output(), call.exit_code(), call.changes))


def _is_output(fields: Mapping[str, object]) -> bool:
    """Before a command runs, its content is a description."""
    is_running = (fields.get("sessionUpdate"), fields.get("status")) == ("tool_call_update", "in_progress")
    return is_running and bool(fields.get("content"))


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
