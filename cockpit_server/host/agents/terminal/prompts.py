"""Guess whether an unknown program waits for input. Silence alone never counts: a build can be silent."""

import re
from enum import Enum, auto

from cockpit_server.host.agents.terminal.pty import Pty

QUIET_SECONDS = 0.2
# A program may listen for input while it works, so without a prompt it must be silent for longer.
_QUIET_WITHOUT_PROMPT_SECONDS = 1.0
_QUESTION = re.compile(r"(\?|[\[(]y(es)?/no?[\])]:?|pass(word|phrase).*:)$", re.IGNORECASE)
_PROMPT = re.compile(r"[:>$#%❯›»]$")
_PROGRESS = re.compile(r"(\.\.\.|…|\d%)$")


class Waiting(Enum):
    """The waiting_state that a program waits."""

    AT_PROMPT = auto()  # it shows a prompt or an interface, and the terminal is set up to match
    READING = auto()  # it shows nothing, but is blocked reading the terminal
    ASKING = auto()  # only the words before the cursor say so


def waiting_state(pty: Pty) -> Waiting | None:
    """What speaks for waiting at this instant, however briefly."""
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
    """The same, once the terminal has been quiet for long enough to believe it."""
    if pty.quiet_seconds < QUIET_SECONDS:
        return None
    found = waiting_state(pty)
    return found if found is Waiting.AT_PROMPT or pty.quiet_seconds >= _QUIET_WITHOUT_PROMPT_SECONDS else None
