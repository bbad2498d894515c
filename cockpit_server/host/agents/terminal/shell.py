"""A shell or one command. A turn lasts from a line of input until the program waits for the next."""

import asyncio

from cockpit_server.host.agents.events import TurnEnded, TurnStarted
from cockpit_server.host.agents.runtime import Emit, Launch, Prompt, Selection, new_turn_id
from cockpit_server.host.agents.terminal.lines import type_line
from cockpit_server.host.agents.terminal.prompts import QUIET_SECONDS, Waiting, stable_waiting_state, waiting_state
from cockpit_server.host.agents.terminal.pty import InputState
from cockpit_server.host.agents.terminal.runtime import TerminalRuntime
from cockpit_server.protocol.tasks import Outcome, Source, WaitingReason

# Output this soon after a key or a resize is taken for its echo or redraw.
_ECHO_SECONDS = 0.5


class ShellRuntime(TerminalRuntime):
    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._keyboard = asyncio.Lock()
        self._pending_inputs = 0  # calls that hold the keyboard or wait for it
        self._idle_state: InputState | None = None  # how the terminal stood when the program last came to wait

    async def start(self) -> None:
        if self.launch.command is None:
            self._spawn(self.launch.program)
        else:
            self._spawn([*self.launch.program, "-c", self.launch.command])
            self._begin_turn()
        self._on_activity()

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        self.turn = turn
        return await self.steer(turn, prompt)

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        pty = self.pty
        self._begin_turn()
        self._pending_inputs += 1
        try:
            async with self._keyboard:
                return await type_line(pty, prompt.text)
        finally:
            self._pending_inputs -= 1
            self._poll_within(0)

    def is_keystroke(self, text: str) -> bool:
        return True

    async def type_keys(self, text: str, paste: bool) -> None:
        await super().type_keys(text, paste)
        # In an editor or inside a bracketed paste, Enter only starts a new line.
        is_text = self.screen.is_alternate or (paste and self.screen.brackets_pastes)
        if ("\r" in text or "\n" in text) and not is_text:
            self._begin_turn()

    def _on_activity(self) -> None:
        self._poll_within(QUIET_SECONDS)

    def _poll(self) -> None:
        if self._pending_inputs:
            return
        if self.turn is None and self._idle_state:
            if self._has_resumed():
                self._begin_turn()
        elif waiting := stable_waiting_state(self.pty):
            self._on_waiting(waiting)
        elif (quiet := self.pty.quiet_seconds) < QUIET_SECONDS:
            self._poll_within(QUIET_SECONDS - quiet)
        else:
            # A program can begin to read without a word. The longer the silence, the rarer the looks.
            self._poll_within(quiet / 2)

    def _has_resumed(self) -> bool:
        pty = self.pty
        spoke_unasked = pty.output_at - pty.touched_at > _ECHO_SECONDS
        has_changed = spoke_unasked or pty.input_state() != self._idle_state
        return has_changed and not pty.has_unread_input() and waiting_state(pty) is None

    def _begin_turn(self) -> None:
        if self.turn is None:
            self.turn = new_turn_id()
            self.emit(TurnStarted(self.turn))
            self._on_activity()

    def _on_waiting(self, waiting: Waiting) -> None:
        self._idle_state = self.pty.input_state()
        turn, self.turn = self.turn, None
        if turn:
            source = Source.PTY_PATTERN if waiting is Waiting.ASKING else Source.PTY_IDLE
            reason = WaitingReason.TERMINAL_PROMPT
            self.emit(TurnEnded(turn, Outcome.COMPLETED, message=self._tail(), reason=reason, source=source))
