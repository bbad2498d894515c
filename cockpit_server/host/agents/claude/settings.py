"""Converts Cockpit's choices to Claude Code's command line and settings, and its models and commands back."""

import json
import os
import re
from pathlib import Path

from cockpit_server.host.agents.claude import messages, trust
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import is_probe
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode, Equipment, ModelChoice
from cockpit_server.protocol.home import HOME_VARIABLE, TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE

PERMISSION_MODES: dict[ApprovalMode, messages.PermissionMode] = {
    ApprovalMode.SUPERVISED: "default",
    ApprovalMode.ACCEPT_EDITS: "acceptEdits",
    ApprovalMode.AUTO: "auto",
    ApprovalMode.FULL_ACCESS: "bypassPermissions",
}
APPROVAL_MODES = {name: mode for mode, name in PERMISSION_MODES.items()}

_TODO_TOOLS = "CLAUDE_CODE_ENABLE_TODO_TOOLS"
ENVIRONMENT = {
    # Report the idle state. It comes after the result if a sub-agent still works in the background.
    "CLAUDE_CODE_SDK_READS_SESSION_STATE": "1",
    # Write the session's file before reporting a prompt or a result, so that a kill loses neither.
    "CLAUDE_CODE_EAGER_FLUSH": "1",
}
_ULTRACODE = "ultracode"
_MCP_CALL_MILLISECONDS = 24 * 60 * 60 * 1000  # a call may wait for the owner to agree
_TOOLS = {
    "read": ["Read"],
    "grep": ["Grep"],
    "find": ["Glob"],
    "ls": ["Glob"],
    "edit": ["Edit", "NotebookEdit"],
    "write": ["Write"],
    "apply_patch": [],
    "bash": ["Bash", "Monitor", "PowerShell"],
    "task": ["Agent", "Task", "Workflow"],
    "webfetch": ["WebFetch"],
    "websearch": ["WebSearch"],
}


def permission_mode(mode: ApprovalMode, is_planning: bool) -> messages.PermissionMode:
    return "plan" if is_planning else PERMISSION_MODES[mode]


def command_line(launch: Launch, mode: messages.PermissionMode) -> list[str]:
    argv = [
        *launch.program,
        *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
        *("--include-partial-messages", "--replay-user-messages", "--include-hook-events"),
        *("--permission-prompt-tool", "stdio", "--permission-mode", mode),
        *_folder_options(launch),
        *_tool_options(launch.equipment),
    ]
    # Unless its tools are named, Claude Code gives only its older models a to-do list.
    if _TODO_TOOLS not in launch.process_group.environment:
        argv.append("--allowedTools=TaskCreate")
    if launch.mcp_server:
        argv.append(f"--mcp-config={json.dumps(_mcp_config(launch.mcp_server))}")
    # A probe is no session of the user's. A second --settings would replace theirs, which may hold the login.
    if is_probe(launch) and not any(word.startswith("--settings") for word in launch.program):
        argv.append('--settings={"disableAllHooks": true}')
    if os.geteuid() != 0:  # it only permits a later change to full access, but as root Claude Code exits on it
        argv.append("--allow-dangerously-skip-permissions")
    if launch.selection.model:
        argv.append(f"--model={launch.selection.model}")
    if launch.session_id:
        argv.append(f"--resume={launch.session_id}")
    return argv


def _folder_options(launch: Launch) -> list[str]:
    # --add-dir would also load a folder's skills and plugins, so an untrusted one is only given access.
    return (
        [f"--add-dir={folder}" for folder in launch.extra_folders]
        if launch.trusts_folder
        else ["--setting-sources=user"]
    )


def for_this_run(launch: Launch, given: Json) -> Json:
    """`given` is what `--settings` in the owner's own command line has set, and stays."""
    added = {
        "deny": [f"Read(/{_literal(path)}{below})" for path in launch.gate.denied_reading() for below in ("", "/**")]
    }
    if not launch.trusts_folder:
        added["deny"] += trust.rules(launch, "deny")
        added |= {"ask": trust.rules(launch, "ask"), "additionalDirectories": list(map(str, launch.extra_folders))}
    own = given.get("permissions") or {}
    permissions = own | {name: [*own.get(name, ()), *more] for name, more in added.items()}
    sandbox = given.get("sandbox") or {}
    files = sandbox.get("filesystem") or {}
    writable = [*files.get("allowWrite", ()), *([str(launch.ipc_folder)] if launch.ipc_folder else [])]
    return {
        "permissions": permissions,
        "sandbox": sandbox | {"filesystem": files | {"allowWrite": writable}},  # This does not enable it.
        "useAutoModeDuringPlan": False,  # or its classifier would allow commands while it plans, in any mode
    }


def given_on_command_line(settings: messages.SettingsResult) -> Json:
    return next((one["settings"] for one in settings.get("sources") or () if one["source"] == "flagSettings"), {})


def _literal(path: Path) -> str:
    return re.sub(r"[*?\[\]\\]", r"\\\g<0>", str(path))


def _tool_options(equipment: Equipment) -> list[str]:
    def own_names(tools: list[str]) -> str:
        return ",".join(name for tool in tools for name in _TOOLS.get(tool, [tool]))

    options = [f"--disallowedTools={own_names(equipment.denied_tools)}"] if equipment.denied_tools else []
    if equipment.tools is not None:  # --tools covers only its own, not those of the user's MCP servers
        options += [f"--tools={own_names(equipment.tools)}", "--strict-mcp-config"]
    return options


def _mcp_config(command: list[str]) -> Json:
    """Claude Code expands each `${NAME}` from its own environment, which keeps the token out of argv."""
    server = {
        "command": command[0],
        "args": command[1:],
        "env": {name: f"${{{name}}}" for name in (HOME_VARIABLE, TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE)},
        "timeout": _MCP_CALL_MILLISECONDS,
        "alwaysLoad": True,
    }
    return {"mcpServers": {"cockpit": server}}


def system_prompt(launch: Launch) -> str:
    return launch.system_prompt if launch.trusts_folder else f"{launch.system_prompt}\n\n{trust.instructions(launch)}"


def effort_settings(effort: str | None) -> Json:
    if effort == _ULTRACODE:
        return {"effortLevel": "xhigh", "ultracode": True}
    return {"effortLevel": effort, "ultracode": None}


def resolved(settings: messages.SettingsResult) -> ModelResolved:
    applied = settings.get("applied") or {}
    return ModelResolved(applied.get("model"), _ULTRACODE if applied.get("ultracode") else applied.get("effort"))


def model_choice(model: messages.Model) -> ModelChoice:
    efforts = model.get("supportedEffortLevels") or []
    return ModelChoice(
        id=model["value"],
        label=model.get("displayName") or model["value"],
        description=model.get("description") or "",
        is_default=model["value"] == "default",
        efforts=[*efforts, _ULTRACODE] if "xhigh" in efforts else efforts,
    )


def commands(advertised: list[messages.Command]) -> list[AgentCommand]:
    return [
        AgentCommand(name=name, description=command.get("description") or "", hint=command.get("argumentHint") or "")
        for command in advertised
        if not (name := command["name"]).startswith("_")
    ]
