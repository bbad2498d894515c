"""Converts Pi's tool calls to Cockpit's, with the diff of an edit."""

import json
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from cockpit_server.host.agents.pi import messages
from cockpit_server.host.agents.wire import diffs
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.transcript import FileChange, ToolCall

# A verb, and the argument that names what it acts on.
_VERBS = {
    "bash": ("Run", "command"),
    "read": ("Read", "path"),
    "write": ("Write", "path"),
    "edit": ("Edit", "path"),
    "find": ("Find", "pattern"),
    "grep": ("Search", "pattern"),
    "ls": ("List", "path"),
    "question": ("Ask", ""),
}
_UNUSUAL_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def tool_call(name: str, arguments: Json, process_group: ProcessGroup) -> ToolCall:
    verb, subject_argument = _VERBS.get(name, (name, ""))
    change = proposed_change(name, arguments, process_group)
    needs_no_input = change or not arguments.keys() - {subject_argument}
    return ToolCall(
        name=verb,
        subject=change.path if change else str(arguments.get(subject_argument, "")),
        input="" if needs_no_input else json.dumps(arguments, ensure_ascii=False),
        changes=[change] if change else [],
    )


def proposed_change(name: str, arguments: Json, process_group: ProcessGroup) -> FileChange | None:
    """Pi sends no diff before an edit, so it is worked out from the file."""
    match name, arguments:
        case "write", {"path": str(written), "content": str(after)}:
            path = _locate(written, process_group)
            before = diffs.current_text(path) or ""
        case "edit", {"path": str(written), "edits": list(edits)}:
            path = _locate(written, process_group)
            before, after = _edited(diffs.current_text(path) or "", edits)
        case _:
            return None
    return FileChange(
        path=str(path), kind="update" if os.path.lexists(path) else "add", diff=diffs.unified(before, after)
    )


def applied_change(proposed: FileChange, result: messages.ToolResult) -> FileChange:
    _, mark, hunks = str((result.get("details") or {}).get("patch")).partition("\n@@")
    return proposed.model_copy(update={"diff": f"@@{hunks}"}) if mark else proposed


def full_output(ended: messages.ToolEnd) -> Path | None:
    """The file that holds all that a command printed, where that was too much for the model."""
    path = ((ended.get("result") or {}).get("details") or {}).get("fullOutputPath")
    return Path(path).resolve() if path else None


def resolve_read_path(written: str, process_group: ProcessGroup) -> Path:
    """Where a name is missing, Pi tries the spellings that macOS gives it."""
    path = _locate(written, process_group)
    if not os.path.lexists(path) and os.path.isdir(path.parent):  # noqa: PTH112 - it raises for no name
        with suppress(OSError):
            return next((other for other in path.parent.iterdir() if _plain(other.name) == _plain(path.name)), path)
    return path


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", _UNUSUAL_SPACES.sub(" ", name).replace("\u2019", "'"))


def _edited(before: str, edits: list[Json]) -> tuple[str, str]:
    pairs = [(str(edit.get("oldText", "")), str(edit.get("newText", ""))) for edit in edits if isinstance(edit, dict)]
    if not all(old and old in before for old, _ in pairs):  # Pi may yet find them, as it is lenient about spacing
        return "\n".join(old for old, _ in pairs), "\n".join(new for _, new in pairs)
    after = before
    for start, old, new in sorted(((before.index(old), old, new) for old, new in pairs), reverse=True):
        after = after[:start] + new + after[start + len(old) :]
    return before, after


def _locate(written: str, process_group: ProcessGroup) -> Path:
    """Resolve a path in the way that Pi does."""
    path = written.removeprefix("@")
    if path == "~" or path.startswith("~/"):
        path = f"{process_group.environment.get('HOME') or Path.home()}{path[1:]}"
    return Path(os.path.normpath(process_group.directory / _UNUSUAL_SPACES.sub(" ", path)))
