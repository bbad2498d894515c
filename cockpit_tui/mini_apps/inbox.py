"""`cockpit inbox` shows what needs a person, one item at a time. Handling one item brings up the next."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from cockpit_server.protocol.attention import Need
from cockpit_server.protocol.events import RoomSelected, TaskChanged, TaskSelected
from cockpit_server.protocol.operations.lifecycle import MarkRead
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.actions import navigation, targets
from cockpit_tui.actions.context import Context
from cockpit_tui.mini_apps.base import MiniApp, always, close, never, table_with
from cockpit_tui.panes.pane import Pane
from cockpit_tui.panes.status_bars import FoldedPane
from cockpit_tui.rendering import asks, requests
from cockpit_tui.rendering.labels import MINUTE
from cockpit_tui.rendering.painter import EMPTY_LINE, styled
from cockpit_tui.rendering.status import Badge, badge_of
from cockpit_tui.screen import MainScreen
from cockpit_tui.state.connection import ConnectionState
from cockpit_tui.state.cursor import scrolled_to_show
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import was_cut_short
from cockpit_tui.widgets.lines import AgeLabels

if TYPE_CHECKING:
    from cockpit_tui.actions import prompts
else:
    from cockpit_tui.actions.lazy import prompts

NAME_COLUMNS, STATE_COLUMNS = 24, 9
LINES_FOR_EACH_LISTED = 5  # so that the list leaves most of the screen to the item


class NeedList(Pane):
    """A line for each thing that needs a person, the most urgent first."""

    class Picked(Message):
        def __init__(self, need: Need) -> None:
            super().__init__()
            self.need = need

    def __init__(self, session: Session, current: Callable[[], Need | None]) -> None:
        super().__init__(session)
        self._current = current
        self._ages = AgeLabels(self, session.clock)
        self._top = 0

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(len(self.session.state.needs), viewport.height // LINES_FOR_EACH_LISTED)

    def clicked(self, click: events.Click) -> None:
        if self._top + click.y < len(needs := self.session.state.needs):
            self.post_message(self.Picked(needs[self._top + click.y]))

    def draw(self, width: int, height: int) -> list[Strip]:
        needs, current = self.session.state.needs, self._current()
        if not needs:
            return self._draw_empty(width, height) if self.session.connection.state is ConnectionState.CONNECTED else []
        index = next((index for index, need in enumerate(needs) if need is current), self._top)
        self._top = scrolled_to_show(self._top, range(index, index + min(2, height)), height, len(needs))
        return [self._draw_need(need, need is current, width) for need in needs[self._top : self._top + height]]

    def _draw_empty(self, width: int, height: int) -> list[Strip]:
        text = styled(("✓ Nothing needs you.", "good"), ("\nWhatever does will appear here.", "muted"))
        text.justify = "center"
        return [*[EMPTY_LINE] * (height // 2 - 1), *self.painter.wrap(text, width)]

    def _draw_need(self, need: Need, is_current: bool, width: int) -> Strip:
        badge = _badge(need)
        name = styled((one_line(need.task.name if need.task else need.task_id, NAME_COLUMNS), "strong"))
        name.truncate(min(NAME_COLUMNS, width // 4), overflow="ellipsis", pad=True)
        lead = styled(("▸ " if is_current else "  ", "accent"), (f"{badge.glyph} ", badge.style))
        state = styled((f" {badge.word:<{STATE_COLUMNS}} ", badge.style))
        age = styled((self._ages.since(need.since, MINUTE), "muted"))
        line = self.painter.line(lead + name + state + self._summary(need), width, age)
        return self.painter.fill(line, width, "selected") if is_current else line

    def _summary(self, need: Need) -> Text:
        if need.request:
            is_bare = not (need.request.detail or need.request.questions or need.request.changes)
            parts = requests.brief(need.request, self.session.shorten)
            return styled((visible(need.request.action), "muted")) if is_bare else styled(*parts)
        said = asks.brief(need.ask) if need.ask else (need.task and need.task.error_message) or ""
        return styled((one_line(said, asks.BRIEF_CHARACTERS), "muted"))


def _badge(need: Need) -> Badge:
    """The badge of the item, which can differ from the badge of its task."""
    if need.ask or not need.task or (need.request and need.request.questions):
        return Badge("?", "asks you", "urgent")
    return badge_of(need.task)


class InboxScreen(MainScreen):
    AUTO_FOCUS = "NeedList"
    HAS_PANE_KEYS = False

    _shown_id: str | None = None
    _shown_index = 0
    _shown_task: Task | None = None
    _listed: list[Need] | None = None

    @property
    def is_centre_watched(self) -> bool:
        """Showing a turn must not mark it as read, or the inbox would empty itself."""
        return False

    @property
    def current(self) -> Need | None:
        """The item on screen. For a request or an Ask, the cursor of its own pane decides."""
        needs = self._session.state.needs
        if self.active is self.requests:
            pending = self.requests.selected
            return next((n for n in needs if pending and n.request and n.request.request_id == pending.id), None)
        if self.active is self.asks:
            reader = self.asks.selected
            return next((n for n in needs if reader and n.ask and n.ask.id == reader.ask.id), None)
        return next((need for need in needs if need.id == self._shown_id), None)

    def compose(self) -> ComposeResult:
        self.needs = NeedList(self._session, lambda: self.current)
        header, self._body, footer = super().compose()
        yield from (header, self.needs, self._body, footer)

    def on_mount(self) -> None:
        self._session.state.changed.subscribe(self._handle_change)
        self._session.connection.changed.subscribe(self.needs.redraw)
        self.go_to(self.needs)

    def on_need_list_picked(self, picked: NeedList.Picked) -> None:
        self._show(picked.need)

    def leave(self, emptied: Pane) -> None:
        """Stay in place, because the next item comes up by itself."""

    def step(self, step: int) -> None:
        needs, current = self._session.state.needs, self.current
        index = needs.index(current) + step if current else self._shown_index
        self._show(needs[index % len(needs)] if needs else None)

    def _handle_change(self, change: Change) -> None:
        """A new item never moves the focus, and an item that goes away stays on screen while a draft is typed."""
        needs = self._session.state.needs
        # These events are meant for the main app, so undo their effect.
        if isinstance(change, TaskSelected | RoomSelected):
            self._session.navigation.open(self._shown_task)
        is_about_shown = isinstance(change, TaskChanged) and change.task_id == self._session.navigation.task_id
        if needs is not self._listed or is_about_shown:
            self._listed = needs
            is_in_composer, current = self.active is self.composer, self.current
            # Typing a sentence moves the focus from a request or an Ask to the composer.
            has_own_pane = current and (current.request or current.ask)
            if (current is None or (is_in_composer and has_own_pane)) and not (
                is_in_composer and self.composer.has_text
            ):
                self.step(0)
            self.needs.refresh(layout=True)
            self._update_layout()

    def _show(self, need: Need | None) -> None:
        self._shown_id, self._shown_task = (need.id, need.task) if need else (None, None)
        if need is None:
            self.go_to(self.needs)
        elif need.request:
            self.requests.select(need.request)
            self.go_to(self.requests)
            self._session.guard.mark_changed(need.request.request_id)
        elif need.ask:
            self.asks.select(need.ask.id)
            self.go_to(self.asks)
        else:
            self._session.guard.mark_changed(need.id)
            self.go_to(self.composer)
        self._session.navigation.open(need.task if need else None)

    def _arrange_panes(self) -> None:
        self.hides_tasks = True
        super()._arrange_panes()
        self._body.display = self.active is not self.needs
        self.set_class(self.active is self.needs, "-clear")
        if current := self.current:
            self._shown_id, self._shown_task = current.id, current.task
            self._shown_index = self._session.state.needs.index(current)
        self.needs.redraw()

    def _hidden_panes(self) -> list[FoldedPane]:
        return []


def _inbox(context: Context) -> InboxScreen:
    return cast(InboxScreen, context.screen)


def _step(context: Context, step: int) -> None:
    _inbox(context).step(step)


def _move(context: Context, step: int) -> None:
    """Move through the item's options or lines if it has any, and otherwise through the list."""
    is_plain = targets.approval(context) and not context.screen.requests.is_scrolling
    (_step if is_plain else navigation.move)(context, step)


