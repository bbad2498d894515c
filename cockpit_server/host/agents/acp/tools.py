"""A tool call, put together from its updates, in Cockpit's words."""

import json
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.host.agents.acp.content import words_of
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.transcript import FileChange, ToolCall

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
