"""Converts tool calls, the model's questions and the dialogs of the user's own extensions to requests."""

import json

from cockpit_server.host.agents.pi import messages, tools
from cockpit_server.host.agents.wire import diffs, reads
from cockpit_server.host.agents.wire.questions import question_request
from cockpit_server.host.agents.wire.turns import Answered, UserResponse
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import FIND, LIST, READ, SEARCH

_READ_TOOLS = {"read": READ, "grep": SEARCH, "find": FIND, "ls": LIST}
_HARMLESS = ("question", "tool_search")
CANCELLED: messages.DialogResponse = {"cancelled": True}


def tool_request(call: messages.ToolQuery, process_group: ProcessGroup) -> RequestContent:
    """A tool that an extension has put in the place of Pi's could do anything."""
    name, arguments = call["name"], call["input"]
    known_as = name if call["isKnown"] else ""
    if known_as in _READ_TOOLS:
        return reads.request(
            _READ_TOOLS[known_as], tools.resolve_read_path(str(arguments.get("path") or "."), process_group)
        )
    content = RequestContent(kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action=f"use {name}")
    if known_as == "bash":
        content.request_type, content.action = RequestType.COMMAND_EXECUTION_APPROVAL, "run"
        content.detail = arguments["command"]
    elif change := tools.proposed_change(known_as, arguments, process_group):
        content.request_type, content.action = RequestType.FILE_CHANGE_APPROVAL, diffs.summary([change])
        content.detail, content.changes = change.path, [change]
    else:
        content.tool, content.detail = name, json.dumps(arguments, ensure_ascii=False, indent=2)
        if name == "bash":  # the rules for commands hold for it all the same
            content.request_type, content.detail = RequestType.COMMAND_EXECUTION_APPROVAL, arguments.get("command", "")
            content.action = "use an extension's own bash"
    return content


def is_harmless(call: messages.ToolQuery) -> bool:
    return bool(call["isKnown"] and call["name"] in _HARMLESS)


def answers_as_text(questions: list[Question], decision: UserResponse) -> str:
    if not isinstance(decision, Answered):
        return "The user declined to answer."
    return "\n\n".join(
        f"{asked.question}\n{', '.join(decision.answers.get(asked.id, ())) or '(no answer)'}" for asked in questions
    )


def dialog_request(dialog: messages.Dialog) -> RequestContent:
    labels = ["Yes", "No"] if dialog["method"] == "confirm" else dialog.get("options") or []
    words = "\n".join(filter(None, (dialog.get("title"), dialog.get("message"), dialog.get("prefill"))))
    options = [Option(label=label) for label in labels]
    return question_request([Question(id="q1", question=words, options=options, allow_custom=not options)])


def dialog_response(dialog: messages.Dialog, decision: UserResponse) -> messages.DialogResponse:
    match decision:
        case Answered({"q1": [answer, *_]}):
            return {"confirmed": answer == "Yes"} if dialog["method"] == "confirm" else {"value": answer}
    return CANCELLED
