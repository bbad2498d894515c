"""What a task has changed since it began, committed or not.

A task in a worktree is compared with the commit at which it began. Any other is compared with a baseline: the files as
it found them, so that what was already uncommitted is not taken for its work.
"""

import asyncio
import logging
import shutil
from pathlib import Path, PurePosixPath

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.store.files import write_whole
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.review import Diff
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import diffs, isolated_git
from cockpit_server.workspaces.git import Git, open_git, printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.projects import existing_folder

log = logging.getLogger(__name__)
BASELINE_TIMEOUT_SECONDS = 10  # the agent waits for this


class Baseline(Model):
    repository: Path
    tree: str
    left_out: dict[str, str]  # the size and time of each file that is too large for the tree


class Baselines:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        tasks.on.removing.add(self._forget)

    def objects(self, record: TaskRecord) -> Path:
        """Return the folder for the git objects that the baseline needs and the repository lacks."""
        return self._tasks.home.path / "baselines" / record.id

    async def read(self, record: TaskRecord) -> Baseline | None:
        async with self._tasks.lock(f"baseline {record.id}"):
            file = self._file(record)
            return Baseline.model_validate_json(file.read_bytes()) if file.exists() else None

    async def take(self, record: TaskRecord) -> None:
        if record.has_started or record.sessions:
            return
        self._forget(record)  # a start that failed may have left a baseline, perhaps of another folder
        if not checkout_holding(Path(record.directory)):
            return
        try:
            async with self._tasks.lock(f"baseline {record.id}"), asyncio.timeout(BASELINE_TIMEOUT_SECONDS):
                write_whole(self._file(record), (await self._capture(record)).model_dump_json())
        except isolated_git.FAILURES as error:
            log.warning("%s starts without a baseline for its diff: %r", record.id, error)
            self._forget(record)

    async def _capture(self, record: TaskRecord) -> Baseline:
        tasks = self._tasks
        async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git:
            checkout = await isolated_git.locate(git, Path(record.directory))
            async with isolated_git.open_isolated(git, checkout, tasks.home.scratch, self.objects(record)) as isolated:
                untracked = await isolated_git.find_untracked(isolated, checkout.top)
                tree = await isolated_git.write_tree(isolated, untracked)
        stamps = {path: left_out.stamp for path, left_out in untracked.left_out.items()}
        return Baseline(repository=checkout.repository, tree=tree, left_out=stamps)

    def _file(self, record: TaskRecord) -> Path:
        return self.objects(record) / "baseline.json"

    def _forget(self, record: TaskRecord) -> None:
        shutil.rmtree(self.objects(record), ignore_errors=True)


TIMEOUT_SECONDS = 60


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


async def diff_of(tasks: Tasks, baselines: Baselines, record: TaskRecord, paths: list[str]) -> Diff:
    manifest = require_checkout(tasks, record)
    for path in paths:
        if path.startswith("/") or ".." in PurePosixPath(path).parts:
            raise CockpitError(Code.INVALID_OPTION, f"Name {path!r} by its path from the root of the repository.")
    try:
        async with (
            open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git,
            asyncio.timeout(TIMEOUT_SECONDS),
        ):
            if manifest:
                return await _of_worktree(tasks, git, manifest, paths)
            return await _of_folder(tasks, git, baselines, record, paths)
    except isolated_git.FAILURES as error:
        reason = printable(str(error)) or f"git took over {TIMEOUT_SECONDS} seconds"
        raise CockpitError(Code.DIFF_FAILED, f"Could not compare the files of {record.id}: {reason}") from error


async def _of_worktree(tasks: Tasks, git: Git, manifest: Manifest, paths: list[str]) -> Diff:
    checkout = await diffs.locate_worktree(git, manifest)
    repository = isolated_git.offline(git).in_repository(manifest.repository)
    target_tip = await repository.branch_tip(manifest.target) if manifest.target else None
    async with isolated_git.open_isolated(git, checkout, tasks.home.scratch) as isolated:
        base = await diffs.base_of(isolated, checkout, manifest, target_tip)
        return await diffs.compare(isolated, checkout, manifest.task_id, base, paths, copied=manifest.copied, found={})


async def _of_folder(tasks: Tasks, git: Git, baselines: Baselines, record: TaskRecord, paths: list[str]) -> Diff:
    baseline, checkout = await baselines.read(record), await isolated_git.locate(git, Path(record.directory))
    if baseline and baseline.repository != checkout.repository:
        baseline = None
    objects = baselines.objects(record) if baseline else None
    async with isolated_git.open_isolated(git, checkout, tasks.home.scratch, objects) as isolated:
        if baseline:
            return await diffs.compare(
                isolated, checkout, record.id, baseline.tree, paths, copied=[], found=baseline.left_out
            )
        before = f"--before={record.created_at.isoformat(timespec='seconds')}"
        base = checkout.head and await isolated.run("rev-list", "--first-parent", "-1", before, checkout.head)
        return await diffs.compare(
            isolated, checkout, record.id, base or checkout.empty("tree"), paths, copied=[], found={}
        )
