"""Claude Code's requests as approvals and questions, and the decision as its reply."""

import json
from pathlib import Path

from cockpit_server.agents.claude import tools
from cockpit_server.agents.wire import diffs, elicitation
from cockpit_server.agents.wire.process import Json
from cockpit_server.agents.wire.questions import asking, numbered
from cockpit_server.agents.wire.turns import Allowed, Answered, Decision, Denied
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.text import plain

_UNCHECKED = "Auto mode could not check this."


def describe(request: Json, directory: Path) -> RequestContent:
    match request["subtype"]:
        case "can_use_tool":
            return _describe_tool(request, directory)
        case "elicitation":
            schema = request.get("requested_schema") or {}
            return elicitation.describe(request["mcp_server_name"], request["message"], schema, request.get("url"))
    raise LookupError(request["subtype"])


def reply(request: Json, decision: Decision, permission_mode: str) -> Json:
    if request["subtype"] == "elicitation":
        return elicitation.reply(request.get("requested_schema") or {}, decision)
    return _reply_about_tool(request, decision, permission_mode)


def _describe_tool(request: Json, directory: Path) -> RequestContent:
    name, arguments = request["tool_name"], request["input"]
    if name == "AskUserQuestion":
        return asking(numbered(arguments["questions"]))
    changes = tools.proposed_changes(name, arguments, directory)
    if name == "ExitPlanMode":
        request_type, action, detail = RequestType.PLAN_APPROVAL, "carry out a plan", arguments.get("plan") or ""
    elif name == "Bash":
        request_type, detail = RequestType.COMMAND_EXECUTION_APPROVAL, arguments["command"]
        action = "run outside its sandbox" if arguments.get("dangerouslyDisableSandbox") else "run"
    elif changes:
        request_type, action, detail = RequestType.FILE_CHANGE_APPROVAL, diffs.summary(changes), changes[0].path
    else:
        request_type, action = RequestType.TOOL_APPROVAL, f"use {name}"
        detail = json.dumps(arguments, ensure_ascii=False, indent=2)
    reason = plain(request.get("decision_reason") or "") or (arguments.get("description", "") if name == "Bash" else "")
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=request_type,
        action=action,
        detail=detail,
        reason=f"{_UNCHECKED} {reason}".strip() if request.get("auto_mode_unchecked") else reason,
        changes=changes,
    )


def _reply_about_tool(request: Json, decision: Decision, permission_mode: str) -> Json:
    arguments = request["input"]
    match decision:
        case Denied(reason):
            return {"behavior": "deny", "message": f"The user declined this. {reason}".strip()}
        case Answered(answers):
            by_text = {
                question["question"]: ", ".join(answer)
                for number, question in enumerate(arguments["questions"], 1)
                if (answer := answers.get(f"q{number}"))
            }
            return {"behavior": "allow", "updatedInput": {**arguments, "answers": by_text}}
        case Allowed():
            updates: list[Json] = []
            if request["tool_name"] == "ExitPlanMode":
                updates = [{"type": "setMode", "mode": permission_mode, "destination": "session"}]
            return {"behavior": "allow", "updatedInput": arguments, "updatedPermissions": updates}
