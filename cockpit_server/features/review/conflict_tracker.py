"""Keeps track of which worktrees of open tasks will conflict, with each other or with their target branch.

A worktree is captured again when its agent has used a tool, or when a turn begins or ends. A pair is merged again only
if one side has changed and both touch the same paths.
"""

import asyncio
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.timers import Timers
from cockpit_server.protocol.review import Conflict, Conflicts, TargetConflict, Unchecked
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import conflicts, isolated_git, prefixes
from cockpit_server.workspaces.conflicts import Pair, WorkSnapshot
from cockpit_server.workspaces.git import Git, open_git, printable
from cockpit_server.workspaces.manifests import Manifest

DEBOUNCE_SECONDS = 1.0  # edits come in bursts
# The pause after a refresh is this many times its length, so that refreshing takes at most a fifth of the time.
REST_FACTOR = 4
TIMEOUT_SECONDS = 30
CAPTURES_AT_ONCE = 4
CAPTURES_KEPT = 2_000  # after this many captures, a repository's temporary objects are deleted


@dataclass
class _RepositoryState:
    objects: Path
    captures: int = 0
    works: dict[str, WorkSnapshot] = field(default_factory=dict)  # by task id
    files: dict[Pair, list[str]] = field(default_factory=dict)  # the conflicting files of each pair
    found: Conflicts = field(default_factory=Conflicts)


