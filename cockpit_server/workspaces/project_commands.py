"""The slash commands and skills that a project defines. They are read from its files, so nothing in it runs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.text import one_line

MOST_FILES = 500  # in one folder
_HEAD_CHARACTERS = 8_000
_DESCRIPTION_CHARACTERS = 200
_SKILL = "*/SKILL.md"
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class _Source(NamedTuple):
    folder: str
    pattern: str
    prefix: str = ""
    separator: str = ":"  # between the name of a subfolder and that of a command in it


# Gemini CLI is missing because it runs a project's commands only in its own interface.
_SOURCES = {
    "claude": [_Source(".claude/commands", "**/*.md"), _Source(".claude/skills", _SKILL)],
    "qwen": [_Source(".qwen/commands", "**/*.md"), _Source(".qwen/commands", "**/*.toml")],
    "opencode": [_Source(f".opencode/{name}", "**/*.md", separator="/") for name in ("command", "commands")],
    "pi": [_Source(".pi/prompts", "*.md"), *(_Source(f"{it}/skills", _SKILL, "skill:") for it in (".pi", ".agents"))],
}


def find(agent_type: str, directory: Path) -> list[AgentCommand]:
    """Those of the folder, and then of the folders above it in its repository."""
    above = [directory, *directory.parents]
    depth = next((index for index, folder in enumerate(above) if (folder / ".git").exists()), 0)
    sources = _SOURCES.get(agent_type, [])
    return [command for folder in above[: depth + 1] for source in sources for command in _read(folder, source)]


def _read(project: Path, source: _Source) -> Iterator[AgentCommand]:
    folder = project / source.folder
    for path in sorted(filter(Path.is_file, islice(folder.glob(source.pattern), MOST_FILES))):
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_CHARACTERS)
            name = source.separator.join(path.relative_to(folder).with_suffix("").parts)
            if source.pattern == _SKILL:
                name = _field(head, "name") or path.parent.name
            if name.isprintable() and _field(head, "user-invocable") != "false":
                description = _field(head, "description") or _FRONT_MATTER.sub("", head).strip().partition("\n")[0]
                yield AgentCommand(
                    name=source.prefix + name,
                    description=one_line(description, _DESCRIPTION_CHARACTERS),
                    hint=_field(head, "argument-hint"),
                )


def _field(head: str, name: str) -> str:
    """A field of YAML front matter or of TOML. Agents accept much that a strict parser of either would not."""
    found = re.search(rf"^{name} *[:=] *(?:[>|]-?\n\s*)?(.*)", head, re.MULTILINE)
    return found[1].strip().strip("\"'") if found else ""
