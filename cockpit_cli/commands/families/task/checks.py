"""Follow and cancel a project's check, and queue merges for it."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.checks import QueuedMerge, QueuedMerges
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import checks
from cockpit_server.protocol.text import one_line

app = Family()
_NAME_WIDTH = 60


@app.verb("check")
def check(
    task_id: TaskId,
    send: Annotated[bool, Option("--send", help="Send the failure to the agents that cause it.")] = False,
) -> checks.GetCheck | checks.TellCheckFailure:
    """Show the check that runs on a task's work, or why it failed."""
    if send:
        return checks.TellCheckFailure(task_id=task_id, environment=invocation().environment())
    return checks.GetCheck(task_id=task_id)


@app.verb("cancel-check")
def cancel_check(
    task_id: Annotated[str | None, Argument(metavar="[TASK]", help="Default: every task.")] = None,
) -> checks.CancelChecks:
    """End a task's commit, merge or check, and take the task out of the merge queue."""
    return checks.CancelChecks(task_id=task_id)


async def merge_in_order(queue: checks.QueueMerges) -> QueuedMerges:
    """Two calls, so that a command which is repeated for a restarted server only goes on waiting."""
    queued = (await invocation().call(queue)).merges
    task_ids = [merge.task_id for merge in queued]
    for number, merge in enumerate(queued if invocation().columns else (), 1):
        place = f" ({number} of {len(queued)})" if len(queued) > 1 else ""
        await invocation().send({"err": f"Checking and merging {one_line(merge.name, _NAME_WIDTH)}{place}…\n"})
        await invocation().call(checks.AwaitMerges(task_ids=[merge.task_id]))
    result = await invocation().call(checks.AwaitMerges(task_ids=task_ids))
    refusals = [merge.refusal for merge in result.merges if merge.refusal]
    if not refusals:
        return result
    if len(queue.task_ids) == 1:
        raise refusals[0].as_error()
    summary = f"{len(refusals)} of {len(task_ids)} tasks {'was' if len(refusals) == 1 else 'were'} set aside."
    lines = ["Not all of them landed.", *map(_outcome, result.merges), summary]
    codes = [refusal.code for refusal in refusals]
    code = Code.CHECK_FAILED if Code.CHECK_FAILED in codes else codes[0]
    raise CockpitError(code, "\n".join(lines), **result.model_dump(mode="json"))


def _outcome(merge: QueuedMerge) -> str:
    task = f"{one_line(merge.name, _NAME_WIDTH)} ({merge.task_id})"
    if merged := merge.merged:
        landed = f"landed on {merged.into} as {merged.commit[:10]}"
        return f"○ {task}: nothing to merge" if merged.outcome == "nothing_to_merge" else f"✓ {task}: {landed}"
    assert merge.refusal
    return f"✗ {task}: " + merge.refusal.message.replace("\n", "\n    ")
