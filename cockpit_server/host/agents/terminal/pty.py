"""One program in a pseudo-terminal, read and written on the event loop without ever blocking it."""

import asyncio
import ctypes
import math
import os
import re
import selectors
import sys
import termios
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.backoff import Backoff

BATCH_SECONDS = 1 / 15
_SUSPEND_SECONDS = 1.0
# Less than any kernel holds for a terminal, so a program that stays below it is never made to wait.
_BATCH_BYTES = 1000
_SLOW_BYTES_PER_SECOND = 10_000
_READ_BYTES = 64 * 1024
# Enough to drain the kernel's buffer, but finite, since a background child may keep writing.
_LAST_READS = 256
_MAX_UNREAD_REPLY_BYTES = 64 * 1024
_FIRST_RECHECK_SECONDS, _LAST_RECHECK_SECONDS = 0.01, 0.25
_ATTENDED_SECONDS = 1.0
_NOT_PASTED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")

_ptsname = ctypes.CDLL(None).ptsname  # os.ptsname needs Python 3.13
_ptsname.restype = ctypes.c_char_p


class ReadThrottle:
    """Reads slow output in batches while nobody waits for it, which costs far less than a read for each write."""

    def __init__(self, now: float) -> None:
        self._backlog, self._output_at = 0.0, now
        self.suspend(now)

    def suspend(self, now: float) -> None:
        """Read without delay for a while, because somebody is waiting for the output."""
        self._suspended_until = now + _SUSPEND_SECONDS

    def next_read_at(self, now: float, taken_bytes: int) -> float | None:
        """Return when to read again, or None to read as soon as there is output."""
        self._backlog = max(self._backlog - (now - self._output_at) * _SLOW_BYTES_PER_SECOND, 0) + taken_bytes
        self._output_at = now
        if self._backlog >= _BATCH_BYTES:
            self._backlog = 0
            self.suspend(now)
        if now < self._suspended_until or not taken_bytes:
            return None
        # All terminals round to the same moments, so that one wake-up serves them all.
        return math.ceil(now / BATCH_SECONDS + 0.5) * BATCH_SECONDS


class InputState(NamedTuple):
    """What the kernel knows about how the program takes its input."""

    foreground_group: int
    by_line: bool  # canonical mode: the kernel edits a line and hands it over on Enter
    echoes: bool
    has_reader: bool | None  # a process is blocked reading the terminal; None where the system does not tell


