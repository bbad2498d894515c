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
from cockpit_server.protocol.tasks import ErrorReason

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
    paused_seq: int = 0  # the log entry of the latest pause
    reported_status: RunStatus = RunStatus.RUNNING  # the status that the Run's task last reported


class RunConfig(Model):
    """What a Run was started with. It includes the text of the Fleet file, which may be edited later."""

    path: str
    definition: str
    args: dict[str, str]
    overrides: dict[str, str]
    max_parallel: int | None
    launch_options: dict[str, NodeRuntime] = Field(default_factory=dict, alias="runtimes")  # by step id
    repository: str | None = None  # this and `base_commit` are None outside a git repository
    base_commit: str | None = None


class Attempt(Model):
    """The part of a node's state that is cleared when the node runs again."""

    has_begun: bool = False  # it may have had an effect, so it is never restarted automatically
    message_id: str | None = None
    since: int = 0  # the `seq` of the task's last report before that message
    corrections: int = 0
    retries: int = 0  # of a command gate
    was_nudged: bool = False  # it was told to continue after it stalled
    ask_id: str | None = None
    seq: int = 0  # the log entry of its latest change of status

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
    step_id: str  # the same as `id`, except for an item of a `foreach`
    kind: NodeKind
    status: NodeStatus = NodeStatus.PENDING
    attempts: int = 0
    attempt: Attempt = Field(default_factory=Attempt)

    task_id: str | None = None  # the task of the latest attempt
    own_task_ids: list[str] = []
    keeps_session: bool = False
    worktree_id: str | None = None  # the task that owns its isolated worktree
    directory: str | None = None
    branch: str | None = None

    item: Any = None
    item_count: int = 0
    iteration: int = 0
    granted_iterations: int = 0
    previous: dict[str, Any] = {}  # the results of a loop's previous iteration, by node name

    @property
    def is_item(self) -> bool:
        return self.id != self.step_id


@dataclass(frozen=True)
class NodeOutcome:
    """The status that a job or an action leaves a node in, and why."""

    status: NodeStatus
    reason: str | None = None  # a stable code for scripts
    error: str | None = None


LOST_IN_RESTART = NodeOutcome(NodeStatus.INTERRUPTED, ErrorReason.SERVER_STOPPED, "it did not survive the restart")


@dataclass(eq=False)
class OpenRun:
    """A Run that is loaded in memory, with its plan and its nodes."""

    record: RunRecord
    config: RunConfig
    plan: Plan
    nodes: dict[str, NodeState] = field(default_factory=dict)
    # These index `nodes`, so that scheduling does not slow down as more nodes finish.
    unfinished: dict[str, NodeState] = field(default_factory=dict)
    working: dict[str, NodeState] = field(default_factory=dict)  # each counts against `max_parallel`

    # These are never stored.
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
        """The node and all of its descendants."""
        return [state, *(each for inner in self.children(state) for each in self.subtree(inner))]

    def put(self, state: NodeState) -> None:
        self.nodes[state.id] = state
        is_working = state.status is NodeStatus.RUNNING and state.kind in NEEDS_SLOT
        for states, belongs in ((self.unfinished, state.status not in FINAL), (self.working, is_working)):
            if belongs:
                states[state.id] = state
            else:
                states.pop(state.id, None)
