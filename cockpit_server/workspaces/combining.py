"""Merges the work of several worktrees in memory, committed or not. No ref moves, and no program of theirs runs."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from cockpit_server.workspaces import conflicts, diffs, isolated_git
from cockpit_server.workspaces.git import Git, GitError, named
from cockpit_server.workspaces.manifests import Manifest


class Files(NamedTuple):
    commit: str
    tree: str
    beside: tuple[tuple[Manifest, "Files"], ...] = ()  # those of the task's other repositories


class WorkConflictError(GitError):
    pass


async def tree_of(git: Git, manifest: Manifest, scratch: Path) -> str:
    """An id that differs whenever the worktree's files do."""
    async with isolated_git.open_isolated(git, await diffs.locate_worktree(git, manifest), scratch) as isolated:
        return await _write_tree(isolated, manifest)


async def commit_files(git: Git, manifest: Manifest, scratch: Path) -> Files:
    async with open_combining(git, manifest, scratch) as (combining, head):
        tree = await _write_tree(combining, manifest)
        return Files(await combining.run("commit-tree", "-p", head, "-m", "Work", tree), tree)


@asynccontextmanager
async def open_combining(git: Git, manifest: Manifest, scratch: Path) -> AsyncIterator[tuple[Git, str]]:
    """Yield an isolated git and the worktree's HEAD. Its commits go into the repository, to be checked out."""
    checkout = await diffs.locate_worktree(git, manifest)
    async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
        yield isolated.with_variables(GIT_OBJECT_DIRECTORY=str(checkout.repository / "objects")), str(checkout.head)


async def combine(git: Git, start: Files, works: Sequence[Files]) -> Files:
    """Merge each in turn. Work that adds nothing leaves the result as it is."""
    for work in works:
        [trial] = await conflicts.try_merges(git, [(start.commit, work.commit)])
        if not trial.is_clean:
            raise WorkConflictError(named(trial.conflicts) or "a renamed folder")
        if trial.tree != start.tree:
            commit = await git.run("commit-tree", "-p", start.commit, "-p", work.commit, "-m", "Open work", trial.tree)
            start = Files(commit, trial.tree)
    return start


async def _write_tree(isolated: Git, manifest: Manifest) -> str:
    return await isolated_git.write_tree(
        isolated, await isolated_git.find_untracked(isolated, manifest.path, manifest.copied)
    )
