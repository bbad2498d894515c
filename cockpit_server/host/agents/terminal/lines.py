"""Type a line into an unknown program, and find out whether it arrived."""

import asyncio
import re
import sys

from cockpit_server.host.agents.terminal.prompts import Waiting, stable_waiting_state
from cockpit_server.host.agents.terminal.pty import InputState, Pty

# Programs often throw away what is typed while they start, so for this long only a prompt is trusted.
_START_SECONDS = 3.0
_PROMPT_TIMEOUT_SECONDS = 2.0
_REACTION_SECONDS = 1.0
_SETTLING_SECONDS = 0.25
_SLOWEST_BYTES_PER_SECOND = 10_000
_ECHO_PAUSE_SECONDS = 0.03
_ECHO_CHARACTERS = 20
# The kernel silently cuts a longer line short.
_LINE_BYTES = 4000 if sys.platform == "linux" else 1000
_FLUSH_KEY = b"\x04"  # ctrl+d after some text passes it to the reader and adds nothing
_CONTROL_KEY = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


async def type_line(pty: Pty, text: str) -> bool:
    """Type `text` and Enter. True if the program was waiting, read all of it and reacted."""
    if _CONTROL_KEY.search(text):
        # Such as ctrl+c: it is meant for a busy program, and acts instead of arriving.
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
    """The program echoes for itself. Enter follows apart, or many would take it for part of a paste."""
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
    if not pty.is_running:
        return is_one_key and not pty.has_unread_input()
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
