"""Format numbers, durations, errors and key hints as short text."""

import re
from datetime import timedelta

from rich.cells import cell_len
from rich.text import Text

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_tui.rendering.painter import styled, tag

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1), timedelta(days=1))
_UNIT_LETTERS = {DAY: "d", HOUR: "h", MINUTE: "m", SECOND: "s"}
_TELLING_END = re.compile(r"(?:(?<=…) \S+)?(?: \d+)?$")  # what the server adds to a title that is taken


class KeyLabel(str):
    """A key's name that remembers its action, so that a hint can be clicked."""

    action_id: str

    @classmethod
    def of(cls, action_id: str, text: str) -> "KeyLabel":
        label = cls(text)
        label.action_id = action_id
        return label


def duration(elapsed: timedelta, finest: timedelta) -> tuple[str, timedelta]:
    """A length of time in its largest unit, and how long that label stays true."""
    elapsed = max(elapsed, timedelta(0))
    unit = next(unit for unit in _UNIT_LETTERS if unit <= max(elapsed, finest))
    count, rest = divmod(elapsed, unit)
    return f"{count}{_UNIT_LETTERS[unit]}" if count or unit == SECOND else f"<1{_UNIT_LETTERS[unit]}", unit - rest


def quantity(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.1f}M"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def cut_title(title: Text, width: int) -> Text:
    """Cut it ahead of the last word or number that tells it from a title which begins alike."""
    if title.cell_len <= width or not (found := _TELLING_END.search(title.plain)):
        return title
    start, end = title[: found.start()], title[found.start() :]
    if end.cell_len > width * 2 // 3:
        end = end[end.plain.rindex(" ") :]
    start.truncate(max(width - end.cell_len, 1), overflow="ellipsis")
    return start + end


def hints(*pairs: tuple[str, str], gap: int = 2) -> Text:
    """Format pairs of a key and its description."""
    return Text(" " * gap).join(_hint(key, label) for key, label in pairs)


def hints_that_fit(pairs: list[tuple[str, str]], width: int, gap: int = 2) -> Text:
    """As many of the first hints as fit, and the last one in any case."""
    pairs = list(pairs)
    while len(pairs) > 1 and sum(cell_len(f"{key} {label}") + gap for key, label in pairs) - gap > width:
        del pairs[-2]
    return hints(*pairs, gap=gap)


def error_text(error: CockpitError) -> str:
    """The error's message. For a missing server, the usual advice is to open the app, which makes no sense here."""
    return "The server cannot be reached." if error.code == Code.TASK_SERVER_UNREACHABLE else error.message


def _hint(key: str, label: str) -> Text:
    hint = styled((key, "key"), " ", (label, "muted"))
    if isinstance(key, KeyLabel):
        hint.stylize(tag("action", key.action_id))
    return hint
