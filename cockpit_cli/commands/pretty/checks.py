"""Checks, and the merges that went through the queue."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty import landing, tasks
from cockpit_server.protocol.checks import CancelledChecks, CheckedConflicts, CheckFailure, QueuedMerges, TaskCheck
from cockpit_server.protocol.text import plain

_LINES_OF_EACH_FAILURE = 20


def _checked(found: CheckedConflicts) -> RenderableType:
    count = len(found.checked_task_ids)
    passed = Text(f"The check passes with the work of {count} task{'s' * (count != 1)}.", "green")
    verdicts = [_failure(failure, _LINES_OF_EACH_FAILURE) for failure in found.check_failures]
    return Group(tasks.conflicts(found), *(verdicts or [passed if count else Text("No work was checked.", "dim")]))


def _check(check: TaskCheck) -> RenderableType:
    if check.running:
        return Group(Text(plain(f"Running: {check.running}"), "green"), Text(plain(check.output.rstrip())))
    if check.failures:
        return Group(*map(_failure, check.failures))
    return Text(plain(f"No failure of `{check.command}` stands." if check.command else "It has no check."), "dim")


def _failure(failure: CheckFailure, lines: int = 0) -> RenderableType:
    work = f"with {' and '.join(failure.task_ids)}" if failure.task_ids else "without any task's work"
    heading = Text(plain(f"\n✗ `{failure.command}` {failure.reason} on {failure.into} {work}."), "red")
    return Group(heading, *(Text(plain(f"  {line}")) for line in failure.output.rstrip().splitlines()[-lines:]))


def _merges(queued: QueuedMerges) -> RenderableType:
    return Group(*(landing.merge_result(merge.merged) for merge in queued.merges if merge.merged))


def _cancelled(cancelled: CancelledChecks) -> RenderableType:
    if cancelled.task_ids:
        return Text(f"Cancelled for {', '.join(cancelled.task_ids)}. Nothing was committed or merged.")
    return Text("No commit, merge or check was left to cancel. One may have just landed.", "dim")


ALL = (_checked, _check, _merges, _cancelled)
