"""A tool call that only reads, searches or lists files."""

from collections.abc import Iterable
from pathlib import Path

from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType


def request(tool: str, path: Path) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action=f"{tool.lower()} {path.name or path}",
        detail=str(path),
        tool=tool,
        paths=[str(path)],
    )


def excluded_paths(searched: Path, unreadable: Iterable[Path]) -> list[Path]:
    """What a search must pass over. One of such a place itself was put to the gate under that name."""
    return [path for path in unreadable if path.is_relative_to(searched) and path != searched]


def skill_files(skill: str) -> Path:
    """A skill that is a single file may lie anywhere, and opens nothing around it."""
    path = Path(skill).resolve()
    return path.parent if path.name == "SKILL.md" else path
