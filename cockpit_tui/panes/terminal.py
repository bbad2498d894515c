"""The open task's terminal. The server emulates it; this draws its frames and passes keys on."""

import asyncio
from contextlib import suppress

from rich.cells import cell_len
from textual import events
from textual.keys import key_to_character
from textual.message import Message
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.terminals import ReadScreen, ResizeScreen, TypeKeys, WatchScreen
from cockpit_server.protocol.terminal import DefaultColors, Frame
from cockpit_tui.panes.pane import SelectablePane
from cockpit_tui.rendering.painter import EMPTY_LINE
from cockpit_tui.rendering.terminal import frame_lines
from cockpit_tui.rendering.wraps import Wrap, Wraps
from cockpit_tui.scope import Scope
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import WHEEL_LINES
from cockpit_tui.widgets.workers import start

ESCAPE = "\x1b"

_PLAIN = {"enter": "\r", "tab": "\t", "escape": ESCAPE, "backspace": "\x7f", "space": " "}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_LETTERED = {**_CURSOR, "f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6} | {
    f"f{number}": code for number, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), start=5)
}
_MODIFIER_BITS = {"shift": 1, "alt": 2, "ctrl": 4}
MAX_COLUMNS, MAX_ROWS = 1000, 500
_WHEEL_UP, _WHEEL_DOWN = 64, 65
_X10_OFFSET, _X10_LAST = 32, 126  # keys travel as text, so a report keeps to ASCII


def encode_key(key: str, character: str | None, *, application_cursor: bool) -> str:
    """Encode a key as an xterm would send it. The result is empty if there is no code for it."""
    *modifiers, name = key.split("+")
    bits = sum(_MODIFIER_BITS.get(modifier, 0) for modifier in modifiers)
    if letter := _LETTERED.get(name):
        if bits:
            return f"{ESCAPE}[1;{bits + 1}{letter}"
        return f"{ESCAPE}[{letter}" if name in _CURSOR and not application_cursor else f"{ESCAPE}O{letter}"
    if number := _NUMBERED.get(name):
        return f"{ESCAPE}[{number};{bits + 1}~" if bits else f"{ESCAPE}[{number}~"
    if key == "shift+tab":
        return f"{ESCAPE}[Z"

    text = _PLAIN.get(name) or character or key_to_character(name) or ""
    if "ctrl" in modifiers and (text == " " or "@" <= text.upper() <= "_"):
        text = chr(ord(text[0]) & 0x1F)
    return ESCAPE + text if text and "alt" in modifiers else text


def encode_wheel(frame: Frame, column: int, row: int, *, is_up: bool) -> str:
    """Encode one step of the wheel as the program asked for it. Cells count from 1."""
    button = _WHEEL_UP if is_up else _WHEEL_DOWN
    if frame.wheel == "sgr":
        return f"{ESCAPE}[<{button};{column};{row}M"
    if frame.wheel == "x10":
        return f"{ESCAPE}[M" + "".join(chr(min(part + _X10_OFFSET, _X10_LAST)) for part in (button, column, row))
    return encode_key("up" if is_up else "down", None, application_cursor=frame.application_cursor) * WHEEL_LINES


