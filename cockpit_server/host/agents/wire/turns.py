"""One Cockpit turn may span several of the agent's own, or none. This module decides when it ends."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from cockpit_server.host.agents.events import (
    Failure,
    RequestRaised,
    RequestWithdrawn,
    TurnEnded,
    TurnMarked,
    TurnStarted,
)
from cockpit_server.host.agents.runtime import AgentError, Emit, new_turn_id
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import Outcome


@dataclass(frozen=True)
class Allowed:
    kind: Literal["allowed"] = "allowed"


@dataclass(frozen=True)
class Denied:
    reason: str
    kind: Literal["denied"] = "denied"


@dataclass(frozen=True)
class Answered:
    answers: dict[str, list[str]]
    kind: Literal["answered"] = "answered"


# What a person, or a rule on their behalf, responds to a request.
UserResponse = Allowed | Denied | Answered


@dataclass(frozen=True)
class PendingRequest:
    content: RequestContent
    reply: Callable[[UserResponse], Awaitable[None]]
    item: str | None = None


@dataclass
class OpenTurn:
    id: str
    interrupted: bool = False
    failure: Failure | None = None
    holds: int = 0
    may_be_marked: bool = True  # False once a mark would come after a part of it


class TurnTracker:
    """A turn ends once the agent is idle, no request is pending, and no call of the adapter holds it open."""

    def __init__(self, emit: Emit, is_agent_working: Callable[[], bool]) -> None:
        self._emit = emit
        self._is_agent_working = is_agent_working
        self._cancelled_before_begun: str | None = None
        self.current: OpenTurn | None = None
        self.latest_id: str | None = None  # Kept after the turn, for events that arrive late.
        self.requests: dict[str, PendingRequest] = {}

    @contextmanager
    def beginning(self, turn_id: str) -> Iterator[OpenTurn]:
        """Hold a turn that Cockpit asked for while its prompt is sent. If that fails, so does the turn."""
        replaced, turn = self.current, OpenTurn(turn_id, interrupted=turn_id == self._cancelled_before_begun)
        self.current, self.latest_id = turn, turn_id
        if replaced:  # The agent has just begun a turn by itself. Its work continues in the new one.
            turn.may_be_marked = False
            for key in self.requests:
                self._emit(RequestWithdrawn(key))
            self._emit(TurnEnded(replaced.id, Outcome.COMPLETED))
            for key, request in self.requests.items():
                self._emit(RequestRaised(turn_id, key, request.content, request.item))
        with self.holding(turn):
            try:
                yield turn
            except AgentError as error:
                turn.failure = error.failure
                raise

    def ensure(self) -> OpenTurn:
        """The turn in flight, or else a new one that the agent has begun by itself."""
        if not self.current:
            self.current = OpenTurn(new_turn_id())
            self.latest_id = self.current.id
            self._emit(TurnStarted(self.current.id))
        return self.current

    def mark(self, mark: str) -> None:
        """Say where the turn in flight begins in the agent's session. Only the first mark counts."""
        if self.current and self.current.may_be_marked:
            self.current.may_be_marked = False
            self._emit(TurnMarked(self.current.id, mark))

    def running(self, turn_id: str) -> OpenTurn:
        if self.current and self.current.id == turn_id and not self.current.interrupted:
            return self.current
        raise AgentError("The turn has already ended.")

    def interrupt(self, turn_id: str) -> OpenTurn | None:
        """Mark a turn as stopped. None if it is not in flight."""
        if self.current and self.current.id == turn_id:
            self.current.interrupted = True
            return self.current
        self._cancelled_before_begun = turn_id
        return None

    @contextmanager
    def holding(self, turn: OpenTurn) -> Iterator[None]:
        turn.holds += 1
        try:
            yield
        finally:
            turn.holds -= 1
            self.settle()

    def settle(self) -> None:
        """End the turn if nothing keeps it open."""
        turn = self.current
        if not turn or turn.holds or self._is_agent_working():
            return
        if turn.interrupted:
            ended = TurnEnded(turn.id, Outcome.INTERRUPTED)
        elif turn.failure:
            ended = TurnEnded(turn.id, Outcome.FAILED, turn.failure)
        elif self.requests:
            return
        else:
            ended = TurnEnded(turn.id, Outcome.COMPLETED)
        self.abandon()
        self._emit(ended)

    def abandon(self) -> None:
        """Drop the turn without an event, as when `Exited` ends it."""
        self.current = None
        self.requests.clear()

    def raise_request(self, key: str, request: PendingRequest) -> None:
        turn = self.ensure()
        self.requests[key] = request
        self._emit(RequestRaised(turn.id, key, request.content, request.item))

    def withdraw(self, key: str) -> None:
        if self.requests.pop(key, None):
            self._emit(RequestWithdrawn(key))
            self.settle()

    async def decide(self, key: str, decision: UserResponse) -> None:
        if not (self.current and (request := self.requests.pop(key, None))):
            raise AgentError("The agent no longer waits for this request.")
        with self.holding(self.current):
            try:
                await request.reply(decision)
            except AgentError:
                if self.current:  # the agent still waits, so the person is asked again
                    self.raise_request(key, request)
                raise
