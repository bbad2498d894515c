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
from cockpit_server.workspaces.manifests import Manifest, atomic_write

_KEYS = "git-crypt"
_OWNER_FILE = "cockpit-task"  # in the worktree's own git directory, which goes when git forgets the worktree


def transit_of(manifest: Manifest) -> Path:
    return manifest.path.with_name(f"{manifest.task_id}.transit")


async def add(git: Git, repository: Path, folder: Path, revision: str, *options: str, is_empty: bool = False) -> None:
    """Like `git worktree add`, whose checkout would fail for want of git-crypt's keys."""
    await git.in_repository(repository).run(
        "worktree", "add", "--quiet", "--no-checkout", *options, "--", folder, revision
    )
    share_keys(repository, _linked(folder / ".git"))
    if not is_empty:
        await git.in_folder(folder).run("reset", "--quiet", "--hard")


def share_keys(repository: Path, git_dir: Path) -> None:
    """git-crypt looks for its keys in each worktree's own git directory. With a link, locking takes them from all."""
    places = (repository / _KEYS, *repository.glob(f"worktrees/*/{_KEYS}"))
    if keys := next((place for place in places if place.is_dir() and not place.is_symlink()), None):
        (git_dir / _KEYS).symlink_to(os.path.relpath(keys, git_dir))


def move_in(manifest: Manifest) -> None:
    """Not `git worktree move`, which refuses a worktree with submodules."""
    transit = transit_of(manifest)
    (transit / manifest.subfolder).mkdir(parents=True, exist_ok=True)
    git_dir = _linked(transit / ".git")
    (git_dir / _OWNER_FILE).write_text(manifest.task_id)
    if os.path.lexists(manifest.path):
        raise FileExistsError(f"something else is at {manifest.path}")
    transit.rename(manifest.path)
    _name_checkout(git_dir, manifest.path)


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
            if _git_dir_of(manifest.path) == git_dir:  # the move was stopped halfway
                _name_checkout(git_dir, manifest.path)
            else:
                await asyncio.to_thread(delete_tree, git_dir)
    await asyncio.to_thread(delete_tree, transit)
    for parent in transit.parents:
        if manifest.group and parent.is_relative_to(manifest.group):
            with suppress(OSError):  # only an empty one
                parent.rmdir()


async def forget(repository: Path, checkout: Path) -> None:
    """Have git forget a worktree that has been deleted."""
    for git_dir in repository.glob("worktrees/*"):
        if _checkout_of(git_dir) == checkout:
            await asyncio.to_thread(delete_tree, git_dir)


def moved_repository(manifest: Manifest) -> Path | None:
    """Where the repository is now, if it was moved and `git worktree repair` has told the worktree."""
    git_dir = _git_dir_of(manifest.path)
    if git_dir is None or (manifest.repository / "worktrees" / git_dir.name / _OWNER_FILE).exists():
        return None
    if git_dir.is_relative_to(manifest.group or manifest.path) or git_dir.parent.name != "worktrees":
        return None  # its agent could have made this one
    with suppress(OSError, ValueError):
        if (git_dir / _OWNER_FILE).read_text() == manifest.task_id and _checkout_of(git_dir) == manifest.path:
            return git_dir.parents[1]
    return None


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


def _name_checkout(git_dir: Path, checkout: Path) -> None:
    with atomic_write(git_dir / "gitdir") as file:
        file.write(os.fsencode(checkout / ".git") + b"\n")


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
