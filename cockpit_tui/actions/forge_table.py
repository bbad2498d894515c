"""The part of `table` for issues and pull requests."""

from typing import TYPE_CHECKING

from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions import targets
from cockpit_tui.actions.declaring import action, action_on
from cockpit_tui.rendering.forge import open_pull_of
from cockpit_tui.scope import Job

if TYPE_CHECKING:
    from cockpit_tui.actions import forge, review
else:
    from cockpit_tui.actions.lazy import forge, review


def _can_push(task: Task) -> bool:
    return task.worktree is not None and not task.untrusted_fork


# fmt: off
FORGE_ANYWHERE = [
    action("task.from-forge", "New task from an issue or a pull request", forge.start_task,
           words="github, gitea, forgejo, ticket"),
    action_on(targets.task, "pr.show", "The task's pull request: open one, or see its checks and feedback", forge.show,
              "f5", only=lambda task: task.worktree or task.untrusted_fork, job=Job.REVIEW,
              words="pr, github, gitea, forgejo, ci, reviews"),
    action_on(targets.task, "fork.trust", "Trust the fork that the task's code is from", forge.trust_fork,
              only=lambda task: task.untrusted_fork, job=Job.REVIEW),
]

FORGE_IN_TASKS = [
    action_on(targets.task, "tasks.push", "Push to the task's pull request", forge.push, "P",
              only=lambda task: _can_push(task) and open_pull_of(task), hint="push", job=Job.REVIEW, words="git"),
    action_on(targets.task, "tasks.pr", "Open a pull request", forge.push, "P", only=_can_push, in_palette=False,
              job=Job.REVIEW),
]

FORGE_IN_DIFF = [
    action_on(review.reviewed_task, "diff.push", "Push to the task's pull request", forge.push, "P",
              only=lambda task: _can_push(task) and open_pull_of(task), hint="push", in_palette=False),
    action_on(review.reviewed_task, "diff.pr", "Open a pull request", forge.push, "P", only=_can_push,
              in_palette=False),
]
