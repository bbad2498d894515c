"""The part of `table` for committing a task's work and merging it."""

from typing import TYPE_CHECKING

from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action_on
from cockpit_tui.scope import Job

if TYPE_CHECKING:
    from cockpit_tui.actions import landing, review
else:
    from cockpit_tui.actions.lazy import landing, review


def _shows_own_work(context: Context) -> bool:
    """Also while the diff loads, or the key would be typed into the composer."""
    return context.screen.centre.diff.span.rewind is None


# fmt: off
LANDING_ANYWHERE = [
    action_on(targets.task, "task.commit", "Commit the task's work", landing.commit, job=Job.REVIEW,
              words="git, save, sign"),
    action_on(targets.task, "task.merge", "Merge the task's work", landing.merge, only=lambda task: task.worktree,
              job=Job.REVIEW, words="git, land, squash, rebase"),
]

LANDING_IN_DIFF = [
    action_on(review.reviewed_task, "diff.merge", "Merge the task's work", landing.merge, "m",
              only=lambda task: task.worktree, when=_shows_own_work, hint="merge", in_palette=False),
    action_on(review.reviewed_task, "diff.commit", "Commit the task's work", landing.commit, "C",
              when=_shows_own_work, hint="commit", in_palette=False),
]
