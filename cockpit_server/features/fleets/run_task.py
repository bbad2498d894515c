"""The task that represents a Run.

It owns the shared worktree and the Asks, and is the parent of the nodes' tasks. That lets a Run be listed, set up,
diffed, merged and removed like any other task. It is a terminal task that starts no process, and it has a turn in
flight while any node is working.
"""

from cockpit_server.features.fleets.record import OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.fleets import RunStatus
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.tasks import Outcome
from cockpit_server.tasks.record import TaskRecord

_OUTCOMES = {RunStatus.FAILED: Outcome.FAILED, RunStatus.STOPPED: Outcome.INTERRUPTED}


def create_request(run_id: str, title: str, directory: str) -> CreateTask:
    return CreateTask(name=title, command=f"cockpit fleet status {run_id}", directory=directory)


def add(fleets: Fleets, run: OpenRun) -> TaskRecord:
    tasks, create = fleets.tasks, create_request(run.id, run.record.title, run.record.directory)
    if run.record.caller_task_id in tasks.by_id:
        create.parent_task_id = run.record.caller_task_id
    record = fleets.plan_task(run, create)
    record.id, record.has_started = run.record.task_id, True
    tasks.add(record, run.plan.fleet.description or run.record.title)
    fleets.add_to_crew(run, record)
    return record


async def restore(fleets: Fleets, run: OpenRun) -> None:
    """Restore the task if it was completed or removed. It keeps its id, and therefore its worktree."""
    if run.record.task_id not in fleets.tasks.by_id:
        add(fleets, run)
    async with fleets.tasks.revived(run.record.task_id) as record:
        fleets.tasks.set_environment(record, run.environment)


def is_gone(fleets: Fleets, run: OpenRun) -> bool:
    record = fleets.tasks.by_id.get(run.record.task_id)
    return record is None or record.completed_at is not None


def end_strays(fleets: Fleets) -> None:
    """The turn of a Run's task outlives the server. Nothing else would end it if the Run was set aside as damaged."""
    for record in fleets.tasks.by_id.values():
        if record.turn and record.fleet_run_id not in (None, *fleets.store.opened) and not record.fleet_node:
            fleets.tasks.end_turn_without_agent(record, Outcome.INTERRUPTED, "Its Run is gone.")


def sync_status(fleets: Fleets, run: OpenRun) -> None:
    """Make the task show the Run's status. The caller saves the Run."""
    tasks, summary = fleets.tasks, run.record
    if is_gone(fleets, run):
        return
    record = tasks.get(summary.task_id)
    if run.working:
        if record.turn is None:
            tasks.begin_turn_without_agent(record)
        tasks.show_activity(record, f"{summary.finished_node_count} of {summary.node_count} nodes")
    elif record.turn or summary.reported_status is not summary.status:
        summary.reported_status = summary.status
        state = "waits at a human gate" if summary.status is RunStatus.RUNNING else f"is {summary.status}"
        message = " ".join(filter(None, [f"The Run {run.id} {state}.", summary.reason]))
        outcome = _OUTCOMES.get(summary.status, Outcome.COMPLETED)
        tasks.end_turn_without_agent(record, outcome, message)
