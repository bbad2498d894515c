"""What all runtimes in a terminal share: the pty, raw keys, heartbeats and a timer to poll the screen."""

import asyncio
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence

from cockpit_server.host.agents.events import Exited, Heartbeat
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Runtime
from cockpit_server.host.agents.terminal.pty import Pty
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.terminal import DefaultColors

_TAIL_LINES = 50
_HEARTBEAT_SECONDS = 1.0


class TerminalRuntime(Runtime):
    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        assert launch.screen, "a task in a terminal has a screen"
        self.screen = launch.screen
        # A program may ask for its colours before any client has shown it, and named the exact ones.
        if launch.process_group.environment.get("COLORFGBG") == "0;15":
            self.screen.set_colors(DefaultColors(foreground="#000000", background="#ffffff"))
        self.turn: str | None = None  # the one in flight
        self._loop = asyncio.get_running_loop()
        self._pty: Pty | None = None
        self._next_poll: asyncio.TimerHandle | None = None
        self._heartbeat_at = -math.inf

    @property
    def pty(self) -> Pty:
        if not (self._pty and self._pty.is_running):
            raise AgentError("The terminal's program is not running.", ErrorReason.PROCESS_EXITED)
        return self._pty

    async def type_keys(self, text: str, paste: bool) -> None:
        if paste:
            self.pty.paste(text)
        else:
            self.pty.write(text.encode())
        self._on_activity()

    async def close(self) -> None:
        self._cancel_poll()
        if self._pty:
            self._pty.close()

    @abstractmethod
    def _on_activity(self) -> None:
        """There was output or a key. This is called for every read, so it may only schedule a poll."""

    @abstractmethod
    def _poll(self) -> None:
        """Judge from the terminal what the program is doing, and report any change."""

    def _spawn(self, argv: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        try:
            self._pty = Pty(self.launch.process_group, argv, environment or {}, self.screen, self._output, self._exited)
        except (OSError, ValueError) as error:
            raise AgentError(f"Could not start {argv[0]}: {error}", ErrorReason.START_FAILED) from error

    def _poll_within(self, seconds: float) -> None:
        due = self._loop.time() + seconds
        if self._pty and self._pty.is_running and not (self._next_poll and self._next_poll.when() <= due):
            self._cancel_poll()
            self._next_poll = self._loop.call_at(due, self._poll_now)

    def _poll_now(self) -> None:
        self._next_poll = None
        self._poll()

    def _cancel_poll(self) -> None:
        if self._next_poll:
            self._next_poll.cancel()
            self._next_poll = None

    def _tail(self) -> str:
        return self.screen.text(_TAIL_LINES)

    def _output(self) -> None:
        if (now := self._loop.time()) - self._heartbeat_at >= _HEARTBEAT_SECONDS:
            self._heartbeat_at = now
            self.emit(Heartbeat())
        self._on_activity()

    def _exited(self, exit_code: int) -> None:
        self._cancel_poll()
        self.turn = None
        self.emit(Exited(exit_code, self._tail()))
