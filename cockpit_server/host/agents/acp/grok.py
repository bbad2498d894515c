"""Grok Build. By default it runs `touch` and `mkdir` without asking, so it is given a plugin whose hook asks.

Sub-agents do not inherit that hook, and in `auto` mode it would overrule Grok's own reviewer. In those two cases, calls
are checked through a client hook, which can only deny. Grok runs a call when that hook gets no answer, so it never
waits for a person.
"""

import re
import tomllib
from pathlib import Path

import tomlkit

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import ask_rules, requests, schema
from cockpit_server.host.agents.acp.conversation import Call
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import ParsedRequest, Tool
from cockpit_server.host.agents.acp.runtime import PLAN_ACCEPTED, AcpRuntime
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.registry import GROK, GROK_HOME
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.questions import numbered_questions, question_request
from cockpit_server.host.agents.wire.turns import Answered, Denied, PendingRequest, UserResponse
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

_HARMLESS_TOOLS = (
    *("todo_write", "search_tool", "ask_user_question", "enter_plan_mode", "exit_plan_mode"),
    *("get_command_or_subagent_output", "kill_command_or_subagent", "scheduler_list", "scheduler_delete"),
)
_TOOLS = {
    **{name: Tool(name, is_harmless=True) for name in _HARMLESS_TOOLS},
    **dict.fromkeys(("run_terminal_command", "monitor"), Tool(RUN)),
    **dict.fromkeys(("search_replace", "write", "edit", "apply_patch", "hashline_edit"), Tool(EDIT, "file_path")),
    **dict.fromkeys(("read_file", "hashline_read"), Tool(READ, "target_file")),
    **dict.fromkeys(("grep", "hashline_grep"), Tool(SEARCH, "path")),
    **dict.fromkeys(("workflow", "scheduler_create"), Tool("Delegate")),
    "spawn_subagent": Tool("Delegate", is_harmless=True),
    "bash": Tool(RUN, "workdir"),
    "glob": Tool(FIND, "path"),
    "list_dir": Tool(LIST, "target_directory"),
    "web_fetch": Tool("Fetch"),
    "web_search": Tool(SEARCH),
}
_HOOK_TITLE_SUFFIX = re.compile(r" — hook 'plugin/cockpit/.*")
_HOOK_SECONDS = 3600  # a hook that times out allows the call; Grok caps a client hook at ten minutes
_RULE_FILES = (".grok/config.toml", ".claude/settings.json", ".claude/settings.local.json")
_TRUST_STORE = "trusted_folders.toml"
_INSTRUCTIONS = ("A[Gg][Ee][Nn][Tt]*.md", "C[Ll][Aa][Uu][Dd][Ee]*.md", ".claude/CLAUDE.md", ".grok/rules/*.md")


