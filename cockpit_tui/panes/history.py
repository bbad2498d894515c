"""A history of any length. Only the entries on screen are laid out, and only those near it are held."""

import asyncio
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import Generic

from textual import events
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_tui.panes.pane import SelectablePane
from cockpit_tui.rendering.blocks import GAP, NOTHING, Line
from cockpit_tui.rendering.painter import Block, styled
from cockpit_tui.rendering.viewport import Layout, Place, Row, Viewport
from cockpit_tui.state.history import Item, Window
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import WHEEL_LINES
from cockpit_tui.widgets.work import start

FRAME_SECONDS = 1 / 15
RUSHING_FRAME_SECONDS = 1 / 5  # while entries come faster than anybody could read them
GUTTER = 1  # for the cursor
SOUGHT_LINES = 20_000  # of one entry

_NOT_LOADED = Line((("…", "muted"),))


class History(SelectablePane, Generic[Item]):
    """A subclass says where entries come from and how they look. `source_id` is a task's or a room's."""

    MARGIN = GUTTER

    window: Window[Item]
    _cursor: int | None
    _sought: tuple[int, str] | None

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._source_id: str | None = None
        self._reset()

    @property
    def selected(self) -> Item | None:
        """The entry under the cursor, which is always one on screen."""
        position = self._settle_cursor()
        return None if position is None else self.window.entries.get(position)

    def show(self, source_id: str | None) -> None:
        """Watch this source from now on. For the same one, as after a reconnection, the place is kept."""
        if source_id != self._source_id:
            self._source_id = source_id
            self._reset()
        self.workers.cancel_node(self)
        if source_id:
            self._watch(source_id)
            start(self, self._read_pages, source_id)
            start(self, self._pace_frames)
        self.redraw()

    def reveal(self, position: int, words: str) -> None:
        """Put the cursor on an entry, with these words of it in view."""
        self._sought = position, words
        self.redraw()

    def set_active(self, is_active: bool) -> None:
        self._cursor = None
        super().set_active(is_active)

    def move(self, step: int) -> None:
        """To the next entry; but through one that is taller than the pane, a few lines at a time."""
        if (position := self._settle_cursor()) is None:
            return
        if self._overflows(position, step):
            self.scroll_lines(step * WHEEL_LINES)
        elif (target := position + step) in self.window.positions:
            if not any(row.place.item == target and row.place.block for row in self._rows()):
                self.scroll_lines(step * WHEEL_LINES)
            self._cursor = target
            self.redraw()

    def jump(self, direction: int) -> None:
        self._cursor = self.window.positions.start if direction < 0 else None
        self._viewport.top = Place(self.window.positions.start) if direction < 0 else None
        self.redraw()

    def scroll_lines(self, lines: int) -> None:
        self._viewport.scroll(self._layout(), self.size.height, lines)
        self.redraw()

    def clicked(self, click: events.Click) -> None:
        offset, rows = click.get_content_offset(self), self._rows()
        super().clicked(click)
        if offset and offset.y < len(rows):
            self._cursor = rows[offset.y].place.item
            self._clicked(self._cursor)
            self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        if self._sought and self.window.is_loaded:
            self._seek(*self._sought)
        selected = self._settle_cursor() if self.is_active else None
        if not (rows := self._rows()):
            empty = " Nothing has been said yet." if self.window.is_loaded else ""
            return self.painter.wrap(styled((empty, "muted")), width)
        self._hold(range(rows[0].place.item, rows[-1].place.item + 1))
        cursor, margin = self.painter.line(styled(("▎", "accent")), GUTTER), Strip.blank(GUTTER)
        lines = [Strip.join([cursor if at.item == selected and at.block else margin, strip]) for at, strip in rows]
        if self._viewport.top is not None:
            lines[-1] = self.painter.with_more_below(lines[-1], width)
        return lines

    @abstractmethod
    def _watch(self, source_id: str) -> None:
        """Keep the window current from now on."""

    @abstractmethod
    async def _read(self, source_id: str, page: range) -> None: ...

    @abstractmethod
    def _look_of(self, position: int, entry: Item) -> Hashable:
        """All but the entry itself that its blocks depend on."""

    @abstractmethod
    def _render_entry(self, position: int, entry: Item) -> list[Block]: ...

    def _follows_closely(self, previous: Item, entry: Item) -> bool:
        return False

    def _clicked(self, position: int) -> None:
        """For a history in which a click does more than move the cursor."""

    def _reset(self) -> None:
        self._viewport = Viewport()
        self._sought = None
        self._cursor = None
        self._blocks: dict[int, tuple[Item, Hashable, list[Block]]] = {}
        self._shown = range(0)
        self._has_news = asyncio.Event()
        self._has_moved = asyncio.Event()

    def _seek(self, position: int, words: str) -> None:
        """Again at each frame until the entries around it have been read, since those decide where it lands."""
        self._viewport.top, self._cursor = Place(position), position
        if self.window.missing(range(position, position + 1)):
            return
        self._sought = None
        own = takewhile(lambda row: row.place.item == position, self._layout().rows_from(Place(position)))
        found = (row.place for row in islice(own, SOUGHT_LINES) if words.casefold() in row.strip.text.casefold())
        place = next(found, Place(position))
        above = islice(self._layout().rows_before(place), self.size.height // 3)
        self._viewport.top = min((row.place for row in above), default=place)

    def _note_news(self) -> None:
        self.window.trim(near=self._viewport.top.item if self._viewport.top else self.window.positions.stop)
        self._has_news.set()

    def _settle_cursor(self) -> int | None:
        if not (shown := [row.place.item for row in self._rows() if row.place.block]):
            return None
        cursor = shown[-1] if self._cursor is None else max(shown[0], min(self._cursor, shown[-1]))
        self._cursor = cursor if self.is_active else None
        return cursor

    def _layout(self) -> Layout:
        return Layout(self.window.positions, self._blocks_of, self.painter, self.size.width - GUTTER)

    def _rows(self) -> list[Row]:
        return self._viewport.rows(self._layout(), self.size.height) if self.size.width > GUTTER else []

    def _overflows(self, position: int, direction: int) -> bool:
        """Whether an entry goes on beyond the top (-1) or the bottom (1) of the pane."""
        rows, layout = self._rows(), self._layout()
        if direction < 0:
            beyond = next(layout.rows_before(rows[0].place), None)
        else:
            last = rows[-1].place
            beyond = next(layout.rows_from(last._replace(line=last.line + 1)), None)
        return beyond is not None and beyond.place.item == position and beyond.place.block > 0

    def _blocks_of(self, position: int) -> Sequence[Block]:
        """The first block is the space above an entry, which may have no lines."""
        if not (entry := self.window.entries.get(position)):
            return [GAP, _NOT_LOADED]
        look, known = self._look_of(position, entry), self._blocks.get(position)
        if not known or known[0] is not entry or known[1] != look:
            known = self._blocks[position] = entry, look, self._render_entry(position, entry)
        previous = self.window.entries.get(position - 1)
        is_close = previous and self._follows_closely(previous, entry)
        return [NOTHING if is_close or position == self.window.positions.start else GAP, *known[2]]

    def _hold(self, shown: range) -> None:
        self._shown = shown
        self._blocks = {position: known for position, known in self._blocks.items() if position in shown}
        self._has_moved.set()

    async def _pace_frames(self) -> None:
        end = 0
        while await self._has_news.wait():
            self._has_news.clear()
            self.redraw_changes()
            is_rushing = 0 < end < self.window.positions.stop - 2
            end = self.window.positions.stop
            await asyncio.sleep(RUSHING_FRAME_SECONDS if is_rushing else FRAME_SECONDS)

    async def _read_pages(self, source_id: str) -> None:
        while await self._has_moved.wait():
            self._has_moved.clear()
            if wanted := self.window.missing(self._shown):
                with suppress(CockpitError):  # the header tells of a lost server, and a reconnection reads again
                    await self._read(source_id, wanted)
                    self._note_news()
