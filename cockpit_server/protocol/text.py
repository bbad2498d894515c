"""Text from agents and tools is data. These make it safe to put on a terminal."""

import re
import unicodedata

_SEQUENCE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # CSI
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # OSC and the other strings
    r"|\x1b[ -/]*[0-~]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_PLAIN_ASCII = re.compile(r"[^\n -~]")
_BLANK_LINES = re.compile(r"(?:^ *\n){3,}", re.MULTILINE)
_WIDE_GAP = re.compile(r" {41,}")
_MENTION = re.compile(r"(?<![0-9A-Za-z])@(?=\S)")
_BLANK_GLYPHS = "\u115f\u1160\u2800\u3164\uffa0"  # letters and a symbol that are drawn as nothing


def plain(text: str) -> str:
    """Drop colours, cursor movement and other control codes. For output, where they are noise."""
    lines = _SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("", lines)


def visible(text: str) -> str:
    """Spell out whatever could hide or reorder text. For what a person is asked to approve."""
    text = _NOT_PLAIN_ASCII.sub(lambda found: _spelled(found[0]), text)
    text = _BLANK_LINES.sub(lambda found: "⟨{} blank lines⟩\n".format(found[0].count("\n")), text)
    return _WIDE_GAP.sub(lambda found: f"⟨{len(found[0])} spaces⟩", text)


def one_line(text: str, width: int) -> str:
    """The start of `text` as a label of at most `width` characters."""
    line = " ".join(plain(text.lstrip()[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def without_mentions(text: str) -> str:
    """For others' text in a prompt. Some agents read the file that is named after an @, without asking."""
    return _MENTION.sub(r"\\@", text)


def _spelled(character: str) -> str:
    if name := {"\r": "CR", "\x1b": "ESC", "\t": "TAB"}.get(character):
        return f"⟨{name}⟩"
    is_unseen = unicodedata.category(character)[0] in "CZ" or character in _BLANK_GLYPHS
    return f"⟨U+{ord(character):04X}⟩" if is_unseen else character
