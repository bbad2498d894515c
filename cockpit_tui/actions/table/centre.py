"""The keys of what the centre can show."""

from cockpit_server.protocol.fleets import RunStatus
from cockpit_server.protocol.mailbox import Receipt
from cockpit_tui.actions import targets
from cockpit_tui.actions.action import action, action_on, key, motion
from cockpit_tui.actions.deferred import composing, crews, fleets, reviewing, showing, tuning
from cockpit_tui.rendering.entries import can_fold, is_answer
from cockpit_tui.state.pace import Pace

# fmt: off
CONVERSATION = [
    action_on(targets.entry, "entry.fold", "Unfold or fold a tool call or a thought",
              lambda c, entry: c.screen.centre.conversation.toggle_fold(entry.position), "enter", "space",
              only=can_fold, hint="unfold", pace=Pace.AT_ONCE),
    action_on(targets.entry, "entry.pin", "Pin or unpin an answer", tuning.toggle_answer_pin, "p",
              only=is_answer, hint="pin answer"),
    action_on(targets.task, "entries.diff", "Review what the task changed", reviewing.open_diff, "d", hint="diff",
              in_palette=False),
    action("entries.fold", "Unfold or fold all tool calls", lambda c: c.screen.centre.conversation.toggle_all_folds(),
           "e", when=lambda c: c.screen.centre.view is c.screen.centre.conversation, hint="unfold all"),
]

QUEUE = [
    action_on(targets.queued, "queue.edit", "Edit the queued message", composing.edit_queued, "enter", "e",
              only=lambda message: message.receipt is Receipt.QUEUED, hint="edit"),
    action_on(targets.queued, "queue.steer", "Steer the queued message into the running turn", composing.steer_queued,
              "s", only=lambda message: message.receipt is Receipt.QUEUED, when=targets.can_steer, hint="steer"),
    action_on(targets.queued, "queue.retry", "Send a Crew's unconfirmed message again", crews.send_again, "r",
              only=lambda message: message.receipt is Receipt.UNCONFIRMED, when=targets.crew_task, hint="send again"),
    action_on(targets.queued, "queue.remove", "Remove the queued message", composing.remove_queued, "x", hint="remove"),
]

DIFF = [
    action_on(reviewing.comment_at_cursor, "diff.comment", "Comment on the line or file", reviewing.write_comment,
              "enter", "c", hint="comment"),
    action_on(reviewing.comment_at_cursor, "diff.uncomment", "Delete the comment", reviewing.delete_comment, "x",
              only=lambda comment: comment.text, hint="delete"),
    action_on(reviewing.reviewed_task, "diff.send", "Send the comments as one message", reviewing.send_comments, "s",
              when=reviewing.has_comments, hint="send"),
    action_on(reviewing.reviewed_task, "diff.merge", "Merge the task's work", reviewing.merge, "m",
              only=lambda task: task.worktree, when=reviewing.rows, hint="merge"),
    motion("diff.next-file", "Next file", lambda c: c.screen.centre.diff.step_file(1), "]", "right", hint="next file",
           when=reviewing.rows),
    motion("diff.previous-file", "Previous file", lambda c: c.screen.centre.diff.step_file(-1), "[", "left"),
    motion("diff.next-hunk", "Next change", lambda c: c.screen.centre.diff.step_hunk(1), "n"),
    motion("diff.previous-hunk", "Previous change", lambda c: c.screen.centre.diff.step_hunk(-1), "N"),
    action_on(reviewing.rows, "diff.find", "Go to a changed file", reviewing.find_file, "f", hint="files"),
    key("diff.reload", "Compare the files again", lambda c: c.screen.centre.diff.reload(), "r"),
    action_on(reviewing.reviewed_task, "diff.close", "Close the diff; its comments are kept", reviewing.close_diff,
              "escape", "d", hint="close", in_palette=False),
]

FLEET = [
    action_on(fleets.node_at_cursor, "fleet.open", "Open the node's task, Ask or log", fleets.open_node, "enter",
              hint="open", in_palette=False),
    action_on(fleets.node_at_cursor, "fleet.retry", "Retry the node, and all that follows", fleets.retry, "r",
              hint="retry", only=fleets.has_ended),
    action_on(fleets.open_run, "fleet.pause", "Pause the Run", fleets.pause, "p", hint="pause",
              only=lambda run: run.status is RunStatus.RUNNING),
    action_on(fleets.open_run, "fleet.resume", "Resume the Run", fleets.resume, "u", hint="resume",
              only=lambda run: run.status in (RunStatus.PAUSED, RunStatus.STOPPED)),
    action_on(fleets.open_run, "fleet.stop", "Stop the Run", fleets.stop, "x", hint="stop",
              only=lambda run: not run.status.has_ended),
    action_on(fleets.task_of_open_run, "fleet.diff", "Review what the Run changed", reviewing.open_diff, "d",
              hint="diff", in_palette=False),
]

READER = [
    action_on(targets.open_ask, "reader.to-ask", "Go to the Ask, to answer it", showing.go_to_ask, "enter",
              hint="answer", in_palette=False),
    action_on(targets.open_page, "page.choose", "Send one of the page's actions to its task", showing.choose_action,
              "enter", only=lambda page: page.actions, hint="actions"),
    action_on(targets.open_page, "page.browse", "Open the page in a browser", showing.open_in_browser, "o",
              hint="browser"),
    action_on(targets.task, "page.history", "The task's other pages", showing.choose_page, "h", when=targets.open_page,
              hint="history", in_palette=False),
    action_on(targets.open_panel, "reader.close", "Close it", showing.close_panel, "escape", hint="close",
              in_palette=False),
]

TERMINAL = [
    key("terminal.leave", "Leave the terminal", lambda c: c.screen.go_to(c.screen.composer),
        "ctrl+]", hint="leave the terminal"),
]
