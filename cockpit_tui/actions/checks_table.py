"""The part of `table` for a project's set-up and its check."""

from typing import TYPE_CHECKING

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action, action_on
from cockpit_tui.rendering.checks import mark_of
from cockpit_tui.scope import Job

if TYPE_CHECKING:
    from cockpit_tui.actions import checks
else:
    from cockpit_tui.actions.lazy import checks


def _has_failed(task: Task) -> bool:
    """And there may be an agent to tell."""
    mark = mark_of(task)
    return bool(mark and mark.state == "failed" and (mark.with_task_ids or Capability.COMMAND not in task.capabilities))


def _is_pending(task: Task) -> bool:
    return (mark := mark_of(task)) is not None and not mark.has_failed


def _has_worktree(context: Context) -> bool:
    return any(task.worktree for task in context.session.state.tasks.values())


# fmt: off
CHECKS_ANYWHERE = [
    action("project.setup", "Set up a project's new worktrees, and its check", checks.edit_setup,
           words="test, ci, teardown, env"),
    action_on(targets.task, "check.show", "Watch the task's check, or see why it failed", checks.show, "ctrl+l",
              only=mark_of, job=Job.REVIEW, words="test, ci, output, merge queue"),
    action_on(targets.task, "check.cancel", "Cancel the check, and leave the merge queue", checks.cancel,
              only=_is_pending, job=Job.REVIEW),
]

CHECKS_IN_TASKS = [
    action_on(targets.task, "check.tell", "Send the failed check to the agents that cause it", checks.tell, "s",
              only=_has_failed, hint="send failure", job=Job.REVIEW),
    action("check.together", "Check all open work together", checks.check_together, "v", when=_has_worktree,
           job=Job.REVIEW, words="test, verify, conflicts"),
]
