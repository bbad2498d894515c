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
    """The unreadable paths below `searched`, which a search must skip. The gate has already checked `searched`."""
    return [path for path in unreadable if path.is_relative_to(searched) and path != searched]


def skill_files(skill: str) -> Path:
    """The path that may be read for a skill: its folder, or only its file if the skill has no folder of its own."""
    path = Path(skill).resolve()
    return path.parent if path.name == "SKILL.md" else path
