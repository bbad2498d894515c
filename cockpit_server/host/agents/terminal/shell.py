"""A shell or one command. A turn lasts from a line of input until the program waits for the next.

The program may be anything, so the terminal's state has to show whether it waits and whether a typed line arrived.
Silence alone proves neither, since a build can be silent.
"""

import asyncio
import re
import sys
from enum import Enum, auto

from cockpit_server.host.agents.events import TurnEnded, TurnStarted
from cockpit_server.host.agents.runtime import Emit, Launch, Prompt, Selection, new_turn_id
from cockpit_server.host.agents.terminal.pty import InputState, Pty
from cockpit_server.host.agents.terminal.runtime import TerminalRuntime
from cockpit_server.protocol.tasks import Outcome, Source, WaitingReason

QUIET_SECONDS = 0.2
# A program may listen for input while it works, so without a prompt it must be silent for longer.
_QUIET_WITHOUT_PROMPT_SECONDS = 1.0
_QUESTION = re.compile(r"(\?|[\[(]y(es)?/no?[\])]:?|pass(word|phrase).*:)$", re.IGNORECASE)
_PROMPT = re.compile(r"[:>$#%❯›»]$")
_PROGRESS = re.compile(r"(\.\.\.|…|\d%)$")
# Programs often throw away what is typed while they start, so for this long only a prompt is trusted.
_START_SECONDS = 3.0
_PROMPT_TIMEOUT_SECONDS = 2.0
_REACTION_SECONDS = 1.0
_SETTLING_SECONDS = 0.25
_SLOWEST_BYTES_PER_SECOND = 10_000
_ECHO_PAUSE_SECONDS = 0.03
_ECHO_CHARACTERS = 20
# Many programs take an Enter that follows text within some 150 ms for a pasted line break.
_ENTER_PAUSE_SECONDS = 0.3
# The kernel silently cuts a longer line short.
_LINE_BYTES = 4000 if sys.platform == "linux" else 1000
_FLUSH_KEY = b"\x04"  # ctrl+d after some text passes it to the reader and adds nothing
_CONTROL_KEY = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
# Output this soon after a key or a resize is taken for its echo or redraw.
_ECHO_SECONDS = 0.5


class Waiting(Enum):
    """The evidence that a program waits."""

    AT_PROMPT = auto()  # it shows a prompt or an interface, and the terminal is set up to match
    READING = auto()  # it shows nothing, but is blocked reading the terminal
    ASKING = auto()  # only the words before the cursor say so


def waiting_state(pty: Pty) -> Waiting | None:
    """The evidence that the program waits at this instant, which may not last."""
    if pty.has_unread_input():
        return None
    state, screen = pty.input_state(), pty.screen
    column, row = screen.cursor
    line = screen.lines()[row] if column else ""
    if not state.by_line:
        has_interface = screen.brackets_pastes or screen.is_alternate or not screen.shows_cursor
        if has_interface or (line and not _PROGRESS.search(line)):
            return Waiting.AT_PROMPT
    if state.has_reader:
        return Waiting.AT_PROMPT if line else Waiting.READING
    if _QUESTION.search(line):
        return Waiting.ASKING
    if state.has_reader is None and _PROMPT.search(line) and not _PROGRESS.search(line):
        return Waiting.ASKING
    return None


def stable_waiting_state(pty: Pty) -> Waiting | None:
    """Like `waiting_state`, but only once the terminal has been quiet for long enough to rely on it."""
    if pty.quiet_seconds < QUIET_SECONDS:
        return None
    found = waiting_state(pty)
    return found if found is Waiting.AT_PROMPT or pty.quiet_seconds >= _QUIET_WITHOUT_PROMPT_SECONDS else None


async def type_line(pty: Pty, text: str) -> bool:
    """Type `text` and Enter. True if the program was waiting, read all of it and reacted."""
    if _CONTROL_KEY.search(text):
        # A key such as ctrl+c is meant for a busy program, and causes a signal instead of being read.
        pty.write(text.encode() + b"\r")
        return False
    was_waiting = await _wait_for_prompt(pty)
    if not pty.is_running:
        return False
    state = pty.input_state()
    arrived = await (_type_to_kernel(pty, text, state) if state.by_line else _type_to_editor(pty, text))
    return was_waiting and arrived


