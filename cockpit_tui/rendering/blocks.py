"""The basic kinds of block, and the splitting of long text into pieces that are quick to lay out.

A split depends only on the text before it, so text that is still growing keeps its earlier pieces in the cache.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from cockpit_tui.rendering.painter import EMPTY_LINE, Block, Painter, Part, styled

MIN_PIECE_CHARACTERS = 800
MAX_PIECE_CHARACTERS = 4000

_FENCE = re.compile(r"\n *(?P<fence>`{3,}|~{3,})(?P<info>[^`\n]*)(?=\n)")
_WRAPPED = ("↳ ", "muted")
_TABLE_HEAD = re.compile(r"^\|.*\n\|[ :|-]+\n", re.MULTILINE)
_PARAGRAPH_END = re.compile(r"\n\n\S")


def split_lines(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_PIECE_CHARACTERS:
        end, following = _forced_cut(text, start)
        yield text[start:end]
        start = following
    yield text[start:]


def split_markdown(text: str) -> Iterator[tuple[str, str | None]]:
    """Cut between paragraphs where possible. A piece that follows a blank line starts with one.

    Each piece comes with its `_gap_at`.
    """
    fences, start = _Fences(text), 0
    while True:
        ends = (
            found.start()
            for found in _PARAGRAPH_END.finditer(text, start + MIN_PIECE_CHARACTERS, start + MAX_PIECE_CHARACTERS)
        )
        if end := next((end for end in ends if not fences.open_at(end)), None):
            following = end + 1
        elif len(text) - start > MAX_PIECE_CHARACTERS:
            end, following = _forced_cut(text, start)
        else:
            break
        yield (fences.open_at(start) or _table_head(text, start)) + text[start:end], _gap_at(text, start)
        start = following
    yield (fences.open_at(start) or _table_head(text, start)) + text[start:], _gap_at(text, start)


class _Fences:
    """Where a text's code blocks begin and end."""

    def __init__(self, text: str) -> None:
        self._positions, self._openings = [0], [""]
        fence = ""
        for line in _FENCE.finditer("\n" + text):
            if fence and (not line["fence"].startswith(fence) or line["info"].strip()):
                continue
            fence = "" if fence else line["fence"]
            self._positions.append(line.end() - 1)
            self._openings.append(fence and f"{fence}{line['info'][:40]}\n")

    def open_at(self, position: int) -> str:
        """The line that opened the block around `position`; empty outside any."""
        return self._openings[bisect(self._positions, position) - 1]


def _table_head(text: str, cut: int) -> str:
    """The header of the table that a cut runs through, so that its further rows are a table too."""
    is_row = text.endswith("|\n", 0, cut) and text.startswith("|", cut)
    head = is_row and _TABLE_HEAD.search(text, text.rfind("\n\n", 0, cut) + 1, cut)
    return head[0] if head else ""


def _forced_cut(text: str, start: int) -> tuple[int, int]:
    """Where a piece ends, and where the next one starts."""
    limit = start + MAX_PIECE_CHARACTERS
    if (line_end := text.rfind("\n", start + 1, limit)) > 0:
        return line_end, line_end + 1
    word_end = text.rfind(" ", start + MIN_PIECE_CHARACTERS, limit) + 1 or limit
    return word_end, word_end


def _gap_at(text: str, cut: int) -> str | None:
    """The spaces around a cut in the middle of a line. None at the start of a line."""
    if cut == 0 or text[cut - 1] == "\n":
        return None
    before, after = text[max(cut - MAX_PIECE_CHARACTERS, 0) : cut], text[cut : cut + MAX_PIECE_CHARACTERS]
    return " " * (len(before + after) - len(before.rstrip(" ") + after.lstrip(" ")))


def _pieces(text: str) -> Iterator[tuple[str, str | None]]:
    """`split_lines`, with the `_gap_at` the start of each piece."""
    start = 0
    for piece in split_lines(text):
        yield piece, _gap_at(text, start)
        start += len(piece)
        start += text.startswith("\n", start)


@dataclass(frozen=True)
class Continued:
    """A block whose first line is the rest of the last line above it."""

    block: Block
    gap: str

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return self.block.paint(painter, width)


def continuing(block: Block, gap: str | None) -> Block:
    return block if gap is None else Continued(block, gap)


@dataclass(frozen=True)
class Line:
    """One line, however narrow the pane."""

    parts: tuple[Part, ...] = ()
    right: tuple[Part, ...] = ()

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return [painter.line(styled(*self.parts), width, styled(*self.right))]


@dataclass(frozen=True)
class Flow:
    """Short phrases side by side, on as many lines as it takes to keep each whole."""

    phrases: tuple[tuple[Part, ...], ...]

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        lines: list[Text] = []
        for phrase in (styled(*parts) for parts in self.phrases):
            if lines and (longer := lines[-1] + "   " + phrase).cell_len <= width:
                lines[-1] = longer
            else:
                lines.append(phrase)
        return [painter.line(line, width) for line in lines]


@dataclass(frozen=True)
class Space:
    lines: int

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return [EMPTY_LINE] * self.lines


NOTHING, GAP = Space(0), Space(1)


@dataclass(frozen=True)
class Rule:
    title: str
    style: str = "muted"

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        title = styled((self.title, self.style))
        *lines, last = painter.wrap_indented(styled(("── ", "line")), Text("   "), title, width)
        rest = styled(" ", ("─" * (width - last.cell_length - 1), "line"))
        return [*lines, Strip.join([last, painter.line(rest, width)]).crop(0, width)]


@dataclass(frozen=True)
class WrappedText:
    """Wrapped text beside a margin."""

    text: str
    style: str = ""
    lead: Part = ""  # the margin of the first line
    margin: Part = ""
    background: str = ""

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        lines = painter.wrap_indented(styled(self.lead), styled(self.margin), styled((self.text, self.style)), width)
        return [painter.fill(line, width, self.background) for line in lines] if self.background else lines


@dataclass(frozen=True)
class Code:
    """Highlighted text in which a line that was only wrapped cannot be taken for a new one."""

    text: str
    language: str
    lead: Part = "  "

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        lines = []
        for index, source in enumerate(painter.highlight(self.text, self.language).split("\n", allow_blank=True)):
            lines += painter.wrap_indented(Text("  ") if index else styled(self.lead), styled(_WRAPPED), source, width)
        return [painter.fill(line, width, "code") for line in lines]


def text_blocks(text: str, style: str = "", lead: Part = "", margin: Part = "", background: str = "") -> list[Block]:
    return [
        continuing(WrappedText(piece, style, margin if index else lead, margin, background), gap)
        for index, (piece, gap) in enumerate(_pieces(text))
    ]


def code(text: str, language: str, lead: Part = "  ") -> list[Block]:
    return [
        Code(piece, language, "  " if index else lead)
        if gap is None
        else Continued(Code(piece, language, _WRAPPED), gap)
        for index, (piece, gap) in enumerate(_pieces(text))
    ]


@dataclass(frozen=True)
class Indented:
    block: Block
    margin: Part = ("│ ", "line")

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        margin = painter.line(styled(self.margin), width)
        return [Strip.join([margin, line]) for line in self.block.paint(painter, width - margin.cell_length)]
