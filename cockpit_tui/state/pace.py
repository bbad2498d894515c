"""Outside a text field, a letter is either a key or the start of a sentence. Only what follows it can tell."""

from enum import Enum, auto

_VOWELS = frozenset("aeiou")


class Pace(Enum):
    """When a key that could also be typed as text takes effect."""

    AT_ONCE = auto()  # it only moves
    AFTER_PAUSE = auto()
    IN_SERIES = auto()  # after a pause too, but several in a row are keys, since they spell no word


def is_text(previous: str, waiting: Pace | None, character: str, pace: Pace | None) -> bool:
    """Whether `character` shows that a person is writing.

    `previous` came within a pause before it, `waiting` is the pace of a key that has yet to take effect, and `pace` is
    None for a character that is no key here.
    """
    if pace is None:
        return True
    if waiting:
        return not (waiting is pace is Pace.IN_SERIES)
    if previous.isdigit():  # "42" and "2 more", unlike "1x"
        return character.isdigit() or character == " "
    return previous.isalpha() and character in _VOWELS  # "go", unlike "jd"
