"""Answer a dialog in an agent's own interface with a digit, yes or no."""

import re
from typing import NamedTuple

from cockpit_server.host.agents.terminal.pty import Pty

_ANSWER = re.compile(r"[0-9]|y|yes|n|no|", re.IGNORECASE)
_MARKER = re.compile(r" *[❯›] ")
_NUMBER = re.compile(r"(\d+)\. +")
_WORDS = {"y": "yes", "n": "no"}
_UP, _DOWN = b"\x1b[A", b"\x1b[B"
_REACTION_SECONDS = 3.0
_KEY_PAUSE_SECONDS = 0.2


class Menu(NamedTuple):
    options: list[str]
    selected: int
    heading: list[str]  # all that stands above, which tells one dialog from the next


def is_answer(text: str) -> bool:
    return bool(_ANSWER.fullmatch(text.strip()))


def read_menu(lines: list[str]) -> Menu:
    """The lowest marked line, and the lines around it that begin in the same column."""
    marked = [(row, found.end()) for row, line in enumerate(lines) if (found := _MARKER.match(line))]
    if not marked:
        return Menu([], 0, lines)
    row, column = marked[-1]
    above, below = _options(lines[:row][::-1], column)[::-1], _options(lines[row + 1 :], column)
    heading = [line[2:] for line in lines[:row]]  # without the margin, where a bullet may blink
    return Menu([*above, lines[row][column:], *below], len(above), heading)


async def answer(pty: Pty, text: str) -> bool:
    """Choose what `text` names, or with none what is selected. True if the menu then changed or closed."""
    key = text.strip().lower()[:1]
    menu = read_menu(pty.screen.lines())
    target = _named(menu, key)
    if target is not None and (number := _NUMBER.match(menu.options[target])):
        key = number[1]
    elif target is not None:
        # Options without numbers have no keys of their own.
        if not await _select(pty, menu, target):
            return False
        key = ""
    before = read_menu(pty.screen.lines())
    pty.write(key.encode() or b"\r")
    return await pty.until(lambda: not pty.is_running or read_menu(pty.screen.lines()) != before, _REACTION_SECONDS)


async def _select(pty: Pty, menu: Menu, target: int) -> bool:
    steps = target - menu.selected
    pty.write((_DOWN if steps > 0 else _UP) * abs(steps))

    def is_selected() -> bool:
        now = read_menu(pty.screen.lines())
        return (now.options, now.selected) == (menu.options, target)

    return await pty.until(lambda: pty.quiet_seconds >= _KEY_PAUSE_SECONDS and is_selected(), _REACTION_SECONDS)


def _options(lines: list[str], column: int) -> list[str]:
    options = []
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if indent < column:
            break
        if indent == column:
            options.append(line[column:])
    return options


def _named(menu: Menu, key: str) -> int | None:
    if word := _WORDS.get(key):
        starts_so = re.compile(rf"(\d+\. +)?{word}\b", re.IGNORECASE).match
        return next((index for index, option in enumerate(menu.options) if starts_so(option)), None)
    is_numbered = any(map(_NUMBER.match, menu.options))
    return int(key) - 1 if key and not is_numbered and 0 < int(key) <= len(menu.options) else None
