"""Tables for a person at a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from rich.table import Table
from rich.text import Text

from cockpit_server.protocol.text import plain


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    laid_out = Table(*headings, box=None, show_header=bool(headings), pad_edge=False)
    for row in rows:
        laid_out.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in row))
    for column in laid_out.columns:
        column.overflow = "fold"
    for column in laid_out.columns[:1]:
        column.no_wrap = True  # an id must survive being copied
    return laid_out


def fields(data: object) -> Table:
    """Whatever has no layout of its own: a row for each value."""
    return table((), [(Text(name, "dim"), value) for name, value in _leaves(to_jsonable_python(data))])


def _leaves(value: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{prefix}.{name}" if prefix else name)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, prefix)
    elif value is not None:
        yield prefix, shown(value)


def shown(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
