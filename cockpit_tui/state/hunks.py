"""Parse the hunks of a unified diff into numbered lines."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:\S* @@ ?(.*))?")


class Sign(StrEnum):
    ADDED = "+"
    REMOVED = "-"
    CONTEXT = " "
    HEADER = "@"
    NOTE = "\\"  # any other line, such as git's note about a missing line feed


class DiffLine(NamedTuple):
    sign: Sign
    number: int  # in the old file for a removed line, otherwise in the new one
    text: str  # without the sign; for a header, what follows the line numbers; for a note, the whole line
    hunk: int  # the index of its hunk's header

    @property
    def is_code(self) -> bool:
        """Whether it is a line of the old or the new file."""
        return self.sign not in (Sign.HEADER, Sign.NOTE)


# By a line's first character: its sign, and how far it advances the old and the new file.
_CODE = {"+": (Sign.ADDED, 0, 1), "-": (Sign.REMOVED, 1, 0), " ": (Sign.CONTEXT, 1, 1), "": (Sign.CONTEXT, 1, 1)}


def parse_hunks(lines: Iterable[str]) -> Iterator[DiffLine]:
    """Yield one result for each line, lazily, so that a large diff is parsed only as far as it is read."""
    old = new = 1
    hunk = 0
    for index, line in enumerate(lines):
        if code := _CODE.get(line[:1]):
            sign, old_step, new_step = code
            yield DiffLine(sign, new if new_step else old, line[1:], hunk)
            old, new = old + old_step, new + new_step
        elif header := HUNK_HEADER.match(line):
            old, new, hunk = int(header[1]), int(header[2]), index
            yield DiffLine(Sign.HEADER, new, (header[3] or "").removesuffix("\r"), hunk)
        else:
            yield DiffLine(Sign.NOTE, new, line, hunk)
