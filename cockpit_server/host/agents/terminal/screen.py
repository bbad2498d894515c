"""A task's emulated terminal. No other module knows which emulator draws it."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from pyghostty import Terminal, ffi, lib
from pyghostty.core import init_sized, read_buf

from cockpit_server.protocol import limits
from cockpit_server.protocol.terminal import Color, DefaultColors, Frame, Span, Wheel
from cockpit_server.protocol.text import plain

# The emulator drops old lines a page at a time, so it is given room for one page more than is shown.
_PAGE_LINES = 1_000
_APPLICATION_CURSOR, _SGR_MOUSE, _ALTERNATE_SCROLL, _BRACKETED_PASTE = 1, 1006, 1007, 2004
# Cancel a half-written sequence; then keys, mouse, focus, paste, wrapping, cursor, margins, style and title.
_RESET_MODES = (
    b"\x18\x1b[?1;1000;1002;1003;1004;1006;2004;2026l\x1b>\x1b[?7;25h\x1b[4l\x1b7\x1b[r\x1b8\x1b(B\x1b[0m\x1b]2;\x07"
)
# Clients send keys the classic way, so a program must not learn that the emulator knows a newer one.
_KITTY_KEYBOARD_REPLY = re.compile(rb"\x1b\[\?\d+u")
_SHOWS_ON_BLANKS = re.compile(r"\x1b\[[479]")  # backgrounds, underlines, reverse and strike
_ATTRIBUTES = {
    "bold": "bold",
    "faint": "dim",
    "italic": "italic",
    "underline": "underline",
    "inverse": "reverse",
    "strikethrough": "strike",
}


class Program(Protocol):
    """What runs on a screen."""

    @property
    def is_attended(self) -> bool:
        """Whether somebody has just typed into it."""

    def reply(self, data: bytes) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...


class _Style(NamedTuple):
    foreground: Color = None
    background: Color = None
    attributes: str = ""
    hidden: bool = False


class _Cell(NamedTuple):
    text: str  # empty for the second half of a wide character
    has_marks: bool
    style_id: int
    fill: Color  # the background of an erased cell, which has no style


_PLAIN = _Style()


class Screen:
    def __init__(self, on_change: Callable[[], None], columns: int = 120, rows: int = 32) -> None:
        self.columns = columns
        self.rows = rows
        self._on_change = on_change
        self._program: Program | None = None
        self._last_rows: dict[str, list[Span]] = {}  # of the latest frame, by the output that would draw each
        self._terminal = Terminal(
            columns, rows, scrollback=limits.SCROLLBACK_LINES + _PAGE_LINES, fg=(229, 229, 229), bg=(0, 0, 0)
        )
        # A default limit in bytes would keep only a few hundred lines.
        lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES, ffi.NULL)
        self._terminal.on_reply(self._reply)

    def attach(self, program: Program) -> None:
        """Give the screen to a new program, which starts below what earlier ones left."""
        self._program = None
        self._terminal.feed(_RESET_MODES)
        if self.is_alternate:
            last_view = self._format(lib.GHOSTTY_FORMATTER_FORMAT_VT)
            self._terminal.feed(f"\x1b[?1049l{last_view}\x1b[0m")
        if used := self._used_rows():
            self._terminal.feed(f"\x1b[{used}H\r\n")
        self._program = program
        self._on_change()

    def detach(self, program: Program) -> None:
        if self._program is program:
            self._program = None

    def feed(self, data: bytes) -> None:
        self._terminal.feed(data)
        self._on_change()

    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != (self.columns, self.rows):
            self.columns, self.rows = columns, rows
            self._terminal.resize(columns, rows)
            if self._program:
                self._program.resize(columns, rows)
        self._on_change()

    def set_colors(self, colors: DefaultColors) -> None:
        for option, color in (
            (lib.GHOSTTY_TERMINAL_OPT_COLOR_FOREGROUND, colors.foreground),
            (lib.GHOSTTY_TERMINAL_OPT_COLOR_BACKGROUND, colors.background),
        ):
            lib.ghostty_terminal_set(self._handle, option, ffi.new("GhosttyColorRgb*", list(bytes.fromhex(color[1:]))))

    def close(self) -> None:
        self._program = None
        self._terminal.close()

    @property
    def cursor(self) -> tuple[int, int]:
        """Column and row, also while it is hidden."""
        column, row = self._terminal.cursor
        return column, row

    @property
    def is_attended(self) -> bool:
        return self._program is not None and self._program.is_attended

    @property
    def shows_cursor(self) -> bool:
        return bool(self._terminal.get("cursor_visible", "bool"))

    @property
    def is_alternate(self) -> bool:
        """Whether a full-screen program has set the ordinary screen aside."""
        return bool(self._terminal.get("active_screen", "int") == lib.GHOSTTY_TERMINAL_SCREEN_ALTERNATE)

    @property
    def brackets_pastes(self) -> bool:
        return bool(self._terminal.mode(_BRACKETED_PASTE))

    @property
    def title(self) -> str:
        title = ffi.new("GhosttyString*")
        lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_TITLE, title)
        return bytes(ffi.buffer(title.ptr, title.len)).decode(errors="replace") if title.len else ""

    def lines(self) -> list[str]:
        """Each row of the live screen, without trailing spaces."""
        lines = [line.rstrip() for line in self._terminal.text().split("\n")]
        return lines + [""] * (self.rows - len(lines))

    def text(self, max_lines: int) -> str:
        """The last lines, with wrapped lines joined again."""
        total, rows = self._scrollback() + self.rows, max_lines + self.rows
        while True:
            first_row = max(total - rows, 0)
            lines = self._format(lib.GHOSTTY_FORMATTER_FORMAT_PLAIN, range(first_row, total)).rstrip().split("\n")
            if first_row == 0 or len(lines) > max_lines:
                return plain("\n".join(line.rstrip() for line in lines[max(len(lines) - max_lines, 0) :]))
            rows *= 4

    def frame(self, lines_back: int = 0) -> Frame:
        above = self._scrollback()
        scrollback = min(above, limits.SCROLLBACK_LINES)
        lines_back = max(0, min(lines_back, scrollback))
        column, row = self.cursor
        first = above - lines_back
        lines = self._rows_from(first)
        return Frame(
            columns=self.columns,
            lines=lines,
            cursor=(column, row + lines_back) if self.shows_cursor and row + lines_back < self.rows else None,
            scrollback=scrollback,
            application_cursor=self._terminal.mode(_APPLICATION_CURSOR),
            wrapped=[index for index, spans in enumerate(lines) if spans and self._is_wrapped(first + index)],
            wheel=self._wheel(),
        )

    def dump(self) -> bytes:
        """Output that draws this again, scrollback included, on a new screen of the same size."""
        parts = [self._format(lib.GHOSTTY_FORMATTER_FORMAT_VT), "\x1b[0m", "\r\n" * self._blank_rows_at_end()]
        if self.is_alternate and self._terminal.get("vt_ground", "bool"):
            # Mode 47 swaps the two screens and clears neither.
            self._terminal.feed("\x1b[?47l")
            parts.insert(0, self._format(lib.GHOSTTY_FORMATTER_FORMAT_VT) + "\x1b[0m\r\n")
            self._terminal.feed("\x1b[?47h")
        column, row = self.cursor
        return "".join([*parts, f"\x1b[{row + 1};{column + 1}H"]).encode()

    @property
    def _handle(self) -> Any:
        return self._terminal._t[0]

    def _reply(self, data: bytes) -> None:
        if self._program and not _KITTY_KEYBOARD_REPLY.fullmatch(data):
            self._program.reply(data)

    def _wheel(self) -> Wheel | None:
        if self._program is None:
            return None
        if self._terminal.get("mouse_tracking", "bool"):
            return "sgr" if self._terminal.mode(_SGR_MOUSE) else "x10"
        return "arrows" if self.is_alternate and self._terminal.mode(_ALTERNATE_SCROLL) else None

    def _is_wrapped(self, row: int) -> bool:
        raw, is_wrapped = ffi.new("GhosttyRow*"), ffi.new("bool*")
        lib.ghostty_grid_ref_row(self._terminal.ref(0, row, "screen"), raw)
        lib.ghostty_row_get(raw[0], lib.GHOSTTY_ROW_DATA_WRAP, is_wrapped)
        return bool(is_wrapped[0])

    def _scrollback(self) -> int:
        return int(self._terminal.get("scrollback_rows", "size_t"))

    def _used_rows(self) -> int:
        text = self._terminal.text()
        return text.count("\n") + 1 if text else 0

    def _blank_rows_at_end(self) -> int:
        return self.rows - (self._used_rows() or (0 if self._scrollback() else 1))

    def _format(self, kind: int, rows: range | None = None, unwrap: bool = True) -> str:
        rows = rows or range(self._scrollback() + self.rows)
        selection = init_sized("GhosttySelection")
        selection.start = self._terminal.ref(0, rows[0], "screen")[0]
        selection.end = self._terminal.ref(self.columns - 1, rows[-1], "screen")[0]
        options = init_sized("GhosttyFormatterTerminalOptions")
        options.emit, options.unwrap, options.selection = kind, unwrap, selection
        formatter = ffi.new("GhosttyFormatter*")
        lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, options[0])
        try:
            return str(read_buf(lambda *buffer: lib.ghostty_formatter_format_buf(formatter[0], *buffer)))
        finally:
            lib.ghostty_formatter_free(formatter[0])

    def _rows_from(self, first: int) -> list[list[Span]]:
        """Reading cells is slow, and most rows were in the last frame too."""
        rows = range(first, first + self.rows)
        outputs = self._format(lib.GHOSTTY_FORMATTER_FORMAT_VT, rows, unwrap=False).split("\r\n")
        outputs += [""] * (len(rows) - len(outputs))
        lines = [self._last_rows.get(output) or self._spans(row) for row, output in zip(rows, outputs, strict=True)]
        self._last_rows = {output: spans for output, spans in zip(outputs, lines, strict=True) if _is_exact(output)}
        return lines

    def _spans(self, row: int) -> list[Span]:
        place, raw, read_cell = self._terminal.ref(0, row, "screen"), ffi.new("GhosttyCell*"), lib.ghostty_grid_ref_cell
        styles = {0: _PLAIN}  # an id means the same style only within a row
        cells = []
        for column in range(self.columns):
            place.x = column
            read_cell(place, raw)
            text, has_marks, style_id, fill = _decode(raw[0])
            if style_id not in styles:
                styles[style_id] = _style_at(place)
            style = styles[style_id] if fill is None else _Style(background=fill)
            cells.append((style, " " if style.hidden else _grapheme_at(place) if has_marks else text))
        while cells and cells[-1] == (_PLAIN, " "):
            cells.pop()
        return [
            Span(
                text="".join([text for _, text in run]),
                foreground=style.foreground,
                background=style.background,
                attributes=style.attributes,
            )
            for style, run in groupby(cells, key=lambda cell: cell[0])
        ]


def _is_exact(output: str) -> bool:
    """The emulator's output for a row does not say how its blanks are styled."""
    return bool(output) and not _SHOWS_ON_BLANKS.search(output)


