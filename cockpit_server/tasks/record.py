"""A task's stored state, in parts. Once a task exists, only the module that a part names may assign to its fields.

The parts are base classes because a record is stored as one flat JSON object. A new field needs a default, so that
older stores still open, and a renamed one keeps its stored name as an alias.
"""

from collections.abc import Container, Mapping
from enum import StrEnum, auto
from pathlib import Path

from pydantic import Field

from cockpit_server.host.agents.registry import agent_named
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.spec import AgentSpec, Interface
from cockpit_server.protocol.agents import AgentCommand, ApprovalMode, Capability, Equipment, UiMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.forge import PullRequest
from cockpit_server.protocol.launch_options import LaunchOptions
from cockpit_server.protocol.mailbox import OriginKind
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.requests import TurnRequest
from cockpit_server.protocol.routing import SmartRouting
from cockpit_server.protocol.tasks import (
    AgentSession,
    AgentSwitch,
    BranchOrigin,
    ChangeSummary,
    ContextUse,
    ErrorReason,
    Goal,
    Outcome,
    Source,
    Todo,
    Usage,
    WaitingReason,
)
from cockpit_server.protocol.transcript import Transplant
from cockpit_server.protocol.workspaces import Worktree
from cockpit_server.settings.environment import inheritable, with_agent_folders


class Purpose(StrEnum):
    """Why Cockpit began a turn."""

    MESSAGE = auto()  # or only to start the agent, if none is queued
    COMPACTION = auto()
    GOAL = auto()
    SWITCH = auto()  # holds the queue back while the conversation moves to another agent


class Turn(Model):
    id: str
    started_at: Timestamp
    # False while the process starts. Such a turn has asked nothing of the agent, so it can be dropped or replaced.
    under_way: bool = False
    purpose: Purpose | None = None  # None if the agent or a feature began it
    objective: str = ""  # of a goal
    carries_history: bool = False  # its prompt brings the agent an earlier conversation
    current_tool: str | None = None
    steps: int = 0
    dropped_message_ids: list[str] = []  # those that its stop made the agent forget unread


class Wait(Model):
    reason: WaitingReason
    source: Source
    since: Timestamp


class LastFailure(Model):
    """Why the last turn, or the last start, failed."""

    reason: ErrorReason
    message: str
    resets_at: Timestamp | None = None
    window: str = "unknown"
    repeats: int = 1


class PendingHistory(Model):
    """What the task's agent has yet to be given. It is kept until the agent has confirmed it."""

    first: int  # of the transcript's positions
    end: int
    source: str  # who had the conversation then
    forks: bool = False  # the session is another's, and only a copy may go on
    fork_before: str | None = None  # the mark of the turn before which that copy ends
    fallback: "PendingHistory | None" = None  # for when the agent has lost that session
    budget: int | None = None  # in bytes, for an agent that gets it in a prompt
    transplant: Transplant


class EarlierSession(Model):
    """The conversation of an agent that the task has left."""

    session_id: str
    account_id: str | None
    end: int  # it knows the transcript up to here


class RewindPoint(Model):
    """Where a turn began in its agent's own session."""

    agent_type: str
    session_id: str
    account_id: str | None
    mark: str


class Rewind(Model):
    """What it takes to undo a rewind of the conversation."""

    position: int  # of its note in the transcript
    before: "ConversationState"


class KeptVariables(Model):
    """What a task keeps of its environment, whoever wakes it. Tasks may share one, so it is replaced and never changed.

    The store has only the names, and `environments` keeps the rest.
    """

    names: list[str] = []  # of the variables that were given explicitly
    values: dict[str, str] = Field(default={}, exclude=True, repr=False)
    # The variables that name its agent's folders. None if they are not known.
    folders: dict[str, str] | None = Field(default=None, exclude=True, repr=False)

    @property
    def missing(self) -> list[str]:
        return [name for name in self.names if name not in self.values]

    def plus(self, values: Mapping[str, str]) -> "KeptVariables":
        return KeptVariables(
            names=sorted({*self.names, *values}), values={**self.values, **values}, folders=self.folders
        )

    def without(self, names: Container[str]) -> "KeptVariables":
        values = {name: value for name, value in self.values.items() if name not in names}
        return KeptVariables(
            names=[name for name in self.names if name not in names], values=values, folders=self.folders
        )

    def with_values(self, values: dict[str, str]) -> "KeptVariables":
        return self.model_copy(update={"values": values})

    def with_folders(self, folders: dict[str, str] | None) -> "KeptVariables":
        return self.model_copy(update={"folders": folders})

    def applied_to(self, environment: Mapping[str, str]) -> dict[str, str]:
        """A variable whose value is missing is unset."""
        if self.folders is not None:
            environment = with_agent_folders(environment, self.folders)
        return {name: value for name, value in environment.items() if name not in self.names} | self.values


class Labels(Model):
    """What a task is, and what belongs with it. Written by `registry`."""

    id: str
    name: str
    created_at: Timestamp
    parent_id: str | None = None
    creator_id: str | None = None
    create_key: str | None = None
    branch_origin: BranchOrigin | None = None
    pinned: bool = False
    project_id: str | None = None
    browser_identity_ids: list[str] = [DEFAULT_IDENTITY]  # the primary one first
    kept_by: str | None = None  # the id of the Crew that runs it. Lists leave such a task out.

    # Features set these, because clients show them with the task.
    smart_routing: SmartRouting | None = None
    profile: str | None = None
    workspace_group: str | None = None
    fleet_run_id: str | None = None
    fleet_node: str | None = None
    has_pending_ask: bool = False
    changes: ChangeSummary | None = None
    untrusted_folders: list[str] = []  # those whose agent configuration it goes without
    pull_request: PullRequest | None = None
    untrusted_fork: str | None = None  # as its worktree's manifest says


