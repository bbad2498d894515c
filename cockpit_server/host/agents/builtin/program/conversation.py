"""Runs a turn: asks the model, runs the tools that it calls, and asks again until it calls none."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    UserPromptPart,
    repair_messages,
)
from pydantic_ai.models import ModelRequestParameters

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.messages import Open
from cockpit_server.host.agents.builtin.program import images, planning
from cockpit_server.host.agents.builtin.program.coding_tools import read_text
from cockpit_server.host.agents.builtin.program.history import History
from cockpit_server.host.agents.builtin.program.models import Endpoint
from cockpit_server.host.agents.builtin.program.tools import ToolError, ToolRunner
from cockpit_server.host.agents.events import Noted
from cockpit_server.host.agents.runtime import AgentError, Emit
from cockpit_server.protocol.tasks import ContextUse, Usage

_NEARLY_FULL = 0.85  # of the model's context window
_FINISH_NOTES = {
    "length": "The reply reached the model's limit of length.",
    "content_filter": "The provider cut the reply.",
}
_DOCUMENT_CHARACTERS = 40_000
_CODING_PROMPT = """\
You are a coding agent. Do what the user asks with the tools that you have, and stay within what was asked. Read code \
before you change it, follow its conventions, and check your work by running it where you can. A person may have to \
approve a tool call; if they decline, do not reach the same end another way. When a choice is theirs to make, ask. \
Finish with a short, honest account of what you did and what is left."""

_COMPACTION_PROMPT = """\
Stop here and create a detailed summary of the conversation, from which you can carry on once the rest is forgotten. \
Cover what the user wants and has ruled out, what was learned, which files were changed, and what is left to do. \
Call no tool, and reply with the summary alone."""


class ReplyStream:
    """Converts one reply of the model to events as it arrives."""

    def __init__(self, emit: Emit, turn: str) -> None:
        self._emit = emit
        self._turn = turn
        self._reply = secrets.token_hex(6)

    def on_event(self, event: ModelResponseStreamEvent) -> None:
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


@dataclass
class Conversation:
    history: History
    tool_runner: ToolRunner
    instructions: str
    emit: Emit

    async def answer(self, turn: str, endpoint: Endpoint) -> None:
        history = self.history
        while True:
            history.release()
            if self._is_nearly_full(endpoint):
                await self._summarise(endpoint, unread=_unread_prompts(history.messages))
            response = await self._ask(endpoint, history.messages, ReplyStream(self.emit, turn))
            if response.parts:
                history.add(response)
            if note := _FINISH_NOTES.get(response.finish_reason or ""):
                self.emit(events.Noted(note))
            self._measure(endpoint, response.usage.total_tokens)
            self.emit(events.StepEnded(turn))
            for call in response.tool_calls:  # in order: a later one may build on an earlier
                history.add(ModelRequest([await self.tool_runner.run(turn, call)]))
            if not (response.tool_calls or history.held):
                return

    async def compact(self, turn: str, endpoint: Endpoint) -> None:
        self.history.release()
        if self.history.messages:
            await self._summarise(endpoint, unread=[])

    def drop_unanswered_images(self) -> None:
        """An image that the provider refuses would otherwise fail every later turn too."""
        if (kept := images.without_unanswered(self.history.messages)) != self.history.messages:
            self.history.replace(kept)
            self.emit(events.Noted("The images of the refused message were removed from the conversation."))

    async def _summarise(self, endpoint: Endpoint, unread: list[ModelMessage]) -> None:
        first, *rest = self.history.messages[: len(self.history.messages) - len(unread)]
        while True:
            try:
                response = await self._ask(endpoint, [first, *rest, ModelRequest.user_text_prompt(_COMPACTION_PROMPT)])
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
        self._measure(endpoint, response.usage.output_tokens)

    def _measure(self, endpoint: Endpoint, tokens: int) -> None:
        if tokens:  # not every local server counts them
            self.emit(events.ContextMeasured(ContextUse(tokens=tokens, limit=endpoint.model.context_window)))

    async def _ask(
        self, endpoint: Endpoint, messages: list[ModelMessage], reply_stream: ReplyStream | None = None
    ) -> ModelResponse:
        instructions = [self.instructions, *([planning.INSTRUCTIONS] if self.tool_runner.is_planning else [])]
        offer = ModelRequestParameters(
            function_tools=self.tool_runner.definitions(), instruction_parts=list(map(InstructionPart, instructions))
        )
        async with model_request_stream(
            endpoint.model, repair_messages(messages), model_settings=endpoint.settings, model_request_parameters=offer
        ) as stream:
            try:
                async for event in stream:
                    if reply_stream:
                        reply_stream.on_event(event)
                response = stream.get()
                self.emit(events.TokensUsed(_usage_of(response)))
                # A stream that ends before the provider's last event raises nothing.
                if response.finish_reason == "error" or response.state == "incomplete":
                    raise AgentError(f"{endpoint.provider.label} broke off its reply.")
            except BaseException:
                if reply_stream and (said := stream.get().text):  # the person has read it, and may refer to it
                    self.history.add(ModelResponse([TextPart(said)]))
                raise
        return response

    def _is_nearly_full(self, endpoint: Endpoint) -> bool:
        latest = next((each for each in reversed(self.history.messages) if isinstance(each, ModelResponse)), None)
        window = endpoint.model.context_window
        return bool(latest and window and latest.usage.total_tokens > window * _NEARLY_FULL)


def _unread_prompts(messages: list[ModelMessage]) -> list[ModelMessage]:
    return list(takewhile(lambda message: isinstance(message.parts[0], UserPromptPart), reversed(messages)))[::-1]


def _usage_of(response: ModelResponse) -> Usage:
    """The cost is the provider's own figure if it gives one, and otherwise comes from its price list, if known."""
    used, cost = response.usage, response.usage.cost
    if cost is None:
        with suppress(LookupError, ValueError):
            cost = response.cost().total_price
    return Usage(
        input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost_usd=None if cost is None else float(cost)
    )


def system_prompt(opened: Open, directory: Path, emit: Emit) -> str:
    own = [] if opened.equipment.tools == [] else [_CODING_PROMPT, f"Working directory: {directory}"]
    others = [f"The project also includes: {folder}" for folder in opened.extra_folders]
    skills = [_skill(Path(path)) for path in opened.equipment.skills]
    return "\n\n".join(
        filter(None, [*own, *others, _folder_instructions(directory, emit), *skills, opened.system_prompt])
    )


def _folder_instructions(directory: Path, emit: Emit) -> str:
    """A link that leaves the folder is not followed, since its target would go to the provider without approval."""
    for path in sorted(directory.glob("[Aa][Gg][Ee][Nn][Tt][Ss].[Mm][Dd]")):
        try:
            if not path.resolve().is_relative_to(directory):
                raise ToolError(f"{path} is a link that leaves the folder.")
            return f"Instructions for this folder, from {path}:\n\n{_document(path)}"
        except (ToolError, OSError, RuntimeError) as error:
            emit(Noted(f"{path.name} was not read. {error}"))
    return ""


def _skill(path: Path) -> str:
    try:
        return f"A skill to follow, from {path}. Paths in it start at its folder.\n\n{_document(path)}"
    except (ToolError, OSError) as error:
        raise AgentError(f"A skill could not be read. {error}") from None


def _document(path: Path) -> str:
    text = read_text(path).strip()
    return text if len(text) <= _DOCUMENT_CHARACTERS else f"{text[:_DOCUMENT_CHARACTERS]}\n[The file goes on.]"
