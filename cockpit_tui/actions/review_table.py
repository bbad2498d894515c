"""The part of `table` for reviewing what a task has changed."""

from typing import TYPE_CHECKING

from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action_on, key, motion
from cockpit_tui.keymap import Action

if TYPE_CHECKING:
    from cockpit_tui.actions import review
else:
    from cockpit_tui.actions.lazy import review

# fmt: off
REVIEW_ANYWHERE: list[Action[Context]] = []
REVIEW_IN_CONVERSATION: list[Action[Context]] = []

DIFF = [
    action_on(review.comment_at_cursor, "diff.comment", "Comment on the line or file", review.write_comment,
              "enter", "c", hint="comment"),
    action_on(review.comment_at_cursor, "diff.uncomment", "Delete the comment", review.delete_comment, "x",
              only=lambda comment: comment.text, hint="delete"),
    action_on(review.reviewed_task, "diff.send", "Send the comments as one message", review.send_comments, "s",
              when=review.has_comments, hint="send"),
    action_on(review.reviewed_task, "diff.merge", "Merge the task's work", review.merge, "m",
              only=lambda task: task.worktree, when=review.rows, hint="merge"),
    motion("diff.next-file", "Next file", lambda c: c.screen.centre.diff.step_file(1), "]", "right", hint="next file",
           when=review.rows),
    motion("diff.previous-file", "Previous file", lambda c: c.screen.centre.diff.step_file(-1), "[", "left"),
    motion("diff.next-hunk", "Next change", lambda c: c.screen.centre.diff.step_hunk(1), "n"),
    motion("diff.previous-hunk", "Previous change", lambda c: c.screen.centre.diff.step_hunk(-1), "N"),
    action_on(review.rows, "diff.find", "Go to a changed file", review.find_file, "f", hint="files"),
    key("diff.reload", "Compare the files again", lambda c: c.screen.centre.diff.reload(), "r"),
    action_on(review.reviewed_task, "diff.close", "Close the diff; its comments are kept", review.close_diff,
              "escape", "d", hint="close", in_palette=False),
]
