"""Draw HTML as readable text. Nothing is fetched, and no script runs."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import PurePath

from rich import box
from rich.table import Table
from textual.strip import Strip

from cockpit_server.protocol.showing import ACTION_ATTRIBUTE, PageParser
from cockpit_tui.rendering.blocks import GAP, MAX_PIECE_CHARACTERS, Line, code, split_lines
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.painter import Block, Painter, Part, styled
from cockpit_tui.rendering.tables import FittedTable

# A block is painted whole, so each is kept small.
MAX_INDENT_DEPTH = 8
TABLE_ROWS = 100
TABLE_COLUMNS = 20
MAX_TAG_DEPTH = 200

Words = tuple[tuple[str, str], ...]  # each with the name of its style

_HEADINGS = {f"h{level}": f"markdown.h{level}" for level in range(1, 7)}
_STYLES = {
    **_HEADINGS,
    **dict.fromkeys(("b", "strong", "th", "dt", "summary", "legend", "caption"), "strong"),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), "markdown.code"),
    "i": "italic",
    "em": "italic",
    "s": "strike",
    "del": "strike",
    "small": "muted",
    "a": "markdown.link",
}
_SPACED = {*_HEADINGS, "p", "blockquote", "pre", "table", "form", "figure", "details", "dl", "hr", "section", "footer"}
_LINES = {
    *_SPACED,
    "div",
    "br",
    "ul",
    "ol",
    "li",
    "dt",
    "dd",
    "summary",
    "legend",
    "header",
    "nav",
    "article",
    "caption",
}
_EMPTY = {"br", "hr", "img", "input", "meta", "link", "base", "col", "source", "area", "embed", "track", "wbr"}
_UNSEEN = {"script", "style", "title", "template", "svg", "canvas", "iframe"}
_SPACES = re.compile(r"\s+")


@dataclass(frozen=True)
class Paragraph:
    words: Words
    lead: Part
    margin: Part

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return painter.wrap_indented(styled(self.lead), styled(self.margin), styled(*self.words), width)


@dataclass(frozen=True)
class Grid:
    rows: tuple[tuple[Words, ...], ...]
    has_header: bool

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        table = Table(box=box.SIMPLE_HEAD, show_header=self.has_header, show_edge=False, border_style="line")
        table.pad_edge, table.header_style = False, ""
        for index in range(max(map(len, self.rows))):
            table.add_column(styled(*self.rows[0][index]) if index < len(self.rows[0]) else "")
        for row in self.rows[self.has_header :]:
            table.add_row(*(styled(*cell) for cell in row))
        return painter.wrap(FittedTable(table), width)


def page_blocks(html: str, actions: Collection[str] = ()) -> list[Block]:
    return _HtmlRenderer(html, actions).blocks


def file_blocks(path: str, text: str) -> list[Block]:
    suffix = PurePath(path).suffix.lower().removeprefix(".")
    if suffix in ("html", "htm"):
        return page_blocks(text)
    return markdown_blocks(text) if suffix in ("md", "markdown") else code(text.rstrip("\r\n"), suffix)


@dataclass
class _Element:
    tag: str
    style: str
    is_unseen: bool
    margin: str
    after: tuple[str, str] = ("", "")  # what follows its content
    items: int = 0


class _HtmlRenderer(PageParser):
    def __init__(self, html: str, actions: Collection[str]) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._actions = actions
        self._open = [_Element("", "", False, "")]
        self._depths = Counter[str]()
        self._words: list[tuple[str, str]] = []
        self._length = 0
        self._bullet = ""
        self._rows: list[list[Words]] = []
        self._has_header = False
        self.read(html)
        while len(self._open) > 1:
            self._close()
        self._end_line()
        if self.blocks[-1:] == [GAP]:
            self.blocks.pop()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self._close_unended(tag)
        parent = self._open[-1]
        is_unseen = parent.is_unseen or tag in _UNSEEN or "hidden" in given or given.get("type") == "hidden"
        element = _Element(tag, _STYLES.get(tag, parent.style), is_unseen, parent.margin)
        if not is_unseen:
            self._break_at(tag)
            self._begin(element, given)
        self._open.append(element)
        self._depths[tag] += 1
        if tag in _EMPTY or len(self._open) > MAX_TAG_DEPTH:
            self._close()

    def handle_endtag(self, tag: str) -> None:
        if self._depths[tag]:
            while self._close() != tag:
                pass

    def handle_data(self, data: str) -> None:
        if not self._open[-1].is_unseen:
            self._write(data, self._open[-1].style)

    def _close_unended(self, tag: str) -> None:
        """HTML allows these elements to end where the next one begins."""
        ended = {"li": ("li",), "td": ("td", "th"), "th": ("td", "th"), "tr": ("tr",), "option": ("option",)}.get(tag)
        inner = takewhile(lambda element: element.tag not in ("ul", "ol", "table"), reversed(self._open))
        if unended := ended and next((element.tag for element in inner if element.tag in ended), None):
            self.handle_endtag(unended)
        elif tag in _SPACED and self._open[-1].tag == "p":
            self._close()

    def _begin(self, element: _Element, given: dict[str, str]) -> None:
        tag, parent = element.tag, self._open[-1]
        is_action = given.get(ACTION_ATTRIBUTE, "").strip() in self._actions
        if is_action or tag in ("button", "select", "textarea") or given.get("type") in ("submit", "button"):
            element.style = "key" if is_action else "muted"
            element.after = (" ] ", element.style)
            self._write(f" [ {given.get('value', '') if tag == 'input' else ''}", element.style)
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            self._write("[x] " if "checked" in given else "[ ] ", "muted")
        elif tag == "input":
            self._write(f" [ {given.get('value') or given.get('placeholder') or '…'} ] ", "muted")
        elif tag == "a" and not given.get("href", "#").startswith("#"):
            element.after = (f" ({given['href'][:MAX_PIECE_CHARACTERS]})", "muted")
        if tag == "img":
            self._write(f"▣ {given.get('alt') or 'image'} ", "muted")
        elif tag == "option":
            element.after = (" ", "")
        elif tag == "hr":
            self.blocks.append(Line((("───", "line"),)))
        elif tag in ("tr", "td", "th") and self._depths["table"] == 1:
            if tag == "tr" or not self._rows:
                self._rows.append([])
            if tag != "tr" and len(self._rows) == 1:
                self._has_header = tag == "th"
        elif tag in ("li", "blockquote", "dd") and not self._is_in_cell:
            parent.items += tag == "li"
            self._bullet = (f"{parent.items}. " if parent.tag == "ol" else "• ") if tag == "li" else ""
            if self._depths["li"] + self._depths["blockquote"] + self._depths["dd"] < MAX_INDENT_DEPTH:
                element.margin += "│ " if tag == "blockquote" else " " * (len(self._bullet) or 2)

    def _close(self) -> str:
        element = self._open[-1]
        is_own_table = self._depths["table"] == 1
        if not element.is_unseen:
            self._write(*element.after)
            if element.tag in ("td", "th") and is_own_table and self._rows:
                self._end_cell()
            elif element.tag == "table" and is_own_table:
                self._end_table()
            self._break_at(element.tag)
        self._depths[self._open.pop().tag] -= 1
        return element.tag

    @property
    def _is_in_cell(self) -> bool:
        return bool(self._rows and self._depths["td"] + self._depths["th"])

    def _break_at(self, tag: str) -> None:
        if self._is_in_cell:
            self._write(" " * (tag in _LINES or tag in ("td", "th")), "")
        elif tag in _LINES:
            self._end_line()
            is_spaced = tag in _SPACED or tag in ("ul", "ol")
            if is_spaced and not self._depths["li"] and self.blocks[-1:] not in ([], [GAP]):
                self.blocks.append(GAP)

    def _write(self, text: str, style: str) -> None:
        is_code = self._depths["pre"] and not self._is_in_cell
        if not is_code:
            text = _SPACES.sub(" ", text)
            text = text.lstrip() if not self._words or self._words[-1][0].endswith(" ") else text
        for piece in filter(None, [text] if is_code else split_lines(text)):
            if self._length > MAX_PIECE_CHARACTERS and not is_code and not self._is_in_cell:
                self._end_line()
            self._words.append((piece, style))
            self._length += len(piece)

    def _take_words(self) -> Words:
        words, self._words, self._length = self._words, [], 0
        return (*words[:-1], (words[-1][0].rstrip(), words[-1][1])) if words else ()

    def _end_line(self) -> None:
        if not (words := self._take_words()):
            return
        margin = self._open[-1].margin
        if self._depths["pre"]:
            self.blocks += code("".join(text for text, _ in words).strip("\r\n"), "")
        else:
            lead = margin[: len(margin) - len(self._bullet)] + self._bullet
            self.blocks.append(Paragraph(words, (lead, "accent"), (margin, "accent")))
        self._bullet = ""

    def _end_cell(self) -> None:
        if len(self._rows[-1]) == TABLE_COLUMNS:
            self._rows.append([])
        self._rows[-1].append(self._take_words())

    def _end_table(self) -> None:
        rows = [tuple(row) for row in self._rows if row]
        header, body = rows[: self._has_header], rows[self._has_header :]
        self._rows, self._has_header = [], False
        longest = max((sum(len(text) for cell in row for text, _ in cell) for row in rows), default=0)
        # A table this large is a page layout, and its cells read better one below the other.
        if longest > MAX_PIECE_CHARACTERS:
            for cell in chain.from_iterable(rows):
                for text, style in cell:
                    self._write(text, style)
                self._end_line()
            return
        step = min(TABLE_ROWS, 2 * MAX_PIECE_CHARACTERS // max(longest, 1))
        for first in range(0, len(body) or len(header), step):
            self.blocks.append(Grid((*header, *body[first : first + step]), bool(header)))
