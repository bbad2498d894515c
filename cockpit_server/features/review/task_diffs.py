"""What a task has changed, committed or not: since it began, in one turn, or since the owner last looked.

The whole diff of a task in a worktree is against the commit at which it began. Every other diff is between two
checkpoints, so that what was already uncommitted is not taken for the task's work.
"""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.features.review.checkpoint_stores import CheckpointStores, Taken
from cockpit_server.features.review.record import CheckpointRef, ReviewRecords
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.review import GetDiff, TurnNumber
from cockpit_server.protocol.review import Diff
from cockpit_server.protocol.tasks import ChangeSummary
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import diffs, isolated_git, prefixes, submodules
from cockpit_server.workspaces.git import Git, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.projects import existing_folder

TIMEOUT_SECONDS = 60


class Baseline(Model):
    """The files as a task found them that began before there were checkpoints. No new one is made."""

    repository: Path
    tree: str
    left_out: dict[str, str]  # the size and time of each file that is too large for the tree


class Base(NamedTuple):
    """A commit or tree of the repository itself, and an isolated git that can read it."""

    git: Git
    checkout: Checkout
    id: str
    copied: list[str]
    found: dict[str, str]


class TaskDiffs:
    def __init__(self, tasks: Tasks, records: ReviewRecords, stores: CheckpointStores) -> None:
        self._tasks, self._records, self._stores = tasks, records, stores
        tasks.on.removing.add(lambda record: shutil.rmtree(self._baseline_folder(record), ignore_errors=True))

    @asynccontextmanager
    async def git(self, record: TaskRecord) -> AsyncIterator[Git]:
        try:
            async with self._stores.git(TIMEOUT_SECONDS) as git:
                yield git
        except isolated_git.FAILURES as error:
            raise unreadable(record, error) from error

    async def get(self, git: Git, record: TaskRecord, wanted: GetDiff) -> Diff:
        self.check(record, wanted)
        state = await self._records.state(record.id)
        if wanted.turn is not None:
            diff = await self._of_turn(git, record, wanted.turn, wanted.paths)
        else:
            require_checkout(self._tasks, record)
            now = None
            with suppress(*isolated_git.FAILURES):  # the diff may need none
                now = await self._stores.take(git, record.directory)
            unseen = await self.since(git, record, state.seen, now, wanted.paths) if wanted.unseen else None
            diff = unseen or await self.whole(git, record, wanted.paths, now)
            diff.checkpoint = now and now.ref.whole_id
        return await self.for_owner(record, diff)

    def check(self, record: TaskRecord, wanted: GetDiff) -> None:
        known = [manifest.prefix for manifest in self._tasks.worktrees.beside(Path(record.directory))]
        for path in wanted.paths:
            own = next(filter(None, (prefixes.inside(prefix, path) for prefix in known)), path)
            if own.startswith("/") or ".." in PurePosixPath(own).parts:
                raise CockpitError(Code.INVALID_OPTION, f"Name {path!r} by its path from the root of the repository.")
        if (wanted.turn is not None) + wanted.unseen + (wanted.rewind is not None) > 1:
            raise CockpitError(Code.INVALID_OPTION, "Ask for only one of a turn, what is unseen, and a rewind.")

    async def for_owner(self, record: TaskRecord, diff: Diff) -> Diff:
        """Add where the files are, and which are viewed."""
        top = record.worktree.path if record.worktree else checkout_holding(Path(record.directory))
        diff.root = printable(str(top or record.directory))
        viewed = set((await self._records.state(record.id)).viewed)
        for file in diff.files:
            file.is_viewed = file.digest in viewed
        return diff

    async def whole(self, git: Git, record: TaskRecord, paths: list[str], now: Taken | None = None) -> Diff:
        if not record.worktree and (start := (await self._records.state(record.id)).start):
            now = now or await self._stores.take(git, record.directory)
            if diff := await self.since(git, record, start, now, paths):
                top, scratch = checkout_holding(Path(record.directory)), self._tasks.home.scratch
                assert top
                return await submodules.with_their_changes(git, top, diff, paths, scratch, record.created_at)
        parts = {}
        for prefix in [manifest.prefix for manifest in self._manifests(record)] or [""]:
            own = prefixes.all_inside(prefix, paths)
            async with self.base(git, record, prefix) as base:
                if paths and not own:
                    parts[prefix] = diffs.nothing(record.id, base.id)
                    continue
                diff = await diffs.compare(
                    base.git, base.checkout, record.id, base.id, own, copied=base.copied, found=base.found
                )
            top, scratch = base.checkout.top, self._tasks.home.scratch
            parts[prefix] = await submodules.with_their_changes(git, top, diff, own, scratch)
        return diffs.joined(parts)

    async def since(
        self, git: Git, record: TaskRecord, ref: CheckpointRef | None, now: Taken | None, paths: list[str] | None = None
    ) -> Diff | None:
        """None if that checkpoint is gone, or is of another checkout."""
        if not (ref and now and (ref.store, ref.checkout) == (now.ref.store, now.ref.checkout)):
            return None
        if ref == now.ref:
            return diffs.joined({prefix: diffs.nothing(record.id, part.id) for prefix, part in ref.parts.items()})
        return await self._between(git, record, ref, now.ref, paths or [])

    async def _between(
        self, git: Git, record: TaskRecord, old: CheckpointRef, new: CheckpointRef, paths: list[str]
    ) -> Diff | None:
        parts = {}
        for prefix, part in new.parts.items():
            if not (found := await self._stores.read(git, old.parts.get(prefix), part)):
                return None
            own, store = prefixes.all_inside(prefix, paths), self._stores[part.store].git(git)
            last = found[0] if paths and not own else found[1]
            parts[prefix] = await diffs.between(store, record.id, found[0], last, own)
        return diffs.joined(parts)

    def _manifests(self, record: TaskRecord) -> list[Manifest]:
        return self._tasks.worktrees.manifests(record.id) if require_checkout(self._tasks, record) else []

    @asynccontextmanager
    async def base(self, git: Git, record: TaskRecord, prefix: str = "") -> AsyncIterator[Base]:
        """What the whole diff is against, where that is no checkpoint."""
        scratch = self._tasks.home.scratch
        if manifest := next((each for each in self._manifests(record) if each.prefix == prefix), None):
            checkout = await diffs.locate_worktree(git, manifest)
            repository = isolated_git.offline(git).in_repository(manifest.repository)
            target_tip = await repository.branch_tip(manifest.target) if manifest.target else None
            async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
                commit = await diffs.base_of(isolated, checkout, manifest, target_tip)
                yield Base(isolated, checkout, commit, manifest.copied, {})
            return
        checkout, folder = await isolated_git.locate(git, Path(record.directory)), self._baseline_folder(record)
        file = folder / "baseline.json"
        baseline = Baseline.model_validate_json(file.read_bytes()) if file.exists() else None
        if baseline and baseline.repository == checkout.repository:
            async with isolated_git.open_isolated(git, checkout, scratch, folder) as isolated:
                yield Base(isolated, checkout, baseline.tree, [], baseline.left_out)
            return
        async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
            before = f"--before={record.created_at.isoformat(timespec='seconds')}"
            latest = checkout.head and await isolated.run("rev-list", "--first-parent", "-1", before, checkout.head)
            yield Base(isolated, checkout, latest or checkout.empty("tree"), [], {})

    async def _of_turn(self, git: Git, record: TaskRecord, wanted: TurnNumber, paths: list[str]) -> Diff:
        openings = await self._tasks.transcripts.turn_openings(record)
        number, opening = find_turn(record, openings, wanted)
        turn = next((turn for turn in await self._records.turns(record.id) if turn.turn_id == opening.turn_id), None)
        if turn and turn.before:
            after = (await self._stores.take(git, record.directory)).ref if turn.is_open else turn.after
            if after and (diff := await self._between(git, record, turn.before, after, paths)):
                diff.turn, diff.checkpoint = number, after.whole_id
                diff.overlapping_task_ids = turn.overlapping_task_ids if diff.files else []
                return diff
        require_checkout(self._tasks, record)
        raise CockpitError(
            Code.NO_CHECKPOINT, f"Turn {number} has no checkpoints: none were taken, or they were dropped."
        )

    def _baseline_folder(self, record: TaskRecord) -> Path:
        return self._tasks.home.path / "baselines" / record.id


