"""A Fleet is a graph of work in a YAML file. A Run is one execution of it."""

from enum import StrEnum, auto

from pydantic import JsonValue

from cockpit_server.protocol.launch_options import NodeOptions
from cockpit_server.protocol.model import Model, Timestamp


class RunStatus(StrEnum):
    RUNNING = auto()
    PAUSED = auto()
    COMPLETED = auto()
    FAILED = auto()
    STOPPED = auto()

    @property
    def has_ended(self) -> bool:
        return self not in (RunStatus.RUNNING, RunStatus.PAUSED)


class NodeKind(StrEnum):
    AGENT = auto()
    MESSAGE = auto()
    COMMAND = auto()
    HUMAN = auto()
    LOOP = auto()
    FOREACH = auto()


class NodeStatus(StrEnum):
    PENDING = auto()
    RUNNING = auto()
    AWAITING_APPROVAL = auto()  # a human gate
    COMPLETED = auto()
    PASSED = auto()  # a gate
    FAILED = auto()
    INTERRUPTED = auto()
    STOPPED = auto()
    SKIPPED = auto()
    EXCLUDED = auto()


class NodeRuntime(NodeOptions):
    """What a node's task is created with. It is settled when the Run starts, and by `--set`."""


class RunNode(Model):
    id: str  # `loop.node` in a loop's body, `node.3` for an item
    type: NodeKind
    title: str | None = None
    parent: str | None = None  # the loop or the `foreach` that holds it
    needs: list[str] = []
    status: NodeStatus
    error: str | None = None
    failure_reason: str | None = None
    attempt: int = 0
    iteration: int | None = None
    max_iterations: int | None = None
    item: JsonValue = None
    runtime: NodeRuntime | None = None
    task_id: str | None = None
    ask_id: str | None = None
    worktree_task_id: str | None = None  # the task that owns its worktree, for `task diff` and `task merge`
    branch: str | None = None
    directory: str | None = None
    started_at: Timestamp | None = None
    ended_at: Timestamp | None = None


class RunSummary(Model):
    run_id: str
    fleet_name: str
    title: str
    status: RunStatus
    reason: str | None = None  # why it is paused, or has failed
    directory: str  # the folder that it was started for
    branch: str | None = None  # of its shared worktree
    task_id: str  # the task that stands for it
    caller_task_id: str | None = None
    node_count: int = 0
    finished_node_count: int = 0
    interrupted_node_count: int = 0
    latest_seq: int = 0
    created_at: Timestamp
    ended_at: Timestamp | None = None


class Run(RunSummary):
    args: dict[str, str]
    overrides: dict[str, str]
    max_parallel: int
    nodes: list[RunNode]  # each after all that it needs


class LogEntry(Model):
    seq: int
    at: Timestamp
    node: str | None
    text: str
