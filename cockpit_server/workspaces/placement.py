"""Where a worktree is on disk, and how it comes and goes.

It is built, and taken apart, in a transit folder, and enters or leaves its real place by one rename. So after a crash
the real place holds all of it or nothing, and whatever is in transit can be thrown away.
"""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

from cockpit_server.workspaces.git import Git
from cockpit_server.workspaces.manifests import Manifest

_OWNER_FILE = "cockpit-task"  # in the worktree's own git directory, which goes when git forgets the worktree


def transit_of(manifest: Manifest) -> Path:
    return manifest.path.with_name(f"{manifest.task_id}.transit")


async def move_in(git: Git, manifest: Manifest) -> None:
    transit = transit_of(manifest)
    (transit / manifest.subfolder).mkdir(parents=True, exist_ok=True)
    (_linked(transit / ".git") / _OWNER_FILE).write_text(manifest.task_id)
    await git.in_repository(manifest.repository).run("worktree", "move", "--", transit, manifest.path)


async def delete(manifest: Manifest, git_dir: Path) -> None:
    # Not `git worktree prune`, which would also forget other people's worktrees on an unplugged disk.
    if is_foreign(manifest, git_dir):
        return
    with suppress(FileNotFoundError):
        manifest.path.rename(transit_of(manifest))
    await asyncio.to_thread(delete_tree, git_dir)
    await clear_transit(manifest)


async def clear_transit(manifest: Manifest) -> None:
    transit = transit_of(manifest)
    for git_dir in manifest.repository.glob("worktrees/*"):
        if _checkout_of(git_dir) == transit:
            if _git_dir_of(manifest.path) == git_dir:  # git was stopped halfway through the move
                (git_dir / "gitdir").write_bytes(os.fsencode(manifest.path / ".git") + b"\n")
            else:
                await asyncio.to_thread(delete_tree, git_dir)
    await asyncio.to_thread(delete_tree, transit)


def find_git_dir(manifest: Manifest) -> Path | None:
    for owner in manifest.repository.glob(f"worktrees/*/{_OWNER_FILE}"):
        if owner.read_text() == manifest.task_id:
            return owner.parent
    return None


def is_foreign(manifest: Manifest, git_dir: Path | None) -> bool:
    """Whether the worktree was moved away, or something else has taken its place."""
    if git_dir and _checkout_of(git_dir) not in (manifest.path, None):
        return True
    if not os.path.lexists(manifest.path):
        return False
    return git_dir is None or manifest.path.is_symlink() or _git_dir_of(manifest.path) != git_dir


def _git_dir_of(checkout: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return _linked(checkout / ".git")
    return None


def _checkout_of(git_dir: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return _linked(git_dir / "gitdir").parent
    return None


def _linked(file: Path) -> Path:
    """A worktree and its git directory each hold a file that names the other."""
    return (file.parent / os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").removesuffix("\n")).resolve()


def delete_tree(folder: Path) -> None:
    if not folder.exists():
        return
    # Some tools, Go for one, leave folders that even their owner may not write to.
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not (child := Path(parent, name)).is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)