class Terminal(SelectablePane):
    SCOPE = Scope.TERMINAL

    class Refused(Message):
        def __init__(self, error: CockpitError) -> None:
            super().__init__()
            self.error = error

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._task_id: str | None = None
        self._live: Frame | None = None
        self._earlier: Frame | None = None  # shown instead while scrolled back
        self._first_line: int | None = None  # counted from the oldest, so that new output does not move it
        self._outbox = asyncio.Queue[TypeKeys | ResizeScreen]()

    def on_mount(self) -> None:
        start(self, self._send_in_order)

    def show(self, task_id: str | None) -> None:
        self.workers.cancel_group(self, "frames")
        if task_id != self._task_id:
            self._task_id, self._live = task_id, None
        self._return_to_live()
        if task_id:
            start(self, self._follow, task_id, group="frames")
            self.on_resize()

    def press(self, key: str, character: str | None) -> None:
        if text := encode_key(key, character, application_cursor=bool(self._live and self._live.application_cursor)):
            self._type(text, paste=False)

    def paste(self, text: str) -> None:
        self._type(text, paste=True)

    def set_active(self, is_active: bool) -> None:
        super().set_active(is_active)
        if is_active:
            self.on_resize()  # another app may have given it another size

    def on_resize(self) -> None:
        columns, rows = self.size
        if self._task_id and columns >= 2 and rows >= 1:
            palette = self.painter.palette
            colors = DefaultColors(foreground=palette.foreground_color.hex, background=palette.background_color.hex)
            resize = ResizeScreen(
                task_id=self._task_id, columns=min(columns, MAX_COLUMNS), rows=min(rows, MAX_ROWS), colors=colors
            )
            self._outbox.put_nowait(resize)

    def on_mouse_scroll_up(self, turn: events.MouseScrollUp) -> None:
        self._pass_wheel(turn, is_up=True)

    def on_mouse_scroll_down(self, turn: events.MouseScrollDown) -> None:
        self._pass_wheel(turn, is_up=False)

    def scroll_lines(self, lines: int) -> None:
        if not (self._task_id and self._live):
            return
        first_line = max((self._live.scrollback if self._first_line is None else self._first_line) + lines, 0)
        if first_line >= self._live.scrollback:
            self._return_to_live()
        else:
            self._first_line = first_line
            read = ReadScreen(task_id=self._task_id, lines_back=self._live.scrollback - first_line)
            start(self, self._look_back, read, group="scrollback")

    def draw(self, width: int, height: int) -> list[Strip]:
        if self._earlier is None:
            return self._lines_of(self._live, with_cursor=self.is_active) if self._live else []
        lines = (self._lines_of(self._earlier, with_cursor=False) + [EMPTY_LINE] * height)[:height]
        return [*lines[:-1], self.painter.with_more_below(lines[-1], width)]

    def wraps(self) -> Wraps:
        if not (frame := self._earlier or self._live):
            return ()
        lines, wraps = ["".join(span.text for span in spans).rstrip() for spans in frame.lines], {}
        for row in frame.wrapped:
            if row + 1 < len(lines):
                # A wide character that did not fit leaves a blank cell, which is no space.
                spaces = frame.columns - cell_len(lines[row]) - (cell_len(lines[row + 1][:1]) == 2)
                wraps[row + 1] = Wrap(0, " " * spaces)
        return wraps.items()

    def _pass_wheel(self, turn: events.MouseEvent, *, is_up: bool) -> None:
        if self._live and self._live.wheel and self._earlier is None:
            turn.prevent_default()
            x, y = turn.get_content_offset_capture(self).clamped
            self._type(encode_wheel(self._live, x + 1, y + 1, is_up=is_up), paste=False)

    def _lines_of(self, frame: Frame, *, with_cursor: bool) -> list[Strip]:
        return frame_lines(frame, with_cursor=with_cursor, palette=self.painter.palette)

    def _type(self, text: str, *, paste: bool) -> None:
        if self._task_id:
            self._return_to_live()
            self._outbox.put_nowait(TypeKeys(task_id=self._task_id, text=text, paste=paste))

    def _return_to_live(self) -> None:
        self.workers.cancel_group(self, "scrollback")
        self._first_line = self._earlier = None
        self.redraw()

    async def _follow(self, task_id: str) -> None:
        async for frame in self.session.watch(WatchScreen(task_id=task_id)):
            self._live = frame
            self.redraw_changes()

    async def _look_back(self, read: ReadScreen) -> None:
        with suppress(CockpitError):  # the live screen stays, and the header reports a lost server
            self._earlier = await self.session.client.call(read)
            self.redraw()

    async def _send_in_order(self) -> None:
        while True:
            operation = await self._outbox.get()
            try:
                await self.session.client.call(operation)
            except CockpitError as error:
                if isinstance(operation, TypeKeys):
                    self.post_message(self.Refused(error))
