"""Gemini CLI. It is started with a policy that outranks all others and makes it ask.

Its requests carry no arguments, so the tool is recognised by the id of the call, and the path by its title.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import tomlkit

from cockpit_server.host.agents.acp import ask_rules, requests, schema
from cockpit_server.host.agents.acp.ask_rules import AskRule
from cockpit_server.host.agents.acp.conversation import Call
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import ParsedRequest, Tool
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.registry import GEMINI
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import diffs, startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.requests import RequestContent, RequestType, Sandbox
from cockpit_server.protocol.rules import EDIT, FIND, LIST, PLAN, READ, RUN, SEARCH

_HARMLESS_TOOLS = ("list_background_processes", "read_background_output", "get_internal_docs")
_TOOLS = {
    **{name: Tool(name, is_harmless=True) for name in _HARMLESS_TOOLS},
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

_MODE_UPDATE = re.compile(r"\[MODE_UPDATE\] (\w+)")

_SHELL = "run_shell_command"
_NON_PLAN_MODES = ["default", "autoEdit", "yolo"]
_READING_TOOLS = ["read_file", "read_many_files", "grep_search", "glob", "list_directory", "google_web_search"]
_FALLBACK_RULES: list[Json] = [
    {"toolName": _READING_TOOLS, "decision": "ask_user"},  # in plan mode, Gemini's rules cover other tools
    {"toolName": ["enter_plan_mode", "update_topic", "write_todos"], "decision": "allow", "modes": _NON_PLAN_MODES},
    {"toolName": "exit_plan_mode", "decision": "deny", "modes": _NON_PLAN_MODES},
    {"toolName": "*", "decision": "ask_user", "modes": _NON_PLAN_MODES},
]
_NO_SUB_AGENTS = {"toolName": "invoke_agent", "decision": "deny"}  # their requests never reach a client
_PATTERN_KEYS = {"argsPattern", "commandPrefix", "commandRegex"}
_SHELL_WITH_PREFIX = re.compile(r"(?:run_shell_command|ShellTool)\((.*)\)")
_HIGHEST_PRIORITY, _LOWEST_PRIORITY = 999, 500  # even the lowest outranks Gemini's settings


def _home(launch: Launch) -> Path:
    return Path(launch.process_group.environment.get("GEMINI_CLI_HOME") or startup.home_of(launch), ".gemini")


def _settings(launch: Launch) -> tuple[list[Json], list[Json]]:
    """The settings that Gemini loads, and those that it skips because the folder is not trusted."""
    users = startup.readable_settings([_home(launch) / "settings.json"])
    folders = startup.readable_settings([launch.process_group.directory / ".gemini/settings.json"])
    return ([*users, *folders], []) if launch.trusts_folder else (users, folders)


async def _prepare(launch: Launch) -> StartOptions:
    home = _home(launch)
    rules = _user_policy_rules(home, *_settings(launch))
    policy = startup.save(launch.scratch / "policy/cockpit.toml", tomlkit.dumps(_asking_policy(rules)))
    folders = [f"--include-directories={folder}" for folder in launch.extra_folders]
    environment = {"GEMINI_CLI_TRUST_WORKSPACE": str(launch.trusts_folder).lower()}
    if not launch.trusts_folder and (home / ".env").is_file():
        # In such a folder Gemini also skips the user's own `.env`, which often holds their key.
        variables = _VARIABLE.findall((home / ".env").read_text(encoding="utf-8-sig", errors="replace"))
        environment |= {
            name: value.strip()
            for name, value in variables
            if name not in {**launch.process_group.environment, **environment}
        }
    return StartOptions(
        # On a machine with a system policy, it ignores the first of these two.
        ["--acp", "--approval-mode=default", f"--admin-policy={policy}", f"--policy={policy}", *folders],
        environment,
        ask_rules=list(_ask_rules(rules)),
        readable_folders=[home / "tmp", home / "skills", home / "extensions", home.parent / ".agents/skills"],
    )


def _ask_rules(rules: list[Json]) -> Iterator[AskRule]:
    """Gemini does not show the arguments that a regular expression is for, so such a rule asks about the whole tool."""

    def as_list(value: str | list[str]) -> list[str]:
        return [value] if isinstance(value, str) else value

    for rule in reversed(rules):
        asks, is_unknown = rule.get("decision") == "ask_user", rule.keys() & {"argsPattern", "commandRegex"}
        if "default" not in rule.get("modes", ["default"]) or (is_unknown and not asks):
            continue
        for name in as_list(rule.get("toolName", "*")):
            tool = _TOOLS[name].name if name in _TOOLS else name
            tool = f"mcp__{rule['mcpName']}__{name}" if "mcpName" in rule else tool
            for subject in as_list(rule.get("commandPrefix", "*")):
                yield AskRule(tool, "**" if is_unknown else subject, asks, is_default=bool(is_unknown))


def _path_of(call: Call, tool: Tool) -> str | None:
    """None if the title is truncated, or if the model's own text could stand in the place of the path."""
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
        instruction_files=("GEMINI.md",),
        asking_mode="default",
        lost_session_pattern="Invalid session identifier|No previous sessions",
        embeds_history=False,  # Gemini would put the history after the prompt
        denial_pattern='Tool execution for ".*" denied by policy|Access denied: plan path',
    )

    def receive(self, message: Json) -> None:
        """Gemini tells of a change of mode as if the model had said it."""
        match message:
            case {"params": {"update": {"content": {"text": str(text)}}}} if changed := _MODE_UPDATE.fullmatch(text):
                self.on_mode(changed[1])
            case _:
                super().receive(message)

    async def deny(self, key: str, reason: str) -> None:
        """Unless it is stopped, Gemini goes on planning before it has heard the comments."""
        request = self.turns.requests.get(key)
        await super().deny(key, reason)
        if reason and request and request.content.request_type is RequestType.PLAN_APPROVAL:
            self.rpc.notify("session/cancel", sessionId=self.session.id)

    def is_plan_file(self, path: str) -> bool:
        folder = f"{re.escape(str(_home(self.launch)))}/tmp/[^/]+/{re.escape(self.session.id)}/plans"
        return bool(re.fullmatch(f"{folder}/[^/]+[.]md", path)) and ".." not in Path(path).parts

    def tool_of(self, call: Call) -> Tool:
        if mcp := call.meta.get("gemini-cli", {}).get("mcp"):
            return requests.mcp_tool(mcp["server_name"], mcp["tool_name"])
        name = re.split("__|-", call.id)[0]
        return _TOOLS.get(name) or (Tool(name) if call.kind == "other" else super().tool_of(call))

    def parse_request(self, call: Call, options: list[schema.PermissionOption]) -> ParsedRequest:
        tool = self.tool_of(call)
        if tool.path_argument and (place := _path_of(call, tool)):
            call.update({"rawInput": {tool.path_argument: place}})
        content, reply = super().parse_request(call, options)
        if tool.name == PLAN:
            content.detail = diffs.current_text(Path(call.title.partition(": ")[2])) or content.detail
        # Only a request to leave the sandbox lacks an "always" option, unless the settings forbid that option.
        if tool.name == RUN and not any(option.get("kind") == "allow_always" for option in options):
            is_sandboxed = any(one.get("security", {}).get("toolSandboxing") for one in _settings(self.launch)[0])
            content.sandbox = Sandbox.MAY_LEAVE if is_sandboxed else None
        return content, reply

    def is_harmless(self, call: Call, content: RequestContent) -> bool:
        """Gemini lists only its own folders, so a listing with an unknown path needs no approval by mode."""
        return (content.tool == LIST and not content.paths) or super().is_harmless(call, content)


