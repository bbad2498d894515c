"""The parts of ACP's messages that Cockpit sends or reads, under the names that the protocol's schema gives them.

Nothing is validated against these types at run time. A field that Cockpit can do without is declared as optional even
where the protocol requires it, and code that branches on a `Literal` must still expect a value that is not listed.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict, final

Meta = dict[str, Any]  # `_meta` holds an agent's own extensions

PROTOCOL_VERSION = 1

AgentMethod = Literal[
    "initialize",
    "authenticate",
    "session/new",
    "session/load",
    "session/resume",
    "session/set_mode",
    "session/set_model",
    "session/set_config_option",
]
ConfigCategory = Literal["mode", "model", "thought_level"]
PermissionOptionKind = Literal["allow_once", "allow_always", "reject_once", "reject_always"]
PlanEntryStatus = Literal["pending", "in_progress", "completed"]
StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]
ToolCallStatus = Literal["pending", "in_progress", "completed", "failed"]
ToolKind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"]


# Starting the agent


class Implementation(TypedDict):
    name: str
    title: str
    version: str


class ClientCapabilities(TypedDict):
    _meta: Meta


class InitializeRequest(TypedDict):
    protocolVersion: int
    clientInfo: Implementation
    clientCapabilities: ClientCapabilities


class PromptCapabilities(TypedDict, total=False):
    image: bool | None
    embeddedContext: bool | None


class SessionCapabilities(TypedDict, total=False):
    """An agent offers a capability by sending an object for it, which may be empty."""

    resume: object
    additionalDirectories: object


class AgentCapabilities(TypedDict, total=False):
    loadSession: bool | None
    promptCapabilities: PromptCapabilities | None
    sessionCapabilities: SessionCapabilities | None
    _meta: Meta | None


class InitializeResponse(TypedDict):
    protocolVersion: int
    agentCapabilities: NotRequired[AgentCapabilities | None]


class AuthenticateRequest(TypedDict):
    methodId: str


# Opening and configuring a session


class EnvVariable(TypedDict):
    name: str
    value: str


class McpServerStdio(TypedDict):
    name: str
    command: str
    args: list[str]
    env: list[EnvVariable]


class NewSessionRequest(TypedDict):
    cwd: str
    mcpServers: list[McpServerStdio]
    additionalDirectories: NotRequired[list[str]]
    _meta: Meta


class LoadSessionRequest(NewSessionRequest):
    """`session/resume` takes the same fields."""

    sessionId: str


class ChoiceFields(TypedDict, total=False):
    """How a model, or another value of an option, is described."""

    name: str
    description: str | None
    _meta: Meta | None


@final
class SessionConfigSelectOption(ChoiceFields):
    value: str


@final
class SessionConfigSelectGroup(TypedDict):
    options: list[SessionConfigSelectOption]


class SessionConfigOptionSelect(TypedDict):
    id: str
    type: NotRequired[Literal["select"]]
    category: NotRequired[ConfigCategory | None]
    currentValue: str
    options: NotRequired[list[SessionConfigSelectOption | SessionConfigSelectGroup]]


class ModelInfo(ChoiceFields):
    modelId: str


class SessionModelState(TypedDict, total=False):
    """Configuration options have replaced this list in the protocol, but some agents still send it."""

    currentModelId: str
    availableModels: list[ModelInfo]


class NewSessionResponse(TypedDict):
    """The response to `session/load` or `session/resume` is the same, without the id."""

    sessionId: str
    configOptions: NotRequired[list[SessionConfigOptionSelect] | None]
    models: NotRequired[SessionModelState | None]


class SetSessionModeRequest(TypedDict):
    sessionId: str
    modeId: str


class SetSessionModelRequest(TypedDict):
    sessionId: str
    modelId: str


class SetSessionConfigOptionSelectRequest(TypedDict):
    sessionId: str
    configId: str
    value: str


class SetSessionConfigOptionResponse(TypedDict, total=False):
    configOptions: list[SessionConfigOptionSelect]


# Prompts and content


class TextContentBlock(TypedDict):
    type: Literal["text"]
    text: str


class ImageContentBlock(TypedDict):
    type: Literal["image"]
    mimeType: str
    data: str


class TextResourceContents(TypedDict):
    uri: str
    mimeType: NotRequired[str | None]
    text: str


class EmbeddedResourceContentBlock(TypedDict):
    type: Literal["resource"]
    resource: TextResourceContents


class ResourceContentBlock(TypedDict):
    type: Literal["resource_link"]
    uri: str


ContentBlock = TextContentBlock | ImageContentBlock | EmbeddedResourceContentBlock | ResourceContentBlock


class PromptRequest(TypedDict):
    sessionId: str
    prompt: list[ContentBlock]


class PromptResponse(TypedDict, total=False):
    stopReason: StopReason


# Tool calls and permission


@final
class ContentToolCallContent(TypedDict):
    type: Literal["content"]
    content: ContentBlock


@final
class FileEditToolCallContent(TypedDict):
    type: Literal["diff"]
    path: str
    oldText: NotRequired[str | None]
    newText: NotRequired[str]


class ToolCallLocation(TypedDict):
    path: str


class ToolCallFields(TypedDict, total=False):
    """What can be said about a tool call. An update leaves out the fields that have not changed."""

    title: str | None
    name: str | None
    kind: ToolKind | None
    status: ToolCallStatus | None
    content: list[ContentToolCallContent | FileEditToolCallContent] | None
    locations: list[ToolCallLocation] | None
    rawInput: Any
    rawOutput: Any
    _meta: Meta | None


class ToolCallUpdate(ToolCallFields):
    toolCallId: str


class PermissionOption(TypedDict, total=False):
    optionId: Required[str]
    name: str
    kind: PermissionOptionKind


class RequestPermissionRequest(TypedDict):
    toolCall: ToolCallUpdate
    options: list[PermissionOption]


class AllowedOutcome(TypedDict):
    """The option that was chosen, which may be one that rejects."""

    outcome: Literal["selected"]
    optionId: str


class DeniedOutcome(TypedDict):
    outcome: Literal["cancelled"]


class RequestPermissionResponse(TypedDict):
    outcome: AllowedOutcome | DeniedOutcome


# `session/update`


class AgentMessageChunk(TypedDict):
    sessionUpdate: Literal["agent_message_chunk", "agent_thought_chunk"]
    content: ContentBlock
    messageId: NotRequired[str | None]


class ToolCallProgress(ToolCallUpdate):
    sessionUpdate: Literal["tool_call", "tool_call_update"]


class PlanEntry(TypedDict):
    content: str
    status: NotRequired[PlanEntryStatus]


class AgentPlanUpdate(TypedDict):
    sessionUpdate: Literal["plan"]
    entries: list[PlanEntry]


class UnstructuredCommandInput(TypedDict, total=False):
    hint: str


class AvailableCommand(TypedDict):
    name: str
    description: NotRequired[str]
    input: NotRequired[UnstructuredCommandInput | None]


class AvailableCommandsUpdate(TypedDict):
    sessionUpdate: Literal["available_commands_update"]
    availableCommands: list[AvailableCommand]


class ConfigOptionUpdate(TypedDict):
    sessionUpdate: Literal["config_option_update"]
    configOptions: list[SessionConfigOptionSelect]


class CurrentModeUpdate(TypedDict):
    sessionUpdate: Literal["current_mode_update"]
    currentModeId: str


class Cost(TypedDict):
    amount: float
    currency: NotRequired[str]


class UsageUpdate(TypedDict):
    sessionUpdate: Literal["usage_update"]
    used: NotRequired[int]
    size: NotRequired[int]
    cost: NotRequired[Cost | None]


SessionUpdate = (
    AgentMessageChunk
    | ToolCallProgress
    | AgentPlanUpdate
    | AvailableCommandsUpdate
    | ConfigOptionUpdate
    | CurrentModeUpdate
    | UsageUpdate
)


class SessionNotification(TypedDict):
    sessionId: NotRequired[str]
    update: SessionUpdate
