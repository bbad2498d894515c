"""The messages that the adapter exchanges with Claude Code, with only the fields that it sends or reads.

Nothing is validated at run time, so a newer Claude Code may add fields and values. Claude Code prints no schema, and
its SDK declares only some of these types. Tool input and settings files have no fixed form, and stay `Json`.
"""

from typing import Literal, NotRequired, TypedDict

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import FormReply

PermissionMode = Literal["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
HookEvent = Literal["PreToolUse", "PreSkillShellCommand", "ConfigChange"]
PermissionDecision = Literal["allow", "ask", "deny"]


# The blocks of a message.


class TextBlock(TypedDict):
    type: Literal["text"]
    text: str


class ThinkingBlock(TypedDict):
    type: Literal["thinking"]
    thinking: str


class ImageSource(TypedDict):
    type: Literal["base64"]
    media_type: str
    data: str


class ImageBlock(TypedDict):
    type: Literal["image"]
    source: ImageSource


class ToolUseBlock(TypedDict):
    type: Literal["tool_use"]
    id: str
    name: str
    input: Json


class ResultPart(TypedDict, total=False):
    text: str


class ToolResultBlock(TypedDict):
    type: Literal["tool_result"]
    tool_use_id: str
    content: NotRequired[str | list[ResultPart] | None]
    is_error: NotRequired[bool]


Block = TextBlock | ThinkingBlock | ImageBlock | ToolUseBlock | ToolResultBlock


class UserContent(TypedDict):
    role: Literal["user"]
    content: str | list[Block]


# What Cockpit sends: prompts and control requests, each followed by the type of its result.


class PromptMessage(TypedDict):
    type: Literal["user"]
    message: UserContent
    uuid: NotRequired[str]
    client_composed: NotRequired[bool]


class HookRegistration(TypedDict):
    hookCallbackIds: list[HookEvent]
    timeout: int


class Initialize(TypedDict):
    subtype: Literal["initialize"]
    askWhenAutoModeCannotCheck: bool
    systemPromptSnapshot: bool
    hooks: dict[HookEvent, list[HookRegistration]]
    appendSystemPrompt: NotRequired[str]


class Account(TypedDict, total=False):
    email: str
    apiProvider: str
    apiKeySource: str
    tokenSource: str


class Model(TypedDict):
    value: str
    displayName: NotRequired[str]
    description: NotRequired[str]
    supportedEffortLevels: NotRequired[list[str]]


class Command(TypedDict):
    name: str
    description: NotRequired[str]
    argumentHint: NotRequired[str]


class InitializeResult(TypedDict):
    models: list[Model]
    account: NotRequired[Account]
    commands: NotRequired[list[Command]]
    current_permission_mode: NotRequired[PermissionMode]


class GetSettings(TypedDict):
    subtype: Literal["get_settings"]


class SandboxSettings(TypedDict, total=False):
    enabled: bool
    allowUnsandboxedCommands: bool
    excludedCommands: list[str]


class EffectiveSettings(TypedDict, total=False):
    sandbox: SandboxSettings
    plansDirectory: str


class SettingsSource(TypedDict):
    source: str
    settings: Json


class AppliedSettings(TypedDict, total=False):
    model: str
    effort: str | None
    ultracode: bool


class SettingsError(TypedDict, total=False):
    file: str
    path: str  # of the setting within the file
    message: str


class SettingsResult(TypedDict, total=False):
    errors: list[SettingsError]
    effective: EffectiveSettings
    sources: list[SettingsSource]
    applied: AppliedSettings


class GetUsage(TypedDict):
    subtype: Literal["get_usage"]
    skip_behaviors: bool


class UsageWindow(TypedDict, total=False):
    utilization: float | None
    resets_at: str | None


RateLimits = dict[str, UsageWindow | None]


class UsageResult(TypedDict, total=False):
    rate_limits: RateLimits | None


class ApplySettings(TypedDict):
    subtype: Literal["apply_flag_settings"]
    settings: Json


class SetModel(TypedDict):
    subtype: Literal["set_model"]
    model: str | None


class SetPermissionMode(TypedDict):
    subtype: Literal["set_permission_mode"]
    mode: PermissionMode


class Interrupt(TypedDict):
    subtype: Literal["interrupt"]
    cancel_queued: bool


class StopTask(TypedDict):
    subtype: Literal["stop_task"]
    task_id: str


class GetTaskOutput(TypedDict):
    subtype: Literal["get_task_output"]
    task_id: str


class GetContext(TypedDict):
    subtype: Literal["get_context_usage"]
    detail: Literal["summary"]


class ContextResult(TypedDict):
    totalTokens: int
    maxTokens: NotRequired[int]


Call = (
    Initialize
    | GetSettings
    | GetUsage
    | GetContext
    | GetTaskOutput
    | ApplySettings
    | SetModel
    | SetPermissionMode
    | Interrupt
    | StopTask
)


class Success(TypedDict):
    subtype: Literal["success"]
    request_id: str
    response: NotRequired[Json | None]


class Failure(TypedDict):
    subtype: Literal["error"]
    request_id: str
    error: str


class ControlResponse(TypedDict):
    """It answers a control request in either direction."""

    type: Literal["control_response"]
    response: Success | Failure


# The control requests that Claude Code sends, each followed by the type of Cockpit's result.


class CanUseTool(TypedDict):
    subtype: Literal["can_use_tool"]
    tool_name: str
    input: Json
    tool_use_id: NotRequired[str]
    decision_reason: NotRequired[str]
    decision_reason_type: NotRequired[str]
    matched_ask_rule: NotRequired[object]
    auto_mode_unchecked: NotRequired[bool]


class ModeUpdate(TypedDict):
    type: Literal["setMode"]
    mode: PermissionMode
    destination: Literal["session"]


class ToolAllowed(TypedDict):
    behavior: Literal["allow"]
    updatedInput: Json
    updatedPermissions: NotRequired[list[ModeUpdate]]


class ToolDenied(TypedDict):
    behavior: Literal["deny"]
    message: str


class Elicitation(TypedDict):
    subtype: Literal["elicitation"]
    mcp_server_name: str
    message: str
    requested_schema: NotRequired[Json]
    url: NotRequired[str]


class ToolHookInput(TypedDict):
    hook_event_name: HookEvent
    tool_name: str
    tool_input: Json
    tool_use_id: str
    cwd: str
    transcript_path: str
    permission_mode: NotRequired[PermissionMode]
    agent_id: NotRequired[str]


class ConfigHookInput(TypedDict):
    source: str
    file_path: NotRequired[str]


class HookCallback(TypedDict):
    subtype: Literal["hook_callback"]
    callback_id: HookEvent  # Each hook is registered under the name of its event.
    input: NotRequired[ToolHookInput | ConfigHookInput]


class HookPermission(TypedDict):
    hookEventName: HookEvent
    permissionDecision: PermissionDecision
    permissionDecisionReason: str
    updatedInput: NotRequired[Json]


class HookOutput(TypedDict, total=False):
    hookSpecificOutput: HookPermission
    decision: Literal["block"]
    reason: str


Reply = ToolAllowed | ToolDenied | FormReply | HookOutput


class ControlRequest(TypedDict):
    type: Literal["control_request"]
    request_id: str
    request: CanUseTool | Elicitation | HookCallback


class CancelRequest(TypedDict):
    type: Literal["control_cancel_request"]
    request_id: str


# What else Claude Code sends.


class Delta(TypedDict, total=False):
    text: str
    thinking: str


ApiUsage = dict[str, int | None]


class ApiMessage(TypedDict, total=False):
    usage: ApiUsage


class ApiEvent(TypedDict):
    type: str
    message: NotRequired[ApiMessage]
    usage: NotRequired[ApiUsage]
    delta: NotRequired[Delta]


class StreamEvent(TypedDict):
    type: Literal["stream_event"]
    event: ApiEvent
    parent_tool_use_id: NotRequired[str | None]


class AssistantContent(TypedDict):
    content: list[Block]


class LocalCommand(TypedDict):
    command: str
    args: str


class AssistantMessage(TypedDict):
    type: Literal["assistant"]
    message: AssistantContent
    parent_tool_use_id: NotRequired[str | None]
    error: NotRequired[str | None]
    local_command_run: NotRequired[LocalCommand]


class ToolResultMeta(TypedDict):
    id: str
    refused_by: NotRequired[str]


class UserMessage(TypedDict):
    """It either replays a prompt or carries the results of tool calls."""

    type: Literal["user"]
    message: UserContent
    uuid: str
    session_id: str
    parent_tool_use_id: NotRequired[str | None]
    isReplay: NotRequired[bool]
    tool_result_meta: NotRequired[list[ToolResultMeta]]
    tool_use_result: NotRequired[object]  # Each tool has a form of its own.


class PromptState(TypedDict):
    type: Literal["command_lifecycle"]
    command_uuid: str
    state: str


class ModelUsage(TypedDict, total=False):
    inputTokens: int
    cacheReadInputTokens: int
    cacheCreationInputTokens: int
    outputTokens: int
    costUSD: float


class Result(TypedDict):
    type: Literal["result"]
    is_error: NotRequired[bool]
    result: NotRequired[str]
    errors: NotRequired[list[str]]
    terminal_reason: NotRequired[str]
    api_error: NotRequired[str]
    startup_failure_reason: NotRequired[str]
    model_usage_since_last_result: NotRequired[dict[str, ModelUsage]]


class RateLimitInfo(TypedDict, total=False):
    status: str
    rateLimitType: str
    resetsAt: int


class RateLimitEvent(TypedDict):
    type: Literal["rate_limit_event"]
    rate_limit_info: RateLimitInfo


class _System(TypedDict):
    type: Literal["system"]


class McpServer(TypedDict):
    name: str
    status: str


class Status(_System):
    subtype: Literal["init", "status", "compact_boundary"]
    permissionMode: NotRequired[PermissionMode]
    mcp_servers: NotRequired[list[McpServer]]
    compact_result: NotRequired[Literal["success", "failed"]]
    compact_error: NotRequired[str]


class SessionState(_System):
    subtype: Literal["session_state_changed"]
    state: str


class CommandsChanged(_System):
    subtype: Literal["commands_changed"]
    commands: list[Command]


class TaskEvent(_System):
    subtype: Literal["task_started", "task_notification"]
    task_id: str
    task_type: NotRequired[str]
    tool_use_id: NotRequired[str]


class TaskPatch(TypedDict, total=False):
    status: str


class TaskUpdated(_System):
    subtype: Literal["task_updated"]
    task_id: str
    patch: TaskPatch


class HookRun(_System):
    subtype: Literal["hook_started", "hook_response"]
    hook_id: str
    hook_event: str
    outcome: NotRequired[str]
    exit_code: NotRequired[int]
    stdout: NotRequired[str]
    stderr: NotRequired[str]


class ApiRetry(_System):
    subtype: Literal["api_retry"]
    error_status: NotRequired[int | None]
    error: NotRequired[str]


class ModelFallback(_System):
    subtype: Literal["model_refusal_fallback"]
    original_model: NotRequired[str]
    fallback_model: NotRequired[str]


class Information(_System):
    subtype: Literal["informational", "local_command_output"]
    content: NotRequired[object]
    level: NotRequired[str]
    prevent_continuation: NotRequired[bool]


SystemMessage = (
    Status | SessionState | CommandsChanged | TaskEvent | TaskUpdated | HookRun | ApiRetry | ModelFallback | Information
)
Message = (
    StreamEvent
    | AssistantMessage
    | UserMessage
    | PromptState
    | SystemMessage
    | Result
    | RateLimitEvent
    | ControlRequest
    | CancelRequest
    | ControlResponse
)
