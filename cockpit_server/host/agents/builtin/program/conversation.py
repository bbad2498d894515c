"""A turn: ask the model, run the tools that it calls, and ask again until it calls none."""

from dataclasses import dataclass
from itertools import takewhile

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
    repair_messages,
)
from pydantic_ai.models import ModelRequestParameters

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.program.history import History
from cockpit_server.host.agents.builtin.program.instructions import COMPACTION
from cockpit_server.host.agents.builtin.program.models import Endpoint
from cockpit_server.host.agents.builtin.program.streaming import Narrator, usage_of
from cockpit_server.host.agents.builtin.program.toolbox import Toolbox
from cockpit_server.host.agents.runtime import AgentError, Emit

_NEARLY_FULL = 0.85  # of the model's context window
_CUT_SHORT = {
    "length": "The reply reached the model's limit of length.",
    "content_filter": "The provider cut the reply.",
}


@dataclass
class Conversation:
    history: History
    toolbox: Toolbox
    instructions: str
    emit: Emit

    async def answer(self, turn: str, endpoint: Endpoint) -> None:
        history = self.history
        while True:
            history.release()
            if self._is_nearly_full(endpoint):
                await self._summarise(endpoint, unread=_unread_prompts(history.messages))
            response = await self._ask(endpoint, history.messages, Narrator(self.emit, turn))
            if response.parts:
                history.add(response)
            if note := _CUT_SHORT.get(response.finish_reason or ""):
                self.emit(events.Noted(note))
            self.emit(events.StepEnded(turn))
            for call in response.tool_calls:  # in order: a later one may build on an earlier
                history.add(ModelRequest([await self.toolbox.use(turn, call)]))
            if not (response.tool_calls or history.held):
                return

    async def compact(self, turn: str, endpoint: Endpoint) -> None:
        self.history.release()
        if self.history.messages:
            await self._summarise(endpoint, unread=[])

    async def _summarise(self, endpoint: Endpoint, unread: list[ModelMessage]) -> None:
        first, *rest = self.history.messages[: len(self.history.messages) - len(unread)]
        while True:
            try:
                response = await self._ask(endpoint, [first, *rest, ModelRequest.user_text_prompt(COMPACTION)])
                break
            except ModelContextWindowExceededError:
                if not rest:
                    raise
                dropped = (len(rest) + 1) // 2
                self.emit(events.Noted(f"To fit the model, the summary leaves out {dropped} early messages."))
                del rest[:dropped]
        if not response.text:
            raise AgentError("The model gave no summary, so the conversation stays as it was.")
        summary = ModelRequest.user_text_prompt(f"A summary of this conversation so far:\n\n{response.text}")
        self.history.replace([summary, *unread])
        self.emit(events.Compacted())

    async def _ask(
        self, endpoint: Endpoint, messages: list[ModelMessage], narrator: Narrator | None = None
    ) -> ModelResponse:
        offer = ModelRequestParameters(
            function_tools=self.toolbox.definitions(), instruction_parts=[InstructionPart(self.instructions)]
        )
        async with model_request_stream(
            endpoint.model, repair_messages(messages), model_settings=endpoint.settings, model_request_parameters=offer
        ) as stream:
            try:
                async for event in stream:
                    if narrator:
                        narrator.tell(event)
                response = stream.get()
                self.emit(events.TokensUsed(usage_of(response)))
                # A stream that ends before the provider's last event raises nothing.
                if response.finish_reason == "error" or response.state == "incomplete":
                    raise AgentError(f"{endpoint.provider.label} broke off its reply.")
            except BaseException:
                if narrator and (said := stream.get().text):  # the person has read it, and may refer to it
                    self.history.add(ModelResponse([TextPart(said)]))
                raise
        return response

    def _is_nearly_full(self, endpoint: Endpoint) -> bool:
        latest = next((each for each in reversed(self.history.messages) if isinstance(each, ModelResponse)), None)
        window = endpoint.model.context_window
        return bool(latest and window and latest.usage.total_tokens > window * _NEARLY_FULL)


def _unread_prompts(messages: list[ModelMessage]) -> list[ModelMessage]:
    return list(takewhile(lambda message: isinstance(message.parts[0], UserPromptPart), reversed(messages)))[::-1]
