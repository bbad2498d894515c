import asyncio
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.features.suggestions.paths import Paths, walk
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.operations.suggestions import SuggestFiles, SuggestPrompts
from cockpit_server.workspaces.git import GitError, open_git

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
        """The latest listing serves the keys that follow it."""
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
