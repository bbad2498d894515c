"""Completions for the prompt editor: the paths in a folder, and earlier prompts."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.operations.suggestions import SuggestFiles, SuggestPrompts
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.workspaces.git import GitError, open_git

MOST_WALKED = 20_000


class Paths:
    """A folder's paths. They are searched as one string, because a loop over a large repository would be too slow."""

    def __init__(self, files: Iterable[str]) -> None:
        paths = {file for file in files if file.isprintable()}
        folders = paths
        while folders := {path[: path.rfind("/", 0, -1) + 1] for path in folders} - {""}:
            paths = paths | folders
        self._spellings: dict[str, list[str]] = {}
        for path in sorted(paths, key=_rank):
            self._spellings.setdefault(path.lower(), []).append(path)
        self._text = "\n" + "\n".join(self._spellings) + "\n"

    def like(self, text: str, limit: int) -> list[str]:
        """Return matches by the start of the name, then by any part of the path, then by scattered letters; short ones
        first.
        """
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


def _rank(path: str) -> tuple[int, bool, str, str]:
    return path.count("/", 0, -1), path.startswith("."), path.lower(), path


FRESH_FOR = timedelta(seconds=10)
LONGEST_PROMPT = 20_000  # characters; a longer one is a paste, and a few hundred of those would be slow to load
SEARCHED_MESSAGES = 20_000


class Suggestions:
    def __init__(self, store: Store, spawner: Spawner, now: Clock) -> None:
        self.store = store
        self._spawner = spawner
        self._now = now
        self._listing = asyncio.Lock()
        self._latest: tuple[str, datetime, Paths] | None = None

    async def paths_in(self, directory: str, environment: Mapping[str, str]) -> Paths:
        """List a folder's paths. The latest listing is reused for the keystrokes that follow."""
        async with self._listing:
            if not self._latest or self._latest[0] != directory or abs(self._now() - self._latest[1]) > FRESH_FOR:
                files = await self._known_to_git(Path(directory), environment) or walk(Path(directory))
                paths = await asyncio.to_thread(Paths, files)
                self._latest = directory, self._now(), paths
            return self._latest[2]

    async def _known_to_git(self, directory: Path, environment: Mapping[str, str]) -> list[str]:
        try:
            async with open_git(self._spawner, directory, environment) as git:
                return await git.paths("ls-files", "--cached", "--others", "--exclude-standard")
        except GitError:
            return []


handlers = Handlers[Suggestions]()


@handlers.operation
async def suggest_files(suggestions: Suggestions, suggest: SuggestFiles, caller: Caller) -> list[str]:
    paths = await suggestions.paths_in(suggest.directory, suggest.environment or os.environ)
    return paths.like(suggest.text, suggest.limit)


@handlers.operation
async def suggest_prompts(suggestions: Suggestions, suggest: SuggestPrompts, caller: Caller) -> list[str]:
    rows = await suggestions.store.read(
        """
        SELECT json_extract(body, '$.text') AS text FROM (SELECT seq, body FROM messages ORDER BY seq DESC LIMIT ?)
        WHERE json_extract(body, '$.origin.kind') = 'user' AND length(text) BETWEEN 1 AND ?
        GROUP BY text ORDER BY max(seq) DESC LIMIT ?
        """,
        SEARCHED_MESSAGES,
        LONGEST_PROMPT,
        suggest.limit,
    )
    return [text for (text,) in rows]


async def wire_suggestions(builder: ServerBuilder) -> None:
    tasks = builder.tasks
    builder.mount(Suggestions(tasks.store, tasks.spawner, tasks.now), handlers)
