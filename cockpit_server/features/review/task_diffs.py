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
from cockpit_server.workspaces import diffs, isolated_git, submodules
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
        check(wanted)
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
            diff.checkpoint = now and now.ref.id
        return await self.for_owner(record, diff)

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
        async with self.base(git, record) as base:
            diff = await diffs.compare(
                base.git, base.checkout, record.id, base.id, paths, copied=base.copied, found=base.found
            )
        return await submodules.with_their_changes(git, base.checkout.top, diff, paths, self._tasks.home.scratch)

    async def since(
        self, git: Git, record: TaskRecord, ref: CheckpointRef | None, now: Taken | None, paths: list[str] | None = None
    ) -> Diff | None:
        """None if that checkpoint is gone, or is of another checkout."""
        if not (ref and now and (ref.store, ref.checkout) == (now.ref.store, now.ref.checkout)):
            return None
        if not (found := [now.checkpoint] if ref == now.ref else await self._stores.read(git, ref)):
            return None
        return await diffs.between(now.store.git(git), record.id, found[0], now.checkpoint, paths or [])

    @asynccontextmanager
    async def base(self, git: Git, record: TaskRecord) -> AsyncIterator[Base]:
        """What the whole diff is against, where that is no checkpoint."""
        scratch = self._tasks.home.scratch
        if manifest := require_checkout(self._tasks, record):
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
            if found := await self._stores.read(git, turn.before, after):
                diff = await diffs.between(
                    self._stores[turn.before.store].git(git), record.id, found[0], found[1], paths
                )
                diff.turn, diff.checkpoint = number, found[1].id
                diff.overlapping_task_ids = turn.overlapping_task_ids if diff.files else []
                return diff
        require_checkout(self._tasks, record)
        raise CockpitError(
            Code.NO_CHECKPOINT, f"Turn {number} has no checkpoints: none were taken, or they were dropped."
        )

    def _baseline_folder(self, record: TaskRecord) -> Path:
        return self._tasks.home.path / "baselines" / record.id


def check(wanted: GetDiff) -> None:
    for path in wanted.paths:
        if path.startswith("/") or ".." in PurePosixPath(path).parts:
            raise CockpitError(Code.INVALID_OPTION, f"Name {path!r} by its path from the root of the repository.")
    if (wanted.turn is not None) + wanted.unseen + (wanted.rewind is not None) > 1:
        raise CockpitError(Code.INVALID_OPTION, "Ask for only one of a turn, what is unseen, and a rewind.")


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
