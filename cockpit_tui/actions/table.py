"""Every action, under the scope in which its keys work. The footer and the palette keep this order.

The help and `docs/reference/keys.md` are generated from this table. In its lambdas, `c` is the context.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.fleets import RunStatus
from cockpit_tui.actions import clipboard, navigation, targets
from cockpit_tui.actions.checks_table import CHECKS_ANYWHERE, CHECKS_IN_TASKS
from cockpit_tui.actions.composer_table import COMPOSER, MENU, QUEUE
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.declaring import action, action_on, key, motion
from cockpit_tui.actions.forge_table import FORGE_ANYWHERE, FORGE_IN_DIFF, FORGE_IN_TASKS
from cockpit_tui.actions.landing_table import LANDING_ANYWHERE
from cockpit_tui.actions.review_table import DIFF, ESCAPE_TO_REWIND, REVIEW_ANYWHERE, REVIEW_IN_CONVERSATION
from cockpit_tui.actions.targets import has_capability, resting_with_capability
from cockpit_tui.keymap import Action, KeyTiming
from cockpit_tui.rendering.entries import can_fold, is_answer
from cockpit_tui.scope import Job, Scope
from cockpit_tui.state.tasks import can_resume, is_limited, is_signed_out

if TYPE_CHECKING:
    from cockpit_tui.actions import (
        agents,
        automation,
        crews,
        general,
        notices,
        prompts,
        questions,
        requests,
        review,
        talk,
        task_settings,
        tasks,
        worktrees,
    )
else:
    from cockpit_tui.actions.lazy import (
        agents,
        automation,
        crews,
        general,
        notices,
        prompts,
        questions,
        requests,
        review,
        talk,
        task_settings,
        tasks,
        worktrees,
    )


def _once_fully_shown(allow: Action[Context], *, always: bool = False) -> Action[Context]:
    """Wrap an action so that its key shows more of the request until everything it would allow has been on screen."""

    def run(context: Context) -> Awaitable[None] | None:
        pane = context.screen.requests
        if pane.has_shown(always=always):
            return allow.run(context)
        pane.show_more()
        return None

    def hint(context: Context) -> str:
        return "show the rest" if context.screen.requests.hides_some(always=always) else allow.hint_override(context)

    return replace(allow, run=run, hint_override=hint)


def _for_a_plan(hint: str, decide: Action[Context]) -> Action[Context]:
    """Give an action another hint while its request is a plan."""
    return replace(decide, hint_override=lambda c: hint if targets.plan(c) else "")


# fmt: off
def _question_actions(find: Callable[[Context], "questions.Questionnaire | None"], noun: str) -> list[Action[Context]]:
    """The keys for answering questions, which are the same in a request and in an Ask."""
    return [
        action_on(find, f"{noun}.answer", "Answer a question", questions.answer, "enter", hint="answer"),
        action_on(find, f"{noun}.toggle", "Toggle an option", questions.toggle_option, "space", hint="toggle",
                  in_palette=False, timing=KeyTiming.IMMEDIATE),
        action_on(find, f"{noun}.write", "Answer in your own words", questions.answer_in_own_words, "i",
                  only=questions.allows_free_text, hint="write"),
        action_on(find, f"{noun}.previous", "Previous question", partial(questions.turn_question, step=-1), "left",
                  in_palette=False),
        action_on(find, f"{noun}.next", "Next question", partial(questions.turn_question, step=1), "right",
                  in_palette=False),
    ]


ANYWHERE = [
    action("server.start", "Start the server", lambda c: c.session.connection.request_start(), "ctrl+r",
           when=targets.is_server_down, hint="start server", job=Job.RECOVER, words="connect"),
    action("attention.next", "Go to what needs you next", navigation.next_need, "ctrl+g", hint="next",
           job=Job.ANSWER, words="inbox, approve, permission, pending, waiting"),
    action_on(targets.first_notice, "offer.open", "Open the notice, page or panel above the composer",
              notices.open_notice, "ctrl+y", job=Job.READ),
    action_on(clipboard.answer_with_code, "copy.code", "Copy a code block of the latest answer, or of the cursor's",
              clipboard.copy_code, "ctrl+y", hint="copy code", job=Job.READ, words="snippet, clipboard, yank"),
    *REVIEW_ANYWHERE,
    action("task.new", "New task", prompts.open_new_task_form, "ctrl+n", hint="new task",
           words="new chat, new conversation, new session, new agent, create, start, spawn"),
    action("task.previous", "Open the previous task", partial(navigation.step_task, step=-1), "alt+up",
           job=Job.MOVE, words="switch"),
    action("task.next", "Open the next task", partial(navigation.step_task, step=1), "alt+down",
           job=Job.MOVE, words="switch"),
    action("room.new", "New room", talk.create, "ctrl+t", job=Job.TEAM, words="group chat"),
    action_on(targets.room, "room.call", "Call a task into the room", talk.call_task, "ctrl+o", only=talk.is_open,
              hint="call a task", job=Job.TEAM, words="invite"),

    action("crew.new", "New Crew: a resident agent", crews.create, job=Job.TEAM),
    action_on(targets.crew_task, "crew.menu", "The Crew's menu: settings, AGENTS.md, chats, stop and restart",
              crews.open_menu, "f5", hint="crew", job=Job.TEAM),
    action_on(targets.crew_task, "crew.go-on", "Start a stopped Crew, or retry its delivery now", crews.start_or_retry,
              "ctrl+r", only=targets.is_held, job=Job.TEAM),
    action_on(targets.open_room, "room.reopen", "Reopen the closed room", talk.reopen, "ctrl+r",
              only=lambda room: not talk.is_open(room), hint="reopen", job=Job.TEAM),
    action_on(targets.task, "task.retry-start", "Start a task again that failed to start", tasks.retry_start,
              "ctrl+r", only=lambda task: task.start_failed, job=Job.RECOVER, words="retry, restart"),
    action_on(targets.task, "task.recover", "Replace a lost session with a fresh one", tasks.start_fresh_session,
              "ctrl+r", only=lambda task: task.session_unrecoverable, in_palette=False, job=Job.RECOVER),
    action_on(targets.task, "task.signed-in", "Reconnect the agent, once you have signed in", tasks.reconnect,
              "ctrl+r", only=is_signed_out, in_palette=False, job=Job.RECOVER),
    action("task.reopen", "Bring back the open task, once completed", tasks.reopen, "ctrl+r",
           when=targets.shows_completed_task, job=Job.RECOVER, words="resume, reopen"),
    action("tasks.carry-on", "Resume every task that was cut short", tasks.resume_cut_short, "ctrl+r",
           when=targets.has_tasks_to_resume, hint="resume", job=Job.RECOVER, words="resume, continue"),
    action_on(targets.task, "task.resume", "Resume the task", tasks.resume, "ctrl+r", only=can_resume,
              job=Job.RECOVER, words="resume, continue, retry"),
    action_on(targets.task, "task.fresh-session", "Start a fresh session", tasks.start_fresh_session,
              only=targets.has_resting_agent, job=Job.RECOVER, words="reset, restart"),
    action_on(targets.task, "task.reconnect", "Reconnect the agent", tasks.reconnect,
              only=targets.has_resting_conversation, job=Job.RECOVER, words="restart, reload, login, mcp"),

    action("task.status", "Show where the task stands", tasks.show_status, when=targets.task,
           words="status, info, details"),
    action("tasks.toggle", "Hide or show the task list", lambda c: c.screen.toggle_tasks(),
           job=Job.MOVE, words="sidebar"),
    action("app.zoom", "Zoom in on the pane, or out again", lambda c: c.screen.toggle_zoom(), "ctrl+\\", job=Job.READ,
           words="maximize, maximise, full screen, focus, wide"),
    action_on(targets.task, "task.rename", "Rename the task", task_settings.rename, words="title"),
    action_on(targets.task, "task.model", "Change the model, effort or agent", agents.choose_model,
              only=has_capability(Capability.MODELS), job=Job.WRITE, words="switch model, thinking, reasoning"),
    action_on(targets.task, "task.account", "Change the account", agents.choose_account,
              only=targets.has_agent, words="login, profile"),
    action_on(targets.task, "task.branch", "Branch the conversation into a new task", agents.branch,
              only=targets.has_resting_conversation, words="fork, duplicate, clone"),
    action_on(targets.task, "task.take-over", "Take over in the agent's own interface", agents.take_over,
              only=targets.has_resting_conversation, words="native, cli, attach"),
    action_on(targets.task, "task.take-back", "Take back from the agent's own interface", agents.take_back,
              only=lambda task: task.is_taken_over),
    action("task.import", "Import a conversation from outside Cockpit", agents.import_conversation,
           words="resume, session"),
    action_on(agents.offered_alternative, "task.continue", "At a usage limit: continue with what is offered",
              agents.continue_with, "ctrl+l", in_palette=False, job=Job.RECOVER),
    action_on(targets.task, "task.continue-with", "Continue with another account or agent",
              agents.choose_alternative, "ctrl+l", only=is_limited, job=Job.RECOVER, words="rate limit, quota"),
    action_on(targets.task, "task.approval-mode", "Change the approval mode", task_settings.choose_approval_mode,
              only=has_capability(Capability.APPROVALS), job=Job.ANSWER, words="permissions, yolo, auto accept"),
    action_on(targets.task, "task.trust", "Folder trust: what the task's folder may run", task_settings.review_trust,
              job=Job.ANSWER),
    action_on(targets.task, "task.goal", "Set a goal", task_settings.start_goal,
              only=lambda task: task.goal_command_available, job=Job.WRITE),
    action_on(targets.task, "task.compact", "Compact the conversation", task_settings.compact,
              only=resting_with_capability(Capability.COMPACT), job=Job.WRITE, words="summarize, summarise, context"),
    action_on(targets.task, "task.clear", "Clear the conversation", task_settings.clear,
              only=resting_with_capability(Capability.CLEAR), job=Job.WRITE, words="reset, forget, start over"),
    action_on(targets.task, "task.move", "Move the task to a project", task_settings.move_to_project,
              when=lambda c: c.session.state.projects),
    action_on(targets.task, "task.complete", "Complete the task and remove its worktree", tasks.complete,
              words="finish, done, archive, close"),
    action_on(targets.task, "task.remove", "Remove the task for good", tasks.remove, words="delete, kill for good"),
    action("task.close", "Put the open task or room away", partial(navigation.show, target=None),
           when=lambda c: c.session.navigation.current, job=Job.MOVE, words="close, home"),
    action_on(targets.task, "task.copy-answer", "Copy the task's latest answer", clipboard.copy_latest_answer,
              job=Job.READ, words="clipboard, yank"),
    action("task.restore", "Restore a completed task", tasks.restore_completed,
           job=Job.RECOVER, words="resume, reopen, history, archive, old chats"),
    action("worktrees.prune", "Prune the worktrees and branches of finished tasks", worktrees.prune,
           words="clean, cleanup, archives, disk"),
    action_on(targets.task, "task.set-folder", "Point the task at its moved folder", worktrees.set_folder,
              job=Job.RECOVER, words="renamed, repair, relocate"),
    action("project.new", "New project", task_settings.create_project),
    action("app.search", "Search conversations, Asks and rooms", general.search, "ctrl+f",
           job=Job.READ, words="find, grep, history"),
    action("app.digest", "Digest: what is waiting, failed or finished", general.open_digest, "f3",
           job=Job.ANSWER, words="summary, notifications"),
    action("app.usage", "Usage: tokens and cost", general.open_usage, "f4",
           job=Job.APP, words="money, spend, price, quota"),
    action("app.fleets", "Fleet Runs", automation.choose_run, job=Job.TEAM, words="workflow, pipeline"),
    action_on(targets.task, "task.todos", "Show the agent's whole to-do list", general.show_todos,
              only=lambda task: task.todos, job=Job.READ, words="todo, todos, checklist, steps, progress"),
    action_on(targets.task, "task.pages", "Pages that the task has shown", notices.choose_page,
              job=Job.READ, words="html"),
    action("app.autoruns", "Autoruns: prompts on a schedule", automation.open_autoruns,
           job=Job.TEAM, words="cron, timer"),
    action("app.artifacts", "Studio artifacts: models and picture books", notices.open_artifacts, job=Job.READ),
    action("app.rules", "Approval rules", requests.open_rules, job=Job.ANSWER, words="permissions, allowlist"),
    action("app.audit", "Audit: decisions, and who made them", requests.open_audit,
           job=Job.ANSWER, words="log, history"),
    *LANDING_ANYWHERE,
    *CHECKS_ANYWHERE,
    *FORGE_ANYWHERE,
    action_on(targets.task, "task.skip-setup", "Skip the worktree's set-up", review.skip_setup,
              only=review.is_setting_up),

    key("pane.next", "Next pane", lambda c: c.screen.cycle(1), "tab", job=Job.MOVE),
    key("pane.previous", "Previous pane", lambda c: c.screen.cycle(-1), "shift+tab", job=Job.MOVE),
    key("page.up", "Page up", partial(navigation.page, direction=-1), "pageup", job=Job.MOVE),
    key("page.down", "Page down", partial(navigation.page, direction=1), "pagedown", job=Job.MOVE),
    key("app.palette", "Search commands and tasks", general.open_palette, "ctrl+p", hint="commands", job=Job.MOVE),
    ESCAPE_TO_REWIND,
    action("app.help", "Help", general.open_help, "f1", hint="help", job=Job.APP, words="keys, shortcuts, keybindings"),
    action("app.settings", "Settings and keys", general.open_settings, "f2",
           job=Job.APP, words="config, preferences, options, keybindings"),
    action("app.theme", "Switch between the light and the dark theme", general.switch_theme,
           when=lambda c: not c.app.no_color, job=Job.APP, words="colors, colours"),
    action("app.quit", "Quit", general.quit_app, "ctrl+q", job=Job.APP, words="exit, leave"),
]

PANES = [
    action("pane.tasks", "Go to Tasks", lambda c: c.screen.go_to(c.screen.tasks), "1", timing=KeyTiming.IMMEDIATE),
    action("pane.centre", "Go to the conversation or terminal",
           lambda c: c.screen.go_to(c.screen.centre.view or c.screen.composer), "2", timing=KeyTiming.IMMEDIATE),
    action("pane.requests", "Go to Requests", lambda c: c.screen.go_to(c.screen.requests), "3",
           timing=KeyTiming.IMMEDIATE),
    action("pane.asks", "Go to Asks", lambda c: c.screen.go_to(c.screen.asks), "4", timing=KeyTiming.IMMEDIATE),
    action("pane.talk", "Go to Talk", lambda c: c.screen.go_to(c.screen.talk), "5", timing=KeyTiming.IMMEDIATE),
    key("pane.zoom", "Zoom in on the pane, or out again", lambda c: c.screen.toggle_zoom(), "z", job=Job.READ),
    motion("cursor.up", "Up", partial(navigation.move, step=-1), "up", "k"),
    motion("cursor.down", "Down", partial(navigation.move, step=1), "down", "j"),
    motion("cursor.first", "To the start", partial(navigation.jump, direction=-1), "home", "g"),
    motion("cursor.last", "To the end", partial(navigation.jump, direction=1), "end", "G"),
    action_on(clipboard.text_at_cursor, "copy.text", "Copy the answer, command or message under the cursor",
              clipboard.to_clipboard, "c", hint="copy", job=Job.READ, words="clipboard, yank"),
    action_on(clipboard.id_at_cursor, "copy.id", "Copy the id of the task, request, Ask or room",
              clipboard.to_clipboard, "C", job=Job.READ),
    key("pane.back", "Back to the composer, and to the task that you left", navigation.go_back, "escape", hint="back"),
    key("pane.help", "Help", general.open_help, "?", job=Job.APP),
]

TASKS = [
    action_on(targets.task, "tasks.open", "Open the task", navigation.enter_task, "enter", hint="open",
              in_palette=False),
    action_on(targets.task, "tasks.stop", "Stop the running turn", tasks.stop_turn, "x",
              only=lambda task: task.turn_id, hint="stop", words="stop, kill, cancel, interrupt, abort"),
    action_on(targets.task, "tasks.dismiss", "Dismiss a task at rest, keeping its worktree", tasks.dismiss, "x",
              only=lambda task: not (task.turn_id or task.kept_by), hint="dismiss", words="close, archive, hide"),
    action("tasks.undo", "Undo the dismissal", tasks.undo_dismissal, "u", when=lambda c: c.dismissed, hint="undo"),
    action_on(targets.task, "tasks.diff", "Review what the task changed", review.open_diff, "d", hint="diff",
              job=Job.REVIEW, words="diff, changes, git, patch"),
    *CHECKS_IN_TASKS,
    *FORGE_IN_TASKS,
    action_on(targets.task, "tasks.pin", "Pin or unpin the task", task_settings.toggle_pin, "p", hint="pin",
              words="favorite, favourite, star"),
    action_on(targets.task, "tasks.pane", "Show the task in a tmux or HerdR pane", tasks.open_pane, "o", hint="pane",
              words="split, window"),
    action_on(targets.task, "tasks.shell", "Open a shell in the task's folder", tasks.open_shell, "!",
              words="terminal, bash"),
    action("tasks.filter", "Filter tasks", navigation.start_filter, "/", hint="filter", timing=KeyTiming.IMMEDIATE),
    action("tasks.unfilter", "Clear the filter", navigation.clear_filter, "escape",
           when=lambda c: c.screen.tasks.filter, hint="clear filter"),
]

FILTER = [
    key("filter.keep", "Keep the filter", navigation.keep_filter, "enter", hint="keep"),
    key("filter.clear", "Clear the filter", navigation.clear_filter, "escape", hint="clear"),
    key("filter.delete", "Delete a character", navigation.shorten_filter, "backspace"),
    key("filter.up", "Up", partial(navigation.move, step=-1), "up"),
    key("filter.down", "Down", partial(navigation.move, step=1), "down"),
]

CONVERSATION = [
    action_on(targets.entry, "entry.fold", "Unfold or fold a tool call or a thought",
              lambda c, entry: c.screen.centre.conversation.toggle_fold(entry.position), "enter", "space",
              only=can_fold, hint="unfold", timing=KeyTiming.IMMEDIATE, words="expand, collapse"),
    action_on(targets.entry, "entry.pin", "Pin or unpin an answer", task_settings.toggle_answer_pin, "p",
              only=is_answer, hint="pin answer"),
    action_on(targets.task, "entries.diff", "Review what the task changed", review.open_diff, "d", hint="diff",
              in_palette=False, job=Job.REVIEW),
    *REVIEW_IN_CONVERSATION,
    action("entries.fold", "Unfold or fold all tool calls", lambda c: c.screen.centre.conversation.toggle_all_folds(),
           "e", when=lambda c: c.screen.centre.view is c.screen.centre.conversation, hint="unfold all",
           words="expand, collapse, verbose, output"),
]

FLEET = [
    action_on(automation.node_at_cursor, "fleet.open", "Open the node's task, Ask or log", automation.open_node,
              "enter", hint="open", in_palette=False),
    action_on(automation.node_at_cursor, "fleet.retry", "Retry the node, and all that follows", automation.retry_node,
              "r", hint="retry", only=automation.has_ended),
    action_on(automation.open_run, "fleet.pause", "Pause the Run", automation.pause_run, "p", hint="pause",
              only=lambda run: run.status is RunStatus.RUNNING),
    action_on(automation.open_run, "fleet.resume", "Resume the Run", automation.resume_run, "u", hint="resume",
              only=lambda run: run.status in (RunStatus.PAUSED, RunStatus.STOPPED)),
    action_on(automation.open_run, "fleet.stop", "Stop the Run", automation.stop_run, "x", hint="stop",
              only=lambda run: not run.status.has_ended),
    action_on(automation.task_of_open_run, "fleet.diff", "Review what the Run changed", review.open_diff, "d",
              hint="diff", in_palette=False),
]

READER = [
    action_on(targets.open_ask, "reader.to-ask", "Go to the Ask, to answer it", notices.go_to_ask, "enter",
              hint="answer", in_palette=False),
    action_on(targets.open_page, "page.choose", "Send one of the page's actions to its task", notices.choose_action,
              "enter", only=lambda page: page.actions, hint="actions"),
    action_on(targets.open_page, "page.browse", "Open the page in a browser", notices.open_in_browser, "o",
              hint="browser"),
    action_on(targets.task, "page.history", "The task's other pages", notices.choose_page, "h", when=targets.open_page,
              hint="history", in_palette=False),
    action_on(targets.open_panel, "reader.close", "Close it", notices.close_panel, "escape", hint="close",
              in_palette=False),
]

TERMINAL = [
    key("terminal.leave", "Leave the terminal", lambda c: c.screen.go_to(c.screen.composer),
        "ctrl+]", hint="leave the terminal"),
]

REQUESTS = [
    _once_fully_shown(_for_a_plan("accept", action_on(
        targets.approval, "request.allow", "Allow once, or accept a plan", requests.allow, "y", hint="allow",
        timing=KeyTiming.REPEATABLE, words="approve, accept, yes"))),
    action_on(targets.plan, "plan.accept", "Accept a plan in another mode", requests.accept_plan, "a",
              only=lambda pending: pending.task.approval_mode, hint="other mode"),
    _once_fully_shown(action_on(targets.approval, "request.always", "Allow always, for the rest of this task",
                        partial(requests.allow, scope="always"), "a", only=lambda pending: pending.request.always,
                        hint="always"), always=True),
    *_question_actions(requests.questionnaire, "question"),
    action_on(targets.deniable, "request.deny", "Deny", requests.deny, "n", hint="deny", timing=KeyTiming.REPEATABLE,
              words="reject, refuse"),
    _for_a_plan("comment", action_on(
        targets.deniable, "request.explain", "Deny and say why, or send a plan back", requests.deny_with_reason, "N",
        hint="say why", words="reject, comment, feedback")),
    _once_fully_shown(action_on(requests.identical, "request.alike", "Answer identical requests together",
                                requests.answer_identical, "s", hint="identical")),
    _once_fully_shown(action_on(requests.agent_approval, "request.rule", "Draft a rule from the request",
                                requests.draft_rule, "r", hint="rule", only=requests.may_be_allowed_by_rule)),
    key("request.close-view", "Leave the full view", lambda c: c.screen.requests.set_full_view(False),
        "escape", "enter", when=lambda c: c.screen.requests.is_full_view, hint="close"),
    action("request.view", "Full view of an approval", lambda c: c.screen.requests.set_full_view(True), "enter",
           when=targets.approval, hint="full view"),
]

ASKS = [
    action_on(targets.ask, "ask.options", "Go to the choices, while they are out of sight", questions.show_options,
              "enter", "space", only=lambda reader: not reader.shows_cursor, hint="to the choices", in_palette=False,
              timing=KeyTiming.IMMEDIATE),
    *_question_actions(questions.ask_questionnaire, "ask"),
    action_on(targets.ask, "ask.open", "Open the Ask's media in the system's viewer", questions.open_media, "o",
              only=lambda reader: reader.ask.media, hint="open media"),
    action_on(targets.ask, "ask.attach", "Attach files to the answer", questions.attach, "a", hint="attach"),
    action_on(targets.ask, "ask.close", "Close the Ask without an answer", questions.close_ask, "x", hint="close"),
    key("ask.close-view", "Leave the full view", lambda c: c.screen.asks.set_full_view(False), "escape", "v",
        when=lambda c: c.screen.asks.is_full_view, hint="leave full view"),
    action("ask.view", "Full view of the Ask", lambda c: c.screen.asks.set_full_view(True), "v",
           when=lambda c: targets.ask(c) and not c.screen.has_class("-alone"), hint="full view"),
    motion("asks.previous", "Previous Ask", lambda c: c.screen.asks.step(-1), "["),
    motion("asks.next", "Next Ask", lambda c: c.screen.asks.step(1), "]"),
]

TALK = [
    action_on(targets.room, "talk.open", "Open the room", navigation.show, "enter", hint="open", in_palette=False),
]

ROOM = [
    key("talk.new", "New room", talk.create, "n", hint="new room"),
    action_on(targets.room, "room.notify", "Change what wakes a participant of the room", talk.choose_notify, "m",
              only=talk.has_people, hint="notify"),
    action_on(targets.room, "room.remove", "Remove a participant from the room", talk.remove_participant, "r",
              only=talk.has_people, hint="remove"),
    action_on(targets.room, "room.close", "Close the room", talk.close, "x", only=talk.is_open, hint="close"),
    action("room.closed", "Open a closed room", talk.open_closed, "o", hint="closed rooms"),
]

TABLE = {
    Scope.REQUESTS: REQUESTS,
    Scope.ASKS: ASKS,
    Scope.QUEUE: QUEUE,
    Scope.DIFF: [*FORGE_IN_DIFF, *DIFF],
    Scope.FLEET: FLEET,
    Scope.READER: READER,
    Scope.ANYWHERE: ANYWHERE,
    Scope.TASKS: TASKS,
    Scope.CONVERSATION: CONVERSATION,
    Scope.TALK: TALK,
    Scope.ROOM: ROOM,
    Scope.MENU: MENU,
    Scope.COMPOSER: COMPOSER,
    Scope.PANES: PANES,
    Scope.FILTER: FILTER,
    Scope.TERMINAL: TERMINAL,
}
