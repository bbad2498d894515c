"""Draw Markdown without hiding anything: HTML and link definitions appear as typed, and a link shows its address."""

from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.padding import Padding
from rich.table import Table
from textual.strip import Strip

from cockpit_tui.rendering.blocks import continuing, split_markdown
from cockpit_tui.rendering.painter import EMPTY_LINE, Block, Painter, styled, width_safe
from cockpit_tui.rendering.tables import FittedTable

MAX_DEPTH = 8  # the parser ignores what is nested much deeper
MARGIN_COLUMNS = 4

_PARSER, _WITHOUT_TABLES = (
    MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", *more]).disable(["reference", "image"])
    for more in (["table"], [])
)
_EMPTY = Markdown("", hyperlinks=False)


@dataclass(frozen=True)
class MarkdownBlock:
    source: str

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        document = _Document(width_safe(self.source), painter)
        lines = painter.wrap(document if _fits(document.parsed, width) else styled(self.source.lstrip("\n")), width)
        while lines and not lines[0].text:  # Rich puts an empty line before a leading list or table
            del lines[0]
        return [EMPTY_LINE, *lines] if self.source.startswith("\n") else lines


def markdown_blocks(source: str) -> list[Block]:
    return [continuing(MarkdownBlock(piece), gap) for piece, gap in split_markdown(source.strip("\n"))]


def code_in(source: str) -> list[str]:
    """The text of each code block, without the line break at its end, which would make a shell run it."""
    return [
        token.content.removesuffix("\n") for token in _PARSER.parse(source) if token.type in ("fence", "code_block")
    ]


def strip_markdown(line: str) -> str:
    """The words of one line, without the marks that style them."""
    spans = (span for token in _PARSER.parse(line) for span in token.children or ())
    return "".join(span.content for span in spans) or line


def _fits(tokens: list[Token], width: int) -> bool:
    """Whether the margins of nested lists and quotes leave room for their text, which would otherwise be dropped."""
    depth = max(accumulate((token.nesting for token in tokens if token.tag in ("li", "blockquote")), initial=0))
    return depth <= MAX_DEPTH and (depth + 1) * MARGIN_COLUMNS <= width


def _drops_cells(tokens: list[Token], source: str) -> bool:
    """Whether a row has more cells than its table's header, as with a `|` in a command. Markdown leaves those out."""
    lines, columns = source.split("\n"), 0
    for token in tokens:
        if token.type in ("table_open", "th_open"):
            columns = columns + 1 if token.type == "th_open" else 0
        row = lines[token.map[0]].strip("> ").strip("|") if token.type == "tr_open" and token.map else ""
        if 0 < columns < len(escapedSplit(row)):
            return True
    return False


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _CodeBlock(CodeBlock):
    painter: Painter

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> "_CodeBlock":
        assert isinstance(markdown, _Document)
        block = cls(token.info.partition(" ")[0], markdown.code_theme)
        block.painter = markdown.painter
        return block

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(self.painter.highlight(self.text.plain.rstrip(), self.lexer_name), (0, 1), style="code")


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            yield FittedTable(part) if isinstance(part, Table) else part


class _Document(Markdown):
    elements = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _CodeBlock,
        "code_block": _CodeBlock,
        "table_open": _Table,
    }

    def __init__(self, source: str, painter: Painter) -> None:
        vars(self).update(vars(_EMPTY))  # Rich's own constructor builds a parser each time
        self.painter = painter
        self.parsed = _PARSER.parse(source)
        if _drops_cells(self.parsed, source):
            self.parsed = _WITHOUT_TABLES.parse(source)
        # Agents write as in a chat, where a line break is meant to be kept.
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"