class ConflictTracker:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._progress: dict[str, object] = {}  # each tracked task's turn and count of tool calls
        self._manifests: dict[str, Manifest] = {}  # by their own ids, of which a task has one in each repository
        self._stale: set[str] = set()
        self._repositories: dict[Path, _RepositoryState] = {}
        self._refresh_lock = asyncio.Lock()
        self._background = Background()
        self._timers = Timers(tasks.now)
        self._is_refresh_pending = False
        tasks.on.changed.add(self._on_task_changed)

    def load(self) -> None:
        for record in self._tasks.by_id.values():
            self._on_task_changed(record)

    async def close(self) -> None:
        await self._timers.close()
        await self._background.cancel()

    def mark_stale(self, task_id: str) -> None:
        """Schedule a refresh, because the task's files or its target branch may have changed."""
        self._stale.add(task_id)
        self._schedule_refresh(DEBOUNCE_SECONDS)

    async def current(self) -> Conflicts:
        """Capture every worktree again, since a person may have edited one, and return the conflicts."""
        self._stale.update(self._progress)
        await asyncio.shield(self._background.start(self._refresh()))
        return self._found()

    def _found(self) -> Conflicts:
        found = [repository.found for repository in self._repositories.values()]
        return Conflicts(
            conflicts=[conflict for part in found for conflict in part.conflicts],
            target_conflicts=[conflict for part in found for conflict in part.target_conflicts],
            unchecked=[unchecked for part in found for unchecked in part.unchecked],
        )

    def _on_task_changed(self, record: TaskRecord) -> None:
        if record.worktree is None:
            return
        if record.completed_at or record.worktree.state != "present":
            if self._progress.pop(record.id, None):
                self.mark_stale(record.id)
            return
        has_open_tool = bool(record.turn and record.turn.current_tool)
        progress = (record.turn_id, record.tool_calls - has_open_tool)
        if self._progress.get(record.id) != progress:
            self._progress[record.id] = progress
            self.mark_stale(record.id)

    def _schedule_refresh(self, seconds: float) -> None:
        if self._stale and not self._is_refresh_pending:
            self._is_refresh_pending = True
            self._timers.after("refresh", seconds, self._run_scheduled_refresh)

    async def _run_scheduled_refresh(self) -> None:
        started = time.monotonic()
        try:
            await self._refresh()
        finally:
            self._is_refresh_pending = False
        self._schedule_refresh(max(DEBOUNCE_SECONDS, (time.monotonic() - started) * REST_FACTOR))

    async def _refresh(self) -> None:
        tasks = self._tasks
        async with (
            self._refresh_lock,
            open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git,
        ):
            stale, self._stale = self._stale, set()
            former = {manifest.repository for manifest in self._manifests.values() if _task_of(manifest) in stale}
            for task_id in stale & self._progress.keys():
                self._manifests |= {manifest.task_id: manifest for manifest in tasks.worktrees.manifests(task_id)}
            affected = {key for key, manifest in self._manifests.items() if _task_of(manifest) in stale}
            paths = former | {self._manifests[key].repository for key in affected}  # a repository may have moved
            for path in paths:
                await self._check_repository(git, path, affected)
            marked = {_task_of(manifest) for manifest in self._manifests.values() if manifest.repository in paths}
            for key in affected:
                if _task_of(self._manifests[key]) not in self._progress:
                    del self._manifests[key]
            found = self._found()
            for task_id in marked | stale:
                self._mark(task_id, found if task_id in self._progress else Conflicts())

    async def _check_repository(self, git: Git, path: Path, stale: set[str]) -> None:
        here = {_task_of(manifest): key for key, manifest in self._manifests.items() if manifest.repository == path}
        task_ids = [here[task_id] for task_id in self._progress if task_id in here]
        if path in self._repositories and (not task_ids or self._repositories[path].captures > CAPTURES_KEPT):
            await asyncio.to_thread(shutil.rmtree, self._repositories.pop(path).objects, ignore_errors=True)
        if not task_ids:
            return
        if path not in self._repositories:
            self._repositories[path] = _RepositoryState(Path(tempfile.mkdtemp(dir=self._tasks.home.scratch)))
        repository = self._repositories[path]
        try:
            unchecked = await self._capture(git, path, task_ids, stale)
            async with asyncio.timeout(TIMEOUT_SECONDS):
                repository.found = await self._compare(git, repository)
            repository.found.unchecked = unchecked
        except isolated_git.FAILURES as error:
            repository.works = {}
            repository.found = Conflicts(unchecked=[_unchecked(task_id, error) for task_id in task_ids])
        for conflict in (*repository.found.conflicts, *repository.found.target_conflicts):
            manifests = [self._manifests[key] for key in conflict.task_ids]
            conflict.task_ids = list(map(_task_of, manifests))
            conflict.files = prefixes.added(manifests[0].prefix, conflict.files)
        for each in repository.found.unchecked:
            each.task_id = _task_of(self._manifests[each.task_id])

    async def _capture(self, git: Git, path: Path, task_ids: list[str], stale: set[str]) -> list[Unchecked]:
        repository, scratch, unchecked = self._repositories[path], self._tasks.home.scratch, []
        listing = ("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        async with asyncio.timeout(TIMEOUT_SECONDS):
            branches = await isolated_git.offline(git).in_repository(path).run(*listing)
        tips = dict(line.split(" ") for line in branches.split("\n") if line)
        slots = asyncio.Semaphore(CAPTURES_AT_ONCE)

        async def current(task_id: str) -> WorkSnapshot | None:
            work = repository.works.get(task_id)
            if work and task_id not in stale and work.target_tip == tips.get(work.target or ""):
                return work
            repository.captures += 1
            try:
                # Read the manifest again, because the set-up may have copied files since.
                manifest = self._tasks.worktrees.manifest(task_id) or self._manifests[task_id]
                async with slots, asyncio.timeout(TIMEOUT_SECONDS):
                    return await conflicts.capture(git, manifest, tips, scratch, repository.objects, work)
            except isolated_git.FAILURES as error:
                unchecked.append(_unchecked(task_id, error))
                return None

        works = await asyncio.gather(*map(current, task_ids))
        repository.works = {task_id: work for task_id, work in zip(task_ids, works, strict=True) if work}
        return unchecked

    async def _compare(self, git: Git, repository: _RepositoryState) -> Conflicts:
        works = {task_id: work for task_id, work in repository.works.items() if work.touched}
        competing = {
            (first, second): (works[first].commit, works[second].commit)
            for first, second in combinations(works, 2)
            if works[first].may_conflict_with(works[second])
        }
        behind = {
            task_id: (work.target_tip, work.commit)
            for task_id, work in works.items()
            if work.target_tip and work.target_tip != work.base
        }
        pairs = {*competing.values(), *behind.values()}
        files = {pair: repository.files[pair] for pair in pairs & repository.files.keys()}
        if untried := list(pairs - files.keys()):
            checkout, by_commit = next(iter(works.values())).checkout, {work.commit: work for work in works.values()}
            async with isolated_git.open_isolated(
                git, checkout, self._tasks.home.scratch, repository.objects
            ) as isolated:
                files |= await conflicts.conflicting_files(isolated, untried, by_commit)
        repository.files = files
        return Conflicts(
            conflicts=[
                Conflict(task_ids=list(ids), files=files[pair]) for ids, pair in competing.items() if files[pair]
            ],
            target_conflicts=[
                TargetConflict(task_ids=[task_id], files=files[pair], branch=str(works[task_id].target))
                for task_id, pair in behind.items()
                if files[pair]
            ],
        )

    def _mark(self, task_id: str, found: Conflicts) -> None:
        record = self._tasks.by_id.get(task_id)
        if record is None or record.worktree is None:
            return
        competing = (
            other for conflict in found.conflicts if task_id in conflict.task_ids for other in conflict.task_ids
        )
        with_target = any(task_id in conflict.task_ids for conflict in found.target_conflicts)
        self._tasks.mark_conflicts(
            record, [other for other in dict.fromkeys(competing) if other != task_id], with_target
        )


def _task_of(manifest: Manifest) -> str:
    return manifest.first or manifest.task_id


def _unchecked(task_id: str, error: Exception) -> Unchecked:
    return Unchecked(task_id=task_id, reason=printable(str(error)) or f"git took over {TIMEOUT_SECONDS} seconds")
