"""`task watch` follows one task until it is completed or removed, however often the server restarts."""

import asyncio
import itertools
import tty
from collections.abc import Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager
from difflib import SequenceMatcher

from rich.cells import cell_len, chop_cells
from textual.strip import Strip

from cockpit_cli.commands.invocation import has_terminal
from cockpit_cli.follow.canvas import Canvas, keyboard_mode
from cockpit_cli.follow.log import JsonLog, Log, TextLog
from cockpit_cli.follow.style import status_line
from cockpit_cli.follow.updates import TRANSIENT_ERRORS, cancel_on_signals, first_of, read_task, task_states
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.reading import GetTask, ReadTranscript, WatchTranscript
from cockpit_server.protocol.operations.terminals import WatchScreen
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.terminal import Frame
from cockpit_server.protocol.transcript import Entry, EntrySaved, TextAppended, ToolStatus
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.terminal import frame_lines

EARLIER_ENTRIES = 50


class ConversationLog:
    """Logs each entry of a visual task's conversation once, whether it was streamed or read."""

    def __init__(self, client: Client, task: Task, log: Log) -> None:
        self._client = client
        self._task = task
        self._log = log
        self._unfinished: dict[int, Entry] = {}
        # All before `_next` are written, and so are those in `_ahead`, which finished early.
        self._next: int | None = None
        self._ahead: set[int] = set()

    def opened(self) -> AbstractContextManager[None]:
        return self._log.opened()

    async def follow(self) -> None:
        async with aclosing(self._client.follow(WatchTranscript(task_id=self._task.id, tail=1))) as updates:
            async for update in updates:
                if isinstance(update, EntrySaved):
                    self._take(update.entry)
                elif not isinstance(update, TextAppended):
                    await self._catch_up()
                    for entry in update.entries:
                        self._take(entry)
                elif growing := self._unfinished.get(update.position):
                    growing.text += update.text
                    self._log.streamed(growing)

    async def show(self, task: Task) -> None:
        self._task = task
        await self._catch_up()  # states and entries arrive separately, and a turn's end must follow its text
        self._log.state(task)

    def show_offline(self) -> None:
        self._log.offline(self._task)

    async def _catch_up(self) -> None:
        """Read the finished entries that are not written yet."""
        if self._next is None:
            end = (await self._client.call(ReadTranscript(task_id=self._task.id, start=0, count=1))).end
            self._next = self._next or max(end - EARLIER_ENTRIES, 0)
        start = self._next
        while True:
            read = ReadTranscript(task_id=self._task.id, start=start)
            page = await self._client.call(read)
            self._next = max(self._next, page.start)  # the conversation was cleared
            for entry in filter(_is_finished, page.entries):
                self._take(entry)
            if (start := max(start + read.count, page.start)) >= page.end:
                return

    def _take(self, entry: Entry) -> None:
        assert self._next is not None
        if entry.position < self._next or entry.position in self._ahead:
            return
        if not _is_finished(entry):
            self._unfinished[entry.position] = entry
            self._log.streamed(entry)
            return
        self._unfinished.pop(entry.position, None)
        self._log.entry(entry, self._task.directory)
        self._ahead.add(entry.position)
        while self._next in self._ahead:
            self._ahead.remove(self._next)
            self._next += 1


def _is_finished(entry: Entry) -> bool:
    return not entry.streaming and not (entry.tool and entry.tool.status in (ToolStatus.RUNNING, ToolStatus.WAITING))


RECENT_LINES = 200


class ScreenMirror:
    """Mirrors the screen of a terminal task, without changing its size."""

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
    """Logs the output of a terminal task, which is the lines of its screen that are new since the last read."""

    def __init__(self, client: Client, task: Task, log: Log) -> None:
        self._client = client
        self._task = task
        self._log = log
        self._seen: list[str] = []
        self._frame: Frame | None = None
        self._reading = asyncio.Lock()

    def opened(self) -> AbstractContextManager[None]:
        return self._log.opened()

    async def follow(self) -> None:
        changed = asyncio.Event()

        async def follow_frames() -> None:
            async with aclosing(self._client.follow(WatchScreen(task_id=self._task.id))) as frames:
                async for self._frame in frames:
                    changed.set()

        async def write_changes() -> None:
            while await changed.wait():
                changed.clear()
                await self._write_new_lines()

        await first_of(follow_frames(), write_changes())

    async def show(self, task: Task) -> None:
        self._task = task
        await self._write_new_lines()
        self._log.state(task)

    def show_offline(self) -> None:
        self._log.offline(self._task)

    async def _write_new_lines(self) -> None:
        async with self._reading:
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
        """Whether the line is complete. Only the cursor in a frame shows that, and the frame may be older."""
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


View = ConversationLog | ScreenMirror | ScreenLog

_AT_REST = (Phase.RESTING, Phase.LIMITED, Phase.FAILED)


class Watch:
    def __init__(self, client: Client, task: Task, *, until_rest: bool, as_json: bool) -> None:
        self._client = client.without_retries()
        self._task = task
        self._until_rest = until_rest
        self._as_json = as_json
        self._backoff = Backoff.doubling(0.05, 2.0)

    @property
    def _is_over(self) -> bool:
        task = self._task
        # A failure holds the queue, so messages in it do not mean that work goes on.
        rests = task.phase in _AT_REST and not (task.queued_messages and task.phase is Phase.RESTING)
        return task.phase is Phase.COMPLETED or (self._until_rest and rests)

    async def run(self) -> None:
        """A task that moves between its agent's own interface and Cockpit's has a view for each."""
        views: dict[UiMode, View] = {}
        with cancel_on_signals():
            while True:
                view = views.setdefault(self._task.ui_mode, self._new_view())
                with view.opened():
                    if await self._keep_showing(view):
                        return

    def _new_view(self) -> View:
        if self._task.ui_mode is UiMode.VISUAL:
            return ConversationLog(self._client, self._task, JsonLog() if self._as_json else TextLog())
        # A mirror vanishes when it ends, so it is only for a watch that stays.
        if has_terminal() and not (self._as_json or self._until_rest or self._is_over):
            return ScreenMirror(self._client, self._task)
        return ScreenLog(self._client, self._task, JsonLog() if self._as_json else TextLog())

    async def _keep_showing(self, view: View) -> bool:
        """Whether the watch is over."""
        while True:
            try:
                if (is_over := await first_of(self._follow_state(view), view.follow())) is not None:
                    return is_over
            except CockpitError as error:
                if error.code == Code.TASK_NOT_FOUND:
                    return True
                if error.code == Code.TASK_HAS_NO_TERMINAL:
                    self._task = await read_task(self._client, self._task.id)
                    return False
                if error.code not in TRANSIENT_ERRORS:
                    raise
                view.show_offline()
            await asyncio.sleep(self._backoff.next_delay())

    async def _follow_state(self, view: View) -> bool | None:
        ui_mode = self._task.ui_mode
        async with aclosing(task_states(self._client, self._task.id)) as changes:
            async for self._task in changes:
                if self._task.ui_mode is not ui_mode:
                    return False
                self._backoff.reset()
                await view.show(self._task)
                if self._is_over:
                    break
        return True
