"""Whether anything would be lost if a worktree's archive, saved ref and branch were deleted. In doubt, it would."""

import asyncio
import os
import stat
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from cockpit_server.workspaces import archives, conflicts, placement, rebuildable
from cockpit_server.workspaces.git import Git, named, printable
from cockpit_server.workspaces.manifests import Manifest, Saved
from cockpit_server.workspaces.worktrees import delete_branch

_SQUASH_CANDIDATES = 50
_TEMPLATES = (".example", ".sample", ".template", ".dist")  # an archive lists every `.env.*` as ignored


@dataclass(frozen=True)
class Verdict:
    holds: Literal["nothing", "landed", "ignored_files", "work"]
    reason: str


async def judge(git: Git, manifest: Manifest, archive: Path, scratch: Path) -> Verdict:
    """A worktree that is still on disk is judged by the archive that it would leave."""
    git_dir = placement.find_git_dir(manifest)
    if not manifest.repository.exists():
        return Verdict("work", f"its repository is no longer at {manifest.source_top}")
    if placement.is_foreign(manifest, git_dir):
        return Verdict("work", "it was moved, or something else is in its place")
    if git_dir is None or (manifest.saved and not manifest.path.exists()):
        return await _judge_saved(git, manifest, manifest.saved, archive, [])
    with tempfile.TemporaryDirectory(dir=scratch) as trial:
        folder = manifest.path if manifest.path.exists() else None
        try:
            saved = await archives.pack(git, git_dir, folder, Path(trial), set(manifest.copied))
        except archives.CannotSaveError as error:
            return Verdict("work", str(error))
        visited = await archives.visited_commits(git.in_repository(git_dir))
        return await _judge_saved(git, manifest, saved, Path(trial), visited)


async def clear(git: Git, manifest: Manifest, archive: Path, keeps_branch: bool) -> bool:
    """The worktree must be removed already. Returns whether the branch went too, which only one of Cockpit's does."""
    repository, is_deleted = git.in_repository(manifest.repository), False
    if manifest.branched_at and not keeps_branch and (tip := await repository.branch_tip(manifest.branch)):
        is_deleted = await _has_landed(repository, manifest, tip) and await delete_branch(
            repository, manifest.branch, tip
        )
    await repository.run("update-ref", "-d", archives.saved_ref(manifest.task_id))
    await asyncio.to_thread(placement.delete_tree, archive)
    return is_deleted


async def _judge_saved(git: Git, manifest: Manifest, saved: Saved | None, archive: Path, visited: list[str]) -> Verdict:
    repository = git.in_repository(manifest.repository)
    tips = set(filter(None, [await repository.branch_tip(manifest.branch), saved.head if saved else None]))
    for tip in tips:
        if not await _has_landed(repository, manifest, tip):
            return Verdict("work", f"commits that {manifest.target or 'no other branch'} {_lacks(manifest)}")
    if stray := await _stray_commit(repository, manifest, tips, visited):
        return Verdict("work", f"the commit {stray[:10]}, which is on no branch")
    if saved:
        if saved.index_tree != await repository.run("rev-parse", f"{saved.head}^{{tree}}"):
            return Verdict("work", "staged changes")
        if saved.submodule_work:
            return Verdict("work", f"work in the submodule {named(sorted(set(saved.submodule_work)))}")
        work, ignored = await asyncio.to_thread(_own_files, manifest, saved, archive) if saved.has_files else ([], [])
        if work:
            return Verdict("work", f"uncommitted changes in {named(work)}")
        if ignored:
            return Verdict("ignored_files", f"ignored files: {named(ignored)}")
    if tips <= {manifest.began_at or manifest.branched_at} and not manifest.untrusted_fork:
        return Verdict("nothing", "changed nothing")
    return Verdict("landed", f"landed in {manifest.target}")


def _lacks(manifest: Manifest) -> str:
    return "lacks" if manifest.target else "has"


async def _has_landed(git: Git, manifest: Manifest, commit: str) -> bool:
    own = f"refs/heads/{manifest.branch}"
    if commit == (manifest.began_at or manifest.branched_at) and not manifest.untrusted_fork:
        listing = ("for-each-ref", "--format=%(refname)", "--count=2", "--contains", commit)
        holders = (await git.run(*listing, "refs/heads", "refs/remotes", "refs/tags")).split()
        if {*holders} - {own} or (holders and not manifest.branched_at):
            return True
    if manifest.target in (None, manifest.branch):
        return False
    names = (f"refs/heads/{manifest.target}", f"refs/remotes/*/{manifest.target}")
    for target in dict.fromkeys((await git.run("for-each-ref", "--format=%(objectname)", *names)).split()):
        base = await git.find("merge-base", target, commit)
        if base == commit or (base and await _was_squashed(git, base, commit, target)):
            return True
    return False