class Pty:
    def __init__(
        self,
        process_group: ProcessGroup,
        argv: Sequence[str],
        environment: Mapping[str, str],
        screen: Screen,
        on_output: Callable[[], None],
        on_exit: Callable[[int], None],
    ) -> None:
        self.screen = screen
        self._on_output = on_output
        self._on_exit = on_exit
        self._loop = asyncio.get_running_loop()
        self._process = process_group.spawn_in_terminal(
            argv, screen.columns, screen.rows, {"TERM": "xterm-256color", "COLORTERM": "truecolor", **environment}
        )
        self._fd: int = self._process.fd
        # The program's end, held open only to ask the kernel about its input.
        self._child_fd = os.open(_ptsname(self._fd), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        self._unwritten = bytearray()
        self._changed = asyncio.Event()
        self._is_closed = False
        self._left_input_unread = False
        self.is_running = True
        self.output_bytes = 0
        self.started_at = self.output_at = self.touched_at = self._loop.time()  # touched: by a key or a resize
        self._throttle = ReadThrottle(self.started_at)
        self._next_read: asyncio.TimerHandle | None = None

        os.set_blocking(self._fd, False)
        screen.attach(self)
        self._loop.add_reader(self._fd, self._take_output)
        threading.Thread(target=self._await_exit, name=f"pty-{self._process.pid}", daemon=True).start()

    def write(self, data: bytes) -> None:
        self.touched_at = self._loop.time()
        self._queue(data)

    def paste(self, text: str) -> None:
        """Insert text. It loses its control codes, which would act as keys or end the paste early."""
        data = _NOT_PASTED.sub("", text).replace("\r\n", "\r").replace("\n", "\r").encode()
        self.write(b"\x1b[200~%b\x1b[201~" % data if self.screen.brackets_pastes else data)

    def reply(self, data: bytes) -> None:
        if len(self._unwritten) < _MAX_UNREAD_REPLY_BYTES:
            self._queue(data)

    def resize(self, columns: int, rows: int) -> None:
        self.touched_at = self._loop.time()
        with suppress(OSError):
            self._process.setwinsize(rows, columns)

    @property
    def is_attended(self) -> bool:
        return self._loop.time() - self.touched_at < _ATTENDED_SECONDS

    @property
    def quiet_seconds(self) -> float:
        """How long there has been neither input nor output."""
        return self._loop.time() - max(self.output_at, self.touched_at)

    def input_state(self) -> InputState:
        if self.is_running:
            with suppress(OSError, termios.error):
                flags = termios.tcgetattr(self._fd)[3]
                by_line, echoes = bool(flags & termios.ICANON), bool(flags & termios.ECHO)
                return InputState(os.tcgetpgrp(self._fd), by_line, echoes, self._has_reader())
        return InputState(0, by_line=True, echoes=False, has_reader=False)

    def has_unread_input(self) -> bool:
        if not self.is_running:
            return self._left_input_unread
        with selectors.DefaultSelector() as selector, suppress(OSError):
            selector.register(self._child_fd, selectors.EVENT_READ)
            return bool(self._unwritten or selector.select(0))
        return bool(self._unwritten)

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait for a condition, at most `timeout` and only while the program runs.

        The kernel does not announce that a program has read its input, so the condition is also polled.
        """
        deadline = self._loop.time() + timeout
        backoff = Backoff.doubling(_FIRST_RECHECK_SECONDS, _LAST_RECHECK_SECONDS)
        while not self._is_closed:
            if condition():
                return True
            if not self.is_running or self._loop.time() >= deadline:
                break
            await asyncio.sleep(_FIRST_RECHECK_SECONDS)  # Otherwise heavy output would test it on every read.
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), backoff.next_delay())
        return False

    def close(self) -> None:
        if self._is_closed:
            return
        self._stop()
        self._is_closed = True
        os.close(self._child_fd)
        # ptyprocess's own close() sleeps, and so would its finalizer.
        self._process.fileobj.close()
        self._process.closed = True

    def _has_reader(self) -> bool | None:
        if sys.platform != "linux":
            return None
        try:
            # Readers of a Linux terminal take turns, so even a read of nothing is refused while another waits.
            os.read(self._child_fd, 0)
        except BlockingIOError:
            return True
        return False

    def _queue(self, data: bytes) -> None:
        if self.is_running:
            self._throttle.suspend(self._loop.time())
            self._read_at(None)
            self._unwritten += data
            self._flush()

    def _flush(self) -> None:
        try:
            del self._unwritten[: os.write(self._fd, self._unwritten)]
        except BlockingIOError:
            pass
        except OSError:
            self._unwritten.clear()
        if self._unwritten:
            self._loop.add_writer(self._fd, self._flush)
        else:
            self._loop.remove_writer(self._fd)

    def _take_output(self) -> None:
        taken_bytes = self._read()
        self._read_at(self._throttle.next_read_at(self._loop.time(), taken_bytes))

    def _read_at(self, moment: float | None) -> None:
        """Schedule the next read. With None, read whenever there is output."""
        planned, self._next_read = self._next_read, None
        if planned:
            planned.cancel()
        if moment is not None:
            self._next_read = self._loop.call_at(moment, self._take_output)
        if moment is not None and not planned:
            self._loop.remove_reader(self._fd)
        elif moment is None and planned:
            self._loop.add_reader(self._fd, self._take_output)

    def _read(self) -> int:
        """Read only once, so that heavy output cannot starve the event loop. Returns the number of bytes."""
        try:
            data = os.read(self._fd, _READ_BYTES)
        except BlockingIOError:
            return 0
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(self._fd)
            return 0
        self.output_bytes += len(data)
        self.output_at = self._loop.time()
        self.screen.feed(data)
        self._changed.set()
        self._on_output()
        return len(data)

    def _await_exit(self) -> None:
        # The end of output proves nothing: a background child may hold the terminal open.
        _, status = os.waitpid(self._process.pid, 0)
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._exited, os.waitstatus_to_exitcode(status))

    def _exited(self, exit_code: int) -> None:
        if self._is_closed:
            return
        for _ in range(_LAST_READS):
            if not self._read():
                break
        self._stop()
        self._on_exit(exit_code)

    def _stop(self) -> None:
        self._left_input_unread = self.has_unread_input()
        self.is_running = False
        self._read_at(None)
        self._loop.remove_reader(self._fd)
        self._loop.remove_writer(self._fd)
        self.screen.detach(self)
        self._changed.set()
