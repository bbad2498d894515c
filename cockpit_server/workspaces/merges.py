"""Merges a worktree's work into a branch.

Commits are made without moving any ref, and the merge is made in memory. Only then does the target move, by one fast-
forward that git refuses if the branch has moved or a local change is in the way. So a refused merge has changed
nothing.
"""

import os
import tempfile
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.review import Merged
from cockpit_server.workspaces import conflicts, diffs, isolated_git
from cockpit_server.workspaces.archives import UNFINISHED
from cockpit_server.workspaces.git import Git, GitError, named, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest

_FALLBACK_IDENTITY = {
    f"GIT_{role}_{fact}": value
    for role in ("AUTHOR", "COMMITTER")
    for fact, value in (("NAME", "Cockpit"), ("EMAIL", "cockpit@localhost"))
}


async def land(git: Git, manifest: Manifest, into: str | None, message: str, scratch: Path) -> Merged:
    checkout = await diffs.locate_worktree(git, manifest)
    _require_finished(checkout.git_dir, "the task's worktree")
    if await git.in_folder(checkout.top).find("var", "GIT_COMMITTER_IDENT") is None:
        git = git.with_variables(**_FALLBACK_IDENTITY)
    worktree = git.in_folder(checkout.top)
    branch = await worktree.current_branch() or manifest.branch
    into, tip = await _target(worktree, manifest, into, branch)

    work, left_out = await _commit_files(worktree, checkout, manifest, message, scratch)
    merged = Merged(
        task_id=manifest.task_id,
        branch=branch,
        into=into,
        outcome="nothing_to_merge",
        commit=tip,
        files=[],
        work_commit=None,
        left_out=left_out,
    )
    common = await worktree.find("merge-base", tip, work)
    if common is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"{branch} and {into} have no history in common.")
    if common == work:
        return merged
    merged.outcome = "fast_forward" if common == tip else "merge_commit"
    merged.commit = work if common == tip else await _merge(worktree, tip, work, branch, into)
    changes = await conflicts.changed_paths(worktree, tip, merged.commit)
    merged.files = list(map(printable, changes))

    await _advance(git, manifest, into, tip, merged.commit, changes)
    # If this step fails, the files only count as uncommitted, and a second merge finds that they have landed.
    if work != checkout.head:
        merged.work_commit = work
        if await worktree.find("update-ref", "-m", "cockpit: merge", "HEAD", work, str(checkout.head)) is not None:
            await worktree.find("reset", "--quiet")
    return merged


async def _target(git: Git, manifest: Manifest, wanted: str | None, branch: str) -> tuple[str, str]:
    """Return the target branch's name and tip."""
    if (into := wanted or manifest.target) is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, "The worktree was made from no branch. Name one with --into.")
    if into == branch:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"{into} is the task's own branch. Name another with --into.")
    if (tip := await git.branch_tip(into)) is None:
        raise CockpitError(Code.MERGE_TARGET_INVALID, f"There is no branch {into!r}. Name one with --into.")
    return into, tip


async def _commit_files(
    worktree: Git, checkout: Checkout, manifest: Manifest, message: str, scratch: Path
) -> tuple[str, list[str]]:
    """Return a commit with all the work (HEAD, if nothing is uncommitted), and the paths that were left out of it."""
    assert checkout.head
    if unmerged := await worktree.paths("ls-files", "--unmerged", "--deduplicate"):
        files = sorted({printable(entry.partition("\t")[2]) for entry in unmerged})
        raise CockpitError(Code.MERGE_BLOCKED, f"The task's worktree has unresolved conflicts in {named(files)}.")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        staging = worktree.with_variables(GIT_INDEX_FILE=str(isolated_git.copy_index(checkout, Path(folder))))
        untracked = await isolated_git.find_untracked(staging, checkout.top, manifest.copied)
        tree = await isolated_git.write_tree(staging, untracked)
    if tree == await worktree.run("rev-parse", f"{checkout.head}^{{tree}}"):
        return checkout.head, list(untracked.left_out)
    commit = await worktree.run("commit-tree", "-p", checkout.head, tree, text=f"{message}\n")
    return commit, list(untracked.left_out)


async def _merge(git: Git, tip: str, work: str, branch: str, into: str) -> str:
    [trial] = await conflicts.try_merges(git, [(tip, work)])
    if not trial.is_clean:
        raise CockpitError(
            Code.MERGE_CONFLICT,
            f"{branch} conflicts with {into} in {named(trial.conflicts) or 'a renamed folder'}. Nothing was changed. "
            f"Have the task merge {into} into its branch, then try again.",
            files=trial.conflicts,
            into=into,
        )
    return await git.run(
        "commit-tree", "-p", tip, "-p", work, trial.tree, text=f"Merge branch '{branch}' into {into}\n"
    )


async def _advance(git: Git, manifest: Manifest, into: str, tip: str, commit: str, changes: dict[str, str]) -> None:
    repository, reference = git.in_repository(manifest.repository), f"refs/heads/{into}"
    for git_dir in (manifest.repository, *manifest.repository.glob("worktrees/*")):
        # A branch that is being rebased is checked out nowhere.
        if any(os.fsdecode(name.read_bytes()).strip() == reference for name in git_dir.glob("rebase-*/head-name")):
            raise CockpitError(Code.MERGE_BLOCKED, f"{into} is being rebased. Finish or abort that first.")
    folder = await repository.run("for-each-ref", "--format=%(worktreepath)", reference)
    if not folder:
        await repository.run("update-ref", "-m", "cockpit: merge", reference, commit, tip)
        return
    checkout = await isolated_git.locate(git, Path(folder))
    _require_finished(checkout.git_dir, printable(folder))
    target = git.in_folder(checkout.top).with_variables(GIT_OPTIONAL_LOCKS="0", GIT_REFLOG_ACTION="cockpit: merge")
    if files := await _blocking_files(target, checkout.top, changes):
        raise CockpitError(
            Code.MERGE_TARGET_DIRTY,
            f"The merge would overwrite uncommitted work in {printable(folder)}: {named(files)}. "
            "Nothing was changed. Commit or stash that work, then try again.",
            files=files,
            into=into,
        )
    if (checkout.head, await target.current_branch()) != (tip, into):
        raise GitError(f"{into} changed during the merge. Try again")
    await target.run("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", commit)


async def _blocking_files(target: Git, top: Path, changes: dict[str, str]) -> list[str]:
    status = await target.paths("status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    edited = changes.keys() & {entry[3:] for entry in status}
    new = [path for path, letter in changes.items() if letter == "A"]
    # An untracked or ignored file may be where a new file or its folder must go.
    wanted = {*new, *(folder for path in new for folder in conflicts.folders_above(path))}
    leaving = {path.casefold() for path, letter in changes.items() if letter == "D"}  # a file system may ignore case
    there = {path for path in wanted if os.path.lexists(top / path) and not (top / path).is_dir()}
    taken = {path for path in there if path.casefold() not in leaving}
    return sorted(map(printable, edited | taken))


def _require_finished(git_dir: Path, place: str) -> None:
    for name, state in UNFINISHED.items():
        if (git_dir / name).exists():
            raise CockpitError(Code.MERGE_BLOCKED, f"In {place}, {state}. Finish or abort that first.")
