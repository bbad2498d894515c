"""Fit a table to any width without losing text."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

LONGEST_WHOLE_WORD = 24  # a longer one, such as an address, may be folded
_COLUMN_GAP = 3


@dataclass(frozen=True)
class FittedTable:
    """Cells wrap between words. Where the columns are too many for that, each row becomes a list of its cells."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = [[_text(cell) for cell in (column.header, *column.cells)] for column in self.table.columns]
        widths = _widths(columns, options.max_width - _COLUMN_GAP * len(columns))
        if widths is None:
            yield from self._as_lists(columns)
            return
        for column, width in zip(self.table.columns, widths, strict=True):
            column.width, column.overflow = width, "fold"
        yield self.table

    def _as_lists(self, columns: list[list[Text]]) -> RenderResult:
        headers, *rows = zip(*columns, strict=True)
        if not rows:
            yield from headers
        for row in rows:
            yield Text()
            for header, cell in zip(headers, row, strict=True):
                yield Text.assemble(header, ": ", cell) if header and self.table.show_header else Text.assemble(cell)


def _text(cell: RenderableType) -> Text:
    """Rich fills a short row with empty strings."""
    return cell if isinstance(cell, Text) else Text()


def _widths(columns: list[list[Text]], room: int) -> list[int] | None:
    """Each column gets its longest word, and then the narrowest that still wraps gets more."""
    wanted = [max(1, *(cell.cell_len for cell in cells)) for cells in columns]
    words = ([cell_len(word) for cell in cells for word in cell.plain.split()] for cells in columns)
    widths = [min(max([1, *lengths]), LONGEST_WHOLE_WORD) for lengths in words]
    if sum(widths) > room:
        return None
    if sum(wanted) <= room:
        return wanted
    for _ in range(room - sum(widths)):
        wrapping = (index for index, width in enumerate(widths) if width < wanted[index])
        widths[min(wrapping, key=widths.__getitem__)] += 1
    return widths
