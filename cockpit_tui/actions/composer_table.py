"""The part of `table` for typing and sending prompts."""

from functools import partial
from typing import TYPE_CHECKING

from cockpit_server.protocol.mailbox import Receipt
from cockpit_tui.actions import clipboard, modes, navigation, targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action, action_on, key
from cockpit_tui.panes.shell_output import ShellCommand
from cockpit_tui.scope import Job
from cockpit_tui.state.tasks import is_run_task

if TYPE_CHECKING:
    from cockpit_tui.actions import crews, editor, notices, prompts, requests, shell, tasks
else:
    from cockpit_tui.actions.lazy import crews, editor, notices, prompts, requests, shell, tasks


def _has_prompt(context: Context) -> bool:
    return targets.has_draft(context) and not context.screen.composer.has_shell_command


def _running_command(context: Context) -> ShellCommand | None:
    return latest if (latest := context.screen.composer.shell.latest) and latest.is_running else None


def _has_output(context: Context) -> bool:
    return context.screen.composer.shell.latest is not None and not _running_command(context)


def _has_long_output(context: Context) -> bool:
    return context.screen.composer.shell.is_cut


# fmt: off
MENU = [
    key("menu.choose", "Take the suggestion, and run it if it is a whole command",
        prompts.take_suggestion, "enter", when=lambda c: c.screen.menu.would_add, hint="choose"),
    key("menu.complete", "Complete", lambda c: c.screen.menu.accept(), "tab",
        when=lambda c: targets.is_menu_open(c) or c.screen.menu.is_loading, hint="complete"),
    key("menu.up", "Previous suggestion", lambda c: c.screen.menu.scroll_lines(-1), "up", when=targets.is_menu_open),
    key("menu.down", "Next suggestion", lambda c: c.screen.menu.scroll_lines(1), "down", when=targets.is_menu_open),
    key("menu.close", "Close the suggestions", lambda c: c.screen.menu.dismiss(), "escape", when=targets.is_menu_open,
        hint="close"),
]

