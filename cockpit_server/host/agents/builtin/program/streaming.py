"""One reply of the model, told to the server as it arrives."""

import secrets
from contextlib import suppress

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.protocol.tasks import Usage


class Narrator:
    def __init__(self, emit: Emit, turn: str) -> None:
        self._emit = emit
        self._turn = turn
        self._reply = secrets.token_hex(6)

    def tell(self, event: ModelResponseStreamEvent) -> None:
        match event:
            case PartStartEvent(index=index, part=TextPart() | ThinkingPart() as part) if part.content:
                self._stream(index, part.content, isinstance(part, ThinkingPart))
            case PartDeltaEvent(index=index, delta=TextPartDelta() | ThinkingPartDelta() as delta):
                self._stream(index, delta.content_delta or "", isinstance(delta, ThinkingPartDelta))
            case PartEndEvent(index=index, part=TextPart() | ThinkingPart() as part) if part.content:
                self._emit(
                    events.TextFinished(self._turn, self._item(index), part.content, isinstance(part, ThinkingPart))
                )

    def _stream(self, index: int, text: str, thinking: bool) -> None:
        if text:
            self._emit(events.TextStreamed(self._turn, self._item(index), text, thinking))

    def _item(self, index: int) -> str:
        return f"{self._reply}-{index}"


def usage_of(response: ModelResponse) -> Usage:
    """The cost is the provider's own figure, else that of its price list, else unknown."""
    used, cost = response.usage, response.usage.cost
    if cost is None:
        with suppress(LookupError, ValueError):
            cost = response.cost().total_price
    return Usage(
        input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost_usd=None if cost is None else float(cost)
    )
