"""The closed union into which each adapter turns its wire protocol.

An event names its turn, so one that arrives late cannot be taken for the next turn's. `item` and `key` are the
adapter's own names for a block of text, a tool call or a request; they need only be unique within a run.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from cockpit_server.protocol.agents import AgentCommand, ApprovalMode, ModelChoice
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Goal, Outcome, Source, Todo, Usage, WaitingReason
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus


@dataclass(frozen=True)
class Failure:
    reason: ErrorReason
    message: str
    resets_at: datetime | None = None  # of a usage limit
    window: str = "unknown"  # of a usage limit: "5h", "7d", "credits"


@dataclass(frozen=True)
class SessionOpened:
    """The conversation can be resumed under this id from now on."""

    session_id: str


@dataclass(frozen=True)
class ModelsListed:
    models: list[ModelChoice]


@dataclass(frozen=True)
class CommandsListed:
    commands: list[AgentCommand]


@dataclass(frozen=True)
class ModelResolved:
    """What the agent really uses, also where the task chose nothing."""

    model: str | None
    effort: str | None
    service_tier: str | None = None


@dataclass(frozen=True)
class SelectionChanged:
    """A person has chosen these in the agent itself. They become the task's, and so last beyond this run."""

    model: str | None
    effort: str | None


@dataclass(frozen=True)
class ModeChanged:
    """The agent runs in another mode than it was told to."""

    mode: ApprovalMode


@dataclass(frozen=True)
class FolderChanged:
    """A person has moved the conversation, in the agent's own interface."""

    directory: str


@dataclass(frozen=True)
class PlanningChanged:
    is_on: bool


@dataclass(frozen=True)
class TurnStarted:
    """A turn that Cockpit did not ask for. Name it with `new_turn_id`."""

    turn: str
    prompt: str | None = None  # what a person typed into the agent's own interface


@dataclass(frozen=True)
class TurnMarked:
    """With this as `Launch.fork_before`, the agent can resume a copy of its session as it was before the turn."""

    turn: str
    mark: str


@dataclass(frozen=True)
class Rewound:
    """A person has taken the conversation back in the agent's own interface."""

    prompts: list[str]  # those that it has forgotten, oldest first
    kept_turn: str | None = None  # it began after the rewind, which the agent has made known only now


@dataclass(frozen=True)
class PromptDropped:
    """A stop has made the agent forget a prompt that the model had not read. It comes before `TurnEnded`."""

    message_ids: tuple[str, ...]


@dataclass(frozen=True)
class TextStreamed:
    turn: str
    item: str
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class TextFinished:
    """The whole text of an item, whether or not it was streamed."""

    turn: str
    item: str
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class ToolStarted:
    turn: str
    item: str
    tool: ToolCall


@dataclass(frozen=True)
class ToolProgressed:
    """Output of a call that is still running."""

    turn: str
    item: str
    output: str
    is_whole: bool = False  # it replaces what came before, rather than adding to it


@dataclass(frozen=True)
class ToolFinished:
    turn: str
    item: str
    status: ToolStatus
    output: str = ""
    exit_code: int | None = None
    changes: list[FileChange] = field(default_factory=list)  # if given, they replace the proposed ones


@dataclass(frozen=True)
class StepEnded:
    """The model has answered once, with text or with tool calls."""

    turn: str


@dataclass(frozen=True)
class RequestRaised:
    turn: str
    key: str
    content: RequestContent
    item: str | None = None  # the tool call that it holds up


@dataclass(frozen=True)
class RequestWithdrawn:
    key: str


@dataclass(frozen=True)
class MenuChanged:
    """An agent's own interface began to wait for a key, in or outside a turn; with no reason, it stopped."""

    reason: WaitingReason | None
    source: Source = Source.PTY_PATTERN


@dataclass(frozen=True)
class TokensUsed:
    """What was used since the last such event, not a running total."""

    usage: Usage


@dataclass(frozen=True)
class ContextMeasured:
    use: ContextUse | None  # None if the last measure no longer holds


@dataclass(frozen=True)
class TodosChanged:
    todos: list[Todo]  # the whole list


@dataclass(frozen=True)
class GoalChanged:
    turn: str | None
    goal: Goal | None


@dataclass(frozen=True)
class Compacted:
    pass


@dataclass(frozen=True)
class Noted:
    """Something that a reader of the conversation should know, such as a retry."""

    text: str


@dataclass(frozen=True)
class Heartbeat:
    """Output that shows only that the program is alive."""


@dataclass(frozen=True)
class TurnEnded:
    """Once for each turn. Its open requests and unfinished items end with it."""

    turn: str
    outcome: Outcome
    failure: Failure | None = None
    message: str | None = None  # the report's text, where that is not the turn's last message
    reason: WaitingReason = WaitingReason.TURN_COMPLETE
    source: Source = Source.RUNTIME_EVENT
    at: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)  # a server may hear of it late


@dataclass(frozen=True)
class Exited:
    """The process ended without being told to. A turn in flight ends with it."""

    exit_code: int  # negative for a signal
    output: str  # the end of its error output, or of its screen


AgentEvent = (
    SessionOpened
    | ModelsListed
    | CommandsListed
    | ModelResolved
    | SelectionChanged
    | ModeChanged
    | FolderChanged
    | PlanningChanged
    | TurnStarted
    | TurnMarked
    | Rewound
    | PromptDropped
    | TextStreamed
    | TextFinished
    | ToolStarted
    | ToolProgressed
    | ToolFinished
    | StepEnded
    | RequestRaised
    | RequestWithdrawn
    | MenuChanged
    | TokensUsed
    | ContextMeasured
    | TodosChanged
    | GoalChanged
    | Compacted
    | Noted
    | Heartbeat
    | TurnEnded
    | Exited
)
