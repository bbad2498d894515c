"""File changes as unified hunks without file headers."""

import difflib
from itertools import islice
from pathlib import Path

from cockpit_server.protocol import limits
from cockpit_server.protocol.transcript import FileChange


def unified(before: str, after: str) -> str:
    hunks = islice(difflib.unified_diff(_lines(before), _lines(after), lineterm=""), 2, None)
    return "".join(f"{line}\n" for line in hunks)


def summary(changes: list[FileChange]) -> str:
    """Completes "<task> wants to …"."""
    if len(changes) != 1:
        return f"edit {len(changes)} files" if changes else "edit files"
    verb = {"add": "create", "update": "edit", "delete": "delete"}[changes[0].kind]
    return f"{verb} {changes[0].path.rpartition('/')[2]}"


def current_text(path: Path) -> str | None:
    """None where there is no file. Empty where reading would be slow or might block."""
    try:
        is_small = path.stat().st_size <= limits.MIB and path.is_file()
        return path.read_text(encoding="utf-8", errors="replace") if is_small else ""
    except (OSError, ValueError):
        return None


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
