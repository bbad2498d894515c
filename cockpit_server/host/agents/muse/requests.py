"""Tracks the approvals and questions that Muse Code waits for, and answers them."""

import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.gate import Gate
from cockpit_server.host.agents.muse import schema
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire import reads
from cockpit_server.host.agents.wire.process import RefusedError
from cockpit_server.host.agents.wire.questions import options_of, question_request
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, PendingRequest, TurnTracker, UserResponse
from cockpit_server.protocol.requests import Question, RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import EDIT, READ

_KNOWN_SUBJECT_KINDS = ("shell", "fileAccess", "network", "process", "tool")
_ALREADY_SETTLED = ("approvalAlreadyResolved", "approvalNotFound", "userInputAlreadySettled", "userInputNotFound")


@dataclass
class RequestTracker:
    """Muse Code announces each request twice, and announces an approval again whenever it changes."""

    turns: TurnTracker
    gate: Gate
    command: Callable[[schema.CommandMethod, Mapping[str, object]], Awaitable[object]]
    in_background: Callable[[Coroutine[object, object, None]], None]
    _approvals: dict[str, schema.ApprovalRequestParams] = field(default_factory=dict)  # with their updates merged in
    _allowed: set[str] = field(default_factory=set)  # approvals whose later stages are allowed already
    _seen: set[tuple[str, int]] = field(default_factory=set)  # by id and stage

    def on_approval(self, update: schema.ApprovalRequestParams) -> None:
        """Muse Code asks about each stage of `a | b` separately, but the user decides once for the whole command."""
        key = update["approvalId"]
        params = self._approvals.setdefault(key, update.copy())
        params |= update
        if not (_is_undecided(params) and self._is_new(key, params["currentRequirementId"]["sourceIndex"])):
            return
        if key in self.turns.requests:  # the reply to that request will name the stage that is current by then
            return
        content = _approval_content(params)
        content.needs_person |= not _is_known_kind(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Allowed):
                self._allowed.add(key)
            await self._settle("approval/decide", params["sessionId"], _decide_params(params, decision))

        request = PendingRequest(content, reply, params.get("itemId"))
        if key in self._allowed or not self.gate.check(content).needs_request:
            self.in_background(self._allow_automatically(key, request))
        else:
            self.turns.raise_request(key, request)

    def on_questions(self, params: schema.UserInputRequestParams) -> None:
        key, content = params["userInputId"], _question_content(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Answered):
                answers = [_answer(asked, decision.answers.get(asked.id, [])) for asked in content.questions]
                answer = schema.UserInputAnswerParams(userInputId=key, answers=answers)
                await self._settle("userInput/answer", params["sessionId"], answer)
            else:
                cancel = schema.UserInputCancelParams(userInputId=key)
                if isinstance(decision, Denied) and decision.reason:
                    cancel["reason"] = decision.reason
                await self._settle("userInput/cancel", params["sessionId"], cancel)

        if self._is_new(key):
            self.turns.raise_request(key, PendingRequest(content, reply, params.get("itemId")))

    def on_settled(self, key: str) -> None:
        self._approvals.pop(key, None)
        self._allowed.discard(key)
        self.turns.withdraw(key)

    def _is_new(self, key: str, stage: int = 0) -> bool:
        is_new = (key, stage) not in self._seen
        self._seen.add((key, stage))
        return is_new

    async def _allow_automatically(self, key: str, request: PendingRequest) -> None:
        try:
            await request.reply(Allowed())
        except AgentError:
            if self.turns.current and key in self._approvals:  # it still waits, so a person must decide
                self.turns.raise_request(key, request)

    async def _settle(self, method: schema.CommandMethod, session: str, params: Mapping[str, object]) -> None:
        try:
            await self.command(method, {"sessionId": session, **params})
        except RefusedError as refusal:
            if (refusal.error.get("data") or {}).get("kind") not in _ALREADY_SETTLED:
                raise


def _approval_content(params: schema.ApprovalRequestParams) -> RequestContent:
    content = RequestContent(kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="")
    match params["subject"]:
        case {"kind": "shell", "command": str(command)}:
            content.request_type, content.action = RequestType.COMMAND_EXECUTION_APPROVAL, "run"
            content.detail = command
        case {"kind": "fileAccess", "access": "write", "path": str(path)} if not params.get("protectedWrite"):
            content.request_type, content.action = RequestType.FILE_CHANGE_APPROVAL, f"edit {path.rpartition('/')[2]}"
            content.detail = path
        case {"kind": "fileAccess", "access": "read", "path": str(path)}:
            content = reads.request(READ, Path(path))
        case subject:
            content.action = f"use {params.get('toolName') or 'a tool'}"
            match subject:
                case {"kind": "fileAccess", "access": "write", "path": str(path)}:  # one that Muse Code protects
                    content.tool, content.paths, content.needs_person = EDIT, [path], True
                case {"kind": "network"}:
                    content.tool = "Fetch"
            content.detail = f"{json.dumps(subject, ensure_ascii=False)}\n{params.get('rawArgs') or ''}".strip()
    return content


def _is_known_kind(params: schema.ApprovalRequestParams) -> bool:
    """The protocol forbids a client to approve a subject of an unknown kind automatically."""
    return params["subject"]["kind"] in _KNOWN_SUBJECT_KINDS


def _is_undecided(params: schema.ApprovalRequestParams) -> bool:
    """An update may only report that the last stage of a command was decided."""
    current = params.get("currentRequirementId")
    stages = [stage for stage in params["subject"].get("stages") or () if stage["requirementId"] == current]
    return bool(current) and all(stage["resolution"]["kind"] == "unresolved" for stage in stages)


def _decide_params(params: schema.ApprovalRequestParams, decision: UserResponse) -> schema.ApprovalDecideParams:
    """Only a one-time choice is used, because Muse Code would save a broader one in its own configuration."""
    wanted: tuple[schema.ApprovalDecision, ...] = ("denied", "abort") if isinstance(decision, Denied) else ("approved",)
    offered = (choice for choice in params["availableChoices"] if choice.get("scope") == "once")
    if not (choice := next((choice for choice in offered if choice["decision"] in wanted), None)):
        raise AgentError("Muse Code does not offer that decision for just this once.")
    decided = schema.ApprovalDecideParams(
        approvalId=params["approvalId"], requirementId=params["currentRequirementId"], choiceId=choice["choiceId"]
    )
    if isinstance(decision, Denied) and decision.reason and choice.get("acceptsFeedback"):
        decided["feedback"] = decision.reason
    return decided


def _question_content(params: schema.UserInputRequestParams) -> RequestContent:
    asked = [
        Question(
            id=question["id"],
            header=question.get("header") or "",
            question=question["question"],
            options=options_of(dict(question)),
            multi_select=(question.get("selection") or {}).get("mode") == "multiple",
        )
        for question in params["questions"]
    ]
    return question_request(asked)


def _answer(question: Question, given: list[str]) -> schema.UserInputAnswer:
    labels = [label for label in given if any(option.label == label for option in question.options)]
    free_text = "\n".join(text for text in given if text not in labels)
    if not labels:
        return {"questionId": question.id, "freeText": free_text}
    answer = schema.UserInputAnswer(questionId=question.id)
    if question.multi_select:
        answer["selectedLabels"] = labels
    else:
        answer["selectedLabel"] = labels[0]
    if free_text:
        answer["note"] = free_text
    return answer
