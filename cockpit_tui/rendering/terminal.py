"""Draw a frame of a task's terminal.

A program picks its colours without knowing the theme, so text with too little contrast is lightened or darkened.
"""

from functools import lru_cache
from operator import attrgetter

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.strip import Strip

from cockpit_server.protocol.terminal import Color as ScreenColor
from cockpit_server.protocol.terminal import Frame
from cockpit_tui.rendering.painter import width_safe

MIN_CONTRAST = 3.0
STEPS = 10

_BLACK, _WHITE = ColorTriplet(0, 0, 0), ColorTriplet(255, 255, 255)
_SHAPES = "".join(map(chr, range(0x2580, 0x25A0))) + " "  # block characters, which draw pictures
_CURSOR = Style(reverse=True)
_LOOK = attrgetter("text", "foreground", "background", "attributes")
_CACHED_LINES = 256  # a line that has only scrolled is not laid out again


def contrast(one: ColorTriplet, other: ColorTriplet) -> float:
    """The contrast ratio as WCAG defines it, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def readable(line: Strip, palette: TerminalTheme) -> Strip:
    return Strip(
        [Segment(text, style and _resolved(style, palette, bool(text.strip(_SHAPES)))) for text, style, _ in line]
    )


@lru_cache(1024)
def _resolved(style: Style, palette: TerminalTheme, is_text: bool) -> Style:
    behind = style.bgcolor.get_truecolor(palette, foreground=False) if style.bgcolor else palette.background_color
    wanted = style.color.get_truecolor(palette) if style.color else palette.foreground_color
    farthest = max(_BLACK, _WHITE, key=lambda end: contrast(end, behind))
    shades = (blend_rgb(wanted, farthest, step / STEPS) for step in range(STEPS + 1))
    shade = next(shade for shade in shades if not is_text or contrast(shade, behind) >= MIN_CONTRAST)
    return style + Style.from_color(Color.from_triplet(shade), Color.from_triplet(behind))


def _luminance(color: ColorTriplet) -> float:
    linear = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in color.normalized)
    return float(sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True)))


def frame_lines(frame: Frame, *, with_cursor: bool, palette: TerminalTheme | None = None) -> list[Strip]:
    """If a palette is given, text that would be unreadable in it is adjusted."""
    lines = [_line(tuple(map(_LOOK, spans)), palette) for spans in frame.lines]
    if with_cursor and frame.cursor and frame.cursor[1] < len(lines):
        column, row = frame.cursor
        line = lines[row].extend_cell_length(column + 1)
        cell = line.crop(column, column + 1).apply_style(_CURSOR)
        lines[row] = Strip.join([line.crop(0, column), cell, line.crop(column + 1)])
    return lines


@lru_cache(_CACHED_LINES)
def _line(spans: tuple[tuple[str, ScreenColor, ScreenColor, str], ...], palette: TerminalTheme | None) -> Strip:
    line = Strip([Segment(width_safe(text), _style(*look)) for text, *look in spans])
    return readable(line, palette) if palette else line


@lru_cache(1024)
def _style(foreground: ScreenColor, background: ScreenColor, attributes: str) -> Style:
    return Style(color=_color(foreground), bgcolor=_color(background)) + Style.parse(attributes or "none")


def _color(color: ScreenColor) -> str | None:
    return f"color({color})" if isinstance(color, int) else color
