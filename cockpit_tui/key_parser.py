"""Reads text from an input method, which the Kitty keyboard protocol sends as one sequence of any length."""

import re
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

_KEY_WITH_TEXT = re.compile(r"(?P<key>\x1b\[\d+;\d*;)(?P<codepoints>\d+(?::\d+)+)u")
_UNFINISHED = re.compile(r"\x1b\[\d[\d;:]*\Z")


class KeyParser(XTermParser):
    """Textual gives up on a sequence after 32 characters, so it is given one for each character of the text."""

    _held = ""

    def feed(self, data: str) -> Iterable[Message]:
        whole, self._held = self._held + data, ""
        if data and (unfinished := _UNFINISHED.search(whole)):
            whole, self._held = whole[: unfinished.start()], unfinished[0]
            if not whole:
                return ()  # Textual would take an empty string for the end of input
        return super().feed(_KEY_WITH_TEXT.sub(_one_by_one, whole))


def install() -> None:
    """Textual's driver has no setting for its parser."""
    vars(linux_driver)["XTermParser"] = KeyParser


def _one_by_one(sequence: re.Match[str]) -> str:
    return "".join(f"{sequence['key']}{codepoint}u" for codepoint in sequence["codepoints"].split(":"))
