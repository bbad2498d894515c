"""Muse Code's approvals and questions, and decisions in its words."""

import json
from pathlib import Path

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire import looking
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import options_of, question_request
from cockpit_server.host.agents.wire.turns import Denied, UserResponse
from cockpit_server.protocol.requests import Question, RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, READ

_SUBJECTS = ("shell", "fileAccess", "network", "process", "tool")


def approval(params: Json) -> RequestContent:
    content = RequestContent(kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="")
    match params["subject"]:
        case {"kind": "shell", "command": str(command)}:
            content.request_type, content.action = RequestType.COMMAND_EXECUTION_APPROVAL, "run"
            content.detail = command
        case {"kind": "fileAccess", "access": "write", "path": str(path)} if not params.get("protectedWrite"):
            content.request_type, content.action = RequestType.FILE_CHANGE_APPROVAL, f"edit {path.rpartition('/')[2]}"
            content.detail = path
        case {"kind": "fileAccess", "access": "read", "path": str(path)}:
            content = looking.request(READ, Path(path))
        case subject:
            content.action = f"use {params.get('toolName') or 'a tool'}"
            match subject:
                case {"kind": "fileAccess", "access": "write", "path": str(path)}:  # one that Muse Code protects
                    content.tool, content.paths, content.needs_person = EDIT, [path], True
                case {"kind": "network"}:
                    content.tool = "Fetch"
            content.detail = f"{json.dumps(subject, ensure_ascii=False)}\n{params.get('rawArgs') or ''}".strip()
    return content


def is_understood(params: Json) -> bool:
    """The protocol forbids a client to approve any other kind by itself."""
    return params["subject"]["kind"] in _SUBJECTS


def is_undecided(params: Json) -> bool:
    """An update may only report that the last stage of a command was decided."""
    current = params.get("currentRequirementId")
    stages = [stage for stage in params["subject"].get("stages") or () if stage["requirementId"] == current]
    return bool(current) and all(stage["resolution"]["kind"] == "unresolved" for stage in stages)


def verdict(params: Json, decision: UserResponse) -> Json:
    """Only ever for this once: Muse Code would save a wider choice in its own configuration."""
    wanted = ("denied", "abort") if isinstance(decision, Denied) else ("approved",)
    offered = (choice for choice in params["availableChoices"] if choice.get("scope") == "once")
    if not (choice := next((choice for choice in offered if choice["decision"] in wanted), None)):
        raise AgentError("Muse Code does not offer that decision for just this once.")
    reason = decision.reason if isinstance(decision, Denied) and choice.get("acceptsFeedback") else ""
    return {
        "approvalId": params["approvalId"],
        "requirementId": params["currentRequirementId"],
        "choiceId": choice["choiceId"],
        **({"feedback": reason} if reason else {}),
    }


def questions(params: Json) -> RequestContent:
    asked = [
        Question(
            id=question["id"],
            header=question.get("header") or "",
            question=question["question"],
            options=options_of(question),
            multi_select=(question.get("selection") or {}).get("mode") == "multiple",
        )
        for question in params["questions"]
    ]
    return question_request(asked)


def answer(question: Question, given: list[str]) -> Json:
    labels = [label for label in given if any(option.label == label for option in question.options)]
    words = "\n".join(text for text in given if text not in labels)
    if not labels:
        return {"questionId": question.id, "freeText": words}
    chosen = {"selectedLabels": labels} if question.multi_select else {"selectedLabel": labels[0]}
    return {"questionId": question.id, **chosen, **({"note": words} if words else {})}
