"""Converts Claude Code's tool calls and requests to approvals and questions, and the response to its reply."""

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from cockpit_server.host.agents.claude import messages, tools
from cockpit_server.host.agents.wire import diffs, questions, reads
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import numbered_questions, question_request
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, UserResponse
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.rules import FIND, READ, SEARCH
from cockpit_server.protocol.text import plain

_COMMANDS = ("Bash", "Monitor", "PowerShell")
_EDITS = {"Edit": "file_path", "Write": "file_path", "NotebookEdit": "notebook_path"}
# These change nothing outside the conversation. What a sub-agent or a skill goes on to do is shown call by call.
_HARMLESS = (
    *("Agent", "Task", "Skill", "ToolSearch", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ListAgents"),
    *("ReportFindings", "ScheduleWakeup", "CronList", "CronDelete", "StructuredOutput", "SubagentHandback"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate"),
)
ASKED_BY_COCKPIT = "Cockpit asks about this."
_UNCHECKED = "Auto mode could not check this."


def tool_request(name: str, arguments: Json, directory: Path, sandbox: messages.SandboxSettings) -> RequestContent:
    """`sandbox` has the settings of Claude Code's sandbox, and is empty if that is off."""
    content = _tool_content(name, arguments, directory)
    content.directory = str(directory)
    if content.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        content.sandbox = _sandbox_of(arguments, sandbox)
    elif name == "SandboxNetworkAccess":
        content.sandbox = Sandbox.MAY_LEAVE
    return content


def is_harmless(name: str, arguments: Json) -> bool:
    return name in _HARMLESS and not arguments.get("isolation")  # That would make a worktree or a remote session.


def sandbox_settings(settings: messages.SettingsResult, environment: Mapping[str, str]) -> messages.SandboxSettings:
    """Without the programs that its sandbox needs on Linux, Claude Code goes on without one."""
    sandbox: messages.SandboxSettings = (settings.get("effective") or {}).get("sandbox") or {}
    needed = ("bwrap", "socat") if sys.platform == "linux" else ()
    is_there = all(shutil.which(program, path=environment.get("PATH")) for program in needed)
    return sandbox if sandbox.get("enabled") and is_there else {}


def _tool_content(name: str, arguments: Json, directory: Path) -> RequestContent:
    def located(*parts: str) -> Path:
        return Path(os.path.normpath(directory.joinpath(*(Path(part).expanduser() for part in parts))))

    match name, arguments:
        case "AskUserQuestion", _:
            return question_request(numbered_questions(arguments["questions"]))
        case "ExitPlanMode", _:
            return _approval(RequestType.PLAN_APPROVAL, "carry out a plan", arguments.get("plan") or "")
        case _, {"command": str(command)} if name in _COMMANDS:
            content = _approval(RequestType.COMMAND_EXECUTION_APPROVAL, "run", command)
            content.reason = arguments.get("description") or ""
        case "Read", {"file_path": str(path)}:
            content = reads.request(READ, located(path))
        case "Grep", _:
            content = reads.request(SEARCH, located(arguments.get("path") or "."))
        case "Glob", {"pattern": str(pattern)}:  # which may name a folder too
            content = reads.request(FIND, located(arguments.get("path") or ".", re.split(r"[^/]*[*?\[{]", pattern)[0]))
        case _ if name in _EDITS:
            changes, file = tools.proposed_changes(name, arguments, directory), located(arguments[_EDITS[name]])
            action = diffs.summary(changes) if changes else f"edit {file.name}"
            content = _approval(RequestType.FILE_CHANGE_APPROVAL, action, str(file))
            content.changes, content.reason = changes, arguments.get("new_source") or ""
        case _:
            detail = json.dumps(arguments, ensure_ascii=False, indent=2)
            content = _approval(RequestType.TOOL_APPROVAL, f"use {name}", detail)
            content.tool = tools.verb_of(name)
    return content


def _approval(request_type: RequestType, action: str, detail: str) -> RequestContent:
    return RequestContent(kind=RequestKind.APPROVAL, request_type=request_type, action=action, detail=detail)


def _sandbox_of(arguments: Json, sandbox: messages.SandboxSettings) -> Sandbox:
    if not sandbox:
        return Sandbox.NONE
    asks_to_leave = arguments.get("dangerouslyDisableSandbox") and sandbox.get("allowUnsandboxedCommands") is not False
    excluded = (re.split(r"[\s:*]", pattern)[0] for pattern in sandbox.get("excludedCommands") or ())
    may_leave = asks_to_leave or any(re.search(rf"(?<!\w){re.escape(word)}", arguments["command"]) for word in excluded)
    return Sandbox.MAY_LEAVE if may_leave else Sandbox.INSIDE


def describe(
    request: messages.CanUseTool | messages.Elicitation, directory: Path, sandbox: messages.SandboxSettings
) -> RequestContent:
    match request["subtype"]:
        case "can_use_tool":
            return _describe_tool(request, directory, sandbox)
        case "elicitation":
            schema = request.get("requested_schema") or {}
            return questions.form_request(request["mcp_server_name"], request["message"], schema, request.get("url"))
    raise LookupError(request["subtype"])


def reply(
    request: messages.CanUseTool | messages.Elicitation,
    decision: UserResponse,
    permission_mode: messages.PermissionMode,
) -> messages.Reply:
    if request["subtype"] == "elicitation":
        return questions.form_reply(request.get("requested_schema") or {}, decision)
    return _reply_about_tool(request, decision, permission_mode)


def refusal(reason: str) -> str:
    return f"The user declined this. {reason}".strip()


def _describe_tool(request: messages.CanUseTool, directory: Path, sandbox: messages.SandboxSettings) -> RequestContent:
    content = tool_request(request["tool_name"], request["input"], directory, sandbox)
    if not content.questions:
        own = plain(request.get("decision_reason") or "")
        reason = own if own and ASKED_BY_COCKPIT not in own else content.reason
        content.reason = f"{_UNCHECKED} {reason}".strip() if request.get("auto_mode_unchecked") else reason
        content.needs_person = request.get("decision_reason_type") == "rule" or "matched_ask_rule" in request
    return content


def _reply_about_tool(
    request: messages.CanUseTool, decision: UserResponse, permission_mode: messages.PermissionMode
) -> messages.Reply:
    arguments = request["input"]
    match decision:
        case Denied(reason) if request["tool_name"] == "ExitPlanMode":
            return {
                "behavior": "deny",
                "message": f"The user has not accepted the plan. Stay in plan mode. {reason}".strip(),
            }
        case Denied(reason):
            return {"behavior": "deny", "message": refusal(reason)}
        case Answered(answers):
            by_text = {
                question["question"]: ", ".join(answer)
                for number, question in enumerate(arguments["questions"], 1)
                if (answer := answers.get(f"q{number}"))
            }
            return {"behavior": "allow", "updatedInput": {**arguments, "answers": by_text}}
        case Allowed():
            updates: list[messages.ModeUpdate] = []
            if request["tool_name"] == "ExitPlanMode":
                updates = [{"type": "setMode", "mode": permission_mode, "destination": "session"}]
            return {"behavior": "allow", "updatedInput": arguments, "updatedPermissions": updates}
