"""The tables and lines that the layouts share."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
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


def table_or(if_empty: str, headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> Table | Text:
    return table(headings, rows) if rows else Text(if_empty, "dim")


def headline(identifier: str, state: Text | tuple[str, str], name: str) -> Text:
    return Text.assemble((identifier, "bold"), "  ", state, "  ", plain(name))


def facts_line(*facts: str | None) -> Text:
    return Text(plain(" · ".join(filter(None, facts))), "dim")


def more_hint(has_more: bool, last: int) -> list[Text]:
    return [Text(f"There are more: add --before {last}", "dim")] if has_more else []


def long_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def short_time(moment: datetime) -> str:
    return f"{moment.astimezone():%m-%d %H:%M}"


def fields(data: object) -> Table:
    """The layout for a result that has none of its own, with a row for each value."""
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
