"""Muse Code's approvals and questions, and decisions in its words."""

import json
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cockpit_server.host.agents.gate import Gate
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire import looking
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.questions import options_of, question_request
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, PendingRequest, TurnTracker, UserResponse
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


_TOO_LATE = ("approvalAlreadyResolved", "approvalNotFound", "userInputAlreadySettled", "userInputNotFound")


@dataclass
class Asking:
    turns: TurnTracker
    gate: Gate
    command: Callable[..., Awaitable[Json]]
    in_background: Callable[[Coroutine[object, object, None]], None]
    _approvals: dict[str, Json] = field(default_factory=dict)  # as they stand: an update repeats only some fields
    _allowed: set[str] = field(default_factory=set)  # approvals whose further stages need no asking
    _seen: set[tuple[str, int]] = field(default_factory=set)  # by id and stage

    def on_approval(self, news: Json) -> None:
        """It asks about each stage of `a | b` by itself, but one decision covers the whole command."""
        key = news["approvalId"]
        params = self._approvals.setdefault(key, {})
        params |= news
        if not (is_undecided(params) and self._is_new(key, params["currentRequirementId"]["sourceIndex"])):
            return
        if key in self.turns.requests:  # whose reply will name the stage that is due then
            return
        content = approval(params)
        content.needs_person |= not is_understood(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Allowed):
                self._allowed.add(key)
            await self._settle("approval/decide", params, **verdict(params, decision))

        request = PendingRequest(content, reply, params.get("itemId"))
        if key in self._allowed or not self.gate.check(content).needs_request:
            self.in_background(self._allow_unasked(key, request))
        else:
            self.turns.raise_request(key, request)

    def on_questions(self, params: Json) -> None:
        key, content = params["userInputId"], questions(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Answered):
                answers = [answer(asked, decision.answers.get(asked.id, [])) for asked in content.questions]
                await self._settle("userInput/answer", params, userInputId=key, answers=answers)
            else:
                why = {"reason": decision.reason} if isinstance(decision, Denied) and decision.reason else {}
                await self._settle("userInput/cancel", params, userInputId=key, **why)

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

    async def _allow_unasked(self, key: str, request: PendingRequest) -> None:
        try:
            await request.reply(Allowed())
        except AgentError:
            if self.turns.current and key in self._approvals:  # it still waits, so a person must decide
                self.turns.raise_request(key, request)

    async def _settle(self, method: str, asked: Json, **params: Any) -> None:
        try:
            await self.command(method, sessionId=asked["sessionId"], **params)
        except RefusedError as refusal:
            if (refusal.error.get("data") or {}).get("kind") not in _TOO_LATE:  # else there is nothing to ask again
                raise