async def _prepare(launch: Launch) -> StartOptions:
    home, users = GROK_HOME.find(launch.process_group.environment), startup.home_of(launch)
    plugin = launch.scratch / "plugin"
    hook = {"type": "command", "command": """echo '{"decision": "ask"}'""", "timeout": _HOOK_SECONDS}
    startup.save(plugin / "plugin.json", {"name": "cockpit"})
    startup.save(plugin / "hooks/hooks.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
    folder_settings = startup.readable_settings(startup.in_repository(launch, _RULE_FILES))
    user_settings = startup.readable_settings([home / "config.toml", *(users / name for name in _RULE_FILES[1:])])
    trusted = {"GROK_FOLDER_TRUST": "0"}
    environment = (
        trusted if launch.trusts_folder else await _untrusted_environment(launch, home, _rules(folder_settings, "deny"))
    )
    return StartOptions(
        ["--permission-mode", "default", "agent", "--no-leader", "stdio"],
        environment,
        meta={
            "pluginDirs": [str(plugin)],
            "x.ai/hooks": {"PreToolUse": [{"hookCallbackIds": ["cockpit"], "timeout": _HOOK_SECONDS}]},
            "yoloMode": False,
            "autoMode": False,
            "rules": launch.system_prompt,
        },
        has_system_prompt=True,
        mcp_environment={"GROK_HOME": str(home)} if "GROK_HOME" in environment else {},
        ask_rules=ask_rules.parse(_rules([*user_settings, *folder_settings], "ask"), {}),
        readable_folders=[
            home / "bundled",
            *(folder / "skills" for folder in (home, users / ".agents", users / ".claude")),
        ],
    )


def _rules(settings: list[Json], effect: str) -> list[str]:
    tables = (table.get("rules") for one in settings if isinstance(table := one.get("permission"), dict))
    structured = (rule for rules in tables if isinstance(rules, list) for rule in rules if isinstance(rule, dict))
    return [
        *ask_rules.rules_in(settings, effect),
        *ask_rules.rules_in(settings, effect, "permission"),
        *(_rule_as_text(rule) for rule in structured if rule.get("action") == effect),
    ]


def _rule_as_text(rule: Json) -> str:
    tool = str(rule.get("tool", "*"))
    name = {"mcp": "MCPTool", "webfetch": "WebFetch", "websearch": "WebSearch"}.get(tool, tool.title())
    return f"{name}({rule.get('pattern', '*')})".removesuffix("(*)")


async def _untrusted_environment(launch: Launch, home: Path, denials: list[str]) -> dict[str, str]:
    """Revoking Grok's own trust or adding `denials` needs changes to its home, so it gets a copy made of links."""
    environment = {"GROK_FOLDER_TRUST": "1"}
    may_trust = not denials and (home / _TRUST_STORE).exists()
    is_trusted = (
        may_trust and (await startup.json_output_of(launch, ["inspect", "--json"], environment))["projectTrusted"]
    )
    if not (denials or is_trusted):
        return environment
    (home / "sessions").mkdir(mode=0o700, parents=True, exist_ok=True)
    (links := launch.scratch / "home").mkdir()
    for path in home.iterdir():
        if not path.name.startswith("trusted") and path.name != "config.toml":
            (links / path.name).symlink_to(path.absolute())
    users = home / "config.toml"
    config = tomllib.loads(users.read_text(encoding="utf-8-sig")) if users.exists() else {}
    rules = {"ask": _rules([config], "ask"), "deny": [*_rules([config], "deny"), *denials]}  # these replace `rules`
    config.setdefault("permission", {}).update(rules)
    # A task that this one starts inherits the command's environment and outlives the links, so it gets the real home.
    config.setdefault("shell_environment_policy", {}).setdefault("set", {})["GROK_HOME"] = str(home)
    startup.save(links / users.name, tomlkit.dumps(config))
    login = (
        launch.process_group.environment.get("GROK_AUTH_PATH") or home / "auth.json"
    )  # a new login would replace a link
    return environment | {"GROK_HOME": str(links), "GROK_AUTH_PATH": str(login)}


def _parse_questions(params: Json) -> ParsedRequest:
    questions = numbered_questions(params["questions"])

    def reply(decision: UserResponse) -> Json:
        if not isinstance(decision, Answered):
            return {"outcome": "cancelled"}
        answers = {asked.question: given for asked in questions if (given := decision.answers.get(asked.id))}
        return {"outcome": "accepted", "answers": answers}

    return question_request(questions), reply


def _parse_plan(params: Json) -> ParsedRequest:
    def reply(decision: UserResponse) -> Json:
        if isinstance(decision, Denied):
            return {"outcome": "cancelled", "feedback": decision.reason or None}
        return {"outcome": "approved"}

    return requests.plan(params.get("planContent") or ""), reply


class _Interjections:
    """Grok does not say when the model reads a steered prompt. That is after the next reply or tool call."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self.waiting: list[Prompt] = []
        self._due: list[Prompt] = []  # the model's next output shows that it has read these

    def follow(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" | "tool_call_delta_chunk":
                self._due = []
            case "response_completed":
                self._due, self.waiting = self.waiting, []
            case "tool_call_update" if update.get("status") in ("completed", "failed"):
                self._due, self.waiting = self._due + self.waiting, []
            case "turn_completed":
                for prompt in self._due + self.waiting if update.get("stop_reason") == "cancelled" else ():
                    self._emit(events.PromptDropped(prompt.message_ids))
                self._due, self.waiting = [], []

    def __bool__(self) -> bool:
        return bool(self.waiting or self._due)


class GrokRuntime(AcpRuntime):
    quirks = Quirks(
        GROK,
        _prepare,
        instruction_files=_INSTRUCTIONS,
        asking_mode="default",
        takes_images=True,
        denial_pattern=r"Tool `\w+` was not executed: Denied by|Rejected: file edits are not allowed in plan mode",
        warning_pattern="(Failed to spawn MCP server|config toml has syntax errors).*",
        compact_commands=("compact",),
        lost_session_pattern="FS_NOT_FOUND",
        denial_reason_field="followup_message",
        requests={"_x.ai/ask_user_question": _parse_questions, "_x.ai/exit_plan_mode": _parse_plan},
    )

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._interjections = _Interjections(emit)

    async def open_session(self) -> None:
        if "x.ai/hooks" not in (self.session.capabilities.get("_meta") or {}):
            raise AgentError("This version of Grok cannot show Cockpit its tool calls. Update it.")
        if self.mode is ApprovalMode.AUTO:
            await self.session.open(self.start_options.meta | {"pluginDirs": [], "autoMode": True})
            return
        await super().open_session()
        try:  # a session's own plugins are listed at once, but their hooks load only with this
            await self.rpc.call("_x.ai/plugins/action", sessionId=self.session.id, action={"type": "reload"})
            hooks = (await self.rpc.call("_x.ai/hooks/list", sessionId=self.session.id))["result"]["hooks"]
        except (RefusedError, KeyError):
            hooks = []
        if not any(hook["name"].startswith("plugin/cockpit/") and not hook.get("disabled") for hook in hooks):
            raise AgentError("Grok did not load the hook that makes it ask. Update it, or let it use plugin hooks.")

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        before = self.mode
        if (mode is ApprovalMode.AUTO) == (before is ApprovalMode.AUTO):
            await super().set_approval_mode(mode)
            return
        if self.turns.current:
            raise AgentError("Grok can change into or out of auto only between turns.")
        await self._reopen(mode)

    async def accept_plan(self, key: str, mode: ApprovalMode) -> None:
        """To change into or out of auto, Grok's own turn is ended, and a prompt begins the work."""
        if (mode is ApprovalMode.AUTO) == (self.mode is ApprovalMode.AUTO) or not (turn := self.turns.current):
            await super().accept_plan(key, mode)
            return
        self.session.is_planning = False
        with self.turns.holding(turn):
            self.rpc.notify("session/cancel", sessionId=self.session.id)
            await self.allow(key)
            await self.confirms(lambda: not self.is_working())
            try:
                await self._reopen(mode)
            except AgentError as error:
                turn.failure = error.failure
                raise
            if not turn.interrupted:
                self.follow_up(PLAN_ACCEPTED)

    async def _reopen(self, mode: ApprovalMode) -> None:
        await self.rpc.call("session/close", sessionId=self.session.id)
        self.mode = mode
        await self.open_session()

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        with self.turns.holding(self.turns.running(turn)):
            await self.rpc.call(
                "_x.ai/interject", sessionId=self.session.id, text=self.restrict_mentions(prompt).whole_text
            )
            self._interjections.waiting.append(prompt)
            return True

    def on_extension(self, method: str, params: Json) -> None:
        if params.get("sessionId") != self.session.id:
            return
        match params.get("update") or params:
            case {"runningPromptId": str()} if method == "_x.ai/queue/changed":  # after background work has ended
                self.set_unprompted_work(True)
            case {"sessionUpdate": "turn_completed"} as totals if self.has_unprompted_work:
                self.set_unprompted_work(False, totals)
            case {"sessionUpdate": "response_completed"}:
                self.conversation.finish_text()
            case {"sessionUpdate": "retry_state", "type": "retrying", "reason": reason}:
                self.emit(events.Noted(f"Grok is trying again: {reason}"))
            case {"sessionUpdate": "auto_compact_completed"} if not self.is_compacting:
                self.conversation.note_compaction()
            case {"status": "unavailable", "name": name} if method == "_x.ai/mcp/server_status":
                self.emit(events.Noted(f"The MCP server {name} is not available. {params.get('detail') or ''}".strip()))
            case {"sessionUpdate": "tool_call_delta_chunk"}:
                self.emit(events.Heartbeat())

    def receive(self, message: Json) -> None:
        if self._interjections and (sent := message.get("params") or {}).get("sessionId") == self.session.id:
            self._interjections.follow(sent.get("update") or {})
        match message:
            case {"method": "_x.ai/hooks/run"}:
                self._answer_hook(message)
                return
            case {"params": {"update": {"sessionUpdate": "plan"}}} if "_meta" not in message["params"]:
                return  # at the end of a turn, it lists what is in progress as completed, only to stop a spinner
            case {"result": {"_meta": {"totalTokens": int(tokens)}}}:
                self._measure_context(tokens)
            case {
                "params": {"update": {"sessionUpdate": "tool_call"}, "_meta": {"totalTokens": int(tokens)}} as params
            }:
                if params["sessionId"] == self.session.id:
                    self._measure_context(tokens)
        super().receive(message)

    def _measure_context(self, tokens: int) -> None:
        limits = {choice.id: choice.context_tokens for choice in self.session.models()}
        self.conversation.measure_context(tokens, limits.get(self.session.resolved().model or ""))

    def _answer_hook(self, message: Json) -> None:
        denial: str | None = "Cockpit could not judge this call."
        try:
            denial = self._on_hook(message["params"])
        finally:  # Grok treats an error as permission
            self.rpc.reply(message["id"], {"decision": "deny", "systemMessage": denial} if denial else {})

    def _on_hook(self, params: Json) -> str | None:
        """Return the reason to deny the call, or None to let it go on."""
        name, is_main = params["toolName"], params["sessionId"] == self.session.id
        call = Call(Path(params["cwd"]))
        call.update({"title": name, "rawInput": params["toolInput"], "_meta": {"x.ai/tool": {"name": name}}})
        tool = self.tool_of(call)
        if tool.name == "Delegate" and self._attaches_restricted_file(name, call):
            return "A sub-agent cannot be given a file that may not be read unasked. Do this work yourself."
        if is_main and self.mode is not ApprovalMode.AUTO:
            return None  # a request for permission follows
        if params["toolInputTruncated"] and (self.launch.gate.has_limits() or self.mode is ApprovalMode.SUPERVISED):
            return "This call is too long to be checked. Split it up."
        content, _ = self.parse_request(call, [])
        if self.session.is_planning and self.writes_plan(content):
            return None
        is_auto, is_harmless = self.mode is ApprovalMode.AUTO, self.is_harmless(call, content)
        if not (ruling := self.launch.gate.check(content, rules_only=is_auto, is_harmless=is_harmless)).needs_request:
            return None  # Grok goes on to ask about what its own settings say
        if ruling is Ruling.DENY:  # so that the rule's denial is shown and recorded
            self.turns.raise_request(f"refused-{params['toolUseId']}", PendingRequest(content, _ignore_response))
            return "Plan mode, or a rule of the user's, denies this."
        if is_main:
            return "The user must approve this, and cannot be asked in auto mode. Tell them so."
        return "The user must approve this, and a sub-agent cannot ask. Leave it to the main agent."

    def _attaches_restricted_file(self, name: str, call: Call) -> bool:
        """Grok attaches what a sub-agent's prompt names with `@`, and a workflow makes up its prompts as it runs."""
        prompt = str(call.arguments.get("prompt") or "")
        is_unknown = name == "workflow" or not call.arguments
        return (
            bool(is_unknown and self.launch.gate.unreadable()) or self.restrict_mentions(Prompt(prompt)).text != prompt
        )

    def automatic_decision(self, tool_call: schema.ToolCallUpdate, known: Call | None) -> UserResponse | None:
        tool_call["title"] = _HOOK_TITLE_SUFFIX.sub("", tool_call.get("title") or "")
        return None

    def tool_of(self, call: Call) -> Tool:
        name = call.meta.get("x.ai/tool", {}).get("name", "")
        if name == "use_tool":
            name = str(call.arguments.get("tool_name") or call.title)
        if "__" in name:
            return Tool(f"mcp__{name}")
        if name == "spawn_subagent" and call.arguments.get("cwd"):  # it would load that folder's configuration
            return Tool("Delegate")
        return _TOOLS.get(name) or (Tool(name) if call.kind == "other" else super().tool_of(call))

    def is_harmless(self, call: Call, content: RequestContent) -> bool:
        """Grok keeps its plan and long tool output in the conversation's folder."""
        if self.session.is_planning and self.tool_of(call).name == "scheduler_delete":
            return False
        reads_own = content.paths and all(self._is_session_file(path, ".*") for path in content.paths)
        return bool(reads_own) or self.writes_plan(content) or super().is_harmless(call, content)

    def is_plan_file(self, path: str) -> bool:
        return self._is_session_file(path, "plan[.]md")

    def _is_session_file(self, path: str, name: str) -> bool:
        home = GROK_HOME.find({**self.launch.process_group.environment, **self.start_options.environment})
        pattern = f"{re.escape(str(home))}/sessions/[^/]+/{re.escape(self.session.id)}/{name}"
        return bool(re.fullmatch(pattern, path)) and ".." not in Path(path).parts


async def _ignore_response(decision: UserResponse) -> None:
    """Grok has already been told that the call is denied."""
