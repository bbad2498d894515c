"""The main screen, which lays out the panes for each size and tracks which of them has the focus."""

from collections.abc import Callable
from enum import Enum
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Size
from textual.screen import Screen

from cockpit_tui.panes.asks import AsksPane
from cockpit_tui.panes.centre import Centre
from cockpit_tui.panes.completion_menu import CompletionMenu
from cockpit_tui.panes.composer import Composer
from cockpit_tui.panes.notice_bar import NoticeBar
from cockpit_tui.panes.pane import Pane
from cockpit_tui.panes.requests import WHOLE_CARD, RequestList
from cockpit_tui.panes.status_bars import FoldedPane, Footer, Header
from cockpit_tui.panes.talk import TalkPane
from cockpit_tui.panes.tasks import TasksPane
from cockpit_tui.panes.terminal import Terminal
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.state.session import Session

BORDER_LINES = 2
BAR_LINES = 2  # the header and the footer


class SizeClass(Enum):
    """Each value is the smallest size that gets this layout."""

    WIDE = Size(120, 20)  # the lists on the left, and the open task beside them
    MEDIUM = Size(76, 18)  # the same, but an Ask or a diff fills the screen
    SMALL = Size(0, 0)  # the open task or one list

    @classmethod
    def of(cls, size: Size) -> "SizeClass":
        return next(
            size_class
            for size_class in cls
            if size.width >= size_class.value.width and size.height >= size_class.value.height
        )


