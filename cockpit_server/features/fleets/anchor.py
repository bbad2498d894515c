"""The task that stands for a Run.

It owns the shared worktree and the Asks, and is the nodes' parent. So a Run is listed, set up, diffed, merged and
cleared away like any other work. It is a terminal task that starts no process, and is in a turn while a node works.
"""

from cockpit_server.features.fleets.record import OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.host.agents.events import TurnEnded
from cockpit_server.host.agents.runtime import new_turn_id
from cockpit_server.protocol.fleets import RunStatus
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.tasks import Outcome
from cockpit_server.tasks import waking
from cockpit_server.tasks.record import TaskRecord

_OUTCOMES = {RunStatus.FAILED: Outcome.FAILED, RunStatus.STOPPED: Outcome.INTERRUPTED}


def wanted(run_id: str, title: str, directory: str) -> CreateTask:
    return CreateTask(name=title, command=f"cockpit fleet status {run_id}", directory=directory)


def add(fleets: Fleets, run: OpenRun) -> TaskRecord:
    registry, create = fleets.tasks.registry, wanted(run.id, run.record.title, run.record.directory)
    if run.record.caller_task_id in registry.records:
        create.parent_task_id = run.record.caller_task_id
    record = fleets.plan_task(run, create)
    record.id, record.has_started = run.record.task_id, True
    registry.add(record, run.plan.fleet.description or run.record.title)
    fleets.enrol(run, record)
    return record


async def bring_back(fleets: Fleets, run: OpenRun) -> None:
    """If it was completed or removed. Its id stays, and with that its worktree."""
    if run.record.task_id not in fleets.tasks.registry.records:
        add(fleets, run)
    async with waking.revived(fleets.tasks, run.record.task_id) as record:
        record.environment = run.environment


def is_gone(fleets: Fleets, run: OpenRun) -> bool:
    record = fleets.tasks.registry.records.get(run.record.task_id)
    return record is None or record.completed_at is not None


def mirror(fleets: Fleets, run: OpenRun) -> None:
    """Have the task show how the Run stands. The caller saves the Run."""
    tasks, summary = fleets.tasks, run.record
    if is_gone(fleets, run):
        return
    record = tasks.registry.get(summary.task_id)
    if run.working:
        if (turn := record.turn) is None:
            tasks.turns.get_under_way(record, turn := tasks.turns.begin(record))
        if turn.current_tool != (progress := f"{summary.finished_node_count} of {summary.node_count} nodes"):
            turn.current_tool = progress
            tasks.registry.save(record)
    elif record.turn or summary.reported_status is not summary.status:
        summary.reported_status = summary.status
        state = "waits at a human gate" if summary.status is RunStatus.RUNNING else f"is {summary.status}"
        message = " ".join(filter(None, [f"The Run {run.id} {state}.", summary.reason]))
        outcome = _OUTCOMES.get(summary.status, Outcome.COMPLETED)
        tasks.turns.end(record, TurnEnded(record.turn_id or new_turn_id(), outcome, message=message))
