"""The base class of the conversation and room views. It lays out only visible entries, and keeps only nearby ones."""

import asyncio
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import count, islice, takewhile
from typing import Generic

from textual import events
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_tui.panes.pane import SelectablePane
from cockpit_tui.rendering.blocks import GAP, NOTHING, Line
from cockpit_tui.rendering.painter import Block, styled
from cockpit_tui.rendering.viewport import Layout, Location, Row, Viewport
from cockpit_tui.rendering.wraps import Wraps
from cockpit_tui.state.history import HistoryWindow, Item
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import WHEEL_LINES
from cockpit_tui.widgets.workers import start

FRAME_SECONDS = 1 / 15
SLOW_FRAME_SECONDS = 1 / 5  # while entries come faster than anybody could read them
GUTTER = 1  # for the cursor
MAX_SEARCHED_LINES = 20_000  # the limit for finding a search hit within one entry

_NOT_LOADED = Line((("…", "muted"),))


class History(SelectablePane, Generic[Item]):
    """A subclass says where entries come from and how they look. `source_id` is the id of a task or a room."""

    MARGIN = GUTTER

    window: HistoryWindow[Item]
    _cursor: int | None
    _search_target: tuple[int, str] | None

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._source_id: str | None = None
        self._reset()

    @property
    def selected(self) -> Item | None:
        """The entry under the cursor, which is always one on screen."""
        position = self._clamp_cursor()
        return None if position is None else self.window.entries.get(position)

    def show(self, source_id: str | None) -> None:
        """Watch this source from now on. If it is the same one, as after a reconnection, keep the scroll position."""
        if source_id != self._source_id:
            self._source_id = source_id
            self._reset()
        self.workers.cancel_node(self)
        if source_id:
            self._watch(source_id)
            start(self, self._read_pages, source_id)
            start(self, self._throttle_frames)
        self.redraw()

    def reveal(self, position: int, words: str) -> None:
        """Put the cursor on an entry, and scroll to these words in it."""
        self._search_target = position, words
        self.redraw()

    def set_active(self, is_active: bool) -> None:
        self._cursor = None
        super().set_active(is_active)

    def move(self, step: int) -> None:
        """Move to the next entry. An entry that is taller than the pane is first scrolled a few lines at a time."""
        if (position := self._clamp_cursor()) is None:
            return
        if self._overflows(position, step):
            self.scroll_lines(step * WHEEL_LINES)
            return
        target = next(other for other in count(position + step, step) if other not in self.window.hidden)
        if target in self.window.positions:
            if not any(row.location.item == target and row.location.block for row in self._rows()):
                self.scroll_lines(step * WHEEL_LINES)
            self._cursor = target
            self.redraw()

    def jump(self, direction: int) -> None:
        self._cursor = self.window.positions.start if direction < 0 else None
        self._viewport.top = Location(self.window.positions.start) if direction < 0 else None
        self.redraw()

    def scroll_lines(self, lines: int) -> None:
        self._viewport.scroll(self._layout(), self.size.height, lines)
        self.redraw()

    def clicked(self, click: events.Click) -> None:
        offset, rows = click.get_content_offset(self), self._rows()
        super().clicked(click)
        if offset and offset.y < len(rows):
            self._cursor = rows[offset.y].location.item
            self._clicked(self._cursor)
            self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        if self._search_target and self.window.is_loaded:
            self._seek(*self._search_target)
        selected = self._clamp_cursor() if self.is_active else None
        if not (rows := self._rows()):
            empty = " Nothing has been said yet." if self.window.is_loaded else ""
            return self.painter.wrap(styled((empty, "muted")), width)
        self._keep_only(range(rows[0].location.item, rows[-1].location.item + 1))
        cursor, margin = self.painter.line(styled(("▎", "accent")), GUTTER), Strip.blank(GUTTER)
        lines = [Strip.join([cursor if at.item == selected and at.block else margin, strip]) for at, strip in rows]
        if self._viewport.top is not None:
            lines[-1] = self.painter.with_more_below(lines[-1], width)
        return lines

    def wraps(self) -> Wraps:
        return self._layout().wraps(self._rows())

    @abstractmethod
    def _watch(self, source_id: str) -> None:
        """Keep the window current from now on."""

    @abstractmethod
    async def _read(self, source_id: str, page: range) -> None: ...

    @abstractmethod
    def _variant_of(self, position: int, entry: Item) -> Hashable:
        """Everything besides the entry that its blocks depend on. They are cached until this changes."""

    @abstractmethod
    def _render_entry(self, position: int, entry: Item) -> list[Block]: ...

    def _follows_closely(self, previous: Item, entry: Item) -> bool:
        return False

    def _clicked(self, position: int) -> None:
        """A subclass overrides this if a click does more than move the cursor."""

    def _reset(self) -> None:
        self._viewport = Viewport()
        self._search_target = None
        self._cursor = None
        self._blocks: dict[int, tuple[Item, Hashable, list[Block]]] = {}
        self._shown = range(0)
        self._has_changed = asyncio.Event()
        self._has_moved = asyncio.Event()

    def _seek(self, position: int, words: str) -> None:
        """Scroll to an entry.

        This repeats on each frame until the entries around it, which affect layout, are loaded.
        """
        self._viewport.top, self._cursor = Location(position), position
        if self.window.missing(range(position, position + 1)):
            return
        self._search_target = None
        own = takewhile(lambda row: row.location.item == position, self._layout().rows_from(Location(position)))
        found = (
            row.location for row in islice(own, MAX_SEARCHED_LINES) if words.casefold() in row.strip.text.casefold()
        )
        location = next(found, Location(position))
        above = islice(self._layout().rows_before(location), self.size.height // 3)
        self._viewport.top = min((row.location for row in above), default=location)

    def _content_changed(self) -> None:
        self.window.trim(near=self._viewport.top.item if self._viewport.top else self.window.positions.stop)
        self._has_changed.set()

    def _clamp_cursor(self) -> int | None:
        if not (shown := [row.location.item for row in self._rows() if row.location.block]):
            return None
        cursor = shown[-1] if (wanted := self._cursor) is None else min(shown, key=lambda item: abs(item - wanted))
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
            beyond = next(layout.rows_before(rows[0].location), None)
        else:
            last = rows[-1].location
            beyond = next(layout.rows_from(last._replace(line=last.line + 1)), None)
        return beyond is not None and beyond.location.item == position and beyond.location.block > 0

    def _blocks_of(self, position: int) -> Sequence[Block]:
        """The first block is the space above an entry, which may have no lines."""
        if not (entry := self.window.entries.get(position)):
            return [] if position in self.window.hidden else [GAP, _NOT_LOADED]
        variant, known = self._variant_of(position, entry), self._blocks.get(position)
        if not known or known[0] is not entry or known[1] != variant:
            known = self._blocks[position] = entry, variant, self._render_entry(position, entry)
        previous = self.window.entries.get(self.window.shown_before(position))
        is_close = previous and self._follows_closely(previous, entry)
        return [NOTHING if is_close or position == self.window.positions.start else GAP, *known[2]]

    def _keep_only(self, shown: range) -> None:
        self._shown = shown
        self._blocks = {position: known for position, known in self._blocks.items() if position in shown}
        self._has_moved.set()

    async def _throttle_frames(self) -> None:
        end = 0
        while await self._has_changed.wait():
            self._has_changed.clear()
            self.redraw_changes()
            is_flooding = 0 < end < self.window.positions.stop - 2
            end = self.window.positions.stop
            await asyncio.sleep(SLOW_FRAME_SECONDS if is_flooding else FRAME_SECONDS)

    async def _read_pages(self, source_id: str) -> None:
        while await self._has_moved.wait():
            self._has_moved.clear()
            if wanted := self.window.missing(self._shown):
                with suppress(CockpitError):  # the header reports a lost server, and a reconnection retries
                    await self._read(source_id, wanted)
                    self._content_changed()
