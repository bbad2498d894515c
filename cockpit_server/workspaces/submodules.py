"""Work inside submodules. A commit holds only a submodule's commit id, so anything else there would be left behind."""

import os
from collections.abc import AsyncIterator, Callable
from datetime import datetime
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.review import ChangedFile, Diff
from cockpit_server.workspaces import diffs, isolated_git
from cockpit_server.workspaces.git import Git, GitError, named, printable

_MODE = "160000"


async def with_their_changes(
    git: Git, top: Path, diff: Diff, paths: list[str], scratch: Path, since: datetime | None = None
) -> Diff:
    """Add what is uncommitted in the checkout's submodules. Like any diff, this runs nothing that they name."""
    inside = [
        file
        async for _, file in _changes(git, top, scratch)
        if (not paths or any(map(Path(file.path).is_relative_to, paths)))
        and (since is None or _changed_at(top / file.path) >= since.timestamp())
    ]
    return diffs.extended(diff, inside) if inside else diff


async def require_committed(git: Git, top: Path, scratch: Path, is_wanted: Callable[[str], bool]) -> None:
    if found := {file.path: name async for name, file in _changes(git, top, scratch) if is_wanted(file.path)}:
        submodules, files = sorted({*found.values()}), list(found)
        raise CockpitError(
            Code.SUBMODULE_WORK,
            f"The submodule {named(submodules)} has uncommitted work, which a commit here cannot hold: {named(files)}. "
            "Commit and push it in the submodule, or leave it out.",
            submodules=submodules,
            files=files,
        )


async def require_reachable(git: Git, top: Path, tip: str, commit: str, target: Path | None) -> list[str]:
    """Refuse a submodule's commit that only this checkout has. Returns the submodules that move."""
    fields = await git.paths("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", tip, commit)
    moving = {
        path: new
        for (_, mode, _, new, _), path in zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        if mode == _MODE
    }
    stranded = []
    for path, new in moving.items():
        if not _is_checked_out(top / path):
            continue
        is_pushed = await git.in_folder(top / path).find("for-each-ref", "--count=1", "--contains", new, "refs/remotes")
        there = target and _is_checked_out(target / path) and git.in_folder(target / path)
        if not (is_pushed or (there and await there.find("rev-parse", "--verify", f"{new}^{{commit}}"))):
            stranded.append(printable(path))
    if stranded:
        raise CockpitError(
            Code.SUBMODULE_WORK,
            f"The submodule {named(stranded)} is at a commit that only the task's worktree has. Push it first.",
            submodules=stranded,
            files=stranded,
        )
    return list(moving)


async def names(git: Git, top: Path) -> list[str]:
    if not (top / ".gitmodules").exists():
        return []
    entries = await isolated_git.offline(git).in_folder(top).paths("ls-files", "--stage")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries if entry.startswith(_MODE)))


def is_inside(path: str, folders: list[str]) -> bool:
    return path not in folders and is_among(path, folders)


def is_among(path: str, files_or_folders: list[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{other.rstrip('/')}/" for other in files_or_folders))


async def _changes(git: Git, top: Path, scratch: Path) -> AsyncIterator[tuple[str, ChangedFile]]:
    """Each with the name of its submodule."""
    for name in await names(git, top):
        folder = top / name
        if folder.is_symlink() or not folder.is_dir():
            continue
        try:
            files = await _uncommitted(git, folder, scratch)
        except GitError:
            files = [ChangedFile(path=".git", status="modified", omitted="unreadable")]
        for file in files:
            yield printable(name), diffs.below(f"{printable(name)}/", file)


async def _uncommitted(git: Git, folder: Path, scratch: Path) -> list[ChangedFile]:
    if not _is_checked_out(folder):  # git does not look at what is put there
        return [
            ChangedFile(path=printable(it.name), status="added", omitted="repository", digest=str(_changed_at(it)))
            for it in sorted(folder.iterdir())
        ]
    checkout = await isolated_git.locate(git, folder)
    async with isolated_git.open_isolated(git, checkout, scratch) as isolated:
        base = checkout.head or checkout.empty("tree")
        diff = await diffs.compare(isolated, checkout, "", base, [], copied=[], found={})
    return diff.files + [file async for _, file in _changes(git, folder, scratch)]


def _is_checked_out(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _changed_at(path: Path) -> float:
    """For a file that is gone, its folder tells."""
    return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_ctime
