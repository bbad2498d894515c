"""The messages between the server and the built-in agent, one JSON object per line.

The server sends calls. The agent answers each with a `Reply`, and also sends events.
"""

import asyncio
import json
import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter

from cockpit_server.host.agents.events import AgentEvent, Failure, RequestRaised
from cockpit_server.host.agents.runtime import Prompt, Selection
from cockpit_server.host.agents.wire.turns import UserResponse
from cockpit_server.protocol.agents import Equipment
from cockpit_server.protocol.model import Model

TODO = "Todo"  # the name in rules of the tool that keeps the to-do list

_EVENTS = {kind.__name__: kind for kind in get_args(AgentEvent)}
_MIN_SECRET_LENGTH = 12  # a placeholder such as "none" is also an ordinary word


class Call(Model):
    id: str = ""


class Open(Call):
    call: Literal["open"] = "open"
    storage: Path
    session_id: str | None
    fork_before: str | None
    is_planning: bool
    selection: Selection
    equipment: Equipment
    system_prompt: str
    extra_folders: tuple[Path, ...]
    mcp_server: list[str] | None


class Send(Call):
    """Like `Steer`, this is answered once the prompt is on disk."""

    call: Literal["send"] = "send"
    turn: str
    prompt: Prompt
    selection: Selection


class Steer(Call):
    call: Literal["steer"] = "steer"
    prompt: Prompt


class Compact(Call):
    call: Literal["compact"] = "compact"
    turn: str


class Cancel(Call):
    call: Literal["cancel"] = "cancel"


class SetPlanning(Call):
    call: Literal["set_planning"] = "set_planning"
    is_on: bool


class Decide(Call):
    call: Literal["decide"] = "decide"
    key: str
    decision: Annotated[UserResponse, Field(discriminator="kind")]
    unreadable: list[Path]  # what the rules currently keep from being read, which a search must skip


AnyCall = Annotated[Open | Send | Steer | Compact | Cancel | SetPlanning | Decide, Field(discriminator="call")]


class Reply(Model):
    id: str
    failure: Failure | None = None


def pack_event(event: AgentEvent) -> dict[str, Any]:
    name = type(event).__name__
    return {"event": name, "fields": _adapter(name).dump_python(event, mode="json")}


def unpack_event(message: dict[str, Any]) -> AgentEvent:
    return _adapter(message["event"]).validate_python(message["fields"])


@cache
def _adapter(name: str) -> TypeAdapter[AgentEvent]:
    return TypeAdapter(_EVENTS[name])


class Connection:
    """The agent's end of the pipe. Providers' keys are removed from everything that it writes."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._waiting: dict[str, asyncio.Future[UserResponse]] = {}

    def write(self, message: dict[str, Any]) -> None:
        sys.stdout.write(self.redact(json.dumps(message)) + "\n")
        sys.stdout.flush()

    def emit(self, event: AgentEvent) -> None:
        self.write(pack_event(event))

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "[key withheld]")
        return text

    async def ask(self, request: RequestRaised) -> UserResponse:
        self._waiting[request.key] = asyncio.get_running_loop().create_future()
        self.emit(request)
        try:
            return await self._waiting[request.key]
        finally:
            del self._waiting[request.key]

    def decide(self, key: str, decision: UserResponse) -> None:
        if (decided := self._waiting.get(key)) and not decided.done():
            decided.set_result(decision)
