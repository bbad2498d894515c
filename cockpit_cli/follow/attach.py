"""`task attach` gives a terminal task the keyboard."""

import asyncio
import codecs
import os
import re
import sys
import tty
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from enum import StrEnum

from cockpit_cli.commands.invocation import has_terminal
from cockpit_cli.follow.canvas import Canvas, keyboard_mode
from cockpit_cli.follow.style import status_line
from cockpit_cli.follow.updates import TRANSIENT_ERRORS, cancel_on_signals, first_of, read_task, task_states
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code, unreachable
from cockpit_server.protocol.operations.terminals import ResizeScreen, TypeKeys, WatchScreen
from cockpit_server.protocol.outage import POLL_SECONDS
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.terminal import DefaultColors, Frame
from cockpit_tui.panes.terminal import encode_wheel
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.terminal import frame_lines

DETACH_KEY, DETACH_LABEL = "\x1d", "ctrl+]"
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_MAX_COLUMNS, _MAX_ROWS = 1000, 500
_ASK_COLORS = "\x1b]10;?\x07\x1b]11;?\x07"
_COLOR_REPLY = re.compile(r"\x1b\]1([01]);rgba?:([0-9a-fA-F/]+)(?:\x07|\x1b\\)")
_UNFINISHED_REPLY = re.compile(r"\x1b\]1[01];[\w:/]*\x1b?\Z")
_MOUSE = re.compile(r"\x1b\[<(\d+);(\d+);(\d+)[Mm]")
_WHEEL_UP, _WHEEL_DOWN = "64", "65"


class EndReason(StrEnum):
    DETACHED = "detached"
    EXITED = "exited"


def require_terminal() -> None:
    if not has_terminal():
        raise CockpitError(Code.TERMINAL_REQUIRED, "This needs a terminal. `cockpit task watch` works in a pipe too.")


async def attach(client: Client, task_id: str) -> EndReason:
    """Returns when the person detaches or the program ends. However it ends, the terminal is restored."""
    task = await read_task(client, task_id)
    if task.ui_mode is not UiMode.TERMINAL:
        message = f"{task.id} does not run in a terminal. Follow it with `cockpit task watch {task.id}`."
        raise CockpitError(Code.TASK_HAS_NO_TERMINAL, message)
    if _has_ended(task):
        code = Code.TASK_COMPLETED if task.phase is Phase.COMPLETED else Code.TASK_NEEDS_RESUME
        raise CockpitError(code, f"The program of {task.id} has ended. `cockpit task watch` shows its last screen.")
    require_terminal()
    with cancel_on_signals():
        return await _Attachment(client, task).run()


