"""Lay text out as lines of cells. Everything that the app draws passes through here, which removes control codes."""

import re
from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from string import ascii_uppercase
from typing import Protocol

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.text import plain
from cockpit_tui.rendering.theme import THEMES, Colors, NoColors

# Terminals disagree on the width of joiners, fillers, variation selectors, skin tones and soft hyphens.
_AMBIGUOUS_WIDTH = re.compile("[\u00ad\u200d\u3164\ufe0e\ufe0f\uffa0\U0001f3fb-\U0001f3ff]")
# They also disagree on line separators, and on the letters of which flags are made.
_REPLACEMENTS = {0x2028: " ", 0x2029: " "} | {0x1F1E6 + index: letter for index, letter in enumerate(ascii_uppercase)}
CACHED_BLOCKS = 600
Part = str | tuple[str, str]  # text, or text and the name of its style
EMPTY_LINE = Strip([])


def width_safe(text: str) -> str:
    """Remove control codes, and characters whose width terminals disagree on, so that columns stay aligned.

    A joined emoji appears as its parts, and a flag as its country's letters.
    """
    text = plain(text)
    return text if text.isascii() else _AMBIGUOUS_WIDTH.sub("", text).translate(_REPLACEMENTS)


class Block(Hashable, Protocol):
    """A piece of a document. Its value fully determines how it looks, so its lines can be cached."""

    def paint(self, painter: "Painter", width: int) -> list[Strip]: ...


def styled(*parts: Part) -> Text:
    return Text.assemble(
        *(width_safe(part) if isinstance(part, str) else (width_safe(part[0]), part[1]) for part in parts)
    )


@lru_cache(512)
def tag(name: str, value: str | int) -> Style:
    return Style.from_meta({name: value})


class Painter:
    def __init__(self, colors: Colors) -> None:
        self._console = Console(theme=colors.for_text(), markup=False, emoji=False, highlight=False)
        self._code_theme = colors.for_code()
        self.palette = colors.for_terminal()
        self.has_colors = not isinstance(colors, NoColors)
        self.block = lru_cache(CACHED_BLOCKS)(self._block)

    def style(self, name: str) -> Style:
        return self._console.get_style(name or "none")

    def line(self, text: Text, width: int, right: Text | None = None) -> Strip:
        """One line, cut with an ellipsis if need be. `right` goes flush right, and is kept whole."""
        line = Text(" ").join(text.split("\n"))
        line.expand_tabs(4)
        room = width - right.cell_len - 1 if right else width
        line.truncate(max(room, 1), overflow="ellipsis", pad=bool(right))
        return _strip((Text.assemble(line, " ", right) if right else line).render(self._console))

    def rule(self, width: int) -> Strip:
        return self.line(styled(("─" * width, "line")), width)

    def wrap(self, renderable: RenderableType, width: int) -> list[Strip]:
        options = self._console.options.update(width=max(width, 2), overflow="fold", no_wrap=False)
        return [_strip(line) for line in self._console.render_lines(renderable, options, pad=False)]

    def wrap_indented(self, first: Text, rest: Text, body: RenderableType, width: int) -> list[Strip]:
        """Wrap `body` beside a margin, which is `first` on its first line and `rest` on the others."""
        lines = self.wrap(body, width - first.cell_len) or [EMPTY_LINE]
        lead, margin = self.line(first, width), self.line(rest, width)
        return [Strip.join([margin if index else lead, line]) for index, line in enumerate(lines)]

    def fill(self, line: Strip, width: int, style: str) -> Strip:
        return line.adjust_cell_length(width).apply_style(self.style(style))

    def tagged(self, line: Strip, width: int, name: str, value: str | int) -> Strip:
        """Tag a line, so that a click on it finds `name` and `value` in `click.style.meta`."""
        return line.adjust_cell_length(width).apply_style(tag(name, value))

    def with_more_below(self, line: Strip, width: int) -> Strip:
        """Mark the last line of a view that is scrolled back."""
        mark = self.line(styled((" ↓ more ", "badge")), width)
        return Strip.join([line.adjust_cell_length(width - mark.cell_length), mark])

    def highlight(self, code: str, language: str) -> Text:
        code = width_safe(code)
        text = Syntax(code, language or "text", theme=self._code_theme, word_wrap=True).highlight(code + "\n")
        text.remove_suffix("\n")
        text.justify = None
        return text

    def _block(self, block: Block, width: int) -> list[Strip]:
        return block.paint(self, width)


@cache
def painter_for(theme: str) -> Painter:
    return Painter(THEMES[theme])


def _strip(segments: Iterable[Segment]) -> Strip:
    # Markdown can spell a control code as an entity, so control codes are removed once more after layout.
    return Strip([Segment(width_safe(segment.text).replace("\n", " "), segment.style) for segment in segments])
