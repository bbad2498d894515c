"""A task's diff as rows, and the comments on it. A file's lines are parsed only as far as somebody has looked."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.review import GetDiff
from cockpit_server.protocol.review import ChangedFile, Diff
from cockpit_tui.state.hunks import HUNK_HEADER, DiffLine, Sign, parse_hunks
from cockpit_tui.state.saved import SavedState

QUOTED_CHARACTERS = 200
_KIND = "review"
_LINE_WITHOUT_CR = re.compile(r"\n[ +-].*(?<!\r)\n(?!\\)")


class Span(NamedTuple):
    """Which of a task's diffs is shown. At most one field is set."""

    turn: int | None = None  # negative, to count from the end, while the number of turns is not known
    unseen: bool = False
    rewind: int | None = None  # what a rewind to before this turn would take back

    def query(self, task_id: str) -> GetDiff:
        return GetDiff(task_id=task_id, turn=self.turn, unseen=self.unseen, rewind=self.rewind)


EVERYTHING, UNSEEN = Span(), Span(unseen=True)


class Section:
    """A file's rows: its heading, its lines or else a note, and a gap. A viewed file is folded to its heading."""

    def __init__(self, file: ChangedFile) -> None:
        self.file = file
        self._hunks = "" if file.is_viewed else file.hunks
        self.line_count = self._hunks.count("\n")
        self.length = 2 if file.is_viewed else max(self.line_count, 1) + 2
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

    def hunk_at(self, offset: int) -> int | None:
        """The number of the hunk, from 1."""
        return sum(line.sign is Sign.HEADER for line in self.lines(0, offset)) if self.line_at(offset) else None

    def new_line_near(self, offset: int) -> DiffLine | None:
        """The line of the new file at this row, or else the next one. From the heading, that is the first change."""
        lines = self.lines(0, self.line_count)
        changes = (index for index, line in enumerate(lines) if line.sign in (Sign.ADDED, Sign.REMOVED))
        start = offset - 1 if offset else next(changes, 0)
        nearest_first = [*lines[start:], *reversed(lines[:start])]
        return next((line for line in nearest_first if line.sign in (Sign.ADDED, Sign.CONTEXT)), None)

    def _read(self) -> Iterator[DiffLine]:
        # A carriage return is worth showing only where some lines have one and others do not.
        ending = "" if _LINE_WITHOUT_CR.search(self._hunks) else "\r"
        yield from parse_hunks(line[0].removesuffix(ending) for line in re.finditer(".+", self._hunks))


class Rows:
    def __init__(self, diff: Diff) -> None:
        self.diff = diff
        self.sections = [Section(file) for file in diff.files]
        self._indexes = {file.path: index for index, file in enumerate(diff.files)}
        self._count()

    def set_viewed(self, index: int, is_viewed: bool) -> None:
        self.diff.files[index].is_viewed = is_viewed
        self.sections[index] = Section(self.diff.files[index])
        self._count()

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

    def find(self, path: str, line: DiffLine | None) -> tuple[int | None, bool]:
        """Return the row of a line from another diff, and whether it was found. If not, the row is its file's."""
        if (index := self._indexes.get(path)) is None:
            return None, False
        start, section = self.starts[index], self.sections[index]
        if line is None:
            return start, True
        signs = (Sign.REMOVED,) if line.sign is Sign.REMOVED else (Sign.ADDED, Sign.CONTEXT)
        matches = [
            (abs(other.number - line.number), offset)
            for offset, other in enumerate(section.lines(0, section.line_count), 1)
            if other.text == line.text and other.sign in signs
        ]
        return (start + min(matches)[1], True) if matches else (start, False)

    def row_like(self, before: "Rows", row: int) -> int:
        """Where a cursor on a row of another diff belongs in this one: on its line, or as near as remains."""
        (path, line), (_, offset) = before.code_at(row), before.at(row)
        found, is_there = self.find(path, line)
        if found is None:
            return self.starts[min(before.index_at(row), len(self.starts) - 1)]
        return found if is_there and line else found + min(offset, self.at(found)[0].length - 2)

    def _count(self) -> None:
        *self.starts, end = accumulate((section.length for section in self.sections), initial=0)
        self.length = max(end - 1, 0)  # without the last gap
        self.viewed = sum(file.is_viewed for file in self.diff.files)


