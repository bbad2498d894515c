"""The messages that the adapter exchanges with Pi, with only the fields that it sends or reads.

Nothing is validated at run time, so a newer Pi may add fields and values. Pi declares the same messages in TypeScript,
in `rpc-types.d.ts`. A tool's input and the details of its result have no fixed form, and stay `Json`.
"""

from typing import Literal, NotRequired, TypedDict

from cockpit_server.host.agents.wire.process import Json

# The commands that Cockpit sends, and their results.


class PlainCommand(TypedDict):
    type: Literal[
        "get_state", "get_session_stats", "get_available_models", "get_commands", "compact", "clear_queue", "abort"
    ]


class SetModel(TypedDict):
    type: Literal["set_model"]
    provider: str
    modelId: str


class SetThinkingLevel(TypedDict):
    type: Literal["set_thinking_level"]
    level: str


class Fork(TypedDict):
    type: Literal["fork"]
    entryId: str


class Image(TypedDict):
    type: Literal["image"]
    mimeType: str
    data: str


class PromptCommand(TypedDict):
    type: Literal["prompt"]
    message: str
    images: list[Image]
    streamingBehavior: Literal["steer"]


Command = PlainCommand | SetModel | SetThinkingLevel | Fork | PromptCommand


class Model(TypedDict):
    provider: str
    id: str
    name: NotRequired[str]
    contextWindow: NotRequired[int]
    reasoning: NotRequired[bool]
    thinkingLevelMap: NotRequired[dict[str, str | None]]


class State(TypedDict):
    model: NotRequired[Model]
    thinkingLevel: str
    sessionId: str
    sessionFile: NotRequired[str]
    messageCount: int


class SourceInfo(TypedDict, total=False):
    path: str


class SlashCommand(TypedDict):
    name: str
    description: NotRequired[str]
    source: Literal["extension", "prompt", "skill"]
    sourceInfo: NotRequired[SourceInfo]


class ContextUsage(TypedDict):
    tokens: int | None  # None after a compaction


class ResponseData(TypedDict, total=False):
    """The results that are not a `State`. Each command fills one field."""

    models: list[Model]
    commands: list[SlashCommand]
    disposition: Literal["started", "queued", "handled"]
    steering: list[str]
    cancelled: bool
    contextUsage: ContextUsage


class Response(TypedDict):
    type: Literal["response"]
    command: str
    id: NotRequired[str]
    data: NotRequired[ResponseData | None]
    error: NotRequired[str]


# What extensions show and ask.


class _UiRequest(TypedDict):
    type: Literal["extension_ui_request"]
    id: str


class Dialog(_UiRequest):
    method: Literal["select", "confirm", "input", "editor"]
    title: str
    message: NotRequired[str]
    prefill: NotRequired[str]
    placeholder: NotRequired[str]
    options: NotRequired[list[str]]
    timeout: NotRequired[int]


class Notify(_UiRequest):
    method: Literal["notify"]
    message: str


class SetStatus(_UiRequest):
    method: Literal["setStatus"]
    statusKey: str
    statusText: NotRequired[str]


UiRequest = Dialog | Notify | SetStatus


class DialogResponse(TypedDict, total=False):
    value: str
    confirmed: bool
    cancelled: Literal[True]


# What `extension.js` asks, as JSON in a dialog's title, and what it is told.


class ToolQuery(TypedDict):
    about: Literal["tool"]
    id: str
    name: str
    input: Json
    isKnown: bool


class QuestionsQuery(TypedDict):
    about: Literal["questions"]
    id: str
    questions: list[Json]


class TierQuery(TypedDict):
    about: Literal["tier"]


ExtensionQuery = ToolQuery | QuestionsQuery | TierQuery


class ExtensionAnswer(TypedDict, total=False):
    allowed: bool
    reason: str
    path: str | None
    leftOut: list[str]
    text: str
    tier: Literal["priority"] | None


# The events that Pi sends.


class Text(TypedDict):
    type: Literal["text"]
    text: str


class Thinking(TypedDict):
    type: Literal["thinking"]
    thinking: str


class OtherBlock(TypedDict):
    type: Literal["image", "toolCall"]


Block = Text | Thinking | OtherBlock


class Cost(TypedDict):
    total: float


class Usage(TypedDict):
    input: int
    output: int
    cacheRead: int
    cacheWrite: int
    totalTokens: int
    cost: Cost


class WithUsage(TypedDict, total=False):
    usage: Usage


class AssistantMessage(WithUsage):
    role: Literal["assistant"]
    content: list[Block]
    stopReason: Literal["pending", "stop", "length", "toolUse", "error", "aborted", "deferred"]
    errorMessage: NotRequired[str]


class OtherMessage(WithUsage):
    role: Literal["user", "toolResult", "custom"]
    content: NotRequired[str | list[Block]]
    display: NotRequired[bool]


class MessageEnd(TypedDict):
    type: Literal["message_end"]
    message: AssistantMessage | OtherMessage


class Update(TypedDict):
    """Only the types `text_delta` and `thinking_delta` are read."""

    type: str
    contentIndex: NotRequired[int]
    delta: NotRequired[str]


class MessageUpdate(TypedDict):
    type: Literal["message_update"]
    assistantMessageEvent: Update


class ToolStart(TypedDict):
    type: Literal["tool_execution_start"]
    toolCallId: str
    toolName: str
    args: Json


class ToolResult(TypedDict, total=False):
    content: list[Block]
    details: Json | None


class ToolUpdate(TypedDict):
    type: Literal["tool_execution_update"]
    toolCallId: str
    partialResult: ToolResult


class ToolEnd(TypedDict):
    type: Literal["tool_execution_end"]
    toolCallId: str
    toolName: str
    result: ToolResult
    isError: bool


class AgentEvent(TypedDict):
    type: Literal["agent_start", "agent_settled"]
    aborted: NotRequired[bool]


class Compaction(WithUsage):
    estimatedTokensAfter: NotRequired[int]


class CompactionEnd(TypedDict):
    type: Literal["compaction_end"]
    reason: Literal["manual", "threshold", "overflow"]
    result: NotRequired[Compaction | None]
    errorMessage: NotRequired[str | None]


class RetryStart(TypedDict):
    type: Literal["auto_retry_start"]
    errorMessage: str


class ExtensionFailed(TypedDict):
    type: Literal["extension_error"]
    extensionPath: str
    error: str


Message = (
    Response
    | UiRequest
    | AgentEvent
    | MessageUpdate
    | MessageEnd
    | ToolStart
    | ToolUpdate
    | ToolEnd
    | CompactionEnd
    | RetryStart
    | ExtensionFailed
)
