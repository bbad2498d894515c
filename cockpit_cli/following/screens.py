"""What a terminal task shows: mirrored on a terminal, or as a log of its lines. Neither changes its size."""

import asyncio
import itertools
import tty
from collections.abc import Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager
from difflib import SequenceMatcher

from rich.cells import cell_len, chop_cells
from textual.strip import Strip

from cockpit_cli.following.canvas import Canvas, keyboard_mode
from cockpit_cli.following.link import first_of
from cockpit_cli.following.log import Log
from cockpit_cli.following.looks import status_line
from cockpit_server.protocol import limits
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.terminals import WatchScreen
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.terminal import Frame
from cockpit_tui.rendering.screen import frame_lines
from cockpit_tui.rendering.words import hints

RECENT_LINES = 200


class Mirror:
    def __init__(self, client: Client, task: Task) -> None:
        self._client = client
        self._task = task
        self._canvas = Canvas()
        self._frame: Frame | None = None
        self._is_offline = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        with keyboard_mode(tty.setcbreak), self._canvas.opened(self._draw):  # or keys would be echoed over it
            yield

    async def follow(self) -> None:
        async with aclosing(self._client.follow(WatchScreen(task_id=self._task.id))) as frames:
            async for self._frame in frames:
                self._draw()

    async def show(self, task: Task) -> None:
        self._task, self._is_offline = task, False
        self._draw()

    def show_offline(self) -> None:
        self._is_offline = True
        self._draw()

    def _draw(self) -> None:
        """In a smaller pane, long lines are folded and the last ones are shown."""
        columns, rows = self._canvas.size
        lines = frame_lines(self._frame, with_cursor=False) if self._frame else []
        while lines and not lines[-1].text.strip():
            lines.pop()
        folded = [piece for line in lines for piece in _folded(line, columns)]
        status = status_line(self._task, is_offline=self._is_offline)
        self._canvas.draw(folded[-rows:], self._task.turn_requests, status, hints(("ctrl+c", "close")))


class ScreenLog:
    """Writes each line that is new since the last look. A screen has no other notion of output."""

    def __init__(self, client: Client, task: Task, log: Log) -> None:
        self._client = client
        self._task = task
        self._log = log
        self._seen: list[str] = []
        self._frame: Frame | None = None
        self._looking = asyncio.Lock()

    def opened(self) -> AbstractContextManager[None]:
        return self._log.opened()

    async def follow(self) -> None:
        changed = asyncio.Event()

        async def notice() -> None:
            async with aclosing(self._client.follow(WatchScreen(task_id=self._task.id))) as frames:
                async for self._frame in frames:
                    changed.set()

        async def look() -> None:
            while await changed.wait():
                changed.clear()
                await self._write_new_lines()

        await first_of(notice(), look())

    async def show(self, task: Task) -> None:
        self._task = task
        await self._write_new_lines()
        self._log.state(task)

    def show_offline(self) -> None:
        self._log.offline(self._task)

    async def _write_new_lines(self) -> None:
        async with self._looking:
            lines = await self._read(RECENT_LINES)
            matcher = SequenceMatcher(None, self._seen, lines, autojunk=False)
            if len(lines) == RECENT_LINES and 2 * matcher.find_longest_match().size <= len(self._seen):
                matcher.set_seq2(lines := await self._read(limits.SCROLLBACK_LINES))  # much has gone by
            for change, before, _, start, end in matcher.get_opcodes():
                is_older = change == "insert" and before == 0 and len(self._seen) == RECENT_LINES
                for line in lines[start:end] if change in ("insert", "replace") and not is_older else ():
                    self._log.line(line)
            self._seen = lines[-RECENT_LINES:]

    async def _read(self, count: int) -> list[str]:
        """Without a last line that the program is still writing."""
        task = await self._client.call(GetTask(task_id=self._task.id, turns=0, max_lines=count + 1))
        lines = task.terminal_output.split("\n") if task.terminal_output else []
        if lines and task.phase is Phase.WORKING and lines[-1:] != self._seen[-1:] and not self._has_ended(lines[-1]):
            lines.pop()
        return lines[-count:]

    def _has_ended(self, line: str) -> bool:
        """Only a frame tells, and it may be older than the line."""
        if not (self._frame and self._frame.cursor and self._frame.cursor[0] == 0):
            return False
        rows = ["".join(span.text for span in spans).rstrip() for spans in self._frame.lines]
        last = next(filter(None, reversed(rows)), None)
        return last is not None and line.endswith(last)


def _folded(line: Strip, columns: int) -> list[Strip]:
    length = cell_len(line.text.rstrip())
    if length <= columns:
        return [line]
    ends = itertools.accumulate(map(cell_len, chop_cells(line.text.rstrip(), columns)))
    return list(line.divide(ends))
