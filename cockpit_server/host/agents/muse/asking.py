"""The approvals and questions that Muse Code waits for. It tells of each twice, and of some again as they change."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from cockpit_server.host.agents.gate import Gate
from cockpit_server.host.agents.muse import requests
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, PendingRequest, TurnTracker, UserResponse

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
        if not (requests.is_undecided(params) and self._is_new(key, params["currentRequirementId"]["sourceIndex"])):
            return
        if key in self.turns.requests:  # whose reply will name the stage that is due then
            return
        content = requests.approval(params)
        content.needs_person |= not requests.is_understood(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Allowed):
                self._allowed.add(key)
            await self._settle("approval/decide", params, **requests.verdict(params, decision))

        request = PendingRequest(content, reply, params.get("itemId"))
        if key in self._allowed or not self.gate.check(content).needs_request:
            self.in_background(self._allow_unasked(key, request))
        else:
            self.turns.raise_request(key, request)

    def on_questions(self, params: Json) -> None:
        key, content = params["userInputId"], requests.questions(params)

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Answered):
                answers = [requests.answer(asked, decision.answers.get(asked.id, [])) for asked in content.questions]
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