class _Attachment:
    def __init__(self, client: Client, task: Task) -> None:
        self._client = client
        self._task = task
        self._canvas = Canvas()
        self._frame: Frame | None = None
        self._keys = KeyReader(task.id)
        self._unsent = 0  # keys and pastes that the server has yet to confirm
        self._has_gone_offline = asyncio.Event()
        self._warning = ""
        self._has_left = asyncio.Event()
        self._outbox = asyncio.Queue[TypeKeys | ResizeScreen | None]()  # None: detach, once the rest is sent

    async def run(self) -> EndReason:
        with keyboard_mode(tty.setraw), self._reading_keys(), self._canvas.opened(self._resize):
            self._canvas.write("\x1b[?2004h")  # so that a paste can be told from keys
            self._canvas.write(_ASK_COLORS)
            self._resize()
            return await first_of(self._send_in_order(), self._keep_following(), self._leave_offline())

    @contextmanager
    def _reading_keys(self) -> Iterator[None]:
        loop, stdin = asyncio.get_running_loop(), sys.stdin.fileno()
        loop.add_reader(stdin, self._read_keys, stdin)
        try:
            yield
        finally:
            loop.remove_reader(stdin)

    def _read_keys(self, stdin: int) -> None:
        try:
            typed = os.read(stdin, 1 << 16)
        except OSError:
            typed = b""
        colors = self._keys.colors
        for keys in self._keys.feed(typed, self._frame) if typed else [None]:
            self._outbox.put_nowait(keys)
            if keys is None:
                self._has_left.set()
            else:
                self._unsent += 1
        if self._keys.colors != colors:
            self._resize()
        if self._warning:
            self._warning = ""
            self._draw()

    def _resize(self) -> None:
        columns, rows = self._canvas.size
        resize = ResizeScreen(
            task_id=self._task.id,
            columns=min(columns, _MAX_COLUMNS),
            rows=min(rows, _MAX_ROWS),
            colors=self._keys.colors,
        )
        self._outbox.put_nowait(resize)
        self._draw()

    async def _send_in_order(self) -> EndReason:
        while operation := await self._outbox.get():
            try:
                await self._client.call(operation)
            except CockpitError as error:
                if error.code == Code.TASK_NEEDS_RESUME:
                    return EndReason.EXITED
                if error.code != Code.OUTCOME_UNKNOWN:
                    raise
                self._warning = "Keys may have been lost."
                self._draw()
            self._unsent -= isinstance(operation, TypeKeys)
        return EndReason.DETACHED

    async def _leave_offline(self) -> EndReason:
        """The detach key does not wait for a server that is away."""
        await self._has_left.wait()
        await self._has_gone_offline.wait()
        if self._unsent:
            raise CockpitError(
                Code.TASK_SERVER_UNREACHABLE, "Detached. The server is away, so the last keys were not sent."
            )
        return EndReason.DETACHED

    async def _keep_following(self) -> EndReason:
        while True:
            try:
                return await first_of(self._follow_state(), self._follow_frames())
            except CockpitError as error:
                if error.code not in TRANSIENT_ERRORS:
                    raise
            self._has_gone_offline.set()
            self._draw()
            await read_task(self._client, self._task.id)  # waits for the next server, or says that none will come
            self._has_gone_offline.clear()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_state(self) -> EndReason:
        async with aclosing(task_states(self._client.without_retries(), self._task.id)) as changes:
            async for self._task in changes:
                if _has_ended(self._task):
                    break
                self._draw()
        return EndReason.EXITED

    async def _follow_frames(self) -> EndReason:
        async with aclosing(self._client.without_retries().follow(WatchScreen(task_id=self._task.id))) as frames:
            async for frame in frames:
                if bool(frame.wheel) != bool(self._frame and self._frame.wheel):  # otherwise the mouse selects text
                    self._canvas.write("\x1b[?1000;1006h" if frame.wheel else "\x1b[?1000;1006l")
                self._frame = frame
                self._canvas.write("\x1b[?1h" if frame.application_cursor else "\x1b[?1l")
                self._draw()
        raise unreachable()

    def _draw(self) -> None:
        lines, cursor = (frame_lines(self._frame, with_cursor=False), self._frame.cursor) if self._frame else ([], None)
        status = status_line(self._task, is_offline=self._has_gone_offline.is_set())
        if self._warning:
            status = styled((f"{self._warning}  ", "bad")) + status
        self._canvas.draw(lines, self._task.turn_requests, status, hints((DETACH_LABEL, "detach")), cursor)


class KeyReader:
    """Turns what a terminal sends into keys and pastes. In a paste, the detach key is only text."""

    _PASTE_CHUNK = 200_000  # characters, which stay under the limit of one message

    def __init__(self, task_id: str) -> None:
        self._task_id = task_id
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pending = ""
        self._colors: dict[str, str] = {}

    @property
    def colors(self) -> DefaultColors | None:
        """The terminal's own, once it has named both."""
        return DefaultColors(**self._colors) if len(self._colors) == 2 else None

    def feed(self, typed: bytes, frame: Frame | None = None) -> Iterator[TypeKeys | None]:
        """None stands for the detach key. `frame` says how its program wants the wheel."""
        self._pending += self._decoder.decode(typed)
        if DETACH_KEY not in self._pending and _UNFINISHED_REPLY.search(self._pending):
            return
        while self._pending:
            keys, is_pasting, rest = self._pending.partition(_PASTE_START)
            keys, detaches, _ = keys.partition(DETACH_KEY)
            keys = _MOUSE.sub(lambda report: _wheel_step(report, frame), _COLOR_REPLY.sub(self._take_color, keys))
            if keys:
                yield TypeKeys(task_id=self._task_id, text=keys)
            pasted, is_whole, after = rest.partition(_PASTE_END)
            if detaches:
                self._pending = ""
                yield None
            elif is_pasting and not is_whole:
                self._pending = _PASTE_START + rest
                return
            else:
                self._pending = after
                for start in range(0, len(pasted), self._PASTE_CHUNK):
                    yield TypeKeys(task_id=self._task_id, text=pasted[start : start + self._PASTE_CHUNK], paste=True)

    def _take_color(self, reply: re.Match[str]) -> str:
        if len(parts := [(part * 2)[:2] for part in reply[2].split("/") if part][:3]) == 3:
            self._colors["foreground" if reply[1] == "0" else "background"] = "#" + "".join(parts)
        return ""


def _wheel_step(report: re.Match[str], frame: Frame | None) -> str:
    """As in the app, nothing else of the mouse reaches the program."""
    if not (frame and frame.wheel and report[1] in (_WHEEL_UP, _WHEEL_DOWN)):
        return ""
    return encode_wheel(frame, int(report[2]), int(report[3]), is_up=report[1] == _WHEEL_UP)


def _has_ended(task: Task) -> bool:
    return task.needs_resume or task.start_failed or task.phase is Phase.COMPLETED or task.ui_mode is UiMode.VISUAL
