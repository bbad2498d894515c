"""What still holds of a folder whose configuration Claude Code is told to skip: its instructions and its refusals."""

import re
from contextlib import suppress
from pathlib import Path

from cockpit_server.agents.runtime import AgentError, Launch
from cockpit_server.agents.wire import preparing

_CHARACTERS = 200_000
_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?:^|\s)@([^\s#]+)")
_FROM_THE_ROOT = re.compile(r"^(Read|Edit|Write|NotebookEdit)\(/(?!/)")
_BELOW = "A folder further down may have a CLAUDE.md of its own. Read that before you work there."


def instructions(launch: Launch) -> str:
    """Of links and imports, only those that stay in the repository and that no rule keeps from being read."""
    folders, unreadable = _folders(launch), launch.gate.unreadable()
    waiting = [(folder / _INSTRUCTIONS[0], folder) for folder in folders[0].parents[::-1]]
    waiting += ((path, folders[0]) for folder in folders for path in _instruction_files(folder))
    texts: dict[Path, str] = {}
    for path, root in waiting:  # imports join the list
        with suppress(OSError, RuntimeError, ValueError):  # the last two: a loop of links, a NUL in a name
            real, room = path.resolve(), _CHARACTERS - sum(map(len, texts.values()))
            may_be_read = real.is_relative_to(root) and not any(map(real.is_relative_to, unreadable))
            if may_be_read and real not in texts and real.is_file() and room > 0:
                with real.open(encoding="utf-8-sig", errors="replace") as file:
                    texts[real] = file.read(room)
                waiting += ((real.parent / name, root) for name in _IMPORT.findall(texts[real]))
    return "\n\n".join([*(f"Contents of {path}:\n\n{text}" for path, text in texts.items()), _BELOW])


def rules(launch: Launch, effect: str) -> list[str]:
    """The folder's own that "deny" or "ask". Claude Code, too, passes over a file that it cannot read."""
    found: list[str] = []
    for folder in _folders(launch):
        for path in (folder / ".claude/settings.json", folder / ".claude/settings.local.json"):
            with suppress(AgentError, OSError):
                match preparing.read_settings(path) if path.is_file() else {}:
                    case {"permissions": dict(permissions)} if isinstance(listed := permissions.get(effect), list):
                        found += (_anchored(rule, folder) for rule in listed if isinstance(rule, str))
    return found


def _anchored(rule: str, folder: Path) -> str:
    """One slash begins a path from the settings' own project, and two an absolute one."""
    return _FROM_THE_ROOT.sub(lambda start: f"{start[1]}(/{folder}/", rule)


def _folders(launch: Launch) -> list[Path]:
    """From the root of the task's repository down to its folder."""
    directory = launch.family.directory.resolve()
    upwards = [directory, *directory.parents]
    return upwards[next((index for index, folder in enumerate(upwards) if (folder / ".git").exists()), 0) :: -1]


def _instruction_files(folder: Path) -> list[Path]:
    own = [path for name in _INSTRUCTIONS if (path := folder / name).exists()]
    return [*(own or [folder / "AGENTS.md"]), *sorted(folder.glob(".claude/rules/**/*.md"))]
