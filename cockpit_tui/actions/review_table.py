"""The part of `table` for reviewing what a task has changed, and for taking it back."""

from typing import TYPE_CHECKING

from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action, action_on, key, motion
from cockpit_tui.actions.landing_table import LANDING_IN_DIFF
from cockpit_tui.keymap import KeyTiming
from cockpit_tui.scope import Job
from cockpit_tui.state.review import EVERYTHING, UNSEEN
from cockpit_tui.state.tasks import can_rewind

if TYPE_CHECKING:
    from cockpit_tui.actions import review, rewind
else:
    from cockpit_tui.actions.lazy import review, rewind


def _is_typing(context: Context) -> bool:
    return context.screen.active is context.screen.composer


def _leads_to_diff(context: Context) -> bool:
    """Before a character, the key deletes it, as in a shell."""
    screen = context.screen
    return screen.composer.cursor_at_end_of_text if _is_typing(context) else not screen.centre.diff.is_active


def _has_just_rewound(context: Context) -> bool:
    return bool(context.rewinding.rewound and _is_typing(context) and rewind.is_unchanged_since(context))


def _previews_rewind(context: Context) -> bool:
    return context.screen.centre.diff.span.rewind is not None


# fmt: off
REVIEW_ANYWHERE = [
    action_on(targets.task, "rewind.take-back", "Straight after a rewind: undo it", rewind.undo, "ctrl+z",
              when=_has_just_rewound, hint="undo the rewind", in_palette=False, job=Job.REVIEW),
    action_on(targets.task, "task.diff", "Review what the task changed", review.open_diff, "ctrl+d",
              when=_leads_to_diff, hint="diff", in_palette=False, job=Job.REVIEW),
    action_on(targets.task, "task.rewind", "Rewind to before a prompt", rewind.start, only=can_rewind, job=Job.REVIEW,
              words="undo, go back, rewind, checkpoint, restore, roll back, rollback, revert, edit prompt"),
    action_on(targets.task, "rewind.undo", "Undo the last rewind", rewind.confirm_undo, only=can_rewind,
              job=Job.REVIEW, words="redo"),
]

ESCAPE_TO_REWIND = action_on(
    targets.task, "rewind.escape", "Twice, in the composer of a task at rest: rewind", rewind.press_escape, "escape",
    only=lambda task: can_rewind(task) and not task.turn_id, when=_is_typing, hint="twice: rewind", in_palette=False,
    job=Job.REVIEW)

REVIEW_IN_CONVERSATION = [
    action_on(targets.entry, "entry.rewind", "Rewind to before this turn", rewind.start_at, "r",
              only=lambda entry: entry.turn_id, hint="rewind", in_palette=False, job=Job.REVIEW),
    action_on(targets.entry, "entry.diff", "Review what this turn changed", review.open_turn, "t",
              only=lambda entry: entry.turn_id, hint="turn's diff", in_palette=False, job=Job.REVIEW),
]

DIFF = [
    action_on(review.reviewed_task, "diff.to-rewind", "Back to the rewind that this diff previews", rewind.resume,
              "escape", "d", "ctrl+d", when=_previews_rewind, hint="back to the rewind", in_palette=False),
    action_on(review.comment_at_cursor, "diff.comment", "Comment on the line or file", review.write_comment,
              "enter", "c", hint="comment"),
    action_on(review.comment_at_cursor, "diff.uncomment", "Delete the comment", review.delete_comment, "x",
              only=lambda comment: comment.text, hint="delete"),
    action_on(review.reviewed_task, "diff.send", "Send the comments as one message", review.send_comments, "s",
              when=review.has_comments, hint="send"),
    action_on(review.own_rows, "diff.viewed", "Mark the file as viewed and fold it, or unfold it", review.toggle_viewed,
              "space", hint="viewed", timing=KeyTiming.IMMEDIATE, words="seen, read, collapse"),
    *LANDING_IN_DIFF,
    action_on(review.hunk_at_cursor, "diff.revert-hunk", "Revert the hunk", review.revert, "X", hint="revert hunk",
              words="discard, reject"),
    action("diff.revert-file", "Revert the file", review.revert, "R", when=review.own_rows, hint="revert file",
           words="discard, reject"),
    action_on(review.reviewed_task, "diff.undo", "Undo the last revert", review.undo_revert, "u"),
    action_on(review.rows, "diff.edit", "Open the line in $EDITOR", review.edit_line, "e", "ctrl+x", hint="edit"),
    motion("diff.next-file", "Next file", lambda c: c.screen.centre.diff.step_file(1), "]", "right", hint="next file",
           when=review.rows),
    motion("diff.previous-file", "Previous file", lambda c: c.screen.centre.diff.step_file(-1), "[", "left"),
    motion("diff.next-hunk", "Next change", lambda c: c.screen.centre.diff.step_hunk(1), "n"),
    motion("diff.previous-hunk", "Previous change", lambda c: c.screen.centre.diff.step_hunk(-1), "N"),
    action_on(review.rows, "diff.find", "Go to a changed file", review.find_file, "f", hint="files"),
    motion("diff.previous-turn", "Show the previous turn's changes", lambda c: c.screen.centre.diff.step_turn(-1),
           "<", ","),
    motion("diff.next-turn", "Show the next turn's changes", lambda c: c.screen.centre.diff.step_turn(1), ">", "."),
    key("diff.everything", "Show all of the task's changes", lambda c: c.screen.centre.diff.show(EVERYTHING), "a"),
    action("diff.unseen", "Show what has changed since you last looked", lambda c: c.screen.centre.diff.show(UNSEEN),
           "l", when=review.reviewed_task, words="new, unseen, unread"),
    action_on(review.reviewed_task, "diff.turns", "Choose a turn, to see its changes", review.choose_span, "t",
              hint="turns", words="history, checkpoints"),
    key("diff.reload", "Compare the files again", lambda c: c.screen.centre.diff.reload(), "r"),
    action_on(review.reviewed_task, "diff.close", "Close the diff; its comments are kept", review.close_diff,
              "escape", "d", "ctrl+d", hint="close", in_palette=False),
]
