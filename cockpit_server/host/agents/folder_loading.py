"""What each agent loads from the folder that it works in, and where it keeps its own trust in folders."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from cockpit_server.host.agents import registry
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.startup import parse_settings

Environment = Mapping[str, str]
_FIRST_BYTES = 8192
_SESSION_FIELD = re.compile(rb'"(timestamp|cwd|originator)":("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class Loading:
    """`names` are files and folders, in the working folder or between it and the repository's root."""

    names: tuple[str, ...] = ()
    below: tuple[str, ...] = ()  # those that it also takes from any folder that it comes to work in
    above: tuple[str, ...] = ()  # those that it also looks for above the repository
    from_main_checkout: tuple[str, ...] = ()  # those that a worktree also takes from there
    # What the user has told the agent about a folder, given the top of its checkout. None if nothing.
    verdict: Callable[[Environment, Path, Path | None], bool | None] = lambda *_: None
    # For an agent that trusted each folder in which Cockpit ran it: where and when that was, by its own records.
    sessions_of_cockpit: Callable[[Environment], Iterator[tuple[Path, datetime]]] | None = None


def user_home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def _claude_verdict(environment: Environment, folder: Path, top: Path | None) -> bool | None:
    """`false` only says that its question has not been answered yet."""
    file = Path(environment.get(registry.CLAUDE_HOME.variable) or user_home(environment), ".claude.json")
    projects = _table(_read(file), "projects")
    accepted = (_table(projects, str(each)).get("hasTrustDialogAccepted") for each in _upwards(folder, top))
    return any(answer is True for answer in accepted) or None


def _codex_verdict(environment: Environment, folder: Path, top: Path | None) -> bool | None:
    projects = _table(_read(registry.CODEX_HOME.find(environment) / "config.toml"), "projects")
    levels = {path: str(_table(projects, path).get("trust_level")) for path in projects}
    verdicts = {path: {"trusted": True, "untrusted": False}.get(level) for path, level in levels.items()}
    return _nearest(verdicts, _upwards(folder, top or folder))


def _codex_sessions(environment: Environment) -> Iterator[tuple[Path, datetime]]:
    for path in registry.CODEX_HOME.find(environment).glob("*sessions/**/rollout-*.jsonl"):
        with suppress(OSError, ValueError, KeyError), path.open("rb") as file:
            found = reversed(_SESSION_FIELD.findall(file.readline(_FIRST_BYTES)))
            fields = {name: json.loads(value) for name, value in found}
            if fields[b"originator"] == "cockpit":
                yield Path(fields[b"cwd"]), datetime.fromisoformat(fields[b"timestamp"]).astimezone()


def _pi_verdict(environment: Environment, folder: Path, _: Path | None) -> bool | None:
    given = environment.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    home = user_home(environment) / given.removeprefix("~/")
    saved = _nearest(_read(home / "trust.json"), _upwards(folder))
    default = str(_read(home / "settings.json").get("defaultProjectTrust"))
    return {"always": True, "never": False}.get(default) if saved is None else saved


def _gemini_verdict(environment: Environment, folder: Path, _: Path | None) -> bool | None:
    forced = {"true": True, "false": False}.get(environment.get("GEMINI_CLI_TRUST_WORKSPACE", ""))
    if environment.get("GEMINI_RESTRICTED_MODE") == "true" or forced is False:
        return False
    home = Path(environment.get("GEMINI_CLI_HOME") or user_home(environment), ".gemini")
    return forced or _listed(environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), home, folder)


def _qwen_verdict(environment: Environment, folder: Path, _: Path | None) -> bool | None:
    assert registry.QWEN.home
    return _listed(environment.get("QWEN_CODE_TRUSTED_FOLDERS_PATH"), registry.QWEN.home.find(environment), folder)


def _listed(file: str | None, home: Path, folder: Path) -> bool | None:
    rules = _read(Path(file or home / "trustedFolders.json"))
    verdicts = {str(Path(path).parent): True for path, rule in rules.items() if rule == "TRUST_PARENT"}
    verdicts |= {path: rule in ("TRUST_FOLDER", "TRUST_PARENT") for path, rule in rules.items()}
    return _nearest(verdicts, _upwards(folder))


def _grok_verdict(environment: Environment, folder: Path, top: Path | None) -> bool | None:
    assert registry.GROK.home
    folders = _table(_read(registry.GROK.home.find(environment) / "trusted_folders.toml"), "folders")
    return _nearest({path: _table(folders, path).get("trusted") for path in folders}, _upwards(folder, top))


def _upwards(folder: Path, top: Path | None = None) -> list[Path]:
    return [each for each in (folder, *folder.parents) if top is None or each.is_relative_to(top)]


def _nearest(verdicts: Mapping[str, object], folders: list[Path]) -> bool | None:
    real = {os.path.realpath(path): verdict for path, verdict in verdicts.items() if re.fullmatch("/[^\0]*", path)}
    return next((found for folder in folders if isinstance(found := real.get(str(folder)), bool)), None)


def _read(path: Path) -> dict[str, Any]:
    """The agent itself says what is wrong with a file of its own."""
    with suppress(OSError, ValueError, AgentError):
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            return tomllib.loads(text)
        with suppress(ValueError):  # far quicker, and Claude Code's file grows to megabytes
            return parsed if isinstance(parsed := json.loads(text), dict) else {}
        return parse_settings(text, str(path))
    return {}


def _table(within: Mapping[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := within.get(key), dict) else {}


LOADING = {
    "claude": Loading(
        (".claude", ".mcp.json"),
        below=(".claude/skills", ".claude/commands", ".claude/agents"),
        above=(".mcp.json",),
        from_main_checkout=(".claude/settings.local.json", ".claude/skills", ".claude/commands", ".claude/agents"),
        verdict=_claude_verdict,
    ),
    "codex": Loading(
        (".codex", ".agents/plugins"),
        from_main_checkout=(".codex",),
        verdict=_codex_verdict,
        sessions_of_cockpit=_codex_sessions,
    ),
    "pi": Loading((".pi",), verdict=_pi_verdict),
    "grok": Loading((".grok", ".claude", ".cursor", ".agents", ".mcp.json", ".envrc"), verdict=_grok_verdict),
    "opencode": Loading((".opencode", "opencode.json", "opencode.jsonc", ".claude/skills", ".agents/skills")),
    "gemini": Loading((".gemini", ".agents/skills", ".env"), above=(".gemini/.env", ".env"), verdict=_gemini_verdict),
    "qwen": Loading(
        (".qwen", ".agents/skills", ".mcp.json", ".lsp.json", ".env"),
        above=(".qwen/.env", ".env"),
        verdict=_qwen_verdict,
    ),
    "cursor": Loading((".cursor", ".claude")),
    "qoder": Loading((".qoder", ".agents/skills", ".mcp.json", ".env"), below=(".qoder/skills",)),
    "muse": Loading((".muse", ".mcp.json")),
    "antigravity": Loading((".agents", ".agent", ".gemini")),
}
