"""A scrolling view of a document. Only the visible blocks are laid out, so the document's length costs nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from textual.strip import Strip

from cockpit_tui.rendering.painter import Block, Painter
from cockpit_tui.rendering.wraps import Wraps, wraps_of


class Location(NamedTuple):
    item: int
    block: int = 0
    line: int = 0


class Row(NamedTuple):
    location: Location
    strip: Strip


@dataclass(frozen=True)
class Layout:
    """A document of items, each made of blocks, at one width."""

    items: range
    blocks_of: Callable[[int], Sequence[Block]]
    painter: Painter
    width: int

    def rows_from(self, start: Location) -> Iterator[Row]:
        for item in range(max(start.item, self.items.start), self.items.stop):
            blocks = self.blocks_of(item)
            for block in range(start.block if item == start.item else 0, len(blocks)):
                yield from (row for row in self._rows(item, block, blocks) if row.location >= start)

    def rows_before(self, end: Location) -> Iterator[Row]:
        """The rows before `end`, the nearest first."""
        for item in reversed(range(self.items.start, min(end.item + 1, self.items.stop))):
            blocks = self.blocks_of(item)
            for block in reversed(range(len(blocks))[: end.block + 1 if item == end.item else None]):
                yield from (row for row in reversed(self._rows(item, block, blocks)) if row.location < end)

    def wraps(self, shown: Sequence[Row]) -> Wraps:
        """The blocks are those of this moment, but they are compared only if the result is read."""
        lines = [(self.blocks_of(at.item)[at.block], at.line) for at, _ in shown]
        wraps_in = cache(partial(wraps_of, painter=self.painter, width=self.width))
        return ((y, wrap) for y, (block, line) in enumerate(lines) if (wrap := wraps_in(block).get(line)))

    def _rows(self, item: int, block: int, blocks: Sequence[Block]) -> list[Row]:
        strips = self.painter.block(blocks[block], self.width)
        return [Row(Location(item, block, line), strip) for line, strip in enumerate(strips)]


class Viewport:
    def __init__(self, top: Location | None = None) -> None:
        # None keeps the view at the end as the document grows
        self.top = top

    def rows(self, layout: Layout, height: int) -> list[Row]:
        if self.top is not None:
            rows = list(islice(layout.rows_from(self.top), height + 1))
            if len(rows) > height:
                return rows[:height]
            self.top = None
        return list(islice(layout.rows_before(Location(layout.items.stop)), height))[::-1]

    def scroll(self, layout: Layout, height: int, lines: int) -> None:
        if not (shown := self.rows(layout, height)):
            return
        first = shown[0].location
        passed = islice(layout.rows_before(first), -lines) if lines < 0 else islice(layout.rows_from(first), lines + 1)
        if reached := deque(passed, maxlen=1):
            self.top = reached[0].location
