"""Gemini CLI. Its requests have no arguments, so a tool is known by the id of its call, and a place by the title."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import tomlkit

from cockpit_server.host.agents.acp import ask_rules, requests
from cockpit_server.host.agents.acp.ask_rules import OwnRule
from cockpit_server.host.agents.acp.conversation import Call, Tool
from cockpit_server.host.agents.acp.quirks import Quirks, Start
from cockpit_server.host.agents.acp.requests import Understood
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.known.acp import GEMINI
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import diffs, startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import RequestContent, Sandbox
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, RUN, SEARCH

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
        return ask_rules.listed(sources, key, section)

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


_HARMLESS = ("list_background_processes", "read_background_output", "get_internal_docs")
_TOOLS = {
    **{name: Tool(name, is_harmless=True) for name in _HARMLESS},
    **dict.fromkeys(("write_file", "replace"), Tool(EDIT)),
    **dict.fromkeys(("read_file", "read_many_files"), Tool(READ)),
    "run_shell_command": Tool(RUN, "dir_path"),
    "grep_search": Tool(SEARCH, "dir_path"),
    "glob": Tool(FIND, "dir_path"),
    "list_directory": Tool(LIST, "dir_path"),
    "web_fetch": Tool("Fetch"),
    "google_web_search": Tool(SEARCH),
    "activate_skill": Tool("Skill", is_harmless=True),
    "exit_plan_mode": Tool(PLAN),
}
_VARIABLE = re.compile(r"""^(?:export )?(\w+) *= *["']?([^"'\r\n#]*)""", re.MULTILINE)


def _home(launch: Launch) -> Path:
    return Path(launch.family.environment.get("GEMINI_CLI_HOME") or startup.home_of(launch), ".gemini")


def _settings(launch: Launch) -> tuple[list[Json], list[Json]]:
    """Those that Gemini goes by, and those that it skips."""
    users = startup.readable_settings([_home(launch) / "settings.json"])
    folders = startup.readable_settings([launch.family.directory / ".gemini/settings.json"])
    return ([*users, *folders], []) if launch.trusts_folder else (users, folders)


async def _prepare(launch: Launch) -> Start:
    home = _home(launch)
    rules = users_rules(home, *_settings(launch))
    policy = startup.save(launch.scratch / "policy/cockpit.toml", tomlkit.dumps(asking(rules)))
    folders = [f"--include-directories={folder}" for folder in launch.extra_folders]
    environment = {"GEMINI_CLI_TRUST_WORKSPACE": str(launch.trusts_folder).lower()}
    if not launch.trusts_folder and (home / ".env").is_file():  # it would skip the user's too, and often their key
        variables = _VARIABLE.findall((home / ".env").read_text(encoding="utf-8-sig", errors="replace"))
        environment |= {
            name: value.strip() for name, value in variables if name not in {**launch.family.environment, **environment}
        }
    return Start(
        # On a machine with a system policy, it ignores the first of these two.
        ["--acp", "--approval-mode=default", f"--admin-policy={policy}", f"--policy={policy}", *folders],
        environment,
        own_rules=list(_own_rules(rules)),
        own_folders=[home / "tmp", home / "skills", home / "extensions", home.parent / ".agents/skills"],
    )


def _own_rules(rules: list[Json]) -> Iterator[OwnRule]:
    """Gemini does not show the arguments that a regular expression is for, so such a rule asks about the whole tool."""

    def several(value: str | list[str]) -> list[str]:
        return [value] if isinstance(value, str) else value

    for rule in reversed(rules):
        asks, is_unknown = rule.get("decision") == "ask_user", rule.keys() & {"argsPattern", "commandRegex"}
        if "default" not in rule.get("modes", ["default"]) or (is_unknown and not asks):
            continue
        for name in several(rule.get("toolName", "*")):
            tool = _TOOLS[name].name if name in _TOOLS else name
            tool = f"mcp__{rule['mcpName']}__{name}" if "mcpName" in rule else tool
            for subject in several(rule.get("commandPrefix", "*")):
                yield OwnRule(tool, "**" if is_unknown else subject, asks, is_default=bool(is_unknown))


def _place(call: Call, tool: Tool) -> str | None:
    """None where a title is cut short, or may hold the model's own words in that position."""
    if tool.name == RUN:
        return (
            found[1] if (found := re.match(r"\[in (.*?)\](?: \(| \[background\]$|$)", call.text, re.DOTALL)) else None
        )
    place = call.title if tool.name == LIST else call.title.partition(" within ")[2]
    is_whole = "..." not in place and " within " not in place and (call.directory / place).exists()
    return place if place and is_whole else None


class GeminiRuntime(AcpRuntime):
    quirks = Quirks(
        GEMINI,
        _prepare,
        instructions=("GEMINI.md",),
        asking_mode="default",
        lost_session="Invalid session identifier|No previous sessions",
        embeds_history=False,  # it would put it after the prompt
    )

    def tool_of(self, call: Call) -> Tool:
        if mcp := (call.fields.get("_meta") or {}).get("gemini-cli", {}).get("mcp"):
            return requests.mcp_tool(mcp["server_name"], mcp["tool_name"])
        name = re.split("__|-", call.fields["toolCallId"])[0]
        return _TOOLS.get(name) or (Tool(name) if call.kind == "other" else super().tool_of(call))

    def understand(self, call: Call, options: list[Json]) -> Understood:
        tool = self.tool_of(call)
        if tool.place and (place := _place(call, tool)):
            call.update({"rawInput": {tool.place: place}})
        content, reply = super().understand(call, options)
        if tool.name == PLAN:
            content.detail = diffs.current_text(Path(call.title.partition(": ")[2])) or content.detail
        # Only a request to widen its sandbox comes without a lasting choice, unless the settings forbid those.
        if tool.name == RUN and not any(option.get("kind") == "allow_always" for option in options):
            is_sandboxed = any(one.get("security", {}).get("toolSandboxing") for one in _settings(self.launch)[0])
            content.sandbox = Sandbox.MAY_LEAVE if is_sandboxed else None
        return content, reply

    def is_harmless(self, call: Call, content: RequestContent) -> bool:
        """Gemini itself keeps a listing inside its folders, so only a rule needs to know which is meant."""
        return (content.tool == LIST and not content.paths) or super().is_harmless(call, content)