async def _was_squashed(git: Git, base: str, commit: str, target: str) -> bool:
    """Whether the target has at some time held all of the changes, so that merging them would have added nothing."""
    if not (changed := await conflicts.changed_paths(git, base, commit)):
        return False  # its commits undo each other, and only they have what was undone
    listing = ("rev-list", "--first-parent", "--reverse", "--no-commit-header", "--format=%H %T", f"{base}..{target}")
    lines = (await git.run(*listing, "--", f":(top,literal){next(iter(changed))}")).splitlines()
    trees = dict(map(str.split, lines[:_SQUASH_CANDIDATES]))
    trees[target] = await git.run("rev-parse", f"{target}^{{tree}}")
    # Without an index git finds no attributes, and so no merge driver that drops one side.
    plain = git.with_variables(GIT_INDEX_FILE="").with_settings(f"core.attributesFile={os.devnull}")
    trials = await conflicts.try_merges(plain, [(candidate, commit) for candidate in trees])
    for trial, (candidate, tree) in zip(trials, trees.items(), strict=True):
        if trial.is_clean and trial.tree == tree and not await _took_back(plain, base, commit, candidate, tree):
            return True
    return False


async def _took_back(git: Git, base: str, commit: str, squash: str, tree: str) -> bool:
    """Whether a later commit undoes part of what was squashed. Seen from `base`, that is no change at all."""
    if not (earlier := (await git.run("rev-list", "--ancestry-path", f"{base}..{commit}")).split()[1:]):
        return False
    trials = await conflicts.try_merges(git, [(squash, each) for each in earlier])
    held = [each for each, trial in zip(earlier, trials, strict=True) if trial.is_clean and trial.tree == tree]
    # Git 2.39 cannot be told the base of a merge. It finds the parent, if our side is made to descend from that.
    sides = [await git.run(*archives.COMMIT_TREE, "-p", each, "-m", "Base", tree) for each in held]
    trials = await conflicts.try_merges(git, [(side, commit) for side in sides]) if sides else []
    return any(not trial.is_clean or trial.tree != tree for trial in trials)


async def _stray_commit(git: Git, manifest: Manifest, tips: set[str], visited: list[str]) -> str | None:
    """One that was made on a detached HEAD. What was amended or rebased on the branch has been given up."""
    held = await git.find("show-ref", "--verify", "--hash", archives.saved_ref(manifest.task_id))
    if not (wanted := [*visited, *filter(None, [held])]):
        return None
    known = ("--branches", "--tags", "--remotes", *tips, *await archives.visited_commits(git, manifest.branch))
    lines = await git.run("rev-list", "--no-commit-header", "--format=%H %s", *wanted, "--not", *known, "--")
    commits = (line.partition(" ") for line in lines.split("\n") if line)
    return next((commit for commit, _, subject in commits if subject != archives.INDEX_SUBJECT), None)


def _own_files(manifest: Manifest, saved: Saved, archive: Path) -> tuple[list[str], list[str]]:
    """What only the archive has: uncommitted work, and ignored files that no tool would make again."""
    changed, untracked, marked = (
        set(archives.listed_in(archive / name)) for name in (archives.CHANGED, archives.UNTRACKED, archives.MARKED)
    )
    with tarfile.open(archive / archives.FILES) as tar:
        members = {member.name: member for member in tar}
        sparse = {entry[2:] for entry in marked if entry[0] in "Ss"}
        work = {*saved.edited, *untracked, *(changed - members.keys() - sparse), *(changed & {*saved.submodules})}
        made = {str(PurePosixPath(name).parent) for name in members if name.endswith(rebuildable.SIGNS)} - {"."}
        passed_over, ignored = made | {*saved.submodules}, set()
        for name, member in members.items():
            path = PurePosixPath(name)
            if name in untracked or member.isdir() or _is_same(tar, member, manifest.source_top / name):
                continue
            if name in changed or (path.name.startswith(".env.") and path.suffix in _TEMPLATES):
                work.add(name)
            elif ".git" in path.parts[1:-1]:
                work.add(name.partition("/.git/")[0] + "/")
            elif rebuildable.NAMES.isdisjoint(path.parts) and passed_over.isdisjoint(map(str, path.parents)):
                ignored.add(f"{path.parts[0]}/" if path.parts[1:] else name)
    if not (archive / archives.UNTRACKED).exists():  # an older archive does not say which files git ignored
        work |= ignored
    return sorted(map(printable, work)), sorted(map(printable, ignored))


def _is_same(tar: tarfile.TarFile, member: tarfile.TarInfo, file: Path) -> bool:
    with suppress(OSError):
        if member.issym():
            return member.linkname == str(file.readlink())
        status = file.lstat()
        is_alike = member.size == status.st_size and not (member.mode ^ status.st_mode) & stat.S_IXUSR
        if member.isfile() and stat.S_ISREG(status.st_mode) and is_alike and (content := tar.extractfile(member)):
            return content.read() == file.read_bytes()
    return False