async def _acknowledge(context: Context) -> None:
    need, screen = _inbox(context).current, context.screen
    if screen.composer.has_text:  # no task is open, so the text starts one
        await prompts.submit(context)
    elif (
        need is None
        or need.request
        or need.ask
        or need.task is None
        or need.task_id != context.session.navigation.task_id
    ):
        _step(context, 0)
    elif need.kind == "request":  # a menu, which only the terminal can answer
        if context.allows(need.id):
            screen.go_to(screen.centre.terminal)
    elif was_cut_short(need.task):  # it stays until it is resumed
        _step(context, 1)
    elif context.claim(need.id):
        await context.call(MarkRead(task_id=need.task_id, report_seq=need.task.latest_report_seq))


def _has_others(context: Context) -> bool:
    return len(context.session.state.needs) > (_inbox(context).current is not None)


class Inbox(MiniApp):
    SCREEN = InboxScreen
    TABLE = table_with(
        {
            "pane.next": {"run": partial(_step, step=1), "when": _has_others, "hint": "next"},
            "pane.previous": {"run": partial(_step, step=-1)},
            "attention.next": {"run": partial(_step, step=1), "hint": ""},
            "cursor.down": {"run": partial(_move, step=1)},
            "cursor.up": {"run": partial(_move, step=-1)},
            "pane.back": {"run": close, "hint": "close"},
            "composer.back": {"run": close, "when": targets.is_composer_empty, "hint": "close"},
            "composer.to-tasks": {"run": partial(_step, step=1), "when": targets.is_composer_empty, "hint": ""},
            "composer.to-queue": {"run": partial(_step, step=-1), "when": targets.is_composer_empty, "hint": ""},
            "composer.mode": {"when": never},
            "composer.send": {"when": targets.has_draft},
            "composer.start": {"run": _acknowledge, "when": always, "hint": "seen"},
        }
    )
