"""OpenCode. By default it asks about nothing, so each rule that allows a tool is followed by one that asks."""

import json
import re
import secrets
import shlex
import shutil
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import requests, schema
from cockpit_server.host.agents.acp.ask_rules import AskRule
from cockpit_server.host.agents.acp.conversation import Call
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import Tool
from cockpit_server.host.agents.acp.runtime import PLAN_ACCEPTED, PLAN_DECLINED, AcpRuntime
from cockpit_server.host.agents.registry import OPENCODE
from cockpit_server.host.agents.runtime import Emit, Launch, Prompt
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.rpc import RequestId
from cockpit_server.host.agents.wire.startup import first_start_lock
from cockpit_server.host.agents.wire.turns import Allowed, Denied, PendingRequest, UserResponse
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
_ENV_FILE_RULES = [
    AskRule(READ, name, name != "*.env.example", is_default=True) for name in ("*.env", "*.env.*", "*.env.example")
]
_CONFIG_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_NAMES_PLUGINS = re.compile(r'"plugins?"(?!\s*:\s*\[\s*\])|\\u00[67]')  # a letter may be escaped
_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_ALLOWED_FOLDER = "allowed"
# Its plan mode has no tool to propose a plan, and an answer may as well be a question.
_PLAN_INSTRUCTIONS = (
    "Once your plan is complete, end your answer with all of it, in Markdown, between <proposed_plan> and "
    "</proposed_plan>. The user is then asked to accept it. Do not use these tags for anything else."
)
_PROPOSED_PLAN = re.compile(r"<proposed_plan>\s*(.+?)\s*</proposed_plan>", re.DOTALL)
# OpenCode asks only about the programs in a command, so it would run a command such as `> file` without asking.
_SHELL_WRAPPER = """#!/bin/sh
for last do :; done
for allowed in {folder}/*; do
    if printf %s "$last" | cmp -s - "$allowed" && rm "$allowed"; then exec {shell} "$@"; fi
done
echo 'This was not run, because nobody was asked about it. Begin the command with "true;".' >&2
exit 126
"""


