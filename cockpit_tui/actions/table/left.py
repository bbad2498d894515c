"""The keys that all panes share, and those of the task list."""

from functools import partial

from cockpit_tui.actions import copying, moving, targets
from cockpit_tui.actions.action import action, action_on, key, motion
from cockpit_tui.actions.deferred import (
    general,
    lifecycle,
    panes,
    reviewing,
    tuning,
)
from cockpit_tui.state.pace import Pace

# fmt: off
PANES = [
    action("pane.tasks", "Go to Tasks", lambda c: c.screen.go_to(c.screen.tasks), "1", pace=Pace.AT_ONCE),
    action("pane.centre", "Go to the conversation or terminal",
           lambda c: c.screen.go_to(c.screen.centre.view or c.screen.composer), "2", pace=Pace.AT_ONCE),
    action("pane.requests", "Go to Requests", lambda c: c.screen.go_to(c.screen.requests), "3", pace=Pace.AT_ONCE),
    action("pane.asks", "Go to Asks", lambda c: c.screen.go_to(c.screen.asks), "4", pace=Pace.AT_ONCE),
    action("pane.talk", "Go to Talk", lambda c: c.screen.go_to(c.screen.talk), "5", pace=Pace.AT_ONCE),
    motion("cursor.up", "Up", partial(moving.move, step=-1), "up", "k"),
    motion("cursor.down", "Down", partial(moving.move, step=1), "down", "j"),
    motion("cursor.first", "To the start", partial(moving.jump, direction=-1), "home", "g"),
    motion("cursor.last", "To the end", partial(moving.jump, direction=1), "end", "G"),
    action_on(copying.text_at_cursor, "copy.text", "Copy the answer, command or message under the cursor",
              copying.to_clipboard, "c", hint="copy"),
    action_on(copying.id_at_cursor, "copy.id", "Copy the id of the task, request, Ask or room", copying.to_clipboard,
              "C"),
    key("pane.back", "Back to the composer, and to the task that you left", moving.go_back, "escape", hint="back"),
    key("pane.help", "Help", general.open_help, "?"),
]

TASKS = [
    action_on(targets.task, "tasks.open", "Open the task", moving.enter_task, "enter", hint="open", in_palette=False),
    action_on(targets.task, "tasks.stop", "Stop the running turn", lifecycle.stop_turn, "x",
              only=lambda task: task.turn_id, hint="stop"),
    action_on(targets.task, "tasks.dismiss", "Dismiss a task at rest, keeping its worktree", lifecycle.dismiss, "x",
              only=lambda task: not (task.turn_id or task.kept_by), hint="dismiss"),
    action("tasks.undo", "Undo the dismissal", lifecycle.undo_dismissal, "u", when=lambda c: c.dismissed, hint="undo"),
    action_on(targets.task, "tasks.diff", "Review what the task changed", reviewing.open_diff, "d", hint="diff"),
    action_on(targets.task, "tasks.pin", "Pin or unpin the task", tuning.toggle_pin, "p", hint="pin"),
    action_on(targets.task, "tasks.pane", "Show the task in a tmux or HerdR pane", panes.open_pane, "o", hint="pane"),
    action_on(targets.task, "tasks.shell", "Open a shell in the task's folder", panes.open_shell, "!"),
    action("tasks.filter", "Filter tasks", moving.start_filter, "/", hint="filter", pace=Pace.AT_ONCE),
    action("tasks.unfilter", "Clear the filter", moving.clear_filter, "escape",
           when=lambda c: c.screen.tasks.filter, hint="clear filter"),
]

FILTER = [
    key("filter.keep", "Keep the filter", moving.keep_filter, "enter", hint="keep"),
    key("filter.clear", "Clear the filter", moving.clear_filter, "escape", hint="clear"),
    key("filter.delete", "Delete a character", moving.shorten_filter, "backspace"),
    key("filter.up", "Up", partial(moving.move, step=-1), "up"),
    key("filter.down", "Down", partial(moving.move, step=1), "down"),
]
