"""What the shell makes of one word, where that can be told without running anything."""

import glob
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from cockpit_server.features.rules.deeds import Word

_PIECE = re.compile(
    r"""'(?P<single>[^']*+)'"""
    r"""|"(?P<double>(?:[^"\\$`]|\\.|\$(?=["\s]))*+)\""""
    r"""|\\(?P<escaped>[^\n])"""
    r"""|(?P<bare>[^ \t\n'"\\$`*?\[()<>|&;]++)""",
    re.DOTALL,
)
_LITERAL = re.compile(f"(?:{_PIECE.pattern})++", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
# Braces with a list or a range, another user's home folder, or what zsh takes for the path of a program.
_EXPANDING = re.compile(r"^[^{]*+\{.*(?:,|\.\.)|^~[^/]|[=:]~|^=[^=]", re.DOTALL)
_PATTERN = re.compile(r"(?:~/)?[\w./*?\[\]{},+@%:-]+")
_LIST = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_MOST_MATCHES = 200
_MOST_LEVELS = 2  # of wildcards in one path, since the disk is searched while an agent waits


def value_of(text: str) -> Word:
    if not _LITERAL.fullmatch(text):
        return None
    unquoted = _PIECE.sub(lambda piece: piece["bare"] or "_", text)
    if _EXPANDING.search(unquoted):
        return None
    value = _PIECE.sub(_unquoted, text)
    return str(Path.home()) + value[1:] if text.startswith("~") else value


def matches_of(text: str, directories: Sequence[Path]) -> list[str] | None:
    """What a plain pattern such as `src/*.{c,h}` stands for as the files are now. None for any other word."""
    listed = _LIST.fullmatch(text)
    patterns = [listed[1] + choice + listed[3] for choice in listed[2].split(",")] if listed else [text]
    levels = sum(bool(re.search(r"[*?\[]", part)) for part in text.split("/"))
    if not _PATTERN.fullmatch(text) or re.search(r"[{}]|\*\*", "".join(patterns)) or levels > _MOST_LEVELS:
        return None
    found = list(islice(_matching(patterns, directories), _MOST_MATCHES + 1))
    return list(dict.fromkeys(found)) if len(found) <= _MOST_MATCHES else None


def _matching(patterns: list[str], directories: Sequence[Path]) -> Iterator[str]:
    for pattern in (re.sub("^~", lambda _: glob.escape(str(Path.home())), each) for each in patterns):
        for directory in directories:
            names = glob.iglob(pattern, root_dir=directory)  # noqa: PTH207 - pathlib's also finds hidden files
            yield next(names, pattern)  # the shell leaves a pattern that matches nothing as it is
            yield from names


def _unquoted(piece: re.Match[str]) -> str:
    if piece["double"] is not None:
        return _ESCAPE.sub(r"\1", piece["double"])
    return piece["single"] or piece["escaped"] or piece["bare"] or ""
