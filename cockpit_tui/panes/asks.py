"""The pane of open Asks, oldest first. While it has the focus, the selected Ask is shown in full."""

import asyncio
from itertools import islice

from textual import events
from textual.message import Message
from textual.strip import Strip

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.events import AskCreated, AskResolved, TaskChanged, TaskRemoved
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import one_line
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.asks import FIRST_ROW_ITEM, QUESTION_ITEM, ask_items, brief
from cockpit_tui.rendering.images import Thumbnail, read_thumbnail
from cockpit_tui.rendering.labels import MINUTE
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, styled
from cockpit_tui.rendering.viewport import Layout, Location, Row, Viewport
from cockpit_tui.scope import Scope
from cockpit_tui.state.answers import answers_for
from cockpit_tui.state.cursor import ListCursor
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import WHEEL_LINES, AgeLabels, set_titles
from cockpit_tui.widgets.workers import start

MIN_IMAGE_LINES = 4
MAX_LINES = 6
NAME_CHARACTERS = 30
MAX_WIDTH = 100  # longer lines are hard to read
LINES_FOR_EACH_LISTED = 6  # so that the list leaves most of the pane to the Ask


class AskReader:
    """One Ask with its unfinished answer and its scroll position. It lasts as long as the Ask is open."""

    def __init__(self, ask: Ask) -> None:
        self.ask = ask
        self.answers = answers_for(ask)
        self.previews: dict[str, Thumbnail | str] = {}
        self.is_being_settled = False  # this app is answering or closing it, so its end needs no notice
        self._top = Location(0)
        self._shown_question = 0
        self._frame: tuple[Painter, int, int] | None = None

    def fit(self, painter: Painter, width: int, height: int) -> None:
        self._frame = painter, width, max(height, 1)

    @property
    def shows_cursor(self) -> bool:
        return not self._frame or any(row.location.item == self._cursor_item for row in self._rows())

    def move(self, step: int) -> bool:
        """Scroll through the text, then move through the options. Return False at either end of the Ask."""
        if self.shows_cursor and self.answers.move(step):
            self._reveal(self._cursor_item)
            return True
        before = self._top
        self.scroll(step * min(WHEEL_LINES, self.height))
        return self._top != before

    def scroll(self, lines: int) -> None:
        if self._frame:
            viewport = Viewport(self._top)
            viewport.scroll(self._layout(), self.height, lines)
            self._top = viewport.top or self._top
            self._rows()

    def reveal_options(self) -> None:
        if self._frame:
            self._reveal(len(self._layout().items) - 1)
            self._reveal(self._cursor_item)

    def lines(self) -> list[Strip]:
        lines = [row.strip for row in self._rows()]
        return lines + [EMPTY_LINE] * (self.height - len(lines))

    @property
    def has_more_below(self) -> bool:
        return next(islice(self._layout().rows_from(self._top), self.height, None), None) is not None

    @property
    def height(self) -> int:
        return self._frame[2] if self._frame else 0

    @property
    def _cursor_item(self) -> int:
        return FIRST_ROW_ITEM + self.answers.row

    def _layout(self) -> Layout:
        assert self._frame
        painter, width, height = self._frame
        items = ask_items(self.ask, self.answers, self.previews, max(height // 3, MIN_IMAGE_LINES))
        return Layout(range(len(items)), items.__getitem__, painter, width)

    def _rows(self) -> list[Row]:
        if not self._frame:
            return []
        if self.answers.index != self._shown_question:
            self._shown_question = self.answers.index
            self.reveal_options()
            self._reveal(QUESTION_ITEM, first_block=1)
        rows = Viewport(self._top).rows(self._layout(), self.height)
        self._top = rows[0].location
        return rows

    def _reveal(self, item: int, first_block: int = 0) -> None:
        """Scroll as little as it takes to show an item, or the start of an item that is too tall."""
        if self._frame:
            *_, highest = islice(self._layout().rows_before(Location(item + 1)), self.height)
            self._top = min(max(self._top, highest.location), Location(item, first_block))


class AsksPane(Pane):
    SCOPE = Scope.ASKS

    class Lost(Message):
        """The selected Ask was answered or closed outside this app."""

        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._cursor = ListCursor[AskReader](key=lambda reader: reader.ask.id)
        self.is_full_view = False
        self.changed = Signal[[]]()
        self.laid_out = Signal[[]]()  # only after a layout is it known whether the options are visible
        self._ages = AgeLabels(self, session.clock)

    @property
    def wanted_lines(self) -> int:
        return min(2 * len(self.readers), MAX_LINES) or 2

    @property
    def readers(self) -> list[AskReader]:
        return self._cursor.items

    @property
    def selected(self) -> AskReader | None:
        return self._cursor.selected

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)
        self.show_titles()

    def set_active(self, is_active: bool) -> None:
        super().set_active(is_active)
        self.is_full_view = False
        self.guard_keys()
        self.show_titles()

    def select(self, ask_id: str) -> None:
        before = self.selected
        self._cursor.select(ask_id)
        self._show_selection(before)

    def step(self, step: int) -> None:
        """Select the next or the previous Ask."""
        if before := self.selected:
            self._cursor.move(step)
            self._show_selection(before)

    def guard_keys(self) -> None:
        if self.selected:
            self.session.guard.mark_changed(self.selected.ask.id)

    def set_full_view(self, is_full_view: bool) -> None:
        self.is_full_view = is_full_view
        self.changed.emit()

    def move(self, step: int) -> None:
        if self.selected and not self.selected.move(step):
            self.step(step)
        self.redraw()

    def jump(self, direction: int) -> None:
        self.step(direction * len(self.readers))

    def scroll_lines(self, lines: int) -> None:
        if self.selected and self.is_active:
            self.selected.scroll(lines)
            self.redraw()

    def scroll_pages(self, pages: int) -> None:
        if self.selected:
            self.scroll_lines(pages * max(self.selected.height - 1, 1))

    def clicked(self, click: events.Click) -> None:
        tags = click.style.meta
        if tags.get("ask") in self.session.state.asks:
            self.select(tags["ask"])
        elif self.selected and "option" in tags:
            self.selected.answers.point_at(tags["option"])
            self.redraw()
        super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self.selected:
            return self.painter.wrap(styled(("No open Asks.\nAgents leave questions here.", "muted")), width)
        if not self.is_active:
            return [line for reader in self.readers[:height] for line in self._draw_summary(reader.ask, width)]
        inner = min(width, MAX_WIDTH)
        margin = Strip.blank((width - inner) // 2)
        return [Strip.join([margin, line]) for line in self._draw_selected(self.selected, inner, height)]

    def _draw_summary(self, ask: Ask, width: int) -> list[Strip]:
        asker = styled((self._asker(ask), "waiting"), " asks")
        age = styled((self._ages.since(ask.created_at, MINUTE), "muted"))
        lines = self.painter.line(asker, width, age), self.painter.line(styled((brief(ask), "muted")), width)
        return [self.painter.tagged(line, width, "ask", ask.id) for line in lines]

    def _draw_selected(self, reader: AskReader, width: int, height: int) -> list[Strip]:
        count = max(height // LINES_FOR_EACH_LISTED, 1)
        head = [self._draw_listed(self.readers[index].ask, width) for index in self._cursor.centred(count)]
        if count > 1:
            head.append(self.painter.rule(width))
        self._start_previews(reader)
        reader.fit(self.painter, width, height - len(head))
        *body, last = reader.lines()
        self.laid_out.emit()
        return [*head, *body, self.painter.with_more_below(last, width) if reader.has_more_below else last]

    def _draw_listed(self, ask: Ask, width: int) -> Strip:
        if self.selected and ask.id == self.selected.ask.id:
            has_own_title = ask.title and one_line(ask.title, NAME_CHARACTERS) != self._asker(ask)
            text = styled((self._asker(ask), "urgent"), f" asks: {ask.title}" if has_own_title else " asks")
        else:
            text = styled((f"{self._asker(ask)}: {brief(ask)}", "muted"))
        line = self.painter.line(text, width, styled((self._ages.since(ask.created_at, MINUTE), "muted")))
        return self.painter.tagged(line, width, "ask", ask.id)

    def _asker(self, ask: Ask) -> str:
        task = self.session.state.tasks.get(ask.task_id)  # a completed task is not listed
        return one_line(task.name if task else ask.title or ask.task_id, NAME_CHARACTERS)

    def _start_previews(self, reader: AskReader) -> None:
        paths = [media.path for media in reader.ask.media if media.kind == "image"]
        if paths and not reader.previews:
            reader.previews = dict.fromkeys(paths, "Loading the preview…")
            start(self, self._load_previews, reader)

    async def _load_previews(self, reader: AskReader) -> None:
        for path in reader.previews:
            reader.previews[path] = await asyncio.to_thread(read_thumbnail, path)
            self.redraw()

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot | AskCreated | AskResolved):
            self._update(change)
        elif isinstance(change, TaskChanged | TaskRemoved) and any(
            reader.ask.task_id == change.task_id for reader in self.readers
        ):
            self.redraw()  # the task may have a new name

    def _update(self, change: Change) -> None:
        before = self.selected
        known = {reader.ask.id: reader for reader in self.readers}
        readers = [known.get(ask.id) or AskReader(ask) for ask in self.session.state.asks.values()]
        is_same = self._cursor.update(readers)
        if before and not is_same and self.is_active and not before.is_being_settled:
            outcome = change.status.value if isinstance(change, AskResolved) else "answered or closed"
            self.post_message(self.Lost(f"The Ask of {self._asker(before.ask)} was {outcome} elsewhere."))
        self.is_full_view &= bool(self.readers)
        self._show_selection(before)

    def _show_selection(self, before: AskReader | None) -> None:
        if self.selected is not before:
            self.guard_keys()
        self.show_titles()
        self.redraw()
        self.changed.emit()

    def show_titles(self) -> None:
        count = len(self.readers)
        self.set_class(count > 0, "-waiting")
        position = f"{self._cursor.index + 1} of {count}" if count > 1 and self.is_active else ""
        set_titles(self, self.title("Asks", count), position)