COMPOSER = [
    key("composer.to-tasks", "With no draft: go to Tasks, at the open task", navigation.to_tasks, "down",
        when=lambda c: targets.is_composer_empty(c) and not c.screen.hides_tasks, hint="tasks"),
    key("composer.to-queue", "With no draft: go to the queued messages", navigation.to_last_queued, "up",
        when=lambda c: targets.is_composer_empty(c) and c.screen.centre.queue.messages, hint="queue"),
    key("history.older", "With no draft: the previous prompt", lambda c: c.screen.composer.recall(1), "up",
        when=lambda c: targets.is_composer_empty(c) or targets.is_recalling(c)),
    key("history.newer", "From an earlier prompt: the next one", lambda c: c.screen.composer.recall(-1), "down",
        when=targets.is_recalling),
    action("history.search", "Search earlier prompts", prompts.search_history,
           when=lambda c: c.session.history.prompts),
    key("shell.run", "After !: run the command in the task's folder", prompts.submit, "enter",
        when=lambda c: c.screen.composer.has_shell_command, hint="run"),
    key("composer.send", "Send; after a backslash, start a new line", prompts.submit, "enter",
        when=lambda c: c.session.navigation.current, hint="send"),
    key("composer.start", "With no task open: start one here", prompts.submit, "enter", hint="start"),
    action("composer.queue", "Queue the draft, where enter steers", partial(prompts.send, steer=False), "ctrl+s",
           when=lambda c: _has_prompt(c) and targets.steers_by_default(c), hint="queue"),
    action("composer.steer", "Steer the draft into the running turn", partial(prompts.send, steer=True), "ctrl+s",
           when=lambda c: _has_prompt(c) and targets.can_steer(c), hint="steer"),
    # Every ctrl+letter means something at a prompt or in tmux, so a habit could press it.
    key("composer.allow", "Allow the open task's request once, if all of it is in view", requests.allow_from_composer,
        "ctrl+]", when=lambda c: c.screen.requests.is_of_open_task, job=Job.ANSWER),
    key("composer.newline", "New line", lambda c: c.screen.composer.type_text("\n"), "ctrl+j", "shift+enter"),
    action("composer.editor", "Edit the draft in $EDITOR", editor.edit_draft, "ctrl+x"),
    action("composer.mode", "Next mode: supervised, accept-edits, auto or plan", modes.cycle, "shift+tab",
           when=lambda c: c.screen.composer.next_mode, words="plan, mode, permissions"),
    action("composer.image", "Paste an image from the clipboard", lambda c: c.screen.composer.paste_image(), "ctrl+v",
           words="image, screenshot, attach"),
    key("composer.unfold", "Unfold the paste at the cursor", editor.unfold, "ctrl+o",
        when=lambda c: c.screen.composer.paste_at_cursor, hint="unfold"),
    action_on(lambda c: c.screen.centre.view, "composer.to-centre", "Go to the conversation or terminal",
              lambda c, view: c.screen.go_to(view), "ctrl+o", when=lambda c: c.session.navigation.task,
              in_palette=False),
    key("composer.copy", "Copy the selected part of the draft",
        lambda c: clipboard.to_clipboard(c, c.screen.composer.selected_text), "ctrl+c",
        when=lambda c: not c.screen.composer.selection.is_empty),
    key("composer.clear", "Clear the draft", prompts.clear_draft, "ctrl+c", when=targets.has_draft),
    action_on(_running_command, "shell.stop", "Stop the ! command", shell.stop, "escape", "ctrl+c", in_palette=False),
    key("shell.close", "Close the output of the ! command", lambda c: c.screen.composer.shell.close(), "escape",
        when=_has_output),
    key("shell.attach", "Send the output of the ! command with the next prompt, or leave it out",
        lambda c: c.screen.composer.shell.toggle(), "ctrl+y", when=_has_output),
    key("shell.up", "Page up in the output of the ! command", lambda c: c.screen.composer.shell.scroll_pages(-1),
        "pageup", when=_has_long_output),
    key("shell.down", "Page down in the output of the ! command", lambda c: c.screen.composer.shell.scroll_pages(1),
        "pagedown", when=_has_long_output),
    key("composer.back", "Back to the task that you were called away from", navigation.go_back, "escape",
        when=lambda c: c.session.navigation.can_go_back, hint="back"),
    action_on(targets.open_ask, "panel.to-ask", "Go to the Ask that is shown", notices.go_to_ask, "ctrl+y",
              when=lambda c: not targets.first_notice(c), hint="answer", in_palette=False),
    action_on(targets.open_panel, "panel.enter", "Go to the page, file or diff",
              lambda c, panel: c.screen.go_to(panel), "ctrl+y", when=lambda c: not targets.first_notice(c),
              hint="go to it", in_palette=False),
    action_on(targets.open_panel, "panel.close", "Close the page, file or diff", notices.close_panel, "escape",
              hint="close", in_palette=False),
    action_on(targets.first_notice, "offer.dismiss", "Dismiss the notice, page or panel above the composer",
              notices.dismiss_notice, "escape", hint="dismiss"),
    action_on(targets.task, "composer.interrupt", "Stop the turn", tasks.stop_turn, "escape",
              only=lambda task: task.turn_id and not is_run_task(task), hint="stop", in_palette=False),
    action_on(targets.task, "composer.stop", "With no draft: stop the turn", tasks.stop_turn, "ctrl+c",
              only=lambda task: task.turn_id, hint="stop", in_palette=False),
]

QUEUE = [
    action_on(targets.queued, "queue.edit", "Edit the queued message", prompts.edit_queued, "enter", "e",
              only=lambda message: message.receipt is Receipt.QUEUED, hint="edit"),
    action_on(targets.queued, "queue.steer", "Steer the queued message into the running turn", prompts.steer_queued,
              "s", only=lambda message: message.receipt is Receipt.QUEUED, when=targets.can_steer, hint="steer"),
    action_on(targets.queued, "queue.retry", "Send a Crew's unconfirmed message again", crews.send_again, "r",
              only=lambda message: message.receipt is Receipt.UNCONFIRMED, when=targets.crew_task, hint="send again"),
    action_on(targets.queued, "queue.remove", "Remove the queued message", prompts.remove_queued, "x", hint="remove"),
]
