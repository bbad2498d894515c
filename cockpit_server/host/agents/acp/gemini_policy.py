"""A policy for one run of Gemini CLI, which outranks all others.

So it repeats their rules in their order: one that denies as it is, and any other as a question.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

from cockpit_server.host.agents.acp import own_rules
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.process import Json

_SHELL = "run_shell_command"
_WORKING = ["default", "autoEdit", "yolo"]
_LOOKING = ["read_file", "read_many_files", "grep_search", "glob", "list_directory", "google_web_search"]
_LAST: list[Json] = [
    {"toolName": _LOOKING, "decision": "ask_user"},  # while it plans, its own rules deny or ask about the rest
    {"toolName": ["enter_plan_mode", "update_topic", "write_todos"], "decision": "allow", "modes": _WORKING},
    {"toolName": "exit_plan_mode", "decision": "deny", "modes": _WORKING},
    {"toolName": "*", "decision": "ask_user", "modes": _WORKING},
]
_NO_SUB_AGENTS = {"toolName": "invoke_agent", "decision": "deny"}  # their requests never reach a client
_NARROWING = {"argsPattern", "commandPrefix", "commandRegex"}
_NARROWED_SHELL = re.compile(r"(?:run_shell_command|ShellTool)\((.*)\)")
_HIGHEST, _ABOVE_SETTINGS = 999, 500


def users_rules(gemini_home: Path, settings: list[Json], untrusted: list[Json]) -> list[Json]:
    """The strongest first. The `untrusted` settings only deny."""

    def named(key: str) -> list[Path]:
        return [Path(path).expanduser() for one in settings for path in one.get(key, ())]

    def listed(section: str, key: str, sources: list[Json] = settings) -> list[str]:
        return own_rules.listed(sources, key, section)

    every = [*settings, *untrusted]
    core, allowed = listed("tools", "core"), listed("tools", "allowed")
    excluded = [*listed("tools", "exclude", every), *(f"mcp_{name}_*" for name in listed("mcp", "excluded", every))]
    return [
        *_in_files(named("adminPolicyPaths")),
        *_about(excluded, "deny"),
        *_about(listed("tools", "confirmationRequired", every), "ask_user"),
        *_in_files(named("policyPaths") or [gemini_home / "policies"]),
        *_about(allowed, "allow"),
        *_about([_SHELL] if any(map(_NARROWED_SHELL.fullmatch, allowed)) else [], "deny"),
        *(rule | {"modes": _WORKING} for rule in (*_about(core, "allow"), *_about(["*"] if core else [], "deny"))),
        *(rule for rule in _in_files(gemini_home.glob("extensions/*/policies")) if rule.get("decision") != "allow"),
    ]


def asking(users: list[Json]) -> Json:
    rules = [
        _NO_SUB_AGENTS,
        *(rule if rule.get("decision") == "deny" else rule | {"decision": "ask_user"} for rule in users),
        *_LAST,
    ]
    ranked = (rule | {"priority": max(_HIGHEST - rank, _ABOVE_SETTINGS)} for rank, rule in enumerate(rules))
    # Unless a rule has a pattern, Gemini runs the commands that it takes for harmless, such as `cat .env`, unasked.
    return {
        "rule": [
            rule if rule["decision"] != "ask_user" or rule.keys() & _NARROWING else rule | {"argsPattern": "."}
            for rule in ranked
        ]
    }


def _about(tools: Iterable[str], decision: str) -> Iterator[Json]:
    for tool in tools:
        narrowed = _NARROWED_SHELL.fullmatch(tool)
        name = _SHELL if narrowed or tool == "ShellTool" else tool.partition("(")[0]
        if name:
            yield {"toolName": name, "decision": decision, **({"commandPrefix": narrowed[1]} if narrowed else {})}


def _in_files(places: Iterable[Path]) -> list[Json]:
    rules: list[Json] = []
    for path in (path for place in places for path in ([place] if place.is_file() else sorted(place.glob("*.toml")))):
        try:
            rules += tomllib.loads(path.read_text(encoding="utf-8-sig")).get("rule", [])
        except ValueError as error:
            raise AgentError(f"{path} is not valid TOML: {error}") from error
    return sorted(rules, key=lambda rule: -rule.get("priority", 0))
