"""What a task changed since it began, committed or not."""

import asyncio
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.features.review import lens, patches, working_tree
from cockpit_server.features.review.baselines import Baselines
from cockpit_server.features.review.lens import Checkout
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.limits import MIB
from cockpit_server.protocol.review import ChangedFile, Diff
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.projects import existing_folder

MOST_BYTES = 32 * MIB
PATIENCE_SECONDS = 60
_DIFF = ("diff", "--raw", "--patch", "-z", "--full-index", "-M", "--no-ext-diff", "--ignore-submodules=dirty")


def present_worktree(tasks: Tasks, record: TaskRecord) -> Manifest:
    if record.worktree and record.worktree.state == "removed":
        message = f"The worktree of {record.id} is removed. `cockpit task restore {record.id}` brings it back."
        raise CockpitError(Code.TASK_HAS_NO_WORKTREE, message)
    if record.worktree and record.worktree.state == "present" and (manifest := tasks.worktrees.manifest(record.id)):
        return manifest
    raise CockpitError(Code.TASK_HAS_NO_WORKTREE, f"{record.id} has no worktree.")


async def locate_worktree(git: Git, manifest: Manifest) -> Checkout:
    checkout = await lens.locate(git, manifest.path)
    if (checkout.top, checkout.repository) != (manifest.path, manifest.repository) or checkout.head is None:
        raise GitError(f"{manifest.path} is no longer the worktree that Cockpit made")
    return checkout


async def base_of(own: Git, checkout: Checkout, manifest: Manifest, target_tip: str | None) -> str:
    """Where a worktree began; or, once it has taken in more of its target or landed there, where they part."""
    assert checkout.head
    began_at = manifest.began_at or manifest.branched_at or checkout.head
    if checkout.head == began_at:
        return began_at
    return await own.find("merge-base", checkout.head, began_at, target_tip or began_at) or began_at


def require_checkout(tasks: Tasks, record: TaskRecord) -> Manifest | None:
    """The manifest, if that is a worktree of Cockpit's."""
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
            asyncio.timeout(PATIENCE_SECONDS),
        ):
            if manifest:
                return await _of_worktree(tasks, git, manifest, paths)
            return await _of_folder(tasks, git, baselines, record, paths)
    except lens.FAILURES as error:
        reason = printable(str(error)) or f"git took over {PATIENCE_SECONDS} seconds"
        raise CockpitError(Code.DIFF_FAILED, f"Could not compare the files of {record.id}: {reason}") from error


async def _of_worktree(tasks: Tasks, git: Git, manifest: Manifest, paths: list[str]) -> Diff:
    checkout = await locate_worktree(git, manifest)
    repository = lens.offline(git).in_repository(manifest.repository)
    target_tip = await repository.branch_tip(manifest.target) if manifest.target else None
    async with lens.open_lens(git, checkout, tasks.home.scratch) as own:
        base = await base_of(own, checkout, manifest, target_tip)
        return await _compare(own, checkout, manifest.task_id, base, paths, copied=manifest.copied, found={})


async def _of_folder(tasks: Tasks, git: Git, baselines: Baselines, record: TaskRecord, paths: list[str]) -> Diff:
    baseline, checkout = await baselines.read(record), await lens.locate(git, Path(record.directory))
    if baseline and baseline.repository != checkout.repository:
        baseline = None
    objects = baselines.objects(record) if baseline else None
    async with lens.open_lens(git, checkout, tasks.home.scratch, objects) as own:
        if baseline:
            return await _compare(own, checkout, record.id, baseline.tree, paths, copied=[], found=baseline.left_out)
        before = f"--before={record.created_at.isoformat(timespec='seconds')}"
        base = checkout.head and await own.run("rev-list", "--first-parent", "-1", before, checkout.head)
        return await _compare(own, checkout, record.id, base or checkout.empty("tree"), paths, copied=[], found={})


async def _compare(
    own: Git, checkout: Checkout, task_id: str, base: str, paths: list[str], *, copied: list[str], found: dict[str, str]
) -> Diff:
    """`found` has the stamps of what was there already, but too large to be kept in `base`."""
    pathspecs = [f":(literal){PurePosixPath(path)}" for path in paths]
    untracked = await working_tree.find_untracked(own, checkout.top, copied, pathspecs)
    if untracked.files:
        # Entries that match no file make git read the files, with nothing to store.
        entry = f"100644 {checkout.empty('blob')}\t"
        await own.run("update-index", "-z", "--index-info", paths=(entry + path for path in untracked.files))
    output = await own.read(MOST_BYTES, *_DIFF, base, "--", *pathspecs)
    files = {file.path: file for file in patches.parse(output, is_cut=len(output) == MOST_BYTES)}
    for file in files.values():
        with suppress(OSError):
            if file.omitted and (checkout.top / file.path).lstat().st_size > working_tree.LARGEST_FILE_BYTES:
                file.omitted = "too_large"
    for path, (why, stamp) in untracked.left_out.items():
        if found.get(path) != stamp:
            was_there = path in found or path in files
            files[path] = ChangedFile(path=path, status="modified" if was_there else "added", omitted=why)
    return Diff(
        task_id=task_id,
        base=base,
        digest=_digest(files.values()),
        added=sum(file.added for file in files.values()),
        removed=sum(file.removed for file in files.values()),
        files=[files[path] for path in sorted(files)],
    )


def _digest(files: Iterable[ChangedFile]) -> str:
    """A patch's headers name the hashes of both sides."""
    headers = "\0".join(file.path + file.headers for file in files)
    return hashlib.sha256(headers.encode()).hexdigest()[:16]
