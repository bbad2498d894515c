"""A dialog for choosing one item from a list, which also serves as the palette and as a confirmation."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_tui.dialogs.dialog import LINE_KEYS, Answer, Dialog
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.rendering.painter import Painter, Part, styled
from cockpit_tui.state.cursor import ListCursor
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import Caption, LinesView
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

MAX_LINES = 16
NOTE_LINES = 3
FRAME_LINES = 4  # the border, the search field and the keys


@dataclass(frozen=True)
class Choice(Generic[Answer]):
    value: Answer
    label: str
    detail: str = ""
    aside: Part = ""  # flush right: a key, or a state
    words: str = ""  # not shown, but searched
    is_listed: bool = True  # if not, only a search finds it, and after the others


class ChoiceList(LinesView, Generic[Answer]):
    def __init__(self, choose: Callable[[Answer], None]) -> None:
        super().__init__()
        self._choose = choose
        self._choices: Sequence[Choice[Answer]] = ()
        # The cursor's items are the choices that match the query.
        self._cursor = ListCursor[Choice[Answer]](key=lambda choice: choice.label)
        self._placeholder = "Loading…"
        self._query = ""
        self._label_widths: set[int] = set()  # of the choices that have a detail
        self.moved = Signal[[]]()

    @property
    def selected(self) -> Answer | None:
        return choice.value if (choice := self._cursor.selected) else None

    def set_choices(self, choices: Sequence[Choice[Answer]], placeholder: str = "") -> None:
        """`placeholder` is shown while there is nothing to choose. The cursor stays on the choice with its label."""
        before = self._cursor.selected
        self._choices, self._placeholder = (
            choices,
            placeholder or ("Nothing matches." if choices else "There are none."),
        )
        self._label_widths = {cell_len(choice.label) for choice in choices if choice.detail}
        self._match()
        if before:
            self._cursor.select(before.label)
        self._show_cursor()
        self.refresh(layout=True)

    def search(self, query: str) -> None:
        if (query := query.casefold().strip()) != self._query:
            self._query = query
            self._match()
            self._show_cursor()

    def scroll_lines(self, lines: int) -> None:
        self.move_to(self._cursor.index + lines)

    def move_to(self, index: int) -> None:
        self._cursor.move_to(index)
        self._show_cursor()

    def accept(self) -> None:
        if choice := self._cursor.selected:
            self._choose(choice.value)

    def on_click(self, click: events.Click) -> None:
        if (index := self._cursor.top + click.y) < len(self._cursor.items):
            self.move_to(index)
            self.accept()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, min(len(self._choices) or NOTE_LINES, MAX_LINES, viewport.height - FRAME_LINES))

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self._cursor.items:
            return self.painter.wrap(styled((self._placeholder, "muted")), width)
        return [self._draw_choice(index, width) for index in self._cursor.visible(height)]

    def _match(self) -> None:
        """Keep the choices that contain every word of the query, with the closest labels first."""
        words = self._query.split()
        found = (
            choice
            for choice in self._choices
            if (words or choice.is_listed)
            and all(word in f"{choice.label} {choice.detail} {choice.words}".casefold() for word in words)
        )
        self._cursor.items = sorted(found, key=lambda choice: _distance(choice, self._query))
        self._cursor.move_to(0)

    def _show_cursor(self) -> None:
        self.redraw()
        self.moved.emit()

    def _draw_choice(self, index: int, width: int) -> Strip:
        choice, has_cursor = self._cursor.items[index], index == self._cursor.index
        # Details line up, except after a label that would leave them too little room.
        column = max((cells for cells in self._label_widths if cells <= width // 2), default=0)
        name = choice.label + " " * (column - cell_len(choice.label))
        label = ("▸ " if has_cursor else "  ", "accent"), (name, "strong" if has_cursor else "")
        line = self.painter.line(
            styled(*label, (choice.detail and f"  {choice.detail}", "muted")), width, styled(choice.aside)
        )
        return self.painter.fill(line, width, "selected") if has_cursor else line


class Chooser(Dialog[Answer]):
    """The cursor starts on the first choice, so the first choice should be a harmless one."""

    def __init__(
        self,
        heading: str,
        choices: Sequence[Choice[Answer]] | Callable[[], Awaitable[Sequence[Choice[Answer]]]],
        *,
        message: str = "",
        search_hint: str = "",
    ) -> None:
        """`choices` may be a function that loads them. The dialog opens first, so it never interrupts later typing."""
        super().__init__(heading)
        self._choices = choices
        self._message = message
        self._list = ChoiceList[Answer](self.choose)
        self._search = TextField(placeholder=search_hint, multiline=False) if search_hint else None

    @property
    def text_field(self) -> TextField | None:
        return self._search

    def contents(self) -> ComposeResult:
        if self._message:
            yield Caption(self._draw_message, classes="message")
        if self._search:
            yield self._search.add_class("search")
        yield self._list

    def on_mount(self) -> None:
        self.set_focus(self._search)
        if callable(self._choices):
            start(self, self._load, self._choices)
        else:
            self._list.set_choices(self._choices)

    def choose(self, value: Answer) -> None:
        self.finish(value)

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("enter", "choose"), ("↑ ↓", "move"), ("esc", "cancel")]

    def press(self, key: str) -> bool:
        # Textual may not have delivered the message about the last edit yet.
        self.on_text_area_changed()
        steps = {"up": -1, "down": 1, "shift+tab": -1, "tab": 1, "pageup": -MAX_LINES, "pagedown": MAX_LINES}
        if step := (steps if self._search else steps | LINE_KEYS).get(key):
            self._list.scroll_lines(step)
        elif key == "enter":
            self._list.accept()
        else:
            return super().press(key)
        return True

    def on_text_area_changed(self) -> None:
        if self._search:
            self._list.search(self._search.text)

    async def _load(self, load: Callable[[], Awaitable[Sequence[Choice[Answer]]]]) -> None:
        try:
            self._list.set_choices(await load())
        except CockpitError as error:
            self._list.set_choices((), placeholder=error_text(error))

    def _draw_message(self, painter: Painter, width: int) -> list[Strip]:
        return painter.wrap(styled(self._message), width)


def confirmation(heading: str, message: str, verb: str) -> Chooser[bool]:
    return Chooser(heading, [Choice(False, "Cancel"), Choice(True, verb)], message=message)


def current_mark(is_current: bool) -> Part:
    """The `aside` that marks a choice as the current value."""
    return ("current", "good") if is_current else ""


def _distance(choice: Choice[Answer], query: str) -> tuple[bool, ...]:
    label = choice.label.casefold()
    return (
        not choice.is_listed,
        label != query,
        query not in choice.words.split(", "),
        not label.startswith(query),
        not label.startswith(query.partition(" ")[0]),
        query not in label,
    )
