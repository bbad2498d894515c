"""Completions for the prompt editor: the paths in a folder, slash commands and earlier prompts."""

import asyncio
import os
import re
import shutil
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.suggestions import SuggestCommands, SuggestFiles, SuggestPrompts
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import project_commands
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
COMMANDS_FRESH_FOR = timedelta(minutes=5)
LONGEST_PROMPT = 20_000  # characters; a longer one is a paste, and a few hundred of those would be slow to load
SEARCHED_MESSAGES = 20_000


class Suggestions:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self._now = tasks.now
        self._asking = asyncio.Lock()
        self._asked_at: dict[str, datetime] = {}  # by agent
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

    async def commands_of(self, spec: AgentSpec, environment: Mapping[str, str]) -> list[AgentCommand]:
        """The agent's own commands and the user's. Asking starts the agent, so its answer is reused for a while."""
        async with self._asking:
            asked_at = self._asked_at.get(spec.name)
            if spec.program and (asked_at is None or abs(self._now() - asked_at) > COMMANDS_FRESH_FOR):
                with suppress(CockpitError):  # starting a task will say what is wrong with the agent
                    async with self.tasks.catalogues.probing(spec, environment):
                        self._asked_at[spec.name] = self._now()
            return self.tasks.catalogues.commands.get(spec.name, [])

    def delete_drafts(self, record: TaskRecord) -> None:
        """An app saves them, but none may be open when the task is removed."""
        shutil.rmtree(self.tasks.home.app_state / record.id, ignore_errors=True)

    async def _known_to_git(self, directory: Path, environment: Mapping[str, str]) -> list[str]:
        try:
            async with open_git(self.tasks.spawner, directory, environment) as git:
                return await git.paths("ls-files", "--cached", "--others", "--exclude-standard")
        except GitError:
            return []


handlers = Handlers[Suggestions]()


@handlers.operation
async def suggest_files(suggestions: Suggestions, suggest: SuggestFiles, caller: Caller) -> list[str]:
    paths = await suggestions.paths_in(suggest.directory, suggest.environment or os.environ)
    return paths.like(suggest.text, suggest.limit)


@handlers.subscription
async def suggest_commands(
    suggestions: Suggestions, suggest: SuggestCommands, caller: Caller
) -> AsyncGenerator[list[AgentCommand], None]:
    spec = suggestions.tasks.settings.agent(suggest.agent_type)

    async def lists() -> AsyncGenerator[list[AgentCommand], None]:
        folder = suggest.directory
        found = await asyncio.to_thread(project_commands.find, spec.name, Path(folder)) if folder else []
        yield found
        yield found + await suggestions.commands_of(spec, suggestions.tasks.environment_of(caller, suggest.environment))

    return lists()


@handlers.operation
async def suggest_prompts(suggestions: Suggestions, suggest: SuggestPrompts, caller: Caller) -> list[str]:
    rows = await suggestions.tasks.store.read(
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
    suggestions = Suggestions(builder.tasks)
    builder.tasks.on.removing.add(suggestions.delete_drafts)
    builder.mount(suggestions, handlers)
