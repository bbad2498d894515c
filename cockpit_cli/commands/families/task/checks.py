"""Follow and cancel a project's check, and queue merges for it."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.checks import QueuedMerges
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import checks

app = Family()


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
    task_ids = [merge.task_id for merge in (await invocation().call(queue)).merges]
    result = await invocation().call(checks.AwaitMerges(task_ids=task_ids))
    refusals = [merge.refusal for merge in result.merges if merge.refusal]
    if not refusals:
        return result
    if len(queue.task_ids) == 1:
        raise refusals[0].as_error()
    lines = [f"{len(refusals)} of {len(task_ids)} tasks were set aside."]
    lines += [f"{merge.task_id}: {merge.refusal.message if merge.refusal else 'Merged.'}" for merge in result.merges]
    codes = [refusal.code for refusal in refusals]
    code = Code.CHECK_FAILED if Code.CHECK_FAILED in codes else codes[0]
    raise CockpitError(code, "\n".join(lines), **result.model_dump(mode="json"))
