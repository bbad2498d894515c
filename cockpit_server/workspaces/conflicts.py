"""Finds out whether work conflicts: the files of each side become a commit, and git merges those in memory."""

import posixpath
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cockpit_server.workspaces import diffs, isolated_git
from cockpit_server.workspaces.git import Git, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest

Pair = tuple[str, str]  # of commits
_MERGE = ("merge-tree", "--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")


@dataclass(frozen=True)
class WorkSnapshot:
    """A worktree at one moment."""

    checkout: Checkout
    tree: str  # all its files
    commit: str  # that tree, committed on top of its HEAD
    base: str
    target: str | None
    target_tip: str | None
    touched: frozenset[str]
    folders: frozenset[str]  # every folder above a touched path
    folders_with_deletions: frozenset[str]  # the folders that lost a file, and so may have been renamed
    folders_with_additions: frozenset[str]  # the folders above a new file

    def may_conflict_with(self, other: "WorkSnapshot") -> bool:
        """A quick test by paths, which saves most trial merges."""
        return any(
            not (ours.touched.isdisjoint(theirs.touched) and ours.touched.isdisjoint(theirs.folders))
            or not ours.folders_with_deletions.isdisjoint(theirs.folders_with_additions)
            for ours, theirs in ((self, other), (other, self))
        )


async def capture(
    git: Git, manifest: Manifest, tips: dict[str, str], scratch: Path, objects: Path, before: WorkSnapshot | None
) -> WorkSnapshot:
    checkout, target_tip = await diffs.locate_worktree(git, manifest), tips.get(manifest.target or "")
    async with isolated_git.open_isolated(git, checkout, scratch, objects) as isolated:
        tree = await isolated_git.write_tree(
            isolated, await isolated_git.find_untracked(isolated, checkout.top, manifest.copied)
        )
        if before and (before.checkout, before.tree, before.target_tip) == (checkout, tree, target_tip):
            return before
        commit = await isolated.run("commit-tree", "-p", str(checkout.head), "-m", "Work", tree)
        base = await diffs.base_of(isolated, checkout, manifest, target_tip)
        changes = await changed_paths(isolated, base, commit)
    return WorkSnapshot(
        checkout=checkout,
        tree=tree,
        commit=commit,
        base=base,
        target=manifest.target,
        target_tip=target_tip,
        touched=frozenset(changes),
        folders=frozenset(folder for path in changes for folder in folders_above(path)),
        folders_with_deletions=frozenset(posixpath.dirname(path) for path, letter in changes.items() if letter == "D"),
        folders_with_additions=frozenset(
            folder for path, letter in changes.items() if letter == "A" for folder in folders_above(path)
        ),
    )


def folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


async def changed_paths(git: Git, old: str, new: str) -> dict[str, str]:
    """Return each changed path with git's status letter."""
    fields = await git.paths("diff-tree", "-r", "--name-status", "--no-renames", old, new)
    return dict(zip(fields[1::2], fields[::2], strict=True))


@dataclass(frozen=True)
class TrialMerge:
    """A merge that was made in memory."""

    is_clean: bool
    tree: str
    conflicts: list[str]


async def try_merges(git: Git, pairs: list[Pair]) -> list[TrialMerge]:
    """Merge each pair in memory, all in one run of git."""
    fields = iter((await git.run(*_MERGE, text="".join(f"{ours} {theirs}\n" for ours, theirs in pairs))).split("\0"))
    trials = []
    for pair in pairs:
        status, tree, *paths = takewhile(bool, fields)
        # A file that is in the way of a folder is moved aside, under the name of its commit.
        names = {printable(re.sub(f"~({'|'.join(pair)})$", "", path)) for path in paths}
        trials.append(TrialMerge(status == "1", tree, sorted(names)))
    return trials


async def conflicting_files(isolated: Git, pairs: list[Pair], works: dict[str, WorkSnapshot]) -> dict[Pair, list[str]]:
    """Return each pair's conflicting files. `works` is keyed by commit, and a pair's first commit may be a target."""
    files = {}
    drifts: dict[Pair, dict[str, str]] = {}
    for pair, trial in zip(pairs, await try_merges(isolated, pairs), strict=True):
        files[pair], ours, theirs = trial.conflicts, works.get(pair[0]), works[pair[1]]
        if trial.conflicts and ours and ours.base != theirs.base:
            # One worktree began later. A conflict that it only inherited is really between the other and their target.
            if (bases := (ours.base, theirs.base)) not in drifts:
                drifts[bases] = await changed_paths(isolated, *bases)
            inherited = drifts[bases].keys() - (ours.touched & theirs.touched)
            files[pair] = [path for path in trial.conflicts if path not in inherited]
    return files
