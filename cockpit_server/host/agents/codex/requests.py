"""Codex's requests as approvals and questions, each with a function that builds its response."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cockpit_server.host.agents.codex import messages, tools
from cockpit_server.host.agents.wire import diffs, questions
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import options_of, question_request
from cockpit_server.host.agents.wire.turns import Allowed, Answered, UserResponse
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.transcript import FileChange

ParsedRequest = tuple[RequestContent, Callable[[UserResponse], messages.Response]]


def parse_request(request: messages.Request, changes: list[FileChange]) -> ParsedRequest:
    match request["method"]:
        case "item/commandExecution/requestApproval":
            return _command(request["params"]), _approval_response
        case "item/fileChange/requestApproval":
            return _file_change(request["params"], changes), _approval_response
        case "item/permissions/requestApproval":
            return _permissions(request["params"]), partial(_permissions_response, request["params"]["permissions"])
        case "item/tool/requestUserInput":
            return question_request(list(map(_question, request["params"]["questions"]))), _questions_response
        case "mcpServer/elicitation/request":
            return _elicitation(request["params"])
    raise LookupError(request["method"])


def async_questions(asked: list[messages.AsyncQuestion]) -> RequestContent:
    """Questions that Codex asks without waiting. The answer is an ordinary message."""
    return question_request(
        [
            Question(
                id=f"q{number}",
                question=question["title"],
                options=[Option(label=label) for label in question.get("options") or ()],
            )
            for number, question in enumerate(asked, 1)
        ]
    )


def async_answer(content: RequestContent, answers: dict[str, list[str]]) -> str:
    return "\n\n".join(f"{asked.question}\n{', '.join(answers.get(asked.id, ()))}" for asked in content.questions)


def plan_request(plan: str) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=RequestType.PLAN_APPROVAL, action="carry out a plan", detail=plan
    )


def file_change_request(changes: list[FileChange], directory: Path | None, sandbox: Sandbox) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.FILE_CHANGE_APPROVAL,
        action=diffs.summary(changes),
        detail="\n".join(change.path for change in changes),
        directory=str(directory) if directory else None,
        sandbox=sandbox,
        changes=changes,
    )


def _command(params: messages.CommandApproval) -> RequestContent:
    extra = params.get("additionalPermissions")
    action = "run with wider permissions" if extra else "run"
    if network := params.get("networkApprovalContext"):
        action = f"reach {network['host']}"
    elif params.get("kind") == "writeStdin":
        action = "type into a running command"
    permissions = f"With these permissions: {json.dumps(extra, ensure_ascii=False)}" if extra else None
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
        action=action,
        detail=tools.script(params.get("command") or ""),
        reason="\n".join(filter(None, (params.get("reason"), permissions))),
        directory=params.get("cwd"),
        sandbox=Sandbox.MAY_LEAVE,
    )


def _file_change(params: messages.Approval, changes: list[FileChange]) -> RequestContent:
    content = file_change_request(changes, None, Sandbox.MAY_LEAVE)
    content.reason = params.get("reason") or ""
    return content


def _approval_response(decision: UserResponse) -> messages.ApprovalResponse:
    if isinstance(decision, Allowed):
        return {"decision": "accept"}
    return {"decision": "decline"}


def _permissions(params: messages.PermissionsApproval) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action="widen its sandbox for this turn",
        detail=json.dumps(params["permissions"], ensure_ascii=False, indent=2),
        reason=params.get("reason") or "",
        directory=params.get("cwd"),
        sandbox=Sandbox.MAY_LEAVE,
    )


def _permissions_response(wanted: Json, decision: UserResponse) -> messages.PermissionsResponse:
    if not isinstance(decision, Allowed):
        return {"permissions": {}, "scope": "turn"}
    granted = {name: value for name, value in wanted.items() if value is not None}
    return {"permissions": granted, "scope": "turn"}


def _question(question: messages.Question) -> Question:
    options = options_of(question)
    return Question(
        id=question["id"],
        header=question.get("header") or "",
        question=question["question"],
        options=options,
        is_secret=bool(question.get("isSecret")),
        allow_custom=bool(question.get("isOther")) or not options,
    )


def _questions_response(decision: UserResponse) -> messages.QuestionsResponse:
    answers = decision.answers if isinstance(decision, Answered) else {}
    return {"answers": {question: {"answers": chosen} for question, chosen in answers.items()}}


def _elicitation(params: messages.Elicitation) -> ParsedRequest:
    schema, meta = params.get("requestedSchema") or {}, params.get("_meta") or {}
    if meta.get("codex_approval_kind") != "mcp_tool_call":
        content = questions.form_request(params["serverName"], params["message"], schema, params.get("url"))
        return content, partial(questions.form_reply, schema)

    content = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action=f"use a tool of {params['serverName']}",
        detail=json.dumps(meta.get("tool_params") or {}, ensure_ascii=False, indent=2),
        reason=params["message"],
        subject=params["serverName"],
    )
    return content, partial(questions.form_reply, schema)
