"""A task as clients see it, from the lightest view to the fullest."""

from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.forge import PullRequest
from cockpit_server.protocol.launch_options import LaunchOptions
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.requests import TurnRequest
from cockpit_server.protocol.transcript import ConversationItem, Transplant
from cockpit_server.protocol.workspaces import MarkState, Worktree


class Phase(StrEnum):
    """Where a task stands. Its status, waiting reason and stop reason follow from this."""

    WORKING = auto()
    APPROVAL = auto()
    QUESTION = auto()
    MENU = auto()  # an agent's own interface waits for a key
    RESTING = auto()
    LIMITED = auto()
    FAILED = auto()
    COMPLETED = auto()


class Status(StrEnum):
    RUNNING = auto()
    WAITING_CONFIRMATION = auto()
    ERROR = auto()
    COMPLETED = auto()


class WaitingReason(StrEnum):
    TURN_COMPLETE = auto()
    PERMISSION = auto()
    QUESTION = auto()
    TERMINAL_PROMPT = auto()
    USAGE_LIMIT = auto()
    RUNTIME_ERROR = auto()
    UNKNOWN = auto()


class StopReason(StrEnum):
    TURN_ENDED = auto()
    APPROVAL = auto()
    QUESTION = auto()
    TERMINAL_PROMPT = auto()
    USAGE_LIMIT = auto()
    RUNTIME_ERROR = auto()
    UNKNOWN = auto()


class Source(StrEnum):
    """How Cockpit knows that a task waits. The `pty_` ones are guesses from the screen."""

    RUNTIME_EVENT = auto()
    PERMISSION_QUEUE = auto()
    QUESTION_QUEUE = auto()
    HOOK = auto()
    STATUS_FILE = auto()
    PTY_IDLE = auto()
    PTY_PATTERN = auto()


class Outcome(StrEnum):
    COMPLETED = auto()
    INTERRUPTED = auto()  # somebody stopped it
    FAILED = auto()


class ErrorReason(StrEnum):
    NOT_INSTALLED = auto()
    START_FAILED = auto()
    SETUP_FAILED = auto()  # of its worktree
    SIGNED_OUT = auto()
    USAGE_LIMIT = auto()
    CONTEXT_FULL = auto()
    PROVIDER_ERROR = auto()
    SESSION_LOST = auto()
    PROCESS_EXITED = auto()
    STALLED = auto()
    TIME_LIMIT = auto()  # a specialist's hard timeout
    TURN_LIMIT = auto()  # a specialist's `max_turns`
    SERVER_STOPPED = auto()  # the turn was cut short by a crash or by `cockpit stop`


class Usage(Model):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost_usd: float | None = None  # None where no agent reported a cost
    cost_is_partial: bool = False  # it leaves out tokens whose cost is unknown

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=sum(costs) if costs else None,
            cost_is_partial=bool(costs) and (self._lacks_cost or other._lacks_cost),
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def _lacks_cost(self) -> bool:
        return self.cost_is_partial or (self.cost_usd is None and self.tokens > 0)


class DailyUsage(Model):
    day: str  # YYYY-MM-DD, in the server's time zone
    usage: Usage


class Progress(Model):
    last_runtime_event_at: Timestamp | None = None
    turn_started_at: Timestamp | None = None
    turn_elapsed_ms: int | None = None
    turn_tool_call_count: int = 0
    current_tool: str | None = None


class Goal(Model):
    objective: str
    state: str  # "active", "complete", "blocked", or another word of the agent's
    tokens_used: int | None = None
    time_used_seconds: int | None = None


class Todo(Model):
    """One item of the list that an agent keeps of its own work."""

    text: str
    status: Literal["pending", "in_progress", "completed"]


class ContextUse(Model):
    """How much of the model's context window the conversation fills."""

    tokens: int
    limit: int | None = None  # None where the agent does not say


class ChangeSummary(Model):
    """The size of a task's whole diff."""

    files: int
    added: int
    removed: int
    is_landed: bool = False  # all of it is on the branch that its worktree was made from


class LimitAttribution(Model):
    account_profile_id: str | None = None
    account_name: str = "default"
    provider: str
    window: str = "unknown"
    source: Literal["provider_error", "usage"] = "provider_error"


class Attention(Model):
    """Why a task needs a person. Kinds are listed with the most pressing first."""

    kind: Literal["request", "failure", "unread"]
    since: Timestamp


class AgentSwitch(LaunchOptions):
    agent_type: str


