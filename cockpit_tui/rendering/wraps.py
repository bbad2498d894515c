"""Tell a line that was only wrapped from a new one, so that copied text has no line breaks but its own.

This compares a block with the same block at a width where nothing wraps, so drawing pays nothing for it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from rich.cells import cell_len

from cockpit_tui.rendering.blocks import MAX_PIECE_CHARACTERS, Continued, Indented
from cockpit_tui.rendering.painter import Block, Painter

_UNWRAPPED_WIDTH = 3 * MAX_PIECE_CHARACTERS  # with room for wide characters and margins
_MARGIN_CHARACTERS = " │▌↳"


class Wrap(NamedTuple):
    """How a line continues the one above it."""

    margin: int  # the columns before its text
    gap: str  # the spaces at which the text was broken


Wraps = Iterable[tuple[int, Wrap]]  # each with the number of its line on screen


def wraps_of(block: Block, painter: Painter, width: int) -> dict[int, Wrap]:
    """By the number of the line within the block."""
    whole_lines = [line.text.rstrip() for line in block.paint(painter, _UNWRAPPED_WIDTH)]
    wraps, rest, inner = {}, "", block.block if isinstance(block, Indented) else block
    for number, line in enumerate(strip.text.rstrip() for strip in painter.block(block, width)):
        if not line:
            continue
        if number == 0 and isinstance(inner, Continued):
            wraps[0] = Wrap(len(line) - len(line.lstrip(_MARGIN_CHARACTERS)), inner.gap)
        if (start := _start_of(rest.lstrip(), line)) is not None:
            wraps[number] = Wrap(cell_len(line[:start]), rest.removesuffix(rest.lstrip()))
            rest = rest.lstrip().removeprefix(line[start:])
        elif (found := next((at for at, whole in enumerate(whole_lines) if whole.startswith(line)), None)) is not None:
            rest = whole_lines[found].removeprefix(line)
            del whole_lines[: found + 1]
    return wraps


def _start_of(text: str, line: str) -> int | None:
    """Where `line` goes on with `text`, if only a margin comes before that."""
    widest_margin = min(len(line) - len(line.lstrip(_MARGIN_CHARACTERS)), len(line) - 1)
    return next((start for start in range(widest_margin + 1) if text.startswith(line[start:])), None)
