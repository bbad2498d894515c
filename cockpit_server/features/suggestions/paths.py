"""A folder's paths, searched on each key."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

MOST_WALKED = 20_000


class Paths:
    """They are searched as one string, since a loop over a large repository's paths would be felt."""

    def __init__(self, files: Iterable[str]) -> None:
        paths = {file for file in files if file.isprintable()}
        folders = paths
        while folders := {path[: path.rfind("/", 0, -1) + 1] for path in folders} - {""}:
            paths = paths | folders
        self._spellings: dict[str, list[str]] = {}
        for path in sorted(paths, key=_plainness):
            self._spellings.setdefault(path.lower(), []).append(path)
        self._text = "\n" + "\n".join(self._spellings) + "\n"

    def like(self, text: str, limit: int) -> list[str]:
        """By the start of the name, then any part of the path, then scattered letters. Short paths come first."""
        wanted, found = text.lower().removeprefix("./"), dict[str, None]()
        literal = re.escape(wanted)
        scattered = "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, wanted))
        for pattern in (f"\n{literal}[^/\n]*+/?(?=\n)", f"/{literal}[^/\n]*+/?(?=\n)", literal, f"\n{scattered}"):
            found |= dict.fromkeys(islice(self._matching(pattern), limit if len(found) < limit else 0))
        return list(found)[:limit]

    def _matching(self, pattern: str) -> Iterator[str]:
        search, position = re.compile(pattern).search, 0
        while (match := search(self._text, position)) and match.start() < len(self._text) - 1:
            start = self._text.rfind("\n", 0, match.start() + 1) + 1
            position = self._text.index("\n", start)
            yield from self._spellings.get(self._text[start:position], ())


def walk(root: Path) -> Iterator[str]:
    """For a folder outside git: the nearest paths, without hidden folders, up to a limit."""
    return islice(_level_by_level(root), MOST_WALKED)


def _level_by_level(root: Path) -> Iterator[str]:
    folders = deque([""])
    while folders:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield folder + entry.name
                elif not entry.name.startswith("."):
                    folders.append(f"{folder}{entry.name}/")
                    yield folders[-1]


def _plainness(path: str) -> tuple[int, bool, str, str]:
    return path.count("/", 0, -1), path.startswith("."), path.lower(), path
