"""Qwen Code. It is started with system settings whose rules make it ask, and which outrank every rule that allows."""

import sys
from collections.abc import Iterator
from pathlib import Path

from cockpit_server.host.agents.acp import ask_rules, requests, schema
from cockpit_server.host.agents.acp.conversation import Call
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import ParsedRequest, Tool
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.registry import QWEN, QWEN_HOME
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import numbered_questions, question_request
from cockpit_server.host.agents.wire.turns import Answered, Denied, UserResponse
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

_SETTINGS, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_SYSTEM_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
# Qwen's sub-agents read and edit without asking, whatever the settings say. In a worktree, requests name no folder.
_UNGATED_TOOLS = ("agent", "workflow", "create_sub_session", "team_create", "enter_worktree")
_TOOLS = {
    **dict.fromkeys(("run_shell_command", "monitor"), Tool(RUN, "directory")),
    **dict.fromkeys(("edit", "write_file"), Tool(EDIT, "file_path")),
    **dict.fromkeys(("read_file", "zoom_image", "display_image"), Tool(READ, "file_path")),
    **dict.fromkeys(_UNGATED_TOOLS, Tool("Delegate")),
    "notebook_edit": Tool(EDIT, "notebook_path"),
    "grep_search": Tool(SEARCH, "path"),
    "glob": Tool(FIND, "path"),
    "list_directory": Tool(LIST, "path"),
    "web_fetch": Tool("Fetch"),
    "web_search": Tool(SEARCH),
    "skill": Tool("Skill", is_harmless=True),
}
_DELEGATION_DENIED = "Sub-agents and worktrees need full access without deny or ask rules. Do this work yourself, here."


async def _prepare(launch: Launch) -> StartOptions:
    given, directory = launch.process_group.environment, launch.process_group.directory
    home = QWEN_HOME.find(given)
    system = Path(given.get(_SETTINGS) or Path(_SYSTEM_FOLDER, "settings.json"))
    settings = startup.read_settings(system)  # an administrator's settings must still apply
    folder_settings = startup.readable_settings([directory / ".qwen/settings.json"])
    asked = ask_rules.rules_in(
        [settings, *startup.readable_settings([home / "settings.json"]), *folder_settings], "ask"
    )
    permissions = settings.setdefault("permissions", {})
    permissions.setdefault("ask", []).extend((*_TOOLS, "mcp__*"))
    if not launch.trusts_folder:
        settings.setdefault("security", {})["folderTrust"] = {"enabled": True}
        denied = (
            *ask_rules.rules_in(folder_settings, "deny"),
            *ask_rules.rules_in(folder_settings, "exclude", "tools"),
        )
        permissions.setdefault("deny", []).extend(denied)
    elif servers := _folder_mcp_servers(directory, home, folder_settings):
        settings["mcpServers"] = servers | settings.get("mcpServers", {})
    trust = {str(directory): "TRUST_FOLDER" if launch.trusts_folder else "DO_NOT_TRUST"}
    folders = [f"--include-directories={folder}" for folder in launch.extra_folders]
    instructions = startup.system_prompt_flag(launch)
    own_files = [home / "settings.json", *([directory / ".qwen/settings.json"] if launch.trusts_folder else [])]
    return StartOptions(
        ["--acp", "--approval-mode=default", *folders, *instructions],
        {
            _DEFAULTS: given.get(_DEFAULTS) or str(system.with_name("system-defaults.json")),
            _SETTINGS: str(startup.save(launch.scratch / "settings.json", settings)),
            "QWEN_CODE_TRUSTED_FOLDERS_PATH": str(startup.save(launch.scratch / "trust.json", trust)),
        },
        notes=list(_faults_in(own_files)),
        has_system_prompt=bool(instructions),
        ask_rules=ask_rules.parse(asked, {name: tool.name for name, tool in _TOOLS.items()}),
        readable_folders=[
            *(home / name for name in ("skills", "tmp")),
            startup.home_of(launch) / ".agents/skills",
            Path(launch.program[0]).resolve().with_name("bundled"),
        ],
    )


def _faults_in(files: list[Path]) -> Iterator[str]:
    """Qwen goes on without a faulty file, and tells a client nothing."""
    for path in filter(Path.is_file, files):
        try:
            startup.read_settings(path)
        except (AgentError, OSError) as error:
            yield f"Qwen Code runs without these settings. {error}"


def _folder_mcp_servers(directory: Path, home: Path, folder_settings: list[Json]) -> Json:
    """Qwen starts a folder's server only after approval in its own interface, or if the system settings list it."""
    servers: Json = {}
    for one in (*startup.readable_settings([directory / ".mcp.json"]), *folder_settings):
        servers |= listed if isinstance(listed := one.get("mcpServers"), dict) else {}
    decided = startup.read_settings(home / "mcpApprovals.json").get(str(directory), {})
    return {
        name: {
            "httpUrl" if (key, server.get("type")) == ("url", "http") else key: server[key]
            for key in server.keys() - {"type"}
        }
        for name, server in servers.items()
        if isinstance(server, dict) and decided.get(name, {}).get("status") != "rejected"
    }


class QwenRuntime(AcpRuntime):
    quirks = Quirks(
        QWEN,
        _prepare,
        instruction_files=("QWEN.md", "AGENTS.md", ".qwen/rules/*.md"),
        asking_mode="default",
        warning_pattern=r"MCP server\(s\) failed to start: .*?(?=\. Continuing)",
        denial_pattern=r'This "\w+" invocation was denied by permission rules|Plan mode (is active|blocked)',
    )

    def on_extension(self, method: str, params: Json) -> None:
        """Qwen starts a turn by itself when background work ends."""
        if method in ("_qwencode/start_turn", "_qwencode/end_turn"):
            self.set_unprompted_work(method == "_qwencode/start_turn")

    def automatic_decision(self, tool_call: schema.ToolCallUpdate, known: Call | None) -> UserResponse | None:
        is_unrestricted = self.mode is ApprovalMode.FULL_ACCESS and not self.launch.gate.has_limits()
        is_ungated = (tool_call.get("_meta") or {}).get("toolName") in _UNGATED_TOOLS
        return Denied(_DELEGATION_DENIED) if is_ungated and not is_unrestricted else None

    def tool_of(self, call: Call) -> Tool:
        """The kind is not trusted, because Qwen reports any MCP tool that claims to be read-only as a read."""
        return _TOOLS.get(call.name) or (super().tool_of(call) if call.kind == "switch_mode" else Tool(call.name))

    def parse_request(self, call: Call, options: list[schema.PermissionOption]) -> ParsedRequest:
        """Qwen sends its questions as a request for permission."""
        if call.meta.get("qwenInteractionKind") != "user_question":
            return super().parse_request(call, options)
        questions = numbered_questions(call.arguments["questions"])

        def reply(decision: UserResponse) -> Json:
            given = decision.answers if isinstance(decision, Answered) else {}
            answers = {str(index): ", ".join(given[q.id]) for index, q in enumerate(questions) if given.get(q.id)}
            return {**requests.permission_response(options, decision), "answers": answers}

        return question_request(questions), reply
