"""What a commit or a merge would take and run. Like a diff, finding that out runs nothing of the repository."""

import filecmp
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cockpit_server.features.landing.messages import default_message
from cockpit_server.features.review import task_diffs
from cockpit_server.features.review.service import Review
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.landing import LandingFile, LandingPreview
from cockpit_server.protocol.review import ChangedFile, Diff, Obstacle
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import commits, conflicts, diffs, isolated_git, merges, prefixes, submodules
from cockpit_server.workspaces.git import Git, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest
from cockpit_server.workspaces.user_git import Hooks, find_hooks, is_signing


class DueChecks(NamedTuple):
    commands: list[str]
    changed_files: list[str]  # those of the task's that say what the checks do


FindChecks = Callable[[TaskRecord, list[str]], DueChecks]

_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("pre-merge-commit", "post-merge", "pre-rebase", "post-rewrite", "reference-transaction"),
)
# The files from which the usual managers of hooks read what to run.
_HOOK_SETTINGS = re.compile(
    r"(^|/)(\.husky/|\.?lefthook[-./]|\.pre-commit-config\.ya?ml$|prek\.toml$|\.overcommit\.yml$|\.git-hooks/"
    r"|\.lintstagedrc|lint-staged\.config\.|\.?simple-git-hooks\.|\.commitlintrc|commitlint\.config\.)"
)
_OLD_BLOB = re.compile(r"^index ([0-9a-f]+)\.\.", re.MULTILINE)


async def preview(review: Review, task_id: str, into: str | None, find_checks: FindChecks) -> LandingPreview:
    tasks = review.tasks
    async with review.looking(task_id) as (record, looking):
        manifests = manifests_of(tasks, record)
        if into and not record.worktree:
            raise CockpitError(Code.TASK_HAS_NO_WORKTREE, f"{record.id} has no worktree.")
        diff = await review.diffs.whole(looking, record, [])
        git = isolated_git.offline(looking).in_folder(Path(record.directory))
        due = find_checks(record, paths_of(diff.files))
        shown = LandingPreview(
            task_id=record.id,
            branch=await git.current_branch(),
            into=into or (manifests[0].target if manifests[0] else None),
            digest=diff.digest,
            message=await default_message(tasks, record, git, [file.path for file in diff.files]),
            files=[],
            commits=0,
            hooks=[],
            is_signed=False,
            changed_hooks=[],
            changed_checks=due.changed_files,
            checks=due.commands,
        )
        for manifest in manifests:
            await _add_repository(shown, looking, record, manifest, diff, into, tasks.home.scratch)
        return shown


def manifests_of(tasks: Tasks, record: TaskRecord) -> Sequence[Manifest | None]:
    """One for each repository that the task commits in. None stands for a checkout that is no worktree of its own."""
    return tasks.worktrees.manifests(record.id) if task_diffs.require_checkout(tasks, record) else [None]


async def _add_repository(
    shown: LandingPreview,
    looking: Git,
    record: TaskRecord,
    manifest: Manifest | None,
    diff: Diff,
    into: str | None,
    scratch: Path,
) -> None:
    prefix, source = (manifest.prefix, manifest.source_top) if manifest else ("", None)
    paths = prefixes.all_inside(prefix, paths_of(diff.files))
    if manifest and manifest.group and not paths:
        return
    checkout = await isolated_git.locate(looking, manifest.path if manifest else Path(record.directory))
    git = isolated_git.offline(looking).in_folder(checkout.top)
    files = await _files(git, checkout, prefix, diff, manifest.copied if manifest else None, scratch)
    try:
        if manifest:
            _, tip = await merges.find_target(git, manifest, into, await git.current_branch() or manifest.branch)
            shown.commits += int(await git.run("rev-list", "--count", f"{tip}..HEAD"))
            earlier = await _earlier_files(git, checkout, tip, paths, scratch)
            files += [file.model_copy(update={"path": prefix + file.path}) for file in earlier]
            paths = [*paths, *(path for file in earlier for path in (file.path, file.old_path) if path)]
        commits.require_finished(checkout.git_dir, "the task's folder")
        await submodules.require_committed(looking, checkout.top, scratch, set(paths).__contains__)
    except CockpitError as error:
        shown.obstacle = shown.obstacle or Obstacle(code=error.code, message=error.message)
    shown.files += files
    shown.repositories += [printable(manifest.source_top.name)] if manifest and manifest.group else []
    hooks = await find_hooks(git, checkout.top, source)
    shown.hooks = [name for name in _HOOKS if hooks.has(name) or name in shown.hooks]
    shown.is_signed |= await is_signing(git)
    shown.changed_hooks += prefixes.added(prefix, await changed_hooks(record, hooks, paths, source))