@lru_cache(maxsize=8192)
def _decode(cell: int) -> _Cell:
    def get(name: str, kind: str) -> Any:
        value = ffi.new(f"{kind}*")
        lib.ghostty_cell_get(cell, getattr(lib, f"GHOSTTY_CELL_DATA_{name}"), value)
        return value[0]

    content = get("CONTENT_TAG", "int")
    if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        return _Cell(" ", False, 0, get("COLOR_PALETTE", "uint8_t"))
    if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
        return _Cell(" ", False, 0, _hex(get("COLOR_RGB", "GhosttyColorRgb")))
    is_second_half = get("WIDE", "int") == lib.GHOSTTY_CELL_WIDE_SPACER_TAIL
    text = "" if is_second_half else plain(chr(get("CODEPOINT", "uint32_t"))) or " "
    return _Cell(text, content == lib.GHOSTTY_CELL_CONTENT_CODEPOINT_GRAPHEME, get("STYLE_ID", "uint16_t"), None)


def _grapheme_at(place: Any) -> str:
    length = ffi.new("size_t*")
    lib.ghostty_grid_ref_graphemes(place, ffi.NULL, 0, length)
    codepoints = ffi.new("uint32_t[]", length[0])
    lib.ghostty_grid_ref_graphemes(place, codepoints, length[0], length)
    return plain("".join(map(chr, codepoints))) or " "


def _style_at(place: Any) -> _Style:
    style = ffi.new("GhosttyStyle*", {"size": ffi.sizeof("GhosttyStyle")})
    lib.ghostty_grid_ref_style(place, style)
    attributes = " ".join(name for field, name in _ATTRIBUTES.items() if getattr(style, field))
    return _Style(_color(style.fg_color), _color(style.bg_color), attributes, style.invisible)


def _color(color: Any) -> Color:
    if color.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE:
        return int(color.value.palette)
    return _hex(color.value.rgb) if color.tag == lib.GHOSTTY_STYLE_COLOR_RGB else None


def _hex(rgb: Any) -> str:
    return f"#{rgb.r:02x}{rgb.g:02x}{rgb.b:02x}"
