"""A Run's stored state. A new field needs a default, so that older stores still open."""

import asyncio
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import Field

from cockpit_server.features.fleets.language.grammar import Loop
from cockpit_server.features.fleets.language.plan import Plan, Step
from cockpit_server.protocol.fleets import NodeKind, NodeRuntime, NodeStatus, RunStatus, RunSummary
from cockpit_server.protocol.model import Model, Timestamp

ACTIVE = frozenset({NodeStatus.RUNNING, NodeStatus.AWAITING_APPROVAL})
RESUMABLE = frozenset({NodeStatus.INTERRUPTED, NodeStatus.STOPPED})  # `resume` starts these again
SUCCEEDED = frozenset({NodeStatus.COMPLETED, NodeStatus.PASSED})
FINAL = SUCCEEDED | {NodeStatus.FAILED, NodeStatus.SKIPPED, NodeStatus.EXCLUDED}
NEEDS_SLOT = frozenset({NodeKind.AGENT, NodeKind.MESSAGE, NodeKind.COMMAND})
CONTAINERS = frozenset({NodeKind.LOOP, NodeKind.FOREACH})


class FailureReason(StrEnum):
    """The reasons that only a node can have. A node can also give a task's `ErrorReason`, or an error's `Code`."""

    GATE_FAILED = "gate_failed"
    REJECTED = "rejected"
    ASK_CLOSED = "ask_closed"
    UNSUCCESSFUL_OUTPUT = "unsuccessful_output"
    USER_INTERRUPT = "user_interrupt"


class RunRecord(RunSummary):
    crew_id: str | None = None
    paused_seq: int = 0  # of the latest reason to pause
    reported_status: RunStatus = RunStatus.RUNNING  # by its task


class RunConfig(Model):
    """What a Run was given. Its file may change, and this stays."""

    path: str
    definition: str
    args: dict[str, str]
    overrides: dict[str, str]
    max_parallel: int | None
    launch_options: dict[str, NodeRuntime] = Field(default_factory=dict, alias="runtimes")  # by step id
    repository: str | None = None  # with `base_commit`, None for a plain folder
    base_commit: str | None = None


class Attempt(Model):
    """What is forgotten when a node is done again."""

    has_begun: bool = False  # its effect may have happened, so it is never started again unasked
    message_id: str | None = None
    since: int = 0  # the task's reports up to this one came before that message
    corrections: int = 0
    was_nudged: bool = False  # after a stall
    ask_id: str | None = None
    seq: int = 0  # of the log entry for its latest move

    report: str = ""
    output: Any = None
    has_output: bool = False
    files: list[str] = []
    error: str | None = None
    failure_reason: str | None = None
    started_at: Timestamp | None = None
    ended_at: Timestamp | None = None


class NodeState(Model):
    id: str
    step_id: str  # its own id, unless it is an item
    kind: NodeKind
    status: NodeStatus = NodeStatus.PENDING
    attempts: int = 0
    attempt: Attempt = Field(default_factory=Attempt)

    task_id: str | None = None  # the latest
    own_task_ids: list[str] = []
    keeps_session: bool = False
    worktree_id: str | None = None  # the task that owns its isolated worktree
    directory: str | None = None
    branch: str | None = None

    item: Any = None
    item_count: int = 0
    iteration: int = 0
    granted_iterations: int = 0
    previous: dict[str, Any] = {}  # a loop's nodes, as its last iteration left them

    @property
    def is_item(self) -> bool:
        return self.id != self.step_id


@dataclass(frozen=True)
class NodeOutcome:
    status: NodeStatus
    reason: str | None = None  # a word for scripts
    error: str | None = None


@dataclass(eq=False)
class OpenRun:
    record: RunRecord
    config: RunConfig
    plan: Plan
    nodes: dict[str, NodeState] = field(default_factory=dict)
    # Indexes of `nodes`, so that a step costs no more for the work that is done already
    unfinished: dict[str, NodeState] = field(default_factory=dict)
    working: dict[str, NodeState] = field(default_factory=dict)  # each has a slot

    # Never stored
    environment: dict[str, str] | None = None
    jobs: dict[str, asyncio.Task[None]] = field(default_factory=dict)  # by node
    cancelled: set[asyncio.Task[None]] = field(default_factory=set)  # jobs that are still ending their processes

    @property
    def id(self) -> str:
        return self.record.run_id

    @property
    def max_parallel(self) -> int:
        return self.config.max_parallel or self.plan.fleet.max_parallel

    def step(self, state: NodeState) -> Step:
        return self.plan.steps[state.step_id]

    def allowed_iterations(self, state: NodeState) -> int:
        loop = self.step(state).node
        assert isinstance(loop, Loop)
        return loop.max_iterations + state.granted_iterations

    def loop_of(self, state: NodeState) -> NodeState | None:
        loop = self.step(state).loop
        return self.nodes[loop.id] if loop else None

    def children(self, state: NodeState) -> list[NodeState]:
        """The items of a `foreach`, or the nodes of a loop."""
        if state.kind is NodeKind.LOOP:
            return [self.nodes[step.id] for step in self.step(state).inner.values()]
        return [self.nodes[f"{state.id}.{number}"] for number in range(1, state.item_count + 1)]

    def subtree(self, state: NodeState) -> list[NodeState]:
        """A node and all that it holds."""
        return [state, *(each for inner in self.children(state) for each in self.subtree(inner))]

    def put(self, state: NodeState) -> None:
        self.nodes[state.id] = state
        is_working = state.status is NodeStatus.RUNNING and state.kind in NEEDS_SLOT
        for states, belongs in ((self.unfinished, state.status not in FINAL), (self.working, is_working)):
            if belongs:
                states[state.id] = state
            else:
                states.pop(state.id, None)