def paths_of(files: list[ChangedFile]) -> list[str]:
    return [path for file in files for path in (file.path, file.old_path) if path]


async def changed_hooks(record: TaskRecord, hooks: Hooks, changed: list[str], source: Path | None) -> list[str]:
    """Those in the task's diff, and those that no diff shows because git does not track them."""
    top, folder = hooks.top, hooks.folder
    files = [file for file in folder.glob("*") if file.is_file() and file.suffix != ".sample"]
    linked = {file.resolve() for file in files}
    found = {it for it in changed if _HOOK_SETTINGS.search(it) or folder in (top / it).parents or top / it in linked}
    is_inside = folder.is_relative_to(top)
    tracked = await hooks.git.paths("ls-files", "--", f":(literal){folder}") if is_inside and files else []
    for file in {*files} - {top / path for path in tracked}:
        if is_inside and source:  # a worktree's files are all new, so they are compared with their originals
            original = source / file.relative_to(top)
            has_changed = not (original.is_file() and filecmp.cmp(original, file, shallow=False))
        else:
            has_changed = file.stat().st_ctime > record.created_at.timestamp()
        if has_changed:
            found.add(str(file).removeprefix(f"{top}/").removeprefix(f"{source}/"))
    return sorted(map(printable, found))


async def _files(
    git: Git, checkout: Checkout, prefix: str, diff: Diff, copied: list[str] | None, scratch: Path
) -> list[LandingFile]:
    """`copied` is None without a worktree."""
    head = checkout.head or checkout.empty("tree")
    async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
        pending = await diffs.compare(isolated, checkout, "", head, [], copied=copied or [], found={})
        is_large = any(file.omitted in ("too_large", "repository") for file in pending.files)
        untracked = await isolated_git.find_untracked(isolated, checkout.top) if is_large else isolated_git.Untracked()
    if untracked.left_out and await commits.stores_in_lfs(git):
        await commits.take_lfs_files(git, untracked)
    uncommitted, inner = {file.path: file for file in pending.files}, await submodules.names(git, checkout.top)
    return [
        LandingFile(
            **file.model_dump(exclude={"patch"}, by_alias=False),
            is_uncommitted=path in uncommitted or submodules.is_inside(path, inner),
            is_left_out=path in untracked.left_out,
            has_earlier_edits=copied is None and _old_blob(uncommitted.get(path, file)) != _old_blob(file),
        )
        for file in diff.files
        if (path := prefixes.inside(prefix, file.path))
    ]


async def _earlier_files(git: Git, checkout: Checkout, tip: str, own: list[str], scratch: Path) -> list[LandingFile]:
    """What the branch held before the task began is not in the task's diff, but it lands too."""
    common = await git.find("merge-base", tip, "HEAD")
    changed = await conflicts.changed_paths(git, common, "HEAD") if common else {}
    if not (common and (earlier := {*map(printable, changed)} - {*own})):
        return []
    async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
        whole = await diffs.compare(isolated, checkout, "", common, [], copied=[], found={})
    return [
        LandingFile(**file.model_dump(exclude={"patch"}, by_alias=False))
        for file in whole.files
        if file.path in earlier
    ]


def _old_blob(file: ChangedFile) -> str | None:
    return found[1] if (found := _OLD_BLOB.search(file.headers)) else None
