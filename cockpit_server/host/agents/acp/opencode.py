"""OpenCode. Left alone, it asks about nothing, so each rule that allows a tool is followed by one that asks."""

import json
import re
import secrets
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from cockpit_server.host.agents.acp import requests
from cockpit_server.host.agents.acp.ask_rules import OwnRule
from cockpit_server.host.agents.acp.conversation import Call, Tool
from cockpit_server.host.agents.acp.quirks import Quirks, Start
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.known.acp import OPENCODE
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import RequestId
from cockpit_server.host.agents.wire.startup import first_start_lock
from cockpit_server.host.agents.wire.turns import Allowed, UserResponse
from cockpit_server.protocol.rules import EDIT, FIND, READ, RUN, SEARCH

_Rule = tuple[str, str, str]  # patterns for a tool and for what it acts on, and an action

_TOOLS = {
    "bash": Tool(RUN, "workdir"),
    "edit": Tool(EDIT, "filePath"),
    "read": Tool(READ, "filePath"),
    "lsp": Tool(READ, "filePath"),
    "grep": Tool(SEARCH, "path"),
    "glob": Tool(FIND, "path"),
    "webfetch": Tool("Fetch"),
    "websearch": Tool(SEARCH),
    "skill": Tool("Skill", is_harmless=True),
}
_SECRETS = [
    OwnRule(READ, name, name != "*.env.example", is_default=True) for name in ("*.env", "*.env.*", "*.env.example")
]
_CONFIG_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_NAMES_PLUGINS = re.compile(r'"plugins?"(?!\s*:\s*\[\s*\])|\\u00[67]')  # a letter may be escaped
_OVERLAY = "OPENCODE_CONFIG_CONTENT"
_ALLOWED = "allowed"
# OpenCode asks about the programs in a command, and so not at all about one such as `> file`.
_GATE = """#!/bin/sh
for last do :; done
for allowed in {folder}/*; do
    if printf %s "$last" | cmp -s - "$allowed" && rm "$allowed"; then exec {shell} "$@"; fi
done
echo 'This was not run, because nobody was asked about it. Begin the command with "true;".' >&2
exit 126
"""


