"""The home's checkpoint stores: takes a checkpoint of a folder, and keeps each store within its size."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.timers import Timers
from cockpit_server.features.review.record import CheckpointRef, ReviewRecords
from cockpit_server.protocol import limits
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.checkpoints import Checkpoint, CheckpointStore, PrivateIndex, key_of
from cockpit_server.workspaces.git import Git, GitError, open_git
from cockpit_server.workspaces.isolated_git import Checkout

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 600  # the first checkpoint of a checkout reads every file
SIZE_CHECK_SECONDS = 300.0
REMOVAL_SECONDS = 2.0  # tasks are often removed in a row


class Taken(NamedTuple):
    ref: CheckpointRef
    checkpoint: Checkpoint
    checkout: Checkout
    store: CheckpointStore
    others: Mapping[str, "Taken"] = MappingProxyType({})  # of the task's other repositories, by prefix

    @property
    def parts(self) -> dict[str, "Taken"]:
        return {"": self, **self.others}

    @property
    def trees(self) -> str:
        return " ".join(part.checkpoint.tree for part in self.parts.values())


@dataclass
class _Queue:
    """Of those who want a checkpoint of one checkout. One that began after they asked serves them all."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    latest: Taken | None = None
    index: PrivateIndex | None = None


class CheckpointStores:
    def __init__(self, tasks: Tasks, records: ReviewRecords) -> None:
        self._tasks, self._records = tasks, records
        self._folder = Path(os.path.realpath(tasks.home.path)) / "checkpoints"
        self._stores: dict[str, CheckpointStore] = {}
        self._queues: dict[Path, _Queue] = {}
        self._timers = Timers(tasks.now)
        self._removal_mark = self._folder / "prune-due"  # for the next server, if this one stops first
        tasks.on.removing.add(self._on_task_removing)

    def __getitem__(self, key: str) -> CheckpointStore:
        if key not in self._stores:
            self._stores[key] = CheckpointStore(self._folder / key)
        return self._stores[key]

    def resume(self) -> None:
        if self._removal_mark.exists():
            self._timers.after("removal", REMOVAL_SECONDS, self._prune_all)

    async def close(self) -> None:
        await self._timers.close()

    @asynccontextmanager
    async def git(self, seconds: float | None = TIMEOUT_SECONDS) -> AsyncIterator[Git]:
        tasks = self._tasks
        async with (
            open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git,
            asyncio.timeout(seconds),
        ):
            yield git

    async def take(self, git: Git, directory: str) -> Taken:
        first = await self._take_in_turn(git, Path(directory))
        beside = self._tasks.worktrees.beside(Path(directory))
        others = {manifest.prefix: await self._take_in_turn(git, manifest.path) for manifest in beside}
        ref = first.ref.model_copy(update={"others": {prefix: other.ref for prefix, other in others.items()}})
        return first._replace(ref=ref, others=others)

    async def _take_in_turn(self, git: Git, folder: Path) -> Taken:
        queue = self._queues.setdefault(checkout_holding(folder) or folder, _Queue())
        asked_at = queue.begun
        async with queue.lock:
            if queue.latest is None or queue.begun == asked_at:
                queue.begun, queue.latest = queue.begun + 1, None
                queue.latest = await self._take(git, queue, await isolated_git.locate(git, folder))
            return queue.latest

    async def read(self, git: Git, *refs: CheckpointRef | None) -> list[Checkpoint] | None:
        """None unless one store still has them all."""
        known = [ref for ref in refs if ref]
        if len(known) < len(refs) or len({ref.store for ref in known}) != 1:
            return None
        found = await self[known[0].store].read(git, (ref.id for ref in known))
        return [found[ref.id] for ref in known] if all(ref.id in found for ref in known) else None

    async def present(self, git: Git, refs: list[CheckpointRef]) -> set[str]:
        """The ids of those that are not gone, as all are in a home that was restored from a backup."""
        keys = {ref.store for ref in refs}
        return {name for key in keys for name in await self[key].present(git, {ref.id for ref in refs})}

    async def _take(self, git: Git, queue: _Queue, checkout: Checkout) -> Taken:
        store = self[key := key_of(checkout.repository)]
        if queue.index is None or (queue.index.store, queue.index.key) != (store, key_of(checkout.top)):
            queue.index = PrivateIndex(store, checkout, self._folder.parent)
        async with store.writing():
            checkpoint = await queue.index.take(git, checkout)
        if not os.path.lexists(checkout.top / ".git"):
            raise GitError(f"{checkout.top} was removed")  # so its files may have looked deleted
        if key not in self._timers:
            self._timers.after(key, SIZE_CHECK_SECONDS, lambda: self._maintain(key, after_removal=False))
        return Taken(CheckpointRef(store=key, checkout=queue.index.key, id=checkpoint.id), checkpoint, checkout, store)

    def _on_task_removing(self, record: TaskRecord) -> None:
        if record.changes or checkout_holding(record.source_directory):
            with suppress(OSError):  # there may be no store yet
                self._removal_mark.touch()
            self._timers.after("removal", REMOVAL_SECONDS, self._prune_all)

    async def _prune_all(self) -> None:
        # A checkout's latest checkpoint is always kept, and in a shared one it may be the removed task's.
        sharing = (each for each in self._tasks.by_id.values() if each.changes and not each.worktree)
        for directory in {record.directory for record in sharing if not record.completed_at}:
            with suppress(*isolated_git.FAILURES):
                async with self.git() as git:
                    await self.take(git, directory)
        for folder in sorted(self._folder.glob("*/")):
            await self._maintain(folder.name, after_removal=True)
        if "removal" not in self._timers:
            self._removal_mark.unlink(missing_ok=True)

    async def _maintain(self, key: str, after_removal: bool) -> None:
        store = self[key]
        try:
            async with self.git(None) as git:
                if not store.folder.exists():
                    return
                if after_removal or await store.size(git) > limits.CHECKPOINT_STORE_BYTES:
                    await self._prune(git, key)
                while store.folder.exists() and await store.size(git) > limits.CHECKPOINT_STORE_BYTES:
                    if not await self._drop_oldest(key):
                        break
                    await self._prune(git, key)
        except isolated_git.FAILURES as error:
            log.warning("Could not prune the checkpoints in %s: %r", store.folder, error)

    async def _prune(self, git: Git, key: str) -> None:
        async with self[key].pruning():
            states, turns, restorations = await self._records.using(key)
            refs = [
                *((task_id, ref) for task_id, state in states.items() for ref in (state.start, state.seen)),
                *((turn.task_id, ref) for turn in turns for ref in (turn.before, turn.after)),
                *((restoration.task_id, restoration.found) for restoration in restorations),
            ]
            parts = ((task_id, part) for task_id, ref in refs if ref for part in ref.parts.values())
            used = [(task_id, part) for task_id, part in parts if part.store == key]
            versions = (version for each in restorations for swap in each.swaps for version in (swap.old, swap.new))
            ids = {ref.id for _, ref in used} | {version.split()[1] for version in versions if version}
            checkouts = {ref.checkout for task_id, ref in used if not self._is_completed(task_id)}
            await self[key].prune(git, ids, checkouts)

    async def _drop_oldest(self, key: str) -> bool:
        """Forget the older half of the completed tasks, or else of the open ones' early turns, if there are any."""
        records = self._records
        states, turns, restorations = await records.using(key)
        users = {*states, *(turn.task_id for turn in turns), *(each.task_id for each in restorations)}
        completed = [task_id for task_id in self._tasks.by_id if task_id in users and self._is_completed(task_id)]
        dropped = set(completed[: (len(completed) + 1) // 2])
        for task_id in dropped:
            state = await records.state(task_id)
            state.start = state.seen = None
            records.save_state(task_id)
        for restoration in restorations:
            if restoration.task_id in dropped:
                records.delete_restoration(restoration)
        if dropped:
            oldest = [turn for turn in turns if turn.task_id in dropped]
        else:
            later = Counter(turn.task_id for turn in turns)
            spare = []
            for turn in turns:
                later[turn.task_id] -= 1
                if later[turn.task_id] >= limits.KEPT_TURNS_WITH_CHECKPOINTS:
                    spare.append(turn)
            oldest = spare[: (len(spare) + 1) // 2]
        for turn in oldest:
            records.delete_turn(turn)
        return bool(dropped or oldest)

    def _is_completed(self, task_id: str) -> bool:
        return (record := self._tasks.by_id.get(task_id)) is None or record.completed_at is not None
