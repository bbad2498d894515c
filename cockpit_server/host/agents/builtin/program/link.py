"""All that the agent tells the server. No provider's key gets past here."""

import asyncio
import json
import sys
from typing import Any

from cockpit_server.host.agents.builtin.messages import pack_event
from cockpit_server.host.agents.events import AgentEvent, RequestRaised
from cockpit_server.host.agents.wire.turns import UserResponse

_SHORTEST_SECRET = 12  # a placeholder such as "none" is also an ordinary word


class Link:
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
            if len(secret) >= _SHORTEST_SECRET:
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
