"""Decides whether an agent may load a folder's configuration: the owner must trust it in Cockpit or in that agent."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.host.agents.folder_loading import LOADING, Environment, Loading, user_home
from cockpit_server.tasks.interface import Tasks
from cockpit_server.workspaces import agent_configuration
from cockpit_server.workspaces.agent_configuration import Generated, Item, Location, Search
from cockpit_server.workspaces.git import GitError, open_git, printable
from cockpit_server.workspaces.trusted_folders import TrustRecord

_FEW_FOLDERS = 500  # searching this many is faster than asking git which it ignores
_MOST_FOLDERS = 50_000
_MOST_OUTSIDE_GIT = 5_000  # where nothing is ignored, as in a home folder


@dataclass(frozen=True)
class TrustCheck:
    location: Location
    items: list[Item]  # all that the agent would load
    untrusted: list[Item]
    trusted_by_agent: bool | None  # what the agent's own settings say; None if they say nothing
    is_fork: bool = False  # even a trusted hook could run the fork's files

    @property
    def is_allowed(self) -> bool:
        return self.trusted_by_agent is not False and not (self.untrusted or self.is_fork)


class TrustChecker:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._trusted_folders = tasks.trusted

    async def check(self, agent: str, location: Location, environment: Environment) -> TrustCheck:
        loading = LOADING[agent]
        found = await self._scan(location, loading, location.folder, environment)
        return await self.check_items(agent, location, found, environment)

    async def check_items(
        self, agent: str, location: Location, found: list[Item], environment: Environment
    ) -> TrustCheck:
        loading = LOADING[agent]
        items = [item for item in found if item.is_loaded(loading, location)]
        verdict, judged = await asyncio.to_thread(self._trusted_by_agent, loading, location, environment)
        adopted = await self._adopt(agent, judged, environment) if verdict else set()
        untrusted = [
            item for item in items if not (self._trusted_folders.covers(item) or self._is_adopted(item, adopted))
        ]
        return TrustCheck(
            location, items, untrusted, verdict, bool(self._tasks.worktrees.untrusted_fork(location.folder))
        )

    async def scan_repository(self, location: Location, environment: Environment) -> list[Item]:
        """Find all configuration in the repository, for every agent, so that the owner is asked only once."""
        loading = agent_configuration.WHOLE_REPOSITORY if location.checkout else agent_configuration.ALL_AGENTS
        return await self._scan(location, loading, location.top, environment)

    async def record_first_visit(
        self, location: Location, environment: Environment, is_temporary: bool = False
    ) -> None:
        """Record what each agent's own trust covers, before the first agent runs in a repository.

        Configuration that an agent writes there later is then not covered by that trust.
        """
        async with self._tasks.lock(f"trust {location.root}"):
            if self._trusted_folders.find(location.root):
                return

            def verdicts() -> Mapping[str, tuple[bool | None, Location]]:
                return {name: self._trusted_by_agent(each, location, environment) for name, each in LOADING.items()}

            for agent, (verdict, judged) in (await asyncio.to_thread(verdicts)).items():
                if verdict:
                    await self._adopt(agent, judged, environment)
            if not is_temporary:
                self._trusted_folders.save(self.entry(location.root))

    def entry(self, root: Path) -> TrustRecord:
        """Return the repository's trust record, or a new one that is not saved yet."""
        if known := self._trusted_folders.find(root):
            return known
        started = [record for record in self._tasks.by_id.values() if record.has_started]
        folders = {record.source_directory for record in started if not record.temporary}
        here = {folder for folder in folders if folder.is_relative_to(root) or Location.of(folder).root == root}
        agents = {
            agent
            for record in started
            if record.source_directory in here
            for agent in (record.agent_type, *(session.agent_type for session in record.sessions))
        }
        return TrustRecord(folder=printable(str(root)), first_seen_at=self._trusted_folders.now(), ran_before=agents)

    def _is_adopted(self, item: Item, adopted: set[str]) -> bool:
        entry = self._trusted_folders.find(item.holder.root)
        return item.digest in adopted and not (entry and entry.was_revoked)

    def _trusted_by_agent(
        self, loading: Loading, location: Location, environment: Environment
    ) -> tuple[bool | None, Location]:
        """Return what the agent's own settings say, and about which checkout.

        The user has never told an agent about one of Cockpit's worktrees, so there the main checkout decides.
        """
        main = location.in_main_checkout
        locations = [main] if location == main or location.top.is_relative_to(self._home) else [main, location]
        verdicts = [(loading.verdict(environment, each.folder, each.checkout), each) for each in locations]
        return next((each for wanted in (False, True) for each in verdicts if each[0] is wanted), (None, main))

    async def _adopt(self, agent: str, location: Location, environment: Environment) -> set[str]:
        if agent not in (entry := self.entry(location.root)).adopted:
            is_owners = not (
                entry.was_revoked or await self._may_have_trusted_itself(agent, entry, location, environment)
            )
            found = await self.scan_repository(location, environment) if is_owners else []
            entry = self._trusted_folders.find(location.root) or entry
            entry.adopted.setdefault(agent, {item.digest for item in found})
            self._trusted_folders.save(entry)
        return set() if entry.was_revoked else entry.adopted[agent]

    async def _may_have_trusted_itself(
        self, agent: str, entry: TrustRecord, location: Location, environment: Environment
    ) -> bool:
        """Whether the agent may have written its trust by itself, for a task from before there was folder trust."""
        if (read_sessions := LOADING[agent].sessions_of_cockpit) is None:
            return False
        if agent in entry.ran_before:
            return True
        tasks = self._tasks
        spec, usual = tasks.settings.agent(agent), dict(os.environ)
        homes = [environment, usual, *(tasks.accounts.environment(spec, id, usual) for id in tasks.accounts.ids(spec))]
        [(removed,)] = await tasks.store.read(
            "SELECT count(DISTINCT task_id) FROM usage WHERE agent_type = ? AND task_id NOT IN (SELECT id FROM tasks)",
            agent,
        )

        def search() -> bool:
            assert spec.home
            distinct = {spec.home.find(each): each for each in homes}.values()
            sessions = [session for each in distinct for session in read_sessions(each)]
            earlier = {folder for folder, began_at in sessions if began_at < entry.first_seen_at}
            # A removed task whose conversation is gone too may have run anywhere.
            return len(sessions) < removed or any(location.root in self._roots(folder) for folder in earlier)

        return await asyncio.to_thread(search)

    def _roots(self, folder: Path) -> Iterator[Path]:
        """Yield the repositories that a folder may belong to.

        A removed worktree is traced by the task id in its name.
        """
        yield Location.of(folder).root
        for part in folder.parts:
            if manifest := self._tasks.worktrees.manifest(part.rpartition("-")[2]):
                yield Location.of(manifest.source_directory).root

    async def _scan(self, location: Location, loading: Loading, top: Path, environment: Environment) -> list[Item]:
        home_folders = (Path(os.path.realpath(user_home(environment))), self._home)
        below = Search([], is_whole=True)
        if loading.below:
            below = await asyncio.to_thread(agent_configuration.search_below, top, loading.below, (), _FEW_FOLDERS)
        if below.holders or not below.is_whole:
            skipped = {*await self._ignored(location, environment), str(self._home)}
            limit = _MOST_FOLDERS if location.checkout else _MOST_OUTSIDE_GIT
            below = await asyncio.to_thread(agent_configuration.search_below, top, loading.below, skipped, limit)
        found = await asyncio.to_thread(agent_configuration.scan, location, loading, below, home_folders)
        items = [each for each in found if isinstance(each, Item)]
        generated = [each for each in found if isinstance(each, Generated)]
        for checkout in dict.fromkeys(each.holder.checkout for each in generated):
            here = [each for each in generated if each.holder.checkout == checkout]
            tracked = await self._tracked(checkout, here, environment) if checkout else None
            items += filter(None, [await asyncio.to_thread(each.item, tracked) for each in here])
        return items

    async def _tracked(self, checkout: Path, generated: list[Generated], environment: Environment) -> list[Path] | None:
        wanted = {f":(literal,icase){place.relative_to(checkout)}" for each in generated for place in each.places}
        if not wanted:
            return []
        with suppress(GitError):
            async with open_git(self._tasks.spawner, checkout, environment) as git:
                return [checkout / name for name in await git.paths("ls-files", "--recurse-submodules", "--", *wanted)]
        return None

    async def _ignored(self, location: Location, environment: Environment) -> set[str]:
        """The folders that git ignores, from which agents load nothing on their way."""
        if location.checkout:
            with suppress(GitError):
                async with open_git(self._tasks.spawner, location.checkout, environment) as git:
                    listed = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
                # Git also lists a folder that merely holds nothing else, and then what it holds.
                parents = {name.rstrip("/").rpartition("/")[0] for name in listed}
                return {str(location.checkout / name) for name in listed if name.rstrip("/") not in parents}
        return set()

    @property
    def _home(self) -> Path:
        return self._tasks.home.path.resolve()