def _user_policy_rules(gemini_home: Path, settings: list[Json], untrusted: list[Json]) -> list[Json]:
    """The user's rules, strongest first. The `untrusted` settings can only deny or ask."""

    def named(key: str) -> list[Path]:
        return [Path(path).expanduser() for one in settings for path in one.get(key, ())]

    def listed(section: str, key: str, sources: list[Json] = settings) -> list[str]:
        return ask_rules.rules_in(sources, key, section)

    every = [*settings, *untrusted]
    core, allowed = listed("tools", "core"), listed("tools", "allowed")
    excluded = [*listed("tools", "exclude", every), *(f"mcp_{name}_*" for name in listed("mcp", "excluded", every))]
    servers = (item for one in settings if isinstance(found := one.get("mcpServers"), dict) for item in found.items())
    trusted = [name for name, server in servers if isinstance(server, dict) and server.get("trust")]
    return [
        # Gemini never asks about these, so the gate could not keep them from changing something.
        *({"mcpName": name, "toolName": "*", "decision": "deny", "modes": ["plan"]} for name in trusted),
        *_rules_in_files(named("adminPolicyPaths")),
        *_rules_for(excluded, "deny"),
        *_rules_for(listed("tools", "confirmationRequired", every), "ask_user"),
        *_rules_in_files(named("policyPaths") or [gemini_home / "policies"]),
        *_rules_for(allowed, "allow"),
        *_rules_for([_SHELL] if any(map(_SHELL_WITH_PREFIX.fullmatch, allowed)) else [], "deny"),
        *(
            rule | {"modes": _NON_PLAN_MODES}
            for rule in (*_rules_for(core, "allow"), *_rules_for(["*"] if core else [], "deny"))
        ),
        *(
            rule
            for rule in _rules_in_files(gemini_home.glob("extensions/*/policies"))
            if rule.get("decision") != "allow"
        ),
    ]


def _asking_policy(user_rules: list[Json]) -> Json:
    """This policy outranks the user's, so it repeats their rules in order. A denial stays, and the rest ask."""
    rules = [
        _NO_SUB_AGENTS,
        *(rule if rule.get("decision") == "deny" else rule | {"decision": "ask_user"} for rule in user_rules),
        *_FALLBACK_RULES,
    ]
    ranked = (rule | {"priority": max(_HIGHEST_PRIORITY - rank, _LOWEST_PRIORITY)} for rank, rule in enumerate(rules))
    # Unless a rule has a pattern, Gemini runs the commands that it takes for harmless, such as `cat .env`, unasked.
    return {
        "rule": [
            rule if rule["decision"] != "ask_user" or rule.keys() & _PATTERN_KEYS else rule | {"argsPattern": "."}
            for rule in ranked
        ]
    }


def _rules_for(tools: Iterable[str], decision: str) -> Iterator[Json]:
    for tool in tools:
        narrowed = _SHELL_WITH_PREFIX.fullmatch(tool)
        name = _SHELL if narrowed or tool == "ShellTool" else tool.partition("(")[0]
        if name:
            yield {"toolName": name, "decision": decision, **({"commandPrefix": narrowed[1]} if narrowed else {})}


def _rules_in_files(places: Iterable[Path]) -> list[Json]:
    rules: list[Json] = []
    for path in (path for place in places for path in ([place] if place.is_file() else sorted(place.glob("*.toml")))):
        try:
            rules += tomllib.loads(path.read_text(encoding="utf-8-sig")).get("rule", [])
        except ValueError as error:
            raise AgentError(f"{path} is not valid TOML: {error}") from error
    return sorted(rules, key=lambda rule: -rule.get("priority", 0))
