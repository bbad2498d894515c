"""The targets of actions, and the conditions under which actions apply.

A target is None if there is none, or if its pane does not have the focus.
"""

from collections.abc import Callable

from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.showing import Page
from cockpit_server.protocol.talk import RoomSummary, TalkMessage
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.transcript import Entry
from cockpit_tui.actions.context import Context
from cockpit_tui.panes.asks import AskReader
from cockpit_tui.panes.notice_bar import NoticeBarItem
from cockpit_tui.panes.pane import Pane
from cockpit_tui.state.connection import ConnectionState
from cockpit_tui.state.tasks import PendingRequest, can_resume, was_cut_short


def task(context: Context) -> Task | None:
    return context.task


def entry(context: Context) -> Entry | None:
    conversation = context.screen.centre.conversation
    return conversation.selected if conversation.is_active else None


def queued(context: Context) -> Message | None:
    queue = context.screen.centre.queue
    return queue.selected if queue.is_active else None


def request(context: Context) -> PendingRequest | None:
    requests = context.screen.requests
    return requests.selected if requests.is_active else None


def approval(context: Context) -> PendingRequest | None:
    return None if context.screen.requests.answers else request(context)


def plan(context: Context) -> PendingRequest | None:
    pending = request(context)
    return pending if pending and pending.is_plan else None


def deniable(context: Context) -> PendingRequest | None:
    pending = request(context)
    return pending if pending and pending.request.can_be_denied else None


def ask(context: Context) -> AskReader | None:
    asks = context.screen.asks
    return asks.selected if asks.is_active else None


def room(context: Context) -> RoomSummary | None:
    """The room under the cursor in Talk, and elsewhere the open room."""
    talk = context.screen.talk
    return talk.selected if talk.is_active else context.session.navigation.room


def under_cursors(context: Context) -> list[str]:
    """The ids of everything that an action could apply to now."""
    reader = ask(context)
    candidates = (context.task, request(context), queued(context), room(context), reader and reader.ask)
    return [target.id for target in candidates if target]


def open_room(context: Context) -> RoomSummary | None:
    return context.session.navigation.room


def room_message(context: Context) -> TalkMessage | None:
    view = context.screen.centre.room
    return view.selected if view.is_active else None


def crew_task(context: Context) -> Task | None:
    """The current task, if it is the main task of a Crew."""
    return context.task if context.task and context.task.kept_by else None


def is_held(task: Task) -> bool:
    return task.paused != "restarting" and bool(task.paused or task.error_reason)


def first_notice(context: Context) -> NoticeBarItem | None:
    return next(iter(context.screen.notice_bar.waiting), None) if context.screen.is_centre_shown else None


def open_panel(context: Context) -> Pane | None:
    centre = context.screen.centre
    return centre.view if centre.view in (centre.reader, centre.diff) else None


def open_page(context: Context) -> Page | None:
    centre = context.screen.centre
    return centre.reader.page if centre.view is centre.reader else None


def open_ask(context: Context) -> Ask | None:
    return context.screen.centre.reader.ask


def is_menu_open(context: Context) -> bool:
    return context.screen.menu.selected is not None


def is_recalling(context: Context) -> bool:
    return context.screen.composer.is_recalling


def has_draft(context: Context) -> bool:
    return context.screen.composer.has_text


def is_composer_empty(context: Context) -> bool:
    return not has_draft(context)


def can_steer(context: Context) -> bool:
    task = context.session.navigation.task
    return bool(task and task.turn_id and Capability.STEER in task.capabilities)


def steers_by_default(context: Context) -> bool:
    is_chosen = context.session.state.settings.get("shortcuts.followUpBehavior") == "steer"
    return can_steer(context) and (is_chosen or context.screen.ENTER_STEERS)


def is_server_down(context: Context) -> bool:
    return context.session.connection.state in (ConnectionState.STOPPED, ConnectionState.FAILED)


def shows_completed_task(context: Context) -> bool:
    shown = context.session.navigation.task
    return shown is not None and shown.phase is Phase.COMPLETED


def has_tasks_to_resume(context: Context) -> bool:
    """Whether tasks were cut short. The key is left to the current task if that failed for another reason."""
    has_own_trouble = context.task is not None and can_resume(context.task) and not was_cut_short(context.task)
    return bool(context.session.state.cut_short) and not has_own_trouble


def has_capability(capability: Capability) -> Callable[[Task], bool]:
    return lambda task: capability in task.capabilities and not task.start_failed


def resting_with_capability(capability: Capability) -> Callable[[Task], bool]:
    return lambda task: has_capability(capability)(task) and not task.turn_id


def has_agent(task: Task) -> bool:
    return not (task.start_failed or Capability.COMMAND in task.capabilities)


def has_resting_agent(task: Task) -> bool:
    return has_agent(task) and not task.turn_id


def has_resting_conversation(task: Task) -> bool:
    return has_resting_agent(task) and task.ui_mode is UiMode.VISUAL