class WorkspaceState(Model):
    """Where it works. Written by `workspace`."""

    directory: str
    temporary: bool = False
    is_master: bool = False
    studio_id: str | None = None
    worktree: Worktree | None = None
    stands_in_for: str | None = None  # the source folder, where it works in another task's worktree
    port: int | None = None


class OptionState(LaunchOptions):
    """How its agent runs. Written by `options`."""

    agent_type: str
    ui_mode: UiMode
    command: str | None = None
    approval_mode: ApprovalMode | None = None
    is_planning: bool = False
    system_prompt: str | None = None
    role: str = ""  # instructions that follow the system prompt
    equipment: Equipment = Equipment()
    max_turns: int | None = None  # of a specialist's latest delegation
    resolved_model: str | None = None  # as the agent reports it, while `model` is what was chosen
    resolved_effort: str | None = None
    resolved_service_tier: str | None = None
    account_id: str | None = None
    account_name: str | None = None
    pins_account: bool = False
    pending_switch: AgentSwitch | None = None
    before_switch: "TaskRecord | None" = None  # the task as it was, until the next agent has started
    mode_before_takeover: ApprovalMode | None = None

    kept: KeptVariables = KeptVariables()
    # Of whoever created the task, or woke it after that was lost. It holds secrets, so it is never stored.
    inherited_environment: dict[str, str] | None = Field(default=None, exclude=True, repr=False)
    # The whole environment from which the owner last started or woke it. It says where its panes open.
    owner_environment: dict[str, str] | None = Field(default=None, exclude=True, repr=False)
    commands: list[AgentCommand] = Field(default=[], exclude=True)  # the agent lists them at each start


class ConversationState(Model):
    """Its agent's own session. Written by `conversation`."""

    session_id: str | None = None
    session_account_id: str | None = None  # whose folder holds the session; it follows at the next start
    sessions: list[AgentSession] = []
    pending_history: PendingHistory | None = Field(default=None, alias="owed")
    earlier_sessions: dict[str, EarlierSession] = Field(default={}, alias="parked")  # by agent
    handoff_end: int | None = None  # a fresh session is given a summary of the transcript up to here
    goal: Goal | None = None
    todos: list[Todo] = []
    context: ContextUse | None = None
    last_rewind: Rewind | None = None  # until the next turn has ended


class ProcessState(Model):
    """Its agent's process. Written by `runs`."""

    has_started: bool = False
    has_process: bool = False
    asleep: bool = False  # it has no process, and the next message starts one without a resume
    exit_code: int | None = None
    extra_folders: tuple[Path, ...] = ()  # as its agent was last given them
    has_cockpit_tools: bool = False  # likewise
    last_event_at: Timestamp | None = Field(default=None, exclude=True)


class TurnState(Model):
    """The facts from which `phases` derives its status. Written by `turns`."""

    last_activity_at: Timestamp
    completed_at: Timestamp | None = None
    turn: Turn | None = None
    requests: list[TurnRequest] = []
    menu: Wait | None = None
    rest: Wait | None = None
    last_outcome: Outcome | None = None
    last_failure: LastFailure | None = Field(default=None, alias="trouble")
    unread: bool = False
    tool_calls: int = 0
    last_sent_by: OriginKind | None = None


class QueueState(Model):
    """Its queue of messages. Written by `mailbox`."""

    queued: int = 0
    queue_held: bool = False  # until somebody sends a message
    paused: str | None = None  # why its supervisor holds the queue, in a word. No message ends this hold.


class ReportCount(Model):
    """Written by `reports`."""

    report_seq: int = 0


class TranscriptRange(Model):
    """Written by `transcripts`."""

    transcript_start: int = 0
    transcript_end: int = Field(default=0, exclude=True)


class UsageTotal(Model):
    """Written by `usage`."""

    usage: Usage = Usage()


class TaskRecord(
    UsageTotal,
    TranscriptRange,
    ReportCount,
    QueueState,
    TurnState,
    ProcessState,
    ConversationState,
    OptionState,
    WorkspaceState,
    Labels,
):
    @property
    def spec(self) -> AgentSpec:
        return agent_named(self.agent_type)

    @property
    def interface(self) -> Interface:
        return self.spec.interfaces[self.ui_mode]

    @property
    def stands_for_run(self) -> bool:
        """The task of a Fleet's Run, which never has a process."""
        return bool(self.fleet_run_id and not self.fleet_node)

    @property
    def environment(self) -> dict[str, str]:
        """For the task's agent, and for all that Cockpit runs for the task."""
        inherited = self.inherited_environment
        return self.kept.applied_to(inheritable(None) if inherited is None else inherited)

    @property
    def turn_id(self) -> str | None:
        return self.turn.id if self.turn else None

    @property
    def selection(self) -> Selection:
        return Selection.of(self)

    @property
    def source_directory(self) -> Path:
        """The folder that the task works in, or that its worktree stands in for."""
        return Path(self.worktree.source_directory if self.worktree else self.stands_in_for or self.directory)

    @property
    def has_active_goal(self) -> bool:
        return self.goal is not None and self.goal.state == "active"

    @property
    def has_managed_folder(self) -> bool:
        return self.is_master or self.studio_id is not None

    @property
    def byline(self) -> str:
        model = self.model or self.resolved_model
        return f"{self.spec.label} ({model})" if model else self.spec.label

    def can(self, capability: Capability) -> bool:
        return capability in self.interface.capabilities
