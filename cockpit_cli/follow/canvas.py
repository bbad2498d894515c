"""Draws a terminal task's frames on the whole terminal, with a status line under them.

Frames hold cells, so all the escape sequences here are Cockpit's own.
"""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.segment import Segment, Segments
from rich.text import Text
from textual.strip import Strip

from cockpit_cli.follow.style import Stdout, request_lines
from cockpit_server.protocol.requests import TurnRequest

_ENTER = "\x1b[?1049h\x1b[?7l\x1b[?25l"  # the alternate screen, no wrapping, no cursor
_LEAVE = "\x1b[0m\x1b[?1;1000;1006l\x1b[?2004l\x1b[?25h\x1b[?7h\x1b[?1049l"


@contextmanager
def keyboard_mode(set_mode: Callable[[int, int], object]) -> Iterator[None]:
    """`set_mode` is a function of the `tty` module."""
    stdin = sys.stdin.fileno()
    before = termios.tcgetattr(stdin)
    try:
        set_mode(stdin, termios.TCSADRAIN)
        yield
    finally:
        with suppress(termios.error):  # the terminal has closed
            termios.tcsetattr(stdin, termios.TCSAFLUSH, before)  # what was typed here is not for the shell


class Canvas:
    def __init__(self) -> None:
        self._console = Stdout()
        self._drawn: dict[int, str] = {}

    @property
    def size(self) -> tuple[int, int]:
        """The columns and rows that the status line leaves."""
        columns, rows = os.get_terminal_size()
        return max(columns or 80, 2), max((rows or 24) - 1, 1)

    @contextmanager
    def opened(self, on_resize: Callable[[], None]) -> Iterator[None]:
        def resized() -> None:
            self._drawn.clear()
            on_resize()

        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGWINCH, resized)
        try:
            self.write(_ENTER)
            yield
        finally:
            loop.remove_signal_handler(signal.SIGWINCH)
            self.write(_LEAVE)

    def draw(
        self,
        lines: list[Strip],
        requests: Sequence[TurnRequest],
        status: Text,
        hint: Text,
        cursor: tuple[int, int] | None = None,
    ) -> None:
        """The oldest request covers the last lines while it waits."""
        columns, rows = self.size
        card = self._card(requests[0], columns, rows) if requests else []
        rows -= len(card)
        status = status.copy()
        status.truncate(max(columns - hint.cell_len - 1, 1), overflow="ellipsis", pad=True)
        bar = Strip(Text.assemble(status, " ", hint).render(self._console))
        output = ["\x1b[?25l"]
        for row, line in enumerate([*(lines + [Strip([])] * rows)[:rows], *card, bar]):
            if (text := self._encode(line.crop(0, columns))) != self._drawn.get(row):
                self._drawn[row] = text
                output.append(f"\x1b[{row + 1}H\x1b[2K{text}")
        if cursor and cursor[1] < rows:
            output.append(f"\x1b[{cursor[1] + 1};{cursor[0] + 1}H\x1b[?25h")
        self.write("".join(output))

    def write(self, sequence: str) -> None:
        with suppress(OSError):  # the terminal has closed, and its hang-up is on the way
            sys.stdout.write(sequence)
            sys.stdout.flush()

    def _card(self, request: TurnRequest, columns: int, rows: int) -> list[Strip]:
        """A long request is shortened, so that the warning and the scope under it still fit."""
        options = self._console.options.update(width=columns, overflow="fold")
        subject, *terms = (self._console.render_lines(text, options, pad=False) for text in request_lines(request))
        below = [line for term in terms for line in term]
        if len(subject) > (room := max(rows // 2 - len(below), 2)):
            subject[room - 1 :] = self._console.render_lines(Text("  … `cockpit task get` shows all"), options)[:1]
        return [Strip(line) for line in subject + below][:rows]

    def _encode(self, line: Strip) -> str:
        with self._console.capture() as captured:
            self._console.print(Segments(Segment.simplify(line)), end="", crop=False)
        return captured.get()
