"""A task's diff as rows, and the comments on it. A file's lines are parsed only as far as somebody has looked."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from cockpit_server.protocol.review import ChangedFile, Diff
from cockpit_tui.state.hunks import HUNK_HEADER, DiffLine, Sign, parse_hunks

QUOTED_CHARACTERS = 200
_LINE_WITHOUT_CR = re.compile(r"\n[ +-].*(?<!\r)\n(?!\\)")


class Section:
    """A file's rows: its heading, its lines or else a note, and a gap."""

    def __init__(self, file: ChangedFile) -> None:
        self.file = file
        self._hunks = file.hunks
        self.line_count = self._hunks.count("\n")
        self.length = max(self.line_count, 1) + 2
        self._lines: list[DiffLine] = []
        self._unread = self._read()

    @cached_property
    def number_width(self) -> int:
        last = self._hunks.rfind("\n@@ ") + 1
        hunk = HUNK_HEADER.match(self._hunks, last)
        highest = max(int(hunk[1]), int(hunk[2])) + self._hunks.count("\n", last) if hunk else 0
        return max(len(str(highest)), 2)

    def lines(self, start: int, stop: int) -> list[DiffLine]:
        self._lines += islice(self._unread, max(stop - len(self._lines), 0))
        return self._lines[start:stop]

    def line_at(self, offset: int) -> DiffLine | None:
        return self.lines(offset - 1, offset)[0] if 0 < offset <= self.line_count else None

    def _read(self) -> Iterator[DiffLine]:
        # A carriage return is worth showing only where some lines have one and others do not.
        ending = "" if _LINE_WITHOUT_CR.search(self._hunks) else "\r"
        yield from parse_hunks(line[0].removesuffix(ending) for line in re.finditer(".+", self._hunks))


class Rows:
    def __init__(self, diff: Diff) -> None:
        self.diff = diff
        self.sections = [Section(file) for file in diff.files]
        *self.starts, end = accumulate((section.length for section in self.sections), initial=0)
        self.length = max(end - 1, 0)  # without the last gap

    def index_at(self, row: int) -> int:
        """The index of the file that contains this row."""
        return bisect(self.starts, row) - 1

    def at(self, row: int) -> tuple[Section, int]:
        """The section, and the row's offset in it."""
        index = self.index_at(row)
        return self.sections[index], row - self.starts[index]

    def is_gap(self, row: int) -> bool:
        section, offset = self.at(row)
        return offset == section.length - 1

    def code_at(self, row: int) -> tuple[str, DiffLine | None]:
        """The row's path, and its line if it is one of the file's own."""
        section, offset = self.at(row)
        line = section.line_at(offset)
        return section.file.path, line if line and line.is_code else None

    def next_hunk(self, row: int, step: int) -> int:
        for other in range(row + step, self.length if step > 0 else -1, step):
            section, offset = self.at(other)
            if (line := section.line_at(offset)) and line.sign is Sign.HEADER:
                return other
        return row

    def find(self, path: str, line: DiffLine | None) -> tuple[int, bool]:
        """Return the row of a line from an earlier diff, and whether it was found. If not, the row is its file's."""
        for start, section in zip(self.starts, self.sections, strict=True):
            if section.file.path == path:
                if line is None:
                    return start, True
                signs = (Sign.REMOVED,) if line.sign is Sign.REMOVED else (Sign.ADDED, Sign.CONTEXT)
                matches = [
                    (abs(other.number - line.number), index)
                    for index, other in enumerate(section.lines(0, section.line_count))
                    if other.text == line.text and other.sign in signs
                ]
                return (start + 1 + min(matches)[1], True) if matches else (start, False)
        return 0, False


@dataclass(eq=False)
class Comment:
    path: str
    line: DiffLine | None  # None for the whole file
    text: str
    row: int
    is_outdated: bool = False  # its line has left the diff

    @property
    def location(self) -> str:
        if self.line is None:
            return self.path
        return f"{self.path}:{self.line.number}" + (" (removed line)" if self.line.sign is Sign.REMOVED else "")


class Review:
    """The review of one task's diff. It keeps its comments and cursor while other things are open."""

    def __init__(self) -> None:
        self.rows: Rows | None = None
        self.comments: list[Comment] = []
        self.cursor = self.top = 0

    def load(self, diff: Diff) -> None:
        """The cursor and the comments stay with their lines."""
        if self.rows and self.rows.diff == diff:
            return
        before, self.rows = self.rows, Rows(diff)
        cursor = self.rows.find(*before.code_at(self.cursor))[0] if before and before.length else 0
        self.cursor, self.top = cursor, max(cursor - (self.cursor - self.top), 0)
        for comment in self.comments:
            comment.row, is_there = self.rows.find(comment.path, comment.line)
            comment.is_outdated = not is_there
            if is_there:
                comment.line = self.rows.code_at(comment.row)[1]

    def comments_at(self, row: int) -> list[Comment]:
        return [comment for comment in self.comments if comment.row == row]

    def comment_at_cursor(self) -> Comment | None:
        """The comment on the cursor's row, or else a blank one that `write` can add."""
        if not (self.rows and self.rows.length):
            return None
        path, line = self.rows.code_at(self.cursor)
        row = self.cursor if line else self.rows.starts[self.rows.index_at(self.cursor)]
        return next(iter(self.comments_at(row)), None) or Comment(path, line, "", row)

    def write(self, comment: Comment, text: str) -> None:
        """Save a comment. Empty text deletes it."""
        comment.text = text.strip()
        others = [other for other in self.comments if other is not comment]
        self.comments = sorted([*others, comment], key=lambda kept: kept.row) if comment.text else others


def as_message(comments: list[Comment], closing: str) -> str:
    parts = ["I reviewed your changes. Please address these comments. Paths are from the root of the repository."]
    for comment in comments:
        location = comment.location + (" (from an earlier version)" if comment.is_outdated else "")
        quote = f"Line: {comment.line.text.strip()[:QUOTED_CHARACTERS]}\n" if comment.line else ""
        parts.append(f"{location}\n{quote}Comment: {comment.text}")
    return "\n\n".join(filter(None, [*parts, closing.strip()]))
