"""Claude Code skips an untrusted folder's configuration. Its instructions and its deny and ask rules still apply."""

import re
from dataclasses import replace
from pathlib import Path

from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import diffs, startup

_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/rules/**/*.md")
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_FROM_THE_ROOT = re.compile(r"^(Read|Edit|Write|NotebookEdit)\(/(?!/)")
_BELOW = "A folder further down may have a CLAUDE.md of its own. Read that before you work there."


def instructions(launch: Launch) -> str:
    above = (folder / "CLAUDE.md" for folder in startup.repository_folders(launch)[0].parents[::-1])
    outer = (
        f"Contents of {path}:\n\n{diffs.current_text(path)}"
        for path in above
        if path.is_file() and not path.is_symlink()
    )
    inner = startup.with_instructions(replace(launch, system_prompt=""), _INSTRUCTIONS).system_prompt
    return "\n\n".join(filter(None, [*outer, inner, _BELOW]))


def rules(launch: Launch, effect: str) -> list[str]:
    """The folder's own rules with this effect, which is "deny" or "ask"."""
    found: list[str] = []
    for path in startup.in_repository(launch, _SETTINGS):
        match startup.readable_settings([path]):
            case [{"permissions": dict(permissions)}] if isinstance(listed := permissions.get(effect), list):
                found += (_anchored(rule, path.parents[1]) for rule in listed if isinstance(rule, str))
    return found


def _anchored(rule: str, project: Path) -> str:
    """One slash begins a path from the settings' own project, and two an absolute one."""
    return _FROM_THE_ROOT.sub(lambda start: f"{start[1]}(/{project}/", rule)
