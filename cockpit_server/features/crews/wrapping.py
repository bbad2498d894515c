"""Wraps text in tags that tell a Crew who wrote it. Only text outside any tag is the owner's."""

import re
import unicodedata
from html import escape
from typing import Literal, get_args

Tag = Literal["message", "task_message", "task_output", "task_info", "fleet_info", "heartbeat", "cockpit_notice"]

# A model may read a lookalike character as `<`, so those count too.
_BRACKET = re.compile("[<\u2039\u2329\u276e\u27e8\u3008\ufe64\uff1c]")
_NAMES = tuple(tag.replace("_", "") for tag in get_args(Tag))
_LONGEST_NAME = max(map(len, _NAMES))
# In any mode, Claude Code reads the file that a prompt names after an @. Only paths outside its folder are escaped.
_MENTION = re.compile(r"(?<![!-~])@\S*")
_OUTSIDE_FOLDER = re.compile(r'@["~/]|[@/]\.\.|:[\w/]')


def wrap(tag: Tag, text: str | None = None, /, **attributes: str | None) -> str:
    """Whatever text and attributes hold, the result is exactly one wrapper. Attributes of None are left out."""
    named = "".join(f' {name}="{_attribute(value)}"' for name, value in attributes.items() if value is not None)
    return f"<{tag}{named} />" if text is None else f"<{tag}{named}>{escape_markup(text)}</{tag}>"


def escape_markup(text: str) -> str:
    """Escape only the brackets that would open or close a wrapper, and each @ that would fetch a file."""
    text = _MENTION.sub(
        lambda found: found[0].replace("@", "&#64;") if _OUTSIDE_FOLDER.search(found[0]) else found[0], text
    )
    return _BRACKET.sub(lambda found: "&lt;" if _begins_tag_name(text, found.end()) else found[0], text)


def _begins_tag_name(text: str, start: int) -> bool:
    """Whether the next letters spell a wrapper's name, in any case or width, and whatever stands between them."""
    letters = ""
    for position in range(start, len(text)):
        character = text[position]
        if len(letters) >= _LONGEST_NAME or character == ">" or _BRACKET.match(character):
            break
        folded = unicodedata.normalize("NFKD", character).casefold()
        letters += "".join(filter(str.isalnum, folded))
    return any(_may_be_read_as(letters[: len(name)], name) for name in _NAMES)


def _may_be_read_as(letters: str, name: str) -> bool:
    """A letter of another script matches any letter, since it may be a lookalike. One must be Latin."""
    agreeing = [letter == wanted for letter, wanted in zip(letters, name, strict=False) if letter.isascii()]
    return len(letters) == len(name) and bool(agreeing) and all(agreeing)


def _attribute(value: str) -> str:
    return escape_markup(escape(" ".join(value.split()), quote=False).replace('"', "&quot;"))
