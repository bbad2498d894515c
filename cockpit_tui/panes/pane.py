"""The base classes of panes: one that takes keys, one with a list, and one whose text the mouse can select."""

from collections.abc import Callable, Hashable
from textwrap import dedent
from typing import ClassVar, Generic

from rich.segment import Segment
from textual import events
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip

from cockpit_tui.rendering.wraps import Wraps
from cockpit_tui.scope import Scope
from cockpit_tui.state.cursor import Item, ListCursor
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import LinesView

LEFT_BUTTON = 1


class Pane(LinesView, can_focus=True):
    SCOPE: ClassVar[Scope] = Scope.PANES
    # Textual would focus on the button press, and the click would then land on what the pane shows next.
    FOCUS_ON_CLICK = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.is_active = False
        self.key = ""  # the key that focuses it, while pressing that would do so

    @property
    def scope(self) -> Scope:
        return self.SCOPE

    def set_active(self, is_active: bool) -> None:
        """Unlike Textual's focus, this changes before the next key, and stays set when the window loses focus."""
        self.is_active = is_active
        self.redraw()

    def move(self, step: int) -> None:
        """Move the cursor, in a pane that has one."""

    def jump(self, direction: int) -> None:
        """Go to the start (-1) or the end (1)."""

    def clicked(self, click: events.Click) -> None:
        """Take the focus. A pane with a cursor also moves the cursor."""
        self.screen.set_focus(self, scroll_visible=False)

    def on_click(self, click: events.Click) -> None:
        self.clicked(click)

    def show_titles(self) -> None:
        """Set the titles of its frame, in a pane that has one."""

    def title(self, name: str, count: int = 0) -> str:
        return f"{self.key} {name}" + (f" ({count})" if count else "")


class ListPane(Pane, Generic[Item]):
    """A pane that shows a flat list with a cursor."""

    def __init__(self, session: Session, key: Callable[[Item], Hashable]) -> None:
        super().__init__(session)
        self.cursor = ListCursor(key)

    @property
    def selected(self) -> Item | None:
        return self.cursor.selected

    def move(self, step: int) -> None:
        self.cursor.move(step)
        self.redraw()

    def jump(self, direction: int) -> None:
        self.move(direction * len(self.cursor.items))

    def scroll_lines(self, lines: int) -> None:
        self.move(lines)


class SelectablePane(Pane):
    """Dragging copies text without moving the focus. The pane freezes meanwhile, so new output cannot shift it."""

    MARGIN = 0  # columns on the left that are not text

    class Selected(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    _frozen: list[Strip] | None = None
    _anchor = _head = Offset()

    def wraps(self) -> Wraps:
        """The lines on screen that continue the one above."""
        return ()

    def on_mouse_down(self, down: events.MouseDown) -> None:
        if down.button == LEFT_BUTTON:
            self.redraw()  # so that the lines and their wraps are of the same text
            self._frozen = [self.line_at(y) for y in range(self.size.height)]
            self._wraps = self.wraps()
            self._anchor = self._head = down.get_content_offset_capture(self)
            self.capture_mouse()

    def on_mouse_move(self, move: events.MouseMove) -> None:
        if self._frozen is not None and move.button != LEFT_BUTTON:
            self._unfreeze()  # the button was released outside the terminal
        elif self._frozen is not None:
            self._head = move.get_content_offset_capture(self)
            self.refresh()

    def on_mouse_up(self, up: events.MouseUp) -> None:
        if self._frozen is not None:
            self._head = up.get_content_offset_capture(self)
            if self._anchor != self._head and (text := self._selected_text(self._frozen)):
                self.post_message(self.Selected(text))
            self._unfreeze()

    def on_click(self, click: events.Click) -> None:
        if self._anchor != self._head:
            click.prevent_default()  # the end of a drag

    def line_at(self, y: int) -> Strip:
        if self._frozen is None or y >= len(self._frozen):
            return super().line_at(y)
        before, selected, after = self._split(self._frozen[y], y)
        return Strip.join([before, Strip([Segment(selected.text, self.painter.style("marked"))]), after])

    def _selected_text(self, lines: list[Strip]) -> str:
        text, wraps = "", dict(self._wraps)
        for y, line in enumerate(lines):
            margin, gap = wraps.get(y, (0, "\n"))
            if selected := self._split(line, y, margin)[1].text.rstrip():
                text += (gap if text else "") + selected
            elif y not in wraps:
                text += "\n"
        return dedent(text).strip("\n")

    def _split(self, line: Strip, y: int, margin: int = 0) -> tuple[Strip, Strip, Strip]:
        first, last = sorted((self._anchor.transpose, self._head.transpose))
        if first == last or not first[0] <= y <= last[0]:
            return line, Strip([]), Strip([])
        start = max(first[1] if y == first[0] else 0, self.MARGIN + margin)
        stop = max(last[1] + 1 if y == last[0] else line.cell_length, start)
        return line.crop(0, start), line.crop(start, stop), line.crop(stop)

    def _unfreeze(self) -> None:
        self._frozen = None
        self.release_mouse()
        self.redraw()