async def _wait_for_prompt(pty: Pty) -> bool:
    loop = asyncio.get_running_loop()
    started = pty.started_at + _START_SECONDS

    def is_ready() -> bool:
        waiting = stable_waiting_state(pty)
        return waiting is Waiting.AT_PROMPT or (waiting is not None and loop.time() >= started)

    return await pty.until(is_ready, max(started - loop.time(), 0) + _PROMPT_TIMEOUT_SECONDS)


async def _type_to_kernel(pty: Pty, text: str, before: InputState) -> bool:
    """The kernel echoes whether or not anybody listens, so only what goes beyond the echo counts."""
    lines = [line.encode() for line in re.split(r"\r\n|\r|\n", text)]
    echo_ends = pty.output_bytes + (sum(len(line) + len(b"\r\n") for line in lines) if before.echoes else 0)
    for line in lines:
        pieces = (line[start : start + _LINE_BYTES] for start in range(0, len(line), _LINE_BYTES))
        pty.write(_FLUSH_KEY.join(pieces) + b"\r")

    def reacted() -> bool:
        return pty.output_bytes > echo_ends or not pty.is_running or _input_state_changed(pty, before)

    return await _read_by_program(pty, text) and await pty.until(reacted, _REACTION_SECONDS)


async def _type_to_editor(pty: Pty, text: str) -> bool:
    """The program echoes for itself. Enter is sent separately, or many programs would treat it as pasted."""
    before, output_before = pty.input_state(), pty.output_bytes
    is_one_key = len(text) <= 1
    ending = "".join(text.split())[-_ECHO_CHARACTERS:]

    def is_echoed() -> bool:
        has_answered = pty.output_bytes > output_before and pty.quiet_seconds >= _ECHO_PAUSE_SECONDS
        return has_answered and (is_one_key or ending in "".join("".join(pty.screen.lines()).split()))

    if any(key in text for key in "\t\r\n"):
        pty.paste(text)
    else:
        pty.write(text.encode())
    was_echoed = bool(text) and await _read_by_program(pty, text) and await pty.until(is_echoed, _REACTION_SECONDS)
    if text:
        await pty.until(lambda: not pty.is_running, _ENTER_PAUSE_SECONDS)
    if not pty.is_running:
        return is_one_key and not pty.has_unread_input()
    if not is_one_key:  # a single key may be the whole answer, but the echo of a line is no reaction to Enter
        output_before = pty.output_bytes
    pty.write(b"\r")

    def reacted() -> bool:
        return pty.output_bytes > output_before or not pty.is_running or _input_state_changed(pty, before)

    return (
        (was_echoed or is_one_key) and await _read_by_program(pty, "") and await pty.until(reacted, _REACTION_SECONDS)
    )


async def _read_by_program(pty: Pty, text: str) -> bool:
    timeout = _REACTION_SECONDS + len(text) / _SLOWEST_BYTES_PER_SECOND
    return await pty.until(lambda: not pty.has_unread_input(), timeout)


def _input_state_changed(pty: Pty, before: InputState) -> bool:
    # A reader that is merely between two reads must not pass for one that has gone.
    return pty.quiet_seconds >= _SETTLING_SECONDS and pty.input_state() != before


class ShellRuntime(TerminalRuntime):
    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._keyboard = asyncio.Lock()
        self._pending_inputs = 0  # calls that hold the keyboard or wait for it
        self._idle_state: InputState | None = None  # The state when the program last began to wait.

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
            # A program can begin to read without printing anything. Poll less often the longer it is silent.
            self._poll_within(quiet / 2)

    def _has_resumed(self) -> bool:
        pty = self.pty
        has_new_output = pty.output_at - pty.touched_at > _ECHO_SECONDS
        has_changed = has_new_output or pty.input_state() != self._idle_state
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