@dataclass(eq=False)
class Comment:
    path: str
    line: DiffLine | None  # None for the whole file
    text: str
    row: int | None  # None if the diff on screen has no place for it
    turn: int | None = None  # whose diff its line is from, unless the whole diff has that line
    is_outdated: bool = False  # its line has left the whole diff

    @property
    def location(self) -> str:
        if self.line is None:
            return self.path
        return f"{self.path}:{self.line.number}" + (" (removed line)" if self.line.sign is Sign.REMOVED else "")


class _SavedComments(Model):
    comments: list[Comment]


class Review:
    """The review of one task. Its comments outlast the app, and with them its cursor outlasts the view."""

    def __init__(self, task_id: str, saved: SavedState) -> None:
        self.rows: Rows | None = None
        self.span = EVERYTHING  # of the rows
        self.comments: list[Comment] = []
        self.cursor = self.top = 0
        self._task_id, self._saved = task_id, saved

    def recover(self) -> None:
        """Take over the comments that other apps have left."""
        if left := self._saved.take(self._task_id, _KIND, _SavedComments):
            self.comments += [comment for each in left for comment in each.comments]
            self._place_comments()

    def load(self, diff: Diff, span: Span = EVERYTHING) -> None:
        """The comments stay with their lines, and within one span so does the cursor."""
        before = self.rows if span == self.span else None
        if before and before.diff == diff:
            return
        self.rows, self.span = Rows(diff), span
        cursor = self.rows.row_like(before, self.cursor) if before and before.length and diff.files else 0
        self.cursor, self.top = cursor, max(cursor - (self.cursor - self.top), 0)
        self._place_comments()

    def set_viewed(self, index: int, is_viewed: bool) -> None:
        """Fold a file and go on to the next that has not been viewed, or unfold it."""
        if rows := self.rows:
            rows.set_viewed(index, is_viewed)
            onwards = (*range(index, len(rows.starts)), *range(index))
            unviewed = next((other for other in onwards if not rows.diff.files[other].is_viewed), index)
            self.cursor = rows.starts[unviewed]
            self.top = min(self.top, rows.starts[index], self.cursor)
            self._place_comments()

    def comments_at(self, row: int) -> list[Comment]:
        return [comment for comment in self.comments if comment.row == row]

    def comment_at_cursor(self) -> Comment | None:
        """The comment on the cursor's row, or else a blank one that `write` can add."""
        if not (self.rows and self.rows.length):
            return None
        path, line = self.rows.code_at(self.cursor)
        row = self.cursor if line else self.rows.starts[self.rows.index_at(self.cursor)]
        return next(iter(self.comments_at(row)), None) or Comment(path, line, "", row, self.span.turn)

    def write(self, comment: Comment, text: str) -> None:
        """Save a comment. Empty text deletes it."""
        comment.text = text.strip()
        others = [other for other in self.comments if other is not comment]
        self.keep([*others, comment] if comment.text else others)

    def keep(self, comments: list[Comment]) -> None:
        self.comments = sorted(comments, key=lambda kept: (kept.path, kept.line.number if kept.line else 0))
        self._saved.put(self._task_id, _KIND, lambda: _SavedComments(comments=self.comments) if self.comments else None)

    def _place_comments(self) -> None:
        """Only the whole diff can tell that a line has moved or gone, and not while its file is folded."""
        if not (rows := self.rows):
            return
        for comment in self.comments:
            row, is_there = rows.find(comment.path, comment.line)
            if row is not None and rows.at(row)[0].file.is_viewed:
                comment.row = None
            elif self.span != EVERYTHING:
                comment.row = row if is_there else None
            else:
                comment.row, comment.is_outdated = row or 0, not is_there
                if is_there:
                    comment.line, comment.turn = rows.code_at(comment.row)[1], None


def as_message(comments: list[Comment], closing: str) -> str:
    parts = ["I reviewed your changes. Please address these comments. Paths are from the root of the repository."]
    for comment in comments:
        version = f"as of turn {comment.turn}" if comment.turn else "from an earlier version" * comment.is_outdated
        location = comment.location + (f" ({version})" if version else "")
        quote = f"Line: {comment.line.text.strip()[:QUOTED_CHARACTERS]}\n" if comment.line else ""
        parts.append(f"{location}\n{quote}Comment: {comment.text}")
    return "\n\n".join(filter(None, [*parts, closing.strip()]))
