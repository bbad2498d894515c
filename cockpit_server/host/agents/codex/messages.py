"""The messages that the adapter exchanges with `codex app-server`, with only the fields that it sends or reads.

Nothing is validated at run time, so a newer Codex may add fields and values. A test compares every type here with the
schema that Codex prints.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Literal, NotRequired, TypedDict, TypeVar

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import FormReply

Name = TypeVar("Name")
Params = TypeVar("Params", bound=Mapping[str, object])
Result = TypeVar("Result")
Listed = TypeVar("Listed")


# Items: what a turn consists of.


class Identified(TypedDict):
    id: str


class Content(TypedDict, total=False):
    text: str


class UserMessage(Identified):
    type: Literal["userMessage"]
    content: list[Content]
    clientId: NotRequired[str | None]


class AsyncQuestion(TypedDict):
    title: str
    options: NotRequired[list[str] | None]


class AgentMessage(Identified):
    type: Literal["agentMessage", "plan"]
    text: str
    questions: NotRequired[list[AsyncQuestion] | None]


class Reasoning(Identified):
    type: Literal["reasoning"]
    summary: NotRequired[list[str]]
    content: NotRequired[list[str]]


ItemStatus = Literal["inProgress", "completed", "failed", "declined", "interrupted"]


class CommandExecution(Identified):
    type: Literal["commandExecution"]
    status: ItemStatus
    command: str
    aggregatedOutput: NotRequired[str | None]
    exitCode: NotRequired[int | None]


class ChangeKind(TypedDict):
    type: Literal["add", "delete", "update"]
    move_path: NotRequired[str | None]


class Change(TypedDict):
    path: str
    kind: ChangeKind
    diff: str


class Patch(Identified):
    type: Literal["fileChange"]
    status: ItemStatus
    changes: list[Change]


class Error(TypedDict):
    message: str


class McpResult(TypedDict):
    content: list[Content]


class McpToolCall(Identified):
    type: Literal["mcpToolCall"]
    status: ItemStatus
    server: str
    tool: str
    arguments: object
    result: NotRequired[McpResult | None]
    error: NotRequired[Error | None]


class DynamicToolCall(Identified):
    type: Literal["dynamicToolCall"]
    status: ItemStatus
    tool: str
    arguments: object


class SubAgentCall(Identified):
    type: Literal["collabAgentToolCall"]
    status: ItemStatus
    tool: str
    prompt: NotRequired[str | None]


class SubAgentActivity(Identified):
    type: Literal["subAgentActivity"]
    agentPath: str
    kind: str


class WebSearch(Identified):
    type: Literal["webSearch"]
    query: str


class ImageView(Identified):
    type: Literal["imageView"]
    path: str


class ImageFailure(TypedDict):
    type: Literal["usageLimitExceeded"]


class ImageGeneration(Identified):
    type: Literal["imageGeneration"]
    status: str
    revisedPrompt: NotRequired[str | None]
    savedPath: NotRequired[str | None]
    failure: NotRequired[ImageFailure | None]


class OtherItem(Identified):
    type: Literal[
        "sleep", "contextCompaction", "hookPrompt", "functionCallOutput", "enteredReviewMode", "exitedReviewMode"
    ]


Item = (
    UserMessage
    | AgentMessage
    | Reasoning
    | CommandExecution
    | Patch
    | McpToolCall
    | DynamicToolCall
    | SubAgentCall
    | SubAgentActivity
    | WebSearch
    | ImageView
    | ImageGeneration
    | OtherItem
)


# Threads, and what else Codex describes.


class RunError(Error):
    additionalDetails: NotRequired[str | None]
    codexErrorInfo: NotRequired[str | dict[str, object] | None]


class Run(Identified):
    """What Codex calls a turn."""

    status: Literal["inProgress", "completed", "failed", "interrupted"]
    items: list[Item]
    startedAt: NotRequired[int | None]
    error: NotRequired[RunError | None]


class Thread(Identified):
    preview: str
    cwd: str
    updatedAt: int
    name: NotRequired[str | None]
    model: NotRequired[str | None]


GoalStatus = Literal["active", "paused", "blocked", "usageLimited", "budgetLimited", "complete"]


class Goal(TypedDict):
    objective: str
    status: GoalStatus
    tokensUsed: int
    timeUsedSeconds: int
    tokenBudget: NotRequired[int | None]


class EffortOption(TypedDict):
    reasoningEffort: str


class Model(TypedDict):
    model: str
    displayName: str
    description: str
    isDefault: bool
    supportedReasoningEfforts: list[EffortOption]
    defaultReasoningEffort: str
    serviceTiers: NotRequired[list[Identified]]


class HookKind(TypedDict):
    source: NotRequired[str]
    eventName: str
    handlerType: Literal["command", "mcpTool", "prompt", "agent"]


class Hook(HookKind):
    key: str
    sourcePath: str
    currentHash: str
    enabled: bool
    trustStatus: Literal["managed", "untrusted", "trusted", "modified"]


class HookOutput(TypedDict):
    kind: Literal["warning", "stop", "feedback", "context", "error"]
    text: str


class HookRun(HookKind):
    status: Literal["running", "completed", "failed", "blocked", "stopped"]
    entries: list[HookOutput]


class RateLimitWindow(TypedDict):
    usedPercent: int
    windowDurationMins: NotRequired[int | None]
    resetsAt: NotRequired[int | None]


class RateLimit(TypedDict, total=False):
    limitId: str | None
    limitName: str | None
    primary: RateLimitWindow | None
    secondary: RateLimitWindow | None
    rateLimitReachedType: str | None


# The methods that Cockpit calls.


@dataclass(frozen=True)
class Call(Generic[Result]):
    method: str
    params: Mapping[str, object]


@dataclass(frozen=True)
class Method(Generic[Params, Result]):
    """`Result` is `object` where the adapter reads nothing of it."""

    name: str

    def __call__(self, params: Params) -> Call[Result]:
        return Call(self.name, params)


class InThread(TypedDict):
    threadId: str


class PageParams(TypedDict, total=False):
    cursor: str
    limit: int


class Page(TypedDict, Generic[Listed]):
    data: list[Listed]
    nextCursor: NotRequired[str | None]


class ClientInfo(TypedDict):
    name: str
    title: str
    version: str


class Capabilities(TypedDict):
    experimentalApi: bool
    optOutNotificationMethods: list[str]


class InitializeParams(TypedDict):
    clientInfo: ClientInfo
    capabilities: Capabilities


class InitializeResult(TypedDict):
    userAgent: str


class ConfigParams(TypedDict):
    cwd: str
    includeLayers: bool


class ConfigSource(TypedDict, total=False):
    file: str
    dotCodexFolder: str


class ConfigLayer(TypedDict):
    name: ConfigSource
    config: Json
    disabledReason: NotRequired[str | None]


class ConfigResult(TypedDict):
    config: Json  # The user's config.toml, most of which the schema leaves open.
    layers: NotRequired[list[ConfigLayer] | None]


class HooksParams(TypedDict, total=False):
    cwds: list[str]
    threadId: str


class FolderHooks(TypedDict):
    hooks: list[Hook]


class HooksResult(TypedDict):
    data: list[FolderHooks]


class FeaturesParams(PageParams, InThread): ...


class Feature(TypedDict):
    name: str
    enabled: bool


class McpCallParams(InThread):
    server: str
    tool: str
    arguments: Json


class NoParams(TypedDict): ...


class Account(TypedDict, total=False):
    type: str
    email: str | None


class AccountResult(TypedDict):
    requiresOpenaiAuth: bool
    account: NotRequired[Account | None]


class RateLimitsParams(TypedDict):
    excludeResetCreditDetails: bool


class RateLimitsReport(TypedDict):
    rateLimits: RateLimit


class ThreadListParams(PageParams):
    sourceKinds: list[Literal["cli", "vscode", "exec", "appServer"]]
    modelProviders: list[str]


class RunListParams(PageParams, InThread):
    itemsView: Literal["full"]
    sortDirection: Literal["asc"]


class ModeSettings(TypedDict):
    permissions: str
    approvalPolicy: Literal["never", "on-request"]
    approvalsReviewer: Literal["user", "auto_review"]


class CollaborationSettings(TypedDict):
    model: str
    reasoning_effort: str | None


class CollaborationMode(TypedDict):
    mode: Literal["plan", "default"]
    settings: CollaborationSettings


class ModelSettings(TypedDict):
    model: str | None
    effort: str | None
    serviceTier: str | None
    collaborationMode: NotRequired[CollaborationMode]


class ModeParams(ModeSettings, InThread): ...


class ModelParams(ModelSettings, InThread): ...


class StartParams(ModeSettings):
    cwd: str
    developerInstructions: str | None
    config: Json
    model: str | None
    serviceTier: str | None


class ResumeParams(StartParams, InThread):
    excludeTurns: bool


class ForkParams(ResumeParams):
    beforeTurnId: str | None


class SandboxPolicy(TypedDict):
    type: Literal["readOnly", "workspaceWrite", "externalSandbox", "dangerFullAccess"]


class OpenedThread(TypedDict):
    thread: Identified
    model: str
    reasoningEffort: NotRequired[str | None]
    serviceTier: NotRequired[str | None]
    approvalPolicy: Literal["untrusted", "on-request", "never"] | dict[str, object]
    approvalsReviewer: Literal["user", "auto_review", "guardian_subagent"]
    sandbox: SandboxPolicy
    activePermissionProfile: NotRequired[Identified | None]


class HistoryInput(TypedDict):
    type: Literal["input_text"]
    text: str


class HistoryOutput(TypedDict):
    type: Literal["output_text"]
    text: str


class HistoryImage(TypedDict):
    type: Literal["input_image"]
    image_url: str


HistoryPart = HistoryInput | HistoryOutput | HistoryImage
Role = Literal["user", "assistant", "developer"]


class HistoryMessage(TypedDict):
    type: Literal["message"]
    role: Role
    content: list[HistoryPart]


class HistoryCall(TypedDict):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str


class HistoryCallOutput(TypedDict):
    type: Literal["function_call_output"]
    call_id: str
    output: str


HistoryItem = HistoryMessage | HistoryCall | HistoryCallOutput  # These are items of the Responses API.


class InjectParams(InThread):
    items: list[HistoryItem]


class TextInput(TypedDict):
    type: Literal["text"]
    text: str


class ImageInput(TypedDict):
    type: Literal["localImage"]
    path: str


Input = TextInput | ImageInput


class RunStartParams(InThread):
    input: list[Input]
    clientUserMessageId: str


class RunStartResult(TypedDict):
    turn: Identified


class InterruptParams(InThread):
    turnId: str


class GoalParams(InThread):
    status: GoalStatus
    objective: NotRequired[str]


INITIALIZE: Method[InitializeParams, InitializeResult] = Method("initialize")
READ_CONFIG: Method[ConfigParams, ConfigResult] = Method("config/read")
LIST_MODELS: Method[PageParams, Page[Model]] = Method("model/list")
LIST_HOOKS: Method[HooksParams, HooksResult] = Method("hooks/list")
LIST_FEATURES: Method[FeaturesParams, Page[Feature]] = Method("experimentalFeature/list")
CALL_MCP_TOOL: Method[McpCallParams, object] = Method("mcpServer/tool/call")
READ_ACCOUNT: Method[NoParams, AccountResult] = Method("account/read")
READ_RATE_LIMITS: Method[RateLimitsParams, RateLimitsReport] = Method("account/rateLimits/read")
LIST_THREADS: Method[ThreadListParams, Page[Thread]] = Method("thread/list")
LIST_RUNS: Method[RunListParams, Page[Run]] = Method("thread/turns/list")
START_THREAD: Method[StartParams, OpenedThread] = Method("thread/start")
RESUME_THREAD: Method[ResumeParams, OpenedThread] = Method("thread/resume")
FORK_THREAD: Method[ForkParams, OpenedThread] = Method("thread/fork")
SET_MODE: Method[ModeParams, object] = Method("thread/settings/update")
SET_MODEL: Method[ModelParams, object] = Method("thread/settings/update")
SET_GOAL: Method[GoalParams, object] = Method("thread/goal/set")
INJECT_ITEMS: Method[InjectParams, object] = Method("thread/inject_items")
COMPACT: Method[InThread, object] = Method("thread/compact/start")
END_COMMANDS: Method[InThread, object] = Method("thread/backgroundTerminals/clean")
BEGIN_WAITING: Method[InThread, object] = Method("thread/increment_elicitation")
END_WAITING: Method[InThread, object] = Method("thread/decrement_elicitation")
START_RUN: Method[RunStartParams, RunStartResult] = Method("turn/start")
INTERRUPT_RUN: Method[InterruptParams, object] = Method("turn/interrupt")


# The notifications that Codex sends.


class Message(TypedDict, Generic[Name, Params]):
    method: Name
    params: Params


class Scope(TypedDict, total=False):
    """The ids that any notification or request may carry."""

    threadId: str | None
    turnId: str | None
    itemId: str | None


class RunUpdate(InThread):
    turn: Run


class ItemUpdate(InThread):
    item: Item


class Delta(TypedDict):
    itemId: str
    delta: str


class Review(TypedDict):
    status: Literal["inProgress", "approved", "denied", "timedOut", "aborted"]
    rationale: NotRequired[str | None]


class ReviewCompleted(TypedDict):
    review: Review


class HookCompleted(TypedDict):
    run: HookRun


class RequestResolved(TypedDict):
    requestId: int | str


class TokenCount(TypedDict):
    inputTokens: int
    outputTokens: int
    totalTokens: int


class TokenUsage(TypedDict):
    total: TokenCount
    last: TokenCount
    modelContextWindow: NotRequired[int | None]


class TokenUsageUpdate(InThread):
    tokenUsage: TokenUsage


class Step(TypedDict):
    step: str
    status: Literal["pending", "inProgress", "completed"]


class StepsUpdate(TypedDict):
    """Codex calls its to-do list a plan, although it has nothing to do with plan mode."""

    plan: list[Step]


class GoalUpdate(TypedDict, total=False):
    goal: Goal


class ErrorReport(TypedDict):
    error: Error
    willRetry: bool


class Rerouted(TypedDict):
    fromModel: str
    toModel: str


class ConfigProblem(TypedDict):
    summary: str
    path: NotRequired[str | None]
    details: NotRequired[str | None]


class McpServerStatus(TypedDict):
    name: str
    status: str


Notification = (
    Message[Literal["turn/started", "turn/completed"], RunUpdate]
    | Message[Literal["item/started", "item/completed"], ItemUpdate]
    | Message[Literal["item/agentMessage/delta"], Delta]
    | Message[Literal["item/reasoning/summaryTextDelta", "item/reasoning/textDelta"], Delta]
    | Message[Literal["item/commandExecution/outputDelta"], Delta]
    | Message[Literal["turn/plan/updated"], StepsUpdate]
    | Message[Literal["item/autoApprovalReview/completed"], ReviewCompleted]
    | Message[Literal["hook/completed"], HookCompleted]
    | Message[Literal["serverRequest/resolved"], RequestResolved]
    | Message[Literal["thread/tokenUsage/updated"], TokenUsageUpdate]
    | Message[Literal["thread/goal/updated", "thread/goal/cleared"], GoalUpdate]
    | Message[Literal["account/rateLimits/updated"], RateLimitsReport]
    | Message[Literal["error"], ErrorReport]
    | Message[Literal["warning"], Error]
    | Message[Literal["configWarning"], ConfigProblem]
    | Message[Literal["model/rerouted"], Rerouted]
    | Message[Literal["mcpServer/startupStatus/updated"], McpServerStatus]
)


# The requests that Codex sends, and Cockpit's responses.


class Approval(InThread):
    reason: NotRequired[str | None]


class NetworkAccess(TypedDict):
    host: str


class CommandApproval(Approval, total=False):
    kind: str
    command: str | None
    cwd: str | None
    additionalPermissions: Json | None
    networkApprovalContext: NetworkAccess | None


class ApprovalResponse(TypedDict):
    decision: Literal["accept", "decline"]


class PermissionsApproval(Approval):
    cwd: str
    permissions: Json  # The adapter shows these and sends them back, without reading them.


class PermissionsResponse(TypedDict):
    permissions: Json
    scope: Literal["turn"]


class QuestionOption(TypedDict):
    label: str
    description: str


class Question(Identified):
    header: str
    question: str
    options: NotRequired[list[QuestionOption] | None]
    isSecret: NotRequired[bool]
    isOther: NotRequired[bool]


class Questions(InThread):
    questions: list[Question]


class Answer(TypedDict):
    answers: list[str]


class QuestionsResponse(TypedDict):
    answers: dict[str, Answer]


class Elicitation(InThread):
    serverName: str
    message: NotRequired[str]
    url: NotRequired[str]
    requestedSchema: NotRequired[Json]
    _meta: NotRequired[Json]


Request = (
    Message[Literal["item/commandExecution/requestApproval"], CommandApproval]
    | Message[Literal["item/fileChange/requestApproval"], Approval]
    | Message[Literal["item/permissions/requestApproval"], PermissionsApproval]
    | Message[Literal["item/tool/requestUserInput"], Questions]
    | Message[Literal["mcpServer/elicitation/request"], Elicitation]
)
Response = ApprovalResponse | PermissionsResponse | QuestionsResponse | FormReply
