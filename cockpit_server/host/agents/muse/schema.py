"""The parts of Muse Code's messages that Cockpit sends or reads, under the names that its schema gives them.

Nothing is validated against these types at run time. A field that Cockpit can do without is declared as optional even
where the schema requires it. Nearly every set of values is open, so code that branches on a `Literal` must still
expect a value that is not listed.
"""

from typing import Literal, NotRequired, Required, TypedDict

PROTOCOL_VERSION = 1

CommandMethod = Literal[
    "session/resume",
    "session/setApprovalMode",
    "session/setModel",
    "session/compact",
    "turn/start",
    "turn/interrupt",
    "approval/decide",
    "userInput/answer",
    "userInput/cancel",
]
NotificationMethod = Literal[
    "turn/started",
    "turn/completed",
    "turn/retryScheduled",
    "session/tokenUsage",
    "session/contextUsage",
    "session/todoListChanged",
    "item/started",
    "item/delta",
    "item/completed",
    "approval/requested",
    "approval/updated",
    "approval/resolved",
    "userInput/requested",
    "userInput/settled",
]
ApprovalDecision = Literal["approved", "denied", "abort"]
CompactionOutcome = Literal["compacted", "noop"]
ItemKind = Literal["userMessage", "agentMessage", "reasoning", "toolCall", "reminderChild", "compaction"]
ItemStatus = Literal["completed", "rejected", "cancelled"]
TodoStatus = Literal["pending", "inProgress", "completed"]


# The parameters of commands, without the `commandId` and `sessionId` that each of them also has


class SessionResumeParams(TypedDict):
    excludeItems: bool


class SessionSetApprovalModeParams(TypedDict):
    mode: Literal["promptUnmatched"]


class ModelSelection(TypedDict):
    modelId: str


class SessionSetModelParams(TypedDict):
    model: ModelSelection


class TurnInputPart(TypedDict, total=False):
    type: Required[Literal["text", "image"]]
    text: str
    mediaType: str
    base64Data: str


class TurnStartParams(TypedDict):
    commandId: str
    input: list[TurnInputPart]
    reasoningEffort: NotRequired[str]


class TurnInterruptParams(TypedDict):
    turnId: str


class ApprovalRequirementRef(TypedDict):
    approvalId: str
    sourceIndex: int


class ApprovalDecideParams(TypedDict):
    approvalId: str
    requirementId: ApprovalRequirementRef
    choiceId: str
    feedback: NotRequired[str]


class UserInputAnswer(TypedDict, total=False):
    questionId: Required[str]
    freeText: str
    selectedLabel: str
    selectedLabels: list[str]
    note: str


class UserInputAnswerParams(TypedDict):
    userInputId: str
    answers: list[UserInputAnswer]


class UserInputCancelParams(TypedDict):
    userInputId: str
    reason: NotRequired[str]


# Results


class SchemaInfo(TypedDict):
    version: int


class InitializeResult(TypedDict):
    schema: SchemaInfo


class ModelCatalogEntry(TypedDict, total=False):
    modelId: Required[str]
    displayLabel: str
    description: str | None
    isDefault: bool
    variants: list[str] | str  # its efforts, or a word if they are not known
    contextLimit: int | None


class ModelListResult(TypedDict):
    models: list[ModelCatalogEntry]


class Session(TypedDict):
    sessionId: str
    modelId: NotRequired[str | None]


class SessionStartResult(TypedDict):
    """The result of `session/resume` has this field too."""

    session: Session


class SessionCompactResult(TypedDict):
    status: Literal["accepted", "noop"]


class TurnStartResult(TypedDict):
    turnId: str


# Notifications about turns and items


class TurnStartedParams(TypedDict):
    turnId: str


class TurnError(TypedDict, total=False):
    kind: Literal["authRequired"]
    message: str


class TurnCompletedParams(TypedDict):
    turnId: str
    terminal: Literal["completed", "failed", "cancelled"]
    error: NotRequired[TurnError]


class TurnRetryScheduledParams(TypedDict):
    reason: str


class TokenUsage(TypedDict):
    outputTokens: int


class SessionTokenUsageParams(TypedDict):
    promptTokens: int
    usage: TokenUsage


class SessionContextUsageParams(TypedDict):
    usedTokens: int
    windowTokens: NotRequired[int]


class TodoItem(TypedDict):
    text: str
    status: TodoStatus


class SessionTodoListChangedParams(TypedDict):
    items: list[TodoItem]


class SubagentResult(TypedDict, total=False):
    summary: str


class Item(TypedDict, total=False):
    """Which of the optional fields an item has depends on its kind."""

    itemId: Required[str]
    kind: Required[ItemKind]
    status: Required[ItemStatus]
    text: str
    summary: list[str]
    tool: str
    args: str
    visibleOutput: str
    failureReason: str
    objective: str
    fallbackText: str
    message: str
    result: SubagentResult
    outcome: CompactionOutcome


class ItemCompletedParams(TypedDict):
    """`item/started` has this field too."""

    item: Item


class ItemDeltaParams(TypedDict):
    itemId: str
    delta: str
    field: NotRequired[str]


class ViewGapParams(TypedDict):
    sessionId: str
    after: str


class UnframedViewNotificationParams(TypedDict, total=False):
    """What the parameters of all notifications have in common."""

    viewCursor: str


class UnframedViewNotification(TypedDict):
    method: NotificationMethod
    params: UnframedViewNotificationParams


class ViewPageResult(TypedDict):
    events: list[UnframedViewNotification]
    nextCursor: str | None


# Notifications about approvals and questions


class ApprovalStageResolution(TypedDict):
    kind: str


class ApprovalStage(TypedDict):
    requirementId: ApprovalRequirementRef
    resolution: ApprovalStageResolution


class ApprovalSubject(TypedDict, total=False):
    kind: Required[str]
    command: str
    access: str
    path: str
    stages: list[ApprovalStage]


class ApprovalChoice(TypedDict):
    choiceId: str
    decision: ApprovalDecision
    scope: NotRequired[Literal["once", "session", "localPersistent"]]
    acceptsFeedback: NotRequired[bool]


class ApprovalRequestParams(TypedDict):
    """`approval/updated` repeats only the fields that are required here."""

    sessionId: str
    approvalId: str
    subject: ApprovalSubject
    availableChoices: list[ApprovalChoice]
    currentRequirementId: ApprovalRequirementRef
    itemId: NotRequired[str]
    toolName: NotRequired[str]
    rawArgs: NotRequired[str]
    protectedWrite: NotRequired[bool]


class UserInputOption(TypedDict):
    label: str
    description: NotRequired[str]


class UserInputSelection(TypedDict, total=False):
    mode: Literal["single", "multiple"]


class UserInputQuestion(TypedDict):
    id: str
    question: str
    header: NotRequired[str]
    options: NotRequired[list[UserInputOption]]
    selection: NotRequired[UserInputSelection]


class UserInputRequestParams(TypedDict):
    sessionId: str
    userInputId: str
    itemId: NotRequired[str]
    questions: list[UserInputQuestion]