class MainScreen(Screen[None], inherit_bindings=False):
    """Requests, Asks and Talk open under Tasks, so that nothing which arrives changes the width of the conversation."""

    AUTO_FOCUS = "Composer"
    TASKS_PANE: ClassVar[type[TasksPane]] = TasksPane
    ENTER_STEERS: ClassVar[bool] = False  # if true, enter steers whatever the setting says
    HAS_PANE_KEYS: ClassVar[bool] = True

    def __init__(self, session: Session, usable_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self.header = Header(session, self._hidden_panes)
        self.tasks = self.TASKS_PANE(session)
        self.composer = Composer(session)
        self.centre = Centre(session)
        self.notice_bar = NoticeBar(session, self.centre, self._would_interrupt)
        self.menu = CompletionMenu(session, self.composer)
        self.requests = self.centre.requests
        self.request_list = RequestList(session, self.requests)
        self.asks = AsksPane(session)
        self.talk = TalkPane(session)
        self.footer = Footer(usable_keys)
        self.active: Pane | Composer = self.composer
        self.hides_tasks = False  # the pane still appears while it has the focus
        self._session = session
        self._size_class = SizeClass.WIDE
        self._side_panes: list[RequestList | AsksPane | TalkPane] = [self.request_list, self.asks, self.talk]
        self._side_lines = 0  # what they take from Tasks
        self._work = Vertical(self.centre, self.notice_bar, self.menu, self.composer, id="work")
        self._side = Vertical(self.tasks, *self._side_panes, id="side")

    def compose(self) -> ComposeResult:
        yield self.header
        yield Horizontal(self._side, self._work, id="body")
        yield self.footer

    def on_mount(self) -> None:
        self._session.navigation.changed.subscribe(self._update_layout)
        self._session.keys_changed.subscribe(self.show_keys)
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
        self.centre.conversation.code_changed.subscribe(self.footer.redraw)
        self.centre.fleet.changed.subscribe(self.footer.redraw)
        self.requests.changed.subscribe(self._follow_selection)
        self.watch(self.app, "app_focus", self._update_layout, init=False)
        self._size_class = SizeClass.of(self.app.size)
        self._update_layout()

    @property
    def is_centre_shown(self) -> bool:
        return self._work.display and not self.centre.has_class("-filled")

    @property
    def is_centre_watched(self) -> bool:
        return self.is_centre_shown and self.app.app_focus

    def go_to(self, pane: Pane | Composer) -> None:
        if pane is not self.active:
            previous, self.active = self.active, pane
            for changed in (previous, pane):
                if isinstance(changed, Pane):
                    changed.set_active(changed is pane)
            self.requests.is_beside_composer = pane is self.composer
            self.requests.redraw()
            self.request_list.redraw()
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

    def toggle_zoom(self) -> None:
        self.header.is_zoomed = not self.header.is_zoomed
        self._update_layout()

    def cycle(self, step: int) -> None:
        """Go to the next pane that has something."""
        centre, queue = self.centre, self.centre.queue
        filled: dict[Pane | Composer | None, object] = {self.tasks: True, centre.view: True, queue: queue.messages}
        filled |= {self.composer: True, self.requests: self.requests.pending}
        filled |= {self.asks: self.asks.readers, self.talk: self.talk.rooms}
        order = [pane for pane, contents in filled.items() if pane and (contents or pane is self.active)]
        self.go_to(order[(order.index(self.active) + step) % len(order)])

    def show_keys(self) -> None:
        """Name the keys that work now. Those of the panes do not while they would be typed as text."""
        panes: list[Pane | Centre] = [self.tasks, self.centre, self.request_list, self.asks, self.talk]
        are_usable = self.HAS_PANE_KEYS and not self.active.scope.takes_text
        for pane, name in zip(panes, ("tasks", "centre", "requests", "asks", "talk"), strict=True):
            if (key := self._session.keys[f"pane.{name}"] if are_usable else "") != pane.key:
                pane.key = key
                pane.show_titles()
                self.header.redraw()
        self.footer.redraw()

    def watch_focused(self) -> None:
        if isinstance(self.focused, Pane | Composer) and self.focused is not self.active:
            self.go_to(self.focused)  # a click

    def on_screen_resume(self) -> None:
        self._session.guard.mark_shown(WHOLE_CARD)  # a dialog may have covered it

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
        centre.banner.is_answering = active is self.asks or self.requests.display
        centre.banner.redraw()
        self.header.redraw()
        self.show_keys()

    def _arrange_panes(self) -> None:
        """Show the focused pane, and as many others as have something and there is room for."""
        active, size_class, requests = self.active, self._size_class, self.requests
        is_low = self.app.size.height < SizeClass.MEDIUM.value.height
        is_in_side = active in (self.tasks, self.asks, self.talk)
        is_reading_ask = active is self.asks and self.asks.selected is not None
        needs_room = (is_reading_ask or active is self.centre.diff) and size_class is not SizeClass.WIDE
        is_reading_plan = requests.is_scrolling and size_class is not SizeClass.WIDE
        is_filled = requests.is_full_view or is_reading_plan or (active is requests and is_low)
        is_zoomed = self.header.is_zoomed or self.asks.is_full_view
        is_alone = size_class is SizeClass.SMALL or is_zoomed or needs_room or is_filled
        self._work.display = not (is_alone and is_in_side)
        has_room_for_card = self._work.display and self.centre.view is self.centre.conversation and not is_low
        requests.display = active is requests or (requests.is_of_open_task and has_room_for_card)
        self._side.display = is_in_side or not (is_alone or self.hides_tasks)
        self._arrange_side(is_shared=not (is_alone or self.hides_tasks), is_reading_ask=is_reading_ask)
        self.composer.display = active is self.composer or not (is_low or is_filled or needs_room)
        has_both = self._side.display and self._work.display and self.centre.view is not None
        self.header.is_cramped = size_class is SizeClass.MEDIUM and has_both and self.HAS_PANE_KEYS
        self.centre.set_class(is_filled, "-filled")
        self._side.set_class(is_reading_ask, "-reading")
        self.set_class(is_alone, "-alone")
        for other in SizeClass:
            self.app.set_class(other is size_class, f"-{other.name.lower()}")

    def _arrange_side(self, *, is_shared: bool, is_reading_ask: bool) -> None:
        """The other lists get the lines that Tasks can spare.

        Requests and Asks may take a third in any case, though not while Tasks has the focus.
        """
        active, height = self.active, self.app.size.height - BAR_LINES
        card = self.requests
        has_others = any(pending.task.id != self._session.navigation.task_id for pending in card.pending)
        filled = (has_others or (card.pending and not card.display), self.asks.readers, self.talk.rooms)
        spare = height - self.tasks.wanted_lines - BORDER_LINES
        room = max(spare, self._side_lines if active is self.tasks else height // 3) if is_shared else 0
        opened = [pane for pane, contents in zip(self._side_panes, filled, strict=True) if contents or pane is active]
        # Each gets its first item, as far as the room goes, before any gets a second.
        lines = dict.fromkeys(self._side_panes, 0)
        for most in range(2, 2 + max((pane.wanted_lines for pane in opened), default=0), 2):
            for pane in opened:
                wanted = min(pane.wanted_lines, most) + BORDER_LINES
                limit = min(room, spare) if pane is self.talk and active not in (pane, self.tasks) else room
                if sum(lines.values()) - lines[pane] + wanted <= limit or (pane is active and not lines[pane]):
                    lines[pane] = wanted
        self._side_lines = sum(lines.values())
        self.tasks.display = is_shared or active is self.tasks
        for pane, count in lines.items():
            pane.display = count > 0
            pane.styles.height = count if is_shared and not (is_reading_ask and pane is self.asks) else "3fr"

    def _hidden_panes(self) -> list[FoldedPane]:
        counters = (
            (self.tasks, "tasks", len(self._session.state.tasks)),
            (self.request_list, "requests", len(self.requests.pending)),
            (self.asks, "asks", len(self.asks.readers)),
            (self.talk, "talk", self.talk.unread),
        )
        return [
            FoldedPane(f"pane.{name}", pane.key, name.capitalize(), count)
            for pane, name, count in counters
            if not (pane.display and self._side.display)
        ]