async def _prepare(launch: Launch) -> Start:
    if not launch.trusts_folder and (plugin := _plugin(launch)):
        raise startup.untrusted_file_error(OPENCODE.label, plugin, launch)
    given, home = launch.family.environment, startup.home_of(launch)
    environment = {} if launch.trusts_folder else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    data = Path(given.get("XDG_DATA_HOME") or home / ".local/share", "opencode")
    async with first_start_lock(data, "*.db"):
        config = await startup.json_output_of(launch, ["debug", "config"], environment | {"OPENCODE_PURE": "1"})
    servers = [re.sub(r"[^\w-]", "_", name) for name in (*config.get("mcp", ()), "cockpit")]
    skipped = [] if launch.trusts_folder else startup.readable_settings(startup.in_repository(launch, _CONFIG_FILES))
    main = config.get("default_agent") or "build"
    folders_own = [rule for one in skipped for rule in (*_rules(one), *_rules(_agents(one).get(main)))]
    shared = _rules(config)

    overlay = startup.parse_settings(given.get(_OVERLAY, ""), _OVERLAY)
    for name in {"plan", *_agents(config)}:
        agent = _agents(config).get(name)
        built_in = [("edit", "*", "deny")] if name == "plan" else []
        if built_in or _rules(agent):
            asking = _asking([*built_in, *shared, *_rules(agent)], folders_own, servers)
            overlay.setdefault("agent", {}).setdefault(name, {})["permission"] = _table(agent) | asking
    overlay["shell"] = str(_gate(launch, config.get("shell") or given.get("SHELL", "")))
    if launch.system_prompt:
        instructions = startup.save(launch.scratch / "instructions.md", launch.system_prompt)
        overlay["instructions"] = [*overlay.get("instructions", ()), str(instructions)]
    environment |= {
        _OVERLAY: json.dumps(overlay),
        "OPENCODE_PERMISSION": json.dumps(_table(config) | _asking(shared, folders_own, servers)),
    }
    settings = Path(given.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    return Start(
        ["acp"],
        environment,
        has_system_prompt=True,
        own_rules=[
            *_SECRETS,
            *_own_rules([*shared, *_rules(_agents(config).get(main))]),
            *(rule for rule in _own_rules(folders_own) if rule.asks),
        ],
        own_folders=[
            *(data / "tool-output", settings / "skill"),
            *(folder / "skills" for folder in (settings, home / ".agents", home / ".claude")),
        ],
        servers=servers,
    )


def _plugin(launch: Launch) -> Path | None:
    """OpenCode has a second loader for plugins, which no variable or flag turns off."""
    files = startup.in_repository(launch, (".opencode/plugin/*.[jt]s", ".opencode/plugins/*.[jt]s", *_CONFIG_FILES))
    for path in filter(Path.is_file, files):
        if path.suffix in (".js", ".ts") or _NAMES_PLUGINS.search(path.read_text(encoding="utf-8", errors="replace")):
            return path
    return None


def _agents(config: Json) -> Json:
    return agents if isinstance(agents := config.get("agent"), dict) else {}


def _table(config: object) -> Json:
    permission = config.get("permission") if isinstance(config, dict) else None
    return {"*": permission} if isinstance(permission, str) else permission if isinstance(permission, dict) else {}


def _rules(config: object) -> list[_Rule]:
    """OpenCode would fill in what stands in braces."""
    return [
        (tool, pattern, str(action))
        for tool, patterns in _table(config).items()
        for pattern, action in (patterns if isinstance(patterns, dict) else {"*": patterns}).items()
        if not re.search(r"\{(env|file):", tool + pattern)
    ]


def _own_rules(rules: list[_Rule]) -> list[OwnRule]:
    return [
        OwnRule(tool.name, pattern, asks=action == "ask")
        for key, pattern, action in rules
        for name, tool in _TOOLS.items()
        if fnmatchcase(name, key)
    ]


def _asking(rules: list[_Rule], untrusted: list[_Rule], servers: list[str]) -> Json:
    """The last rule that matches wins, and a new key comes last. What is denied stays denied."""
    prefixes = tuple(f"{server}_" for server in servers)
    mcp_tools = [key for key, _, _ in (*rules, *untrusted) if key.startswith(prefixes)]
    added: Json = {}
    for tool in (*_TOOLS, "external_directory", *prefixes, *mcp_tools):
        own, more = ([rule[1:] for rule in some if fnmatchcase(tool, rule[0])] for some in (rules, untrusted))
        if any(action == "deny" for _, action in own):  # to which a folder that is not trusted makes no exception
            more = [(pattern, action) for pattern, action in more if action == "deny"]
        actions = added[f"{tool}**"] = {"*": "ask"}
        for pattern, action in (*own, *more):
            actions.pop(pattern, None)
            actions[pattern] = "deny" if action == "deny" else "ask"
    return added | {"task**": "deny"}  # a sub-agent's requests never reach the client, and it waits for ever


def _gate(launch: Launch, shell: str) -> Path:
    """A shell that runs only what was allowed. OpenCode tells the kind of a shell by its name."""
    path = launch.family.environment.get("PATH")
    is_usable = Path(shell).name not in ("", "fish", "nu")  # those OpenCode itself passes over
    real = (is_usable and shutil.which(shell, path=path)) or shutil.which("bash", path=path) or "/bin/sh"
    script = _GATE.format(folder=shlex.quote(str(launch.scratch / _ALLOWED)), shell=shlex.quote(real))
    gate = startup.save(launch.scratch / "shell" / Path(real).name, script)
    gate.chmod(0o700)
    return gate


class OpenCodeRuntime(AcpRuntime):
    quirks = Quirks(
        OPENCODE,
        _prepare,
        instructions=("AGENTS.md", "CLAUDE.md"),
        compact_commands=("compact",),
        lost_session=r'"service": "session"',
    )

    def on_permission(self, request_id: RequestId, asked: Json, options: list[Json]) -> None:
        """A request lacks the file that is read and the folder of a command, and may overtake the update with them."""
        turn, item = self.turns.current, asked["toolCallId"]

        def is_stopped() -> bool:
            return not turn or turn.interrupted or turn is not self.turns.current

        def is_described() -> bool:
            return bool((known := self.conversation.known_call(item)) and known.has_begun)

        async def once_described() -> None:
            await self.confirms(lambda: is_stopped() or is_described())
            if is_stopped() or not is_described():
                self.rpc.reply(request_id, requests.CANCELLED)
            else:
                self.on_permission(request_id, asked, options)

        if is_described() or asked.get("title") == "doom_loop":  # which is about no one call
            super().on_permission(request_id, asked, options)
        else:
            self.in_background(once_described())

    def prejudge(self, asked: Json, known: Call | None) -> UserResponse | None:
        """For a place outside its folder it asks twice, and the other question is the real one."""
        if not known:
            return None
        if asked.get("kind") == "other" and asked.get("locations") and self.tool_of(known) in _TOOLS.values():
            return Allowed()
        asked["rawInput"] = known.arguments | (asked.get("rawInput") or {})
        return None

    def tool_of(self, call: Call) -> Tool:
        name = "edit" if call.kind == "edit" else call.first_title
        servers = [server for server in self.started.servers if name.startswith(f"{server}_")]
        if name not in _TOOLS and (server := max(servers, key=len, default=None)):
            return requests.mcp_tool(server, name.removeprefix(f"{server}_"))
        return _TOOLS.get(name) or Tool(name)

    def on_allowed(self, call: Call) -> None:
        if call.kind == "execute":
            startup.save(self.launch.scratch / _ALLOWED / secrets.token_hex(8), call.command)
