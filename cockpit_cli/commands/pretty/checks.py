"""Checks, and the merges that went through the queue."""

from collections.abc import Mapping

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty import landing, tasks
from cockpit_server.protocol.checks import (
    FLAKY_CHECK,
    CancelledChecks,
    CheckedConflicts,
    CheckFailure,
    QueuedMerges,
    TaskCheck,
)
from cockpit_server.protocol.text import plain

_LINES_OF_EACH_FAILURE = 20


def _checked(found: CheckedConflicts) -> RenderableType:
    count, parts = len(found.checked_task_ids), list[RenderableType]()
    for failure in found.check_failures:
        parts.append(_failure(failure, _LINES_OF_EACH_FAILURE, found.task_names))
        if failure.task_ids:
            parts.append(Text(f"To tell the agents: cockpit task check {failure.task_ids[-1]} --send", "dim"))
    if not parts:
        passed = Text(f"The check passes with the work of {count} task{'s' * (count != 1)}.", "green")
        parts.append(passed if count else Text("No work was checked.", "dim"))
    if found.is_check_flaky:
        parts.append(Text(FLAKY_CHECK, "yellow"))
    if found.conflicts or found.target_conflicts:
        parts.append(tasks.conflicts(found.model_copy(update={"unchecked": []})))
    for reason in dict.fromkeys(each.reason for each in found.unchecked):
        first, *others = (each.task_id for each in found.unchecked if each.reason == reason)
        parts.append(
            Text(plain(f"Not checked: {first}{f' and {len(others)} more' * bool(others)}: {reason}"), "yellow")
        )
    return Group(*parts)


def _check(check: TaskCheck) -> RenderableType:
    if check.running:
        return Group(Text(plain(f"Running: {check.running}"), "green"), Text(plain(check.output.rstrip())))
    if check.failures:
        return Group(*map(_failure, check.failures))
    return Text(plain(f"No failure of `{check.command}` stands." if check.command else "It has no check."), "dim")


def _failure(failure: CheckFailure, lines: int = 0, names: Mapping[str, str] | None = None) -> RenderableType:
    blamed = [f"{names[each]} ({each})" if names and each in names else each for each in failure.task_ids]
    work = f"with {' and '.join(blamed)}" if failure.task_ids else "without any task's work"
    heading = Text(
        plain(f"✗ {'The set-up ' * failure.is_setup}`{failure.command}` {failure.reason} on {failure.into} {work}."),
        "red",
    )
    return Group(heading, *(Text(plain(f"  {line}")) for line in failure.output.rstrip().splitlines()[-lines:]))


def _merges(queued: QueuedMerges) -> RenderableType:
    return Group(*(landing.merge_result(merge.merged) for merge in queued.merges if merge.merged))


def _cancelled(cancelled: CancelledChecks) -> RenderableType:
    if cancelled.task_ids:
        return Text(f"Cancelled for {', '.join(cancelled.task_ids)}. Nothing was committed or merged.")
    return Text("No commit, merge or check was left to cancel. One may have just landed.", "dim")


ALL = (_checked, _check, _merges, _cancelled)
