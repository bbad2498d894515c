"""The hooks through which Claude Code shows Cockpit each tool call, whatever its mode and its own allow rules.

It runs a call whose hook has failed, so every fault here ends in a denial.
"""

import os
import re
from pathlib import Path
from typing import Final

from cockpit_server.host.agents.claude import messages, requests, sessions
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.registry import CLAUDE_HOME
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import reads
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import Denied, UserResponse
from cockpit_server.protocol.requests import RequestContent, RequestType
from cockpit_server.protocol.rules import READ

TOOL_CALL: Final = "PreToolUse"
SKILL_COMMAND: Final = "PreSkillShellCommand"
CONFIG_CHANGE: Final = "ConfigChange"
_SECONDS = 20 * 24 * 60 * 60  # A person may be asked meanwhile. A longer timer would overflow.
REGISTRATION: dict[messages.HookEvent, list[messages.HookRegistration]] = {
    event: [{"hookCallbackIds": [event], "timeout": _SECONDS}] for event in (TOOL_CALL, SKILL_COMMAND, CONFIG_CHANGE)
}
_LONGEST_COMMAND_MILLISECONDS = 600_000
# The task's diff, checkpoints and rules would stay behind in its folder, and the worktree would be left locked.
WORKTREE_TOOL: Final = "EnterWorktree"
WORKTREE_REFUSAL: Final = (
    "This task cannot move: Cockpit keeps its diff and its checkpoints for the folder that it began in. If that is a "
    "worktree already, go on here. Otherwise hand the work to a new task, with `cockpit task create --worktree`."
)
_MENTION = re.compile(r'@"([^"]+)"|@([^\s#]+)')