def unreadable(record: TaskRecord, error: Exception) -> CockpitError:
    reason = printable(str(error)) or "git took too long"
    if isinstance(error, isolated_git.NoRepositoryError):
        return CockpitError(Code.NOT_A_REPOSITORY, f"{reason}.")
    return CockpitError(Code.DIFF_FAILED, f"Could not compare the files of {record.id}: {reason}")


def summary_of(diff: Diff) -> ChangeSummary:
    return ChangeSummary(files=len(diff.files), added=diff.added, removed=diff.removed)


def find_turn(record: TaskRecord, openings: list[Entry], wanted: TurnNumber) -> tuple[int, Entry]:
    number = len(openings) if wanted == "last" else wanted
    if not 1 <= number <= len(openings):
        known = f"Its last is turn {len(openings)}" if openings else "It has none yet"
        raise CockpitError(Code.TURN_NOT_FOUND, f"{record.id} has no turn {wanted}. {known}.")
    return number, openings[number - 1]


def present_worktree(tasks: Tasks, record: TaskRecord) -> Manifest:
    if record.worktree and record.worktree.state == "removed":
        message = f"The worktree of {record.id} is removed. `cockpit task restore {record.id}` brings it back."
        raise CockpitError(Code.TASK_HAS_NO_WORKTREE, message)
    if record.worktree and record.worktree.state == "present" and (manifest := tasks.worktrees.manifest(record.id)):
        return manifest
    raise CockpitError(Code.TASK_HAS_NO_WORKTREE, f"{record.id} has no worktree.")


def require_checkout(tasks: Tasks, record: TaskRecord) -> Manifest | None:
    """Raise unless the task works in a git checkout. Return the manifest if that is one of Cockpit's worktrees."""
    if record.worktree:
        return present_worktree(tasks, record)
    if not checkout_holding(existing_folder(record.directory)):
        raise CockpitError(Code.NOT_A_REPOSITORY, f"{record.directory} is not in a git repository.")
    return None
