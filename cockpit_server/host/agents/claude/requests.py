"""Claude Code's requests as approvals and questions, and the decision as its reply."""

from pathlib import Path

from cockpit_server.host.agents.claude import calls
from cockpit_server.host.agents.wire import questions
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, UserResponse
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.text import plain

ASKED_BY_COCKPIT = "Cockpit asks about this."
_UNCHECKED = "Auto mode could not check this."


def describe(request: Json, directory: Path, sandbox: Json) -> RequestContent:
    match request["subtype"]:
        case "can_use_tool":
            return _describe_tool(request, directory, sandbox)
        case "elicitation":
            schema = request.get("requested_schema") or {}
            return questions.form_request(request["mcp_server_name"], request["message"], schema, request.get("url"))
    raise LookupError(request["subtype"])


def reply(request: Json, decision: UserResponse, permission_mode: str) -> Json:
    if request["subtype"] == "elicitation":
        return questions.form_reply(request.get("requested_schema") or {}, decision)
    return _reply_about_tool(request, decision, permission_mode)


def refusal(reason: str) -> str:
    return f"The user declined this. {reason}".strip()


def _describe_tool(request: Json, directory: Path, sandbox: Json) -> RequestContent:
    content = calls.tool_request(request["tool_name"], request["input"], directory, sandbox)
    if not content.questions:
        own = plain(request.get("decision_reason") or "")
        reason = own if own and ASKED_BY_COCKPIT not in own else content.reason
        content.reason = f"{_UNCHECKED} {reason}".strip() if request.get("auto_mode_unchecked") else reason
        content.needs_person = request.get("decision_reason_type") == "rule" or "matched_ask_rule" in request
    return content


def _reply_about_tool(request: Json, decision: UserResponse, permission_mode: str) -> Json:
    arguments = request["input"]
    match decision:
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
            updates: list[Json] = []
            if request["tool_name"] == "ExitPlanMode":
                updates = [{"type": "setMode", "mode": permission_mode, "destination": "session"}]
            return {"behavior": "allow", "updatedInput": arguments, "updatedPermissions": updates}