class BranchOrigin(Model):
    task_id: str
    agent_type: str
    model: str | None


class AgentSession(Model):
    agent_type: str
    session_id: str
    account_profile_id: str | None = None
    model: str | None
    turns: int = 0
    origin: Literal["start", "restart", "switch"]
    transplant: Transplant | None = None


class LaunchRecord(Model):
    command: str
    prompt: str


class TaskSummary(Model):
    id: str
    name: str
    status: Status
    stop_reason: StopReason | None
    has_pending_ask: bool
    parent_master_id: str | None
    directory: str
    project_id: str | None
    agent_type: str
    created_at: Timestamp
    updated_at: Timestamp
    check_state: MarkState | None = Field(default=None, exclude_if=lambda state: state is None)  # of its worktree


class Task(LaunchOptions, TaskSummary):
    """All of a task that is small. Events carry this."""

    phase: Phase
    waiting_reason: WaitingReason | None
    waiting_reason_source: Source | None
    status_sources: list[Source]
    ready_for_next_prompt: bool
    attention: Attention | None
    is_unread: bool = False  # nobody has looked at how its last turn ended
    turn_id: str | None  # the turn in flight
    last_outcome: Outcome | None
    turn_requests: list[TurnRequest]
    progress: Progress
    queued_messages: int
    latest_report_seq: int
    last_activity_at: Timestamp
    last_sent_by: str | None
    completed_at: Timestamp | None

    ui_mode: UiMode
    capabilities: list[Capability]
    approval_mode: ApprovalMode | None
    is_planning: bool = False  # it changes nothing until a plan is accepted, whatever its mode
    model: str | None  # this and the next two: as chosen, or else as the agent reports them
    effort: str | None
    service_tier: str | None
    system_prompt: str | None
    command: str | None
    session_id: str | None
    account: str | None = None  # None: the agent's ordinary login
    account_profile_id: str | None = None
    pending_agent_switch: AgentSwitch | None = None
    branch_origin: BranchOrigin | None = None
    is_taken_over: bool = False
    browser_identity_id: str | None = None  # the primary one, unless that is Default
    browser_identity_ids: list[str] | None = None  # all of them, where there are several
    goal: Goal | None
    goal_command_available: bool
    usage: Usage
    todos: list[Todo] = []
    context: ContextUse | None = None
    changes: ChangeSummary | None = None  # as of its last turn; None outside git

    needs_resume: bool
    is_asleep: bool = False  # its process was ended after a long rest, and its next message starts it
    start_failed: bool
    session_unrecoverable: bool
    session_unrecoverable_error: str | None
    error_reason: ErrorReason | None
    error_message: str | None
    next_step: str | None  # what to do about the error
    exit_code: int | None
    usage_limit_reset_at: Timestamp | None
    usage_limit_attribution: LimitAttribution | None

    created_by_task_id: str | None
    profile: str | None = None  # a specialist's
    workspace_group: str | None = None  # specialists of one group share a terminal workspace
    is_pinned: bool
    kept_by: str | None = None  # the Crew whose own session it is
    paused: str | None = None  # why that Crew holds the queue: stopped, restarting or retrying
    is_fleet: bool = False
    fleet_run_id: str | None = None
    fleet_node: str | None = None  # None for the task that stands for the Run itself
    is_master: bool = False
    studio_id: str | None = None
    is_temporary: bool  # its folder was made for it
    worktree: Worktree | None
    untrusted_folders: list[str] = []  # those whose agent configuration it goes without
    trust_hint: str | None = None  # says so, and how to trust them
    untrusted_fork: str | None = None  # whose code it holds. Cockpit runs none of it until the owner agrees
    pull_request: PullRequest | None = None
    port: int | None = None  # its COCKPIT_PORT, from its first start on


class FullTask(Task):
    instruction: str
    launch: LaunchRecord | None  # only while `start_failed`


class TaskDetail(FullTask):
    agent_sessions: list[AgentSession]
    conversation: list[ConversationItem]
    terminal_output: str
    queue: list[Message]


class Report(Model):
    """One for each turn and for completion, and a notice when an approval wait begins or ends."""

    seq: int
    task_id: str
    turn_id: str | None
    status: Status
    waiting_reason: WaitingReason | None
    message: str
    outcome: Outcome | None = None
    approval_event: Literal["approval_waiting", "approval_resolved"] | None = None
    error_reason: ErrorReason | None = None
    error_message: str | None = None
    exit_code: int | None = None
    created_at: Timestamp
