"""Updates about text, tools, plans and tokens as events."""

import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp.content import words_of
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.text_buffer import TextBuffer
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

FILE_KINDS = ("edit", "delete", "move")

_VERBS = {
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


@dataclass(frozen=True)
class Tool:
    """One of an agent's tools, for the gate."""

    name: str  # as rules name it
    place: str = ""  # the argument with its path; for a command, those that may have its working folder
    is_harmless: bool = False  # it needs no approval in any mode, unless a rule says so


class Call:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.first_title = ""
        self.fields: Json = {}
        self.changes: list[FileChange] = []
        self.has_begun = False
        self.is_shown = False
        self.is_denied = False

    def update(self, fields: Json) -> None:
        self.fields |= {name: value for name, value in fields.items() if value is not None}
        self.first_title = self.first_title or str(fields.get("title") or "")
        self.has_begun |= fields.get("status") == "in_progress"
        # Once it has run, the file no longer shows where the edit was.
        if not (self.is_over and self.changes):
            content = fields.get("content") or ()
            self.changes = [self._change(part) for part in content if part.get("type") == "diff"] or self.changes

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def title(self) -> str:
        """With the name of a tool of no known kind, or two of them might look alike."""
        title = str(self.fields.get("title", ""))
        return f"{self.name} {title}".strip() if self.kind not in _VERBS and self.name != title else title

    @property
    def name(self) -> str:
        return str(self.fields.get("name") or _object(self.fields.get("_meta")).get("toolName") or "")

    @property
    def arguments(self) -> Json:
        return _object(self.fields.get("rawInput"))

    def input(self, indent: int | None = None) -> str:
        """The arguments as text. They may be any JSON value."""
        return _as_text(self.fields.get("rawInput") or "", indent)

    @property
    def is_over(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")

    @property
    def is_described(self) -> bool:
        """Agents announce a call while the model is still writing its arguments."""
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

    def place(self, *names: str) -> str | None:
        """The path in the first of these arguments that has one."""
        path = next((path for name in names if (path := self.arguments.get(name)) and isinstance(path, str)), None)
        return path and self.absolute(path)

    def absolute(self, path: str) -> str:
        return path if path.startswith("~") else str(self.directory / path)

    @property
    def paths(self) -> list[str]:
        named = [location["path"] for location in self.fields.get("locations", ())]
        files = self.arguments.get("files")
        moved = [_object(file).get("movePath") for file in files] if isinstance(files, list) else []
        paths = (*(change.path for change in self.changes), *named, *map(str, filter(None, moved)))
        return list(dict.fromkeys(map(self.absolute, paths)))

    @property
    def text(self) -> str:
        return "\n".join(words_of(part["content"]) for part in self.fields.get("content", ()) if "content" in part)

    def shown(self) -> ToolCall:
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

    def _change(self, diff: Json) -> FileChange:
        """Some agents send the whole file, others only the piece that is replaced."""
        path, old, new = self.directory / diff["path"], diff.get("oldText") or "", diff.get("newText") or ""
        current = None if self.is_over else diffs.current_text(path)
        if current and old and old in current:
            old, new = current, current.replace(old, new, -1 if self.arguments.get("replace_all") else 1)
        elif current and not old and current != new:
            old = current
        kind = "delete" if self.kind == "delete" else "update" if old or current == "" else "add"
        return FileChange.model_validate({"path": str(path), "kind": kind, "diff": diffs.unified(old, new)})


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


_MARKS = {"completed": "[x]", "in_progress": "[>]"}


@dataclass
class _Text:
    turn: str
    item: str
    thinking: bool
    message_id: str | None
    parts: TextBuffer = field(default_factory=TextBuffer)


class Conversation:
    """The protocol marks no end of a text: it is over when something else comes."""

    def __init__(self, emit: Emit, directory: Path, is_new: bool) -> None:
        self._emit = emit
        self._directory = directory
        self._numbers = itertools.count(1)
        self._text: _Text | None = None
        self._calls: dict[str, tuple[str, Call]] = {}  # unfinished ones, each with its turn
        self._cost = 0.0 if is_new else None  # a running total, which goes on across a resume

    def on_update(self, turn: str, update: Json, is_main_session: bool) -> None:
        """A sub-agent's tool calls are shown, since they change files and ask for approval; its text is not."""
        match kind := update["sessionUpdate"]:
            case "tool_call_update" if update["toolCallId"] not in self._calls and not update.get("title"):
                self._emit(events.Heartbeat())  # an afterthought about one that has ended
            case "tool_call" | "tool_call_update":
                self.on_call(turn, update)
            case "agent_message_chunk" | "agent_thought_chunk" if is_main_session:
                self._on_text(turn, update, thinking=kind == "agent_thought_chunk")
            case "plan" if is_main_session:
                self._on_plan(turn, update["entries"])
            case _:
                self._emit(events.Heartbeat())
        self.count_tokens(update)

    def on_call(self, turn: str, fields: Json, is_asked_about: bool = False) -> Call:
        item = fields["toolCallId"]
        turn, call = self._calls.setdefault(item, (turn, Call(self._directory)))
        call.update(fields)
        if not call.is_shown and (is_asked_about or call.is_over or call.is_described):
            call.is_shown = True
            self.finish_text()
            self._emit(events.ToolStarted(turn, item, call.shown()))
        if call.is_over:
            self._finish_call(item)
        else:
            self._emit(events.Heartbeat())
        return call

    def known_call(self, item: str) -> Call | None:
        return self._calls[item][1] if item in self._calls else None

    def finish(self) -> None:
        """The agent has answered the prompt. Not every agent reports the end of a call that was denied."""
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

    def count_tokens(self, message: Json) -> None:
        if not isinstance(usage := message.get("usage") or (message.get("_meta") or {}).get("usage"), dict):
            return
        read, written, thought, total = (
            count if isinstance(count := usage.get(f"{name}Tokens"), int) else 0
            for name in ("input", "output", "thought", "total")
        )
        # Agents differ in whether cached and thought tokens are part of the two main counts, but not of the total.
        apart = max(0, total - read - written)
        thought = min(thought, apart)
        if read or written:
            cost = 0.0 if self._cost else None  # an agent that reports a cost does so apart from its tokens
            used = Usage(input_tokens=read + apart - thought, output_tokens=written + thought, cost_usd=cost)
            self._emit(events.TokensUsed(used))

    def _on_text(self, turn: str, update: Json, thinking: bool) -> None:
        if not (words := words_of(update["content"])):
            return
        text, message_id = self._text, update.get("messageId")
        if not text or (text.turn, text.thinking, text.message_id) != (turn, thinking, message_id):
            self.finish_text()
            text = self._text = _Text(turn, f"text-{next(self._numbers)}", thinking, message_id)
        text.parts.append(words)
        self._emit(events.TextStreamed(turn, text.item, words, thinking))

    def _finish_call(self, item: str) -> None:
        turn, call = self._calls.pop(item)
        status = ToolStatus.FAILED if call.fields.get("status") == "failed" or call.exit_code() else ToolStatus.DONE
        status = ToolStatus.DENIED if call.is_denied else status
        self._emit(events.ToolFinished(turn, item, status, call.output(), call.exit_code(), call.changes))

    def _on_plan(self, turn: str, entries: list[Json]) -> None:
        self.finish_text()
        item, done = f"plan-{next(self._numbers)}", sum(entry.get("status") == "completed" for entry in entries)
        steps = "\n".join(f"{_MARKS.get(entry.get('status', ''), '[ ]')} {entry['content']}" for entry in entries)
        self._emit(events.ToolStarted(turn, item, ToolCall(name="Plan", subject=f"{done} of {len(entries)} done")))
        self._emit(events.ToolFinished(turn, item, ToolStatus.DONE, steps))
