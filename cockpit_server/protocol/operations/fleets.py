"""Check and run Fleets, and steer their Runs."""

from typing import Annotated, Generic, Literal

from pydantic import Field, JsonValue

from cockpit_server.protocol import limits
from cockpit_server.protocol.fleets import LogEntry, NodeStatus, Run, RunNode, RunSummary
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Count,
    Environment,
    IdempotencyKey,
    Name,
    PromptText,
    Query,
    Result,
    Seconds,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, Rights


class FleetInfo(Model):
    name: str
    scope: Literal["project", "global", "example"]
    path: str
    description: str = ""
    error: str | None = None


class FleetList(Model):
    fleets: list[FleetInfo]


class ListFleets(Query[FleetList]):
    op = "fleet.list"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    directory: AbsolutePath


class Launch(Model):
    """A Fleet, and all that a Run of it is given."""

    fleet: Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")] = ""  # a name, or an absolute path
    directory: AbsolutePath | None = None
    args: dict[str, PromptText] = {}
    overrides: dict[str, PromptText] = {}  # by `node.field`
    max_parallel: Annotated[int, Field(ge=1, le=limits.FLEET_PARALLEL)] | None = None
    definition: PromptText | None = None  # the file's text; without it, the server reads the file
    environment: Environment | None = None


class ValidFleet(Model):
    valid: bool = True
    name: str
    path: str
    nodes: list[RunNode]
    excluded: list[str]


class ValidateFleet(Query[ValidFleet], Launch):
    op = "fleet.validate"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)


class RunFleet(Change[RunSummary], Launch):
    op = "fleet.run"
    rights = Rights(task=ForTask.WITH_APPROVAL, runs_commands=True, crew=ForCrew.ALWAYS, device=True)

    title: Name | None = None
    rerun_of: str | None = None  # a Run, whose file, folder, arguments and overrides are taken
    skip_account_check: bool = False
    create_key: IdempotencyKey | None = None


class Runs(Model):
    runs: list[RunSummary]  # newest first


class ListRuns(Query[Runs]):
    op = "fleet.runs"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)


class RunQuery(Query[Result], Generic[Result]):
    run_id: str


class RunChange(Change[Result], Generic[Result]):
    run_id: str


class RunState(Model):
    run: Run


class GetRun(RunQuery[RunState]):
    op = "fleet.status"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)


class RunDetail(RunState):
    path: str
    definition: str  # as it was when the Run started
    base_commit: str | None
    task_ids: list[str]  # of every attempt


class ShowRun(RunQuery[RunDetail]):
    op = "fleet.show"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)


class RunWait(RunState):
    reason: Literal["ended", "paused", "gate"] | None
    latest_seq: int
    timeout: bool


class WaitForRun(RunQuery[RunWait]):
    """Until the Run has ended, or has paused or opened a human gate after `since`."""

    op = "fleet.wait"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    since: Count = 0
    timeout: Seconds | None = None


class RunLog(Model):
    entries: list[LogEntry]


class ReadRunLog(RunQuery[RunLog]):
    op = "fleet.logs"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    node: str | None = None


class NodeOutput(Model):
    run_id: str
    node: str
    status: NodeStatus
    attempt: int
    report: str  # an agent's last reply, or a gate's log
    output: JsonValue
    log_path: str | None = None


class ReadOutput(RunQuery[NodeOutput]):
    op = "fleet.output"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    node: str
    attempt: Annotated[int, Field(ge=1)] | None = None


class SubmitOutput(Change[NodeOutput]):
    """A task gives the result of the node that it is working on."""

    op = "fleet.submit"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    text: PromptText  # JSON
    run_id: str | None = None
    node: str | None = None


class PauseRun(RunChange[RunState]):
    op = "fleet.pause"
    rights = Rights(
        task=ForTask.DIRECTS_TASKS,
        supervised=InSupervised.ALLOWED,
        has_refusal_check=True,
        crew=ForCrew.ALWAYS,
        device=True,
    )


class StopRun(RunChange[RunState]):
    op = "fleet.stop"
    rights = Rights(
        task=ForTask.DIRECTS_TASKS,
        supervised=InSupervised.ALLOWED,
        has_refusal_check=True,
        crew=ForCrew.ALWAYS,
        device=True,
    )


class Restart(RunChange[RunState]):
    overrides: dict[str, PromptText] = {}
    unset: list[str] = []
    environment: Environment | None = None


class ResumeRun(Restart):
    op = "fleet.resume"
    rights = Rights(
        task=ForTask.WITH_APPROVAL, runs_commands=True, has_refusal_check=True, crew=ForCrew.ALWAYS, device=True
    )


class RetryNode(Restart):
    """Do a node again, and all that follows from it."""

    op = "fleet.retry"
    rights = Rights(
        task=ForTask.WITH_APPROVAL, runs_commands=True, has_refusal_check=True, crew=ForCrew.ALWAYS, device=True
    )
    node: str
    grant_iterations: Annotated[int, Field(ge=0, le=limits.FLEET_ITERATIONS)] = 0


class CompletedTasks(Model):
    completed: list[str]
    skipped: list[str]  # still at work
    dry_run: bool


class CompleteRunTasks(RunChange[CompletedTasks]):
    op = "fleet.complete-tasks"
    rights = Rights(task=ForTask.DIRECTS_TASKS, has_refusal_check=True, crew=ForCrew.ALWAYS, device=True)
    dry_run: bool = False


class RemovedRun(Model):
    run_id: str
    removed: bool = True


class RemoveRun(RunChange[RemovedRun]):
    op = "fleet.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL, has_refusal_check=True, crew=ForCrew.ALWAYS, device=True)