class Hooks:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._directories: dict[str, Path] = {}  # by call, since a request does not name its folder
        self._directory = launch.process_group.directory  # where the conversation stands, after any `cd`
        self.sandbox: messages.SandboxSettings = {}
        self._plans = CLAUDE_HOME.find(launch.process_group.environment) / "plans"

    def take_settings(self, settings: messages.SettingsResult) -> None:
        self.sandbox = requests.sandbox_settings(settings, self._launch.process_group.environment)
        project, folder = self._launch.process_group.directory, (settings.get("effective") or {}).get("plansDirectory")
        if folder and (project / folder).resolve().is_relative_to(project.resolve()):  # Claude Code ignores any other
            self._plans = project / folder

    def directory_of(self, item: str | None) -> Path:
        return self._directories.get(item or "", self._launch.process_group.directory)

    def forget_calls(self) -> None:
        self._directories.clear()

    def check_call(
        self, call: messages.ToolHookInput, own_mode: messages.PermissionMode | None
    ) -> messages.HookOutput | RequestContent:
        """Return the hook's output, or the request that has to be decided first.

        `own_mode` is the permission mode that Claude Code may be left to apply. A sub-agent or a plan may have another.
        """
        event, name, arguments = call["hook_event_name"], call["tool_name"], call["tool_input"]
        directory = self._directories[call["tool_use_id"]] = Path(call["cwd"])
        if "agent_id" not in call:
            self._directory = directory
        content = requests.tool_request(name, arguments, directory, self.sandbox)
        if name == WORKTREE_TOOL:
            return denial(event, WORKTREE_REFUSAL)
        if content.questions or self._is_own_plan(content, call):
            return {}
        applies_mode_itself = own_mode is not None and call.get("permission_mode") == own_mode
        is_harmless = requests.is_harmless(name, arguments) or self._is_own_file(content, call)
        if name == "CronDelete" and call.get("permission_mode") == "plan":  # a durable job is in a file of the project
            is_harmless = False
        ruling = self._launch.gate.check(content, rules_only=applies_mode_itself, is_harmless=is_harmless)
        if ruling is Ruling.EXEMPT:
            return _exempt(event, name, arguments)
        if ruling is Ruling.PASS:
            return {}
        # Asked this way, Claude Code first applies its own deny rules, and then shows the call as it would really run.
        return (
            _permission(event, "ask", requests.ASKED_BY_COCKPIT)
            if (ruling, event) == (Ruling.ASK, TOOL_CALL)
            else content
        )

    def denied_by_settings(self, item: str, name: str, arguments: Json) -> RequestContent | None:
        """Claude Code refuses a file that its settings deny before it calls any hook. Our rules are among those."""
        if item in self._directories or name != "Read":
            return None
        content = requests.tool_request(name, arguments, self._directory, self.sandbox)
        return content if self._launch.gate.check(content) is Ruling.DENY else None

    def names_unreadable_file(self, prompt: str) -> bool:
        """Claude Code reads a file that a prompt names after an "@", without a tool call."""
        directories = {self._launch.process_group.directory, self._directory}
        written = {quoted or bare for quoted, bare in _MENTION.findall(prompt)}
        names = written | {re.sub(r"\W+$", "", name) for name in written}  # as at the end of a sentence
        paths = (directory / os.path.expanduser(name) for name in names for directory in directories)  # noqa: PTH111
        return any(self._launch.gate.check(reads.request(READ, path), rules_only=True).needs_request for path in paths)

    def is_project_change(self, change: messages.ConfigHookInput) -> bool:
        """Whether a changed configuration is the repository's, which the owner has not seen in this form."""
        if change["source"] == "skills":
            return not Path(change.get("file_path") or "").is_relative_to(
                CLAUDE_HOME.find(self._launch.process_group.environment)
            )
        return change["source"] in ("project_settings", "local_settings")

    def is_in_plans(self, path: Path) -> bool:
        path = path.resolve()
        return (path.parent, path.suffix) == (self._plans.resolve(), ".md")

    def _is_own_plan(self, content: RequestContent, call: messages.ToolHookInput) -> bool:
        """The one file that plan mode writes. Until it exists, Claude Code may not have stored its name."""
        if call.get("permission_mode") != "plan" or content.request_type is not RequestType.FILE_CHANGE_APPROVAL:
            return False
        path = Path(content.detail).resolve()
        if not self.is_in_plans(path):
            return False
        slug = sessions.last_message(Path(call["transcript_path"])).get("slug")
        return path.stem.startswith(slug) if slug else not path.exists()

    def _is_own_file(self, content: RequestContent, call: messages.ToolHookInput) -> bool:
        """Claude Code may use its plans, and may read its skills and the output that it saved for this project."""
        environment, project = self._launch.process_group.environment, Path(call["transcript_path"]).parent
        home = CLAUDE_HOME.find(environment)
        folders = [home / "plans"]
        if content.paths:
            temporary = Path(environment.get("CLAUDE_CODE_TMPDIR") or environment.get("TMPDIR") or "/tmp")
            folders += [project, home / "skills", home / "plugins", *temporary.glob("claude-*/" + project.name)]
        elif content.request_type is not RequestType.FILE_CHANGE_APPROVAL:
            return False
        return any(Path(content.detail).resolve().is_relative_to(folder.resolve()) for folder in folders)


def _permission(
    event: messages.HookEvent, permission: messages.PermissionDecision, reason: str = ""
) -> messages.HookOutput:
    output = messages.HookPermission(
        hookEventName=event, permissionDecision=permission, permissionDecisionReason=reason
    )
    return {"hookSpecificOutput": output}


def _exempt(event: messages.HookEvent, name: str, arguments: Json) -> messages.HookOutput:
    """Cockpit's own command may wait for the owner, for longer than Claude Code gives a command by default."""
    allowing = _permission(event, "allow")
    if (event, name) == (TOOL_CALL, "Bash") and "timeout" not in arguments:
        allowing["hookSpecificOutput"]["updatedInput"] = arguments | {"timeout": _LONGEST_COMMAND_MILLISECONDS}
    return allowing


def denial(event: messages.HookEvent, reason: str) -> messages.HookOutput:
    return {"decision": "block", "reason": reason} if event == CONFIG_CHANGE else _permission(event, "deny", reason)


def output_for(event: messages.HookEvent, decision: UserResponse) -> messages.HookOutput:
    return (
        denial(event, requests.refusal(decision.reason))
        if isinstance(decision, Denied)
        else _permission(event, "allow")
    )
