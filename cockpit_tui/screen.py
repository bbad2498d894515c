"""The main screen, which lays out the panes for each size and tracks which of them has the focus."""

from collections.abc import Callable
from enum import Enum
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.geometry import Size
from textual.screen import Screen

from cockpit_tui.panes.asks import AsksPane
from cockpit_tui.panes.centre import Centre
from cockpit_tui.panes.completion_menu import CompletionMenu
from cockpit_tui.panes.composer import Composer
from cockpit_tui.panes.notice_bar import NoticeBar
from cockpit_tui.panes.pane import Pane
from cockpit_tui.panes.requests import RequestsPane
from cockpit_tui.panes.status_bars import Footer, Header
from cockpit_tui.panes.talk import TalkPane
from cockpit_tui.panes.tasks import TasksPane
from cockpit_tui.panes.terminal import Terminal
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.state.session import Session

BORDER_LINES = 2


class SizeClass(Enum):
    """Each value is the smallest size that gets this layout."""

    WIDE = Size(120, 20)  # three columns
    MEDIUM = Size(76, 18)  # the right column is hidden; its panes open in place of the composer
    SMALL = Size(0, 0)  # one pane at a time

    @classmethod
    def of(cls, size: Size) -> "SizeClass":
        return next(
            size_class
            for size_class in cls
            if size.width >= size_class.value.width and size.height >= size_class.value.height
        )


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Composer"
    TASKS_PANE: ClassVar[type[TasksPane]] = TasksPane
    ENTER_STEERS: ClassVar[bool] = False  # if true, enter steers whatever the setting says

    def __init__(self, session: Session, usable_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self.header = Header(session, self._hidden_panes)
        self.tasks = self.TASKS_PANE(session)
        self.composer = Composer(session)
        self.centre = Centre(session)
        self.notice_bar = NoticeBar(session, self.centre, self._would_interrupt)
        self.menu = CompletionMenu(session, self.composer)
        self.requests = RequestsPane(session)
        self.asks = AsksPane(session)
        self.talk = TalkPane(session)
        self.footer = Footer(usable_keys)
        self.active: Pane | Composer = self.composer
        self.hides_tasks = False  # the pane still appears while it has the focus
        self._session = session
        self._size_class = SizeClass.WIDE
        self._side_panes = (self.requests, self.asks, self.talk)
        self._work = Vertical(self.centre, self.notice_bar, self.menu, self.composer, id="work")
        self._side = Vertical(*self._side_panes, id="side")
        self._main_area = Container(self._work, self._side, id="main-area")

    def compose(self) -> ComposeResult:
        yield self.header
        yield Horizontal(self.tasks, self._main_area, id="body")
        yield self.footer

    def on_mount(self) -> None:
        self._session.navigation.changed.subscribe(self._update_layout)
        self._session.connection.changed.subscribe(self.footer.redraw)
        self._session.state.changed.subscribe(lambda _: self.footer.redraw())
        self.asks.changed.subscribe(self._follow_selection)
        self.asks.laid_out.subscribe(self.footer.redraw)
        self.requests.laid_out.subscribe(self.footer.redraw)
        self.menu.loaded.subscribe(self.footer.redraw)
        self.talk.changed.subscribe(self._update_layout)
        self.centre.queue.changed.subscribe(self._update_layout)
        self.centre.diff.toggled.subscribe(self._update_layout)
        self.centre.reader.changed.subscribe(self._update_layout)
        self.notice_bar.changed.subscribe(self.footer.redraw)
        self.centre.diff.changed.subscribe(self.footer.redraw)
        self.centre.fleet.changed.subscribe(self.footer.redraw)
        self.requests.changed.subscribe(self._follow_selection)
        self.watch(self.app, "app_focus", self._update_layout, init=False)
        self._size_class = SizeClass.of(self.app.size)
        self._update_layout()

    @property
    def is_centre_shown(self) -> bool:
        return self._work.display

    @property
    def is_centre_watched(self) -> bool:
        return self.is_centre_shown and self.app.app_focus

    def go_to(self, pane: Pane | Composer) -> None:
        if pane is not self.active:
            previous, self.active = self.active, pane
            for changed in (previous, pane):
                if isinstance(changed, Pane):
                    changed.set_active(changed is pane)
            self._follow_selection()
        self.set_focus(pane, scroll_visible=False)
        self.menu.redraw()

    def leave(self, emptied: Pane) -> None:
        """Return to the composer, now that the person has handled everything in this pane."""
        if self.active is emptied:
            self.go_to(self.composer)
            self._session.navigation.go_back_if_listed()

    def show_waiting(self, note: Text | None) -> None:
        """Show what a waiting key is about to do."""
        self.footer.show_waiting(note)
        self.requests.show_waiting(note)

    def toggle_tasks(self) -> None:
        self.hides_tasks = not self.hides_tasks
        self._update_layout()

    def cycle(self, step: int) -> None:
        queue = self.centre.queue if self.centre.queue.messages else None
        order = [pane for pane in (self.tasks, self.centre.view, queue, self.composer, *self._side_panes) if pane]
        self.go_to(order[(order.index(self.active) + step) % len(order)])

    def watch_focused(self) -> None:
        if isinstance(self.focused, Pane | Composer) and self.focused is not self.active:
            self.go_to(self.focused)  # a click

    def on_resize(self, resize: events.Resize) -> None:
        self._size_class = SizeClass.of(resize.size)
        self._update_layout()

    def on_tasks_pane_picked(self) -> None:
        self._session.navigation.open(self.tasks.selected)
        self.go_to(self.composer)

    def on_talk_pane_picked(self) -> None:
        self._session.navigation.open(self.talk.selected)
        self.go_to(self.composer)

    def on_asks_pane_lost(self, lost: AsksPane.Lost) -> None:
        self.footer.show_notice(lost.text)

    def on_terminal_refused(self, refused: Terminal.Refused) -> None:
        self.footer.show_error(error_text(refused.error))

    def _would_interrupt(self, task_id: str) -> bool:
        """Whether showing this task would interrupt something that the person is doing."""
        leaves_draft = self.composer.has_text and task_id != self._session.navigation.task_id
        return leaves_draft or self.active is not self.composer or self.app.screen is not self

    def _follow_selection(self) -> None:
        """Open the task of the selected request or Ask, so that its conversation is in view while answering."""
        if self.active is self.requests and (selected := self.requests.selected):
            self._session.navigation.visit(selected.task)
        reader = self.asks.selected if self.active is self.asks else None
        if reader and (task := self._session.state.tasks.get(reader.ask.task_id)):
            self._session.navigation.visit(task)
        self._update_layout()

    def _update_layout(self) -> None:
        """Update the screen to match the open task and the active pane."""
        centre, active = self.centre, self.active
        views = (centre.conversation, centre.terminal, centre.room, centre.diff, centre.fleet, centre.reader)
        is_gone = active in views and active is not centre.view
        if is_gone or (active is centre.queue and not centre.queue.messages):
            self.go_to(self.composer)
            return
        requests_were_shown = self.requests.display
        self._arrange_panes()
        if self.requests.display and not requests_were_shown:
            self.requests.guard_keys()
        if self.is_centre_watched:
            centre.mark_read()
        centre.banner.is_answering = active in (self.requests, self.asks)
        for line in (self.header, centre.banner, self.footer):
            line.redraw()

    def _arrange_panes(self) -> None:
        """Show the focused pane, and as many others as there is room for."""
        active, size_class = self.active, self._size_class
        is_reading_ask = active is self.asks and self.asks.selected is not None
        is_full_view = self.requests.is_full_view or self.asks.is_full_view
        needs_room = is_reading_ask or active is self.centre.diff
        is_alone = size_class is SizeClass.SMALL or is_full_view or (needs_room and size_class is SizeClass.MEDIUM)
        shows_side = size_class is SizeClass.WIDE and not is_alone and active is not self.centre.diff
        is_in_side = active in self._side_panes
        for pane in self._side_panes:
            pane.display = pane is active or shows_side
        self._share_side(self.asks if is_reading_ask else self.requests, is_shared=shows_side)
        self._side.display = any(pane.display for pane in self._side_panes)
        self.tasks.display = active is self.tasks or not (is_alone or self.hides_tasks)
        self._work.display = not is_alone or not (is_in_side or active is self.tasks)
        self.composer.display = active is self.composer or not (
            is_alone or (is_in_side and size_class is SizeClass.MEDIUM)
        )
        self._main_area.display = self._work.display or self._side.display
        self.set_class(is_alone, "-alone")
        for other in SizeClass:
            self.app.set_class(other is size_class, f"-{other.name.lower()}")

    def _share_side(self, tall: Pane, *, is_shared: bool) -> None:
        """Give `tall` all the height in the right column that the other panes do not need."""
        most = self.app.size.height // 4
        for pane in self._side_panes:
            pane.styles.height = (
                min(pane.wanted_lines + BORDER_LINES, most) if is_shared and pane is not tall else "1fr"
            )

    def _hidden_panes(self) -> list[tuple[str, str, int]]:
        keys = self._session.keys
        counters = {
            self.tasks: (keys["pane.tasks"], "Tasks", len(self._session.state.tasks)),
            self.requests: (keys["pane.requests"], "Requests", len(self.requests.pending)),
            self.asks: (keys["pane.asks"], "Asks", len(self.asks.readers)),
            self.talk: (keys["pane.talk"], "Talk", self.talk.unread),
        }
        return [counter for pane, counter in counters.items() if not pane.display]