async def _prepare(launch: Launch) -> StartOptions:
    if not launch.trusts_folder and (plugin := _folder_plugin(launch)):
        raise startup.untrusted_file_error(OPENCODE.label, plugin, launch)
    given, home = launch.process_group.environment, startup.home_of(launch)
    environment = {} if launch.trusts_folder else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    data = Path(given.get("XDG_DATA_HOME") or home / ".local/share", "opencode")
    async with first_start_lock(data, "*.db"):
        config = await startup.json_output_of(launch, ["debug", "config"], environment | {"OPENCODE_PURE": "1"})
    servers = [re.sub(r"[^\w-]", "_", name) for name in (*config.get("mcp", ()), "cockpit")]
    skipped = [] if launch.trusts_folder else startup.readable_settings(startup.in_repository(launch, _CONFIG_FILES))
    main = config.get("default_agent") or "build"
    folder_rules = [rule for one in skipped for rule in (*_rules(one), *_rules(_agents(one).get(main)))]
    shared = _rules(config)

    overlay = startup.parse_settings(given.get(_CONFIG_VARIABLE, ""), _CONFIG_VARIABLE)
    for name in {"plan", *_agents(config)}:
        agent = _agents(config).get(name)
        built_in = [("edit", "*", "deny")] if name == "plan" else []
        if built_in or _rules(agent):
            asking = _asking_permissions([*built_in, *shared, *_rules(agent)], folder_rules, servers)
            overlay.setdefault("agent", {}).setdefault(name, {})["permission"] = _permissions(agent) | asking
    overlay["shell"] = str(_shell_wrapper(launch, config.get("shell") or given.get("SHELL", "")))
    if launch.system_prompt:
        instructions = startup.save(launch.scratch / "instructions.md", launch.system_prompt)
        overlay["instructions"] = [*overlay.get("instructions", ()), str(instructions)]
    environment |= {
        _CONFIG_VARIABLE: json.dumps(overlay),
        "OPENCODE_PERMISSION": json.dumps(_permissions(config) | _asking_permissions(shared, folder_rules, servers)),
    }
    settings = Path(given.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    return StartOptions(
        ["acp"],
        environment,
        has_system_prompt=True,
        ask_rules=[
            *_ENV_FILE_RULES,
            *_ask_rules([*shared, *_rules(_agents(config).get(main))]),
            *(rule for rule in _ask_rules(folder_rules) if rule.asks),
        ],
        readable_folders=[
            *(data / "tool-output", settings / "skill"),
            *(folder / "skills" for folder in (settings, home / ".agents", home / ".claude")),
        ],
        servers=servers,
    )


def _folder_plugin(launch: Launch) -> Path | None:
    """OpenCode has a second loader for plugins, which no variable or flag turns off."""
    files = startup.in_repository(launch, (".opencode/plugin/*.[jt]s", ".opencode/plugins/*.[jt]s", *_CONFIG_FILES))
    for path in filter(Path.is_file, files):
        if path.suffix in (".js", ".ts") or _NAMES_PLUGINS.search(path.read_text(encoding="utf-8", errors="replace")):
            return path
    return None


def _agents(config: Json) -> Json:
    return agents if isinstance(agents := config.get("agent"), dict) else {}


def _permissions(config: object) -> Json:
    permission = config.get("permission") if isinstance(config, dict) else None
    return {"*": permission} if isinstance(permission, str) else permission if isinstance(permission, dict) else {}


def _rules(config: object) -> list[_Rule]:
    """A rule with `{env:…}` or `{file:…}` is left out, because OpenCode would expand it when it is repeated."""
    return [
        (tool, pattern, str(action))
        for tool, patterns in _permissions(config).items()
        for pattern, action in (patterns if isinstance(patterns, dict) else {"*": patterns}).items()
        if not re.search(r"\{(env|file):", tool + pattern)
    ]


def _ask_rules(rules: list[_Rule]) -> list[AskRule]:
    return [
        AskRule(tool.name, pattern, asks=action == "ask")
        for key, pattern, action in rules
        for name, tool in _TOOLS.items()
        if fnmatchcase(name, key)
    ]


def _asking_permissions(rules: list[_Rule], untrusted: list[_Rule], servers: list[str]) -> Json:
    """The last rule that matches wins, and a new key comes last. What is denied stays denied."""
    prefixes = tuple(f"{server}_" for server in servers)
    mcp_tools = [key for key, _, _ in (*rules, *untrusted) if key.startswith(prefixes)]
    added: Json = {}
    for tool in (*_TOOLS, "external_directory", *prefixes, *mcp_tools):
        own, more = ([rule[1:] for rule in some if fnmatchcase(tool, rule[0])] for some in (rules, untrusted))
        if any(action == "deny" for _, action in own):  # an untrusted folder cannot make exceptions to a denial
            more = [(pattern, action) for pattern, action in more if action == "deny"]
        actions = added[f"{tool}**"] = {"*": "ask"}
        for pattern, action in (*own, *more):
            actions.pop(pattern, None)
            actions[pattern] = "deny" if action == "deny" else "ask"
    return added | {"task**": "deny"}  # a sub-agent's requests never reach the client, and it waits for ever


def _shell_wrapper(launch: Launch, shell: str) -> Path:
    """Write a shell that runs only allowed commands. It has the real shell's name, which OpenCode goes by."""
    path = launch.process_group.environment.get("PATH")
    is_usable = Path(shell).name not in ("", "fish", "nu")  # OpenCode does not use these either
    real = (is_usable and shutil.which(shell, path=path)) or shutil.which("bash", path=path) or "/bin/sh"
    script = _SHELL_WRAPPER.format(folder=shlex.quote(str(launch.scratch / _ALLOWED_FOLDER)), shell=shlex.quote(real))
    wrapper = startup.save(launch.scratch / "shell" / Path(real).name, script)
    wrapper.chmod(0o700)
    return wrapper


class OpenCodeRuntime(AcpRuntime):
    quirks = Quirks(
        OPENCODE,
        _prepare,
        instruction_files=("AGENTS.md", "CLAUDE.md"),
        compact_commands=("compact",),
        lost_session_pattern=r'"service": "session"',
        plan_instructions=_PLAN_INSTRUCTIONS,
        denial_pattern="The user has specified a rule which prevents",
    )

    def __init__(self, launch: Launch, emit: Emit) -> None:
        self._plans: dict[str, str] = {}  # the one that has yet to be raised, by turn
        self._announced: dict[str, Json] = {}  # the first message about each call that has not started

        def take_plan(event: events.AgentEvent) -> None:
            """Cockpit shows a plan itself, so it is cut from the answer. If that was all, its first line stays."""
            if isinstance(event, events.TextFinished) and not event.thinking and self.session.is_planning:
                for plan in _PROPOSED_PLAN.findall(event.text)[-1:]:
                    self._plans = {event.turn: plan}
                    event = replace(event, text=_PROPOSED_PLAN.sub("", event.text).strip() or plan.partition("\n")[0])
            emit(event)

        super().__init__(launch, take_plan)

    def receive(self, message: Json) -> None:
        """A call counts once it has started. When OpenCode prunes an old one, it sends that again, pending and done."""
        match message:
            case {"params": {"update": {"sessionUpdate": "tool_call", "status": "pending", "toolCallId": item}}}:
                self._announced[item] = message
                return
            case {"params": {"update": {"toolCallId": item} as update}} if item in self._announced:
                announcement = self._announced.pop(item)
                if update.get("status") == "completed":
                    return
                super().receive(announcement)
            case {"params": {"update": {"rawOutput": {"metadata": {"todos": list(todos)}}}}} if self.is_working():
                self.conversation.set_todos(todos)
        super().receive(message)

    def on_answered(self) -> None:
        if (plan := self._plans.pop(self.turns.ensure().id, None)) and self.session.is_planning:
            self.turns.raise_request(f"plan-{secrets.token_hex(4)}", PendingRequest(requests.plan(plan), self._go_on))

    async def _go_on(self, decision: UserResponse) -> None:
        if not isinstance(decision, Denied):
            await self.session.set_mode()
            if self.turns.current and not self.turns.current.interrupted:
                self.follow_up(PLAN_ACCEPTED)
        elif decision.reason:
            self.follow_up(self.restrict_mentions(Prompt(f"{PLAN_DECLINED}\n\n{decision.reason}")).text)

    def on_permission(
        self, request_id: RequestId, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> None:
        """Wait for the update that names the file or working folder. A request lacks them, and may arrive first."""
        turn, item = self.turns.current, tool_call["toolCallId"]

        def is_stopped() -> bool:
            return not turn or turn.interrupted or turn is not self.turns.current

        def is_described() -> bool:
            return bool((known := self.conversation.known_call(item)) and known.has_started)

        async def retry_when_described() -> None:
            await self.confirms(lambda: is_stopped() or is_described())
            if is_stopped() or not is_described():
                self.reply(request_id, requests.CANCELLED)
            else:
                self.on_permission(request_id, tool_call, options)

        if is_described() or tool_call.get("title") == "doom_loop":  # that request is not about a single call
            super().on_permission(request_id, tool_call, options)
        else:
            self.in_background(retry_when_described())

    def automatic_decision(self, tool_call: schema.ToolCallUpdate, known: Call | None) -> UserResponse | None:
        """OpenCode asks twice about a path outside its folder. Only the request about the tool itself is judged."""
        if not known:
            return None
        if tool_call.get("kind") == "other" and tool_call.get("locations") and self.tool_of(known) in _TOOLS.values():
            return Allowed()
        tool_call["rawInput"] = known.arguments | (tool_call.get("rawInput") or {})
        return None

    def tool_of(self, call: Call) -> Tool:
        name = "edit" if call.kind == "edit" else call.first_title
        servers = [server for server in self.start_options.servers if name.startswith(f"{server}_")]
        if name not in _TOOLS and (server := max(servers, key=len, default=None)):
            return requests.mcp_tool(server, name.removeprefix(f"{server}_"))
        return _TOOLS.get(name) or Tool(name)

    def on_allowed(self, call: Call) -> None:
        if call.kind == "execute":
            startup.save(self.launch.scratch / _ALLOWED_FOLDER / secrets.token_hex(8), call.command)
