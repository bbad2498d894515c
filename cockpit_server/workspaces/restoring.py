"""Puts versions of files from a checkpoint store into a checkout.

Git writes none of them, so no filter, hook or index is involved. No link is followed. Each file is replaced whole, and
only while it is still the version that was expected, so after a crash it is either that one or the new one.
"""

import asyncio
import errno
import hashlib
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cockpit_server.workspaces.checkpoints import CheckpointStore, Version, folders_of
from cockpit_server.workspaces.git import Git, GitError, printable
from cockpit_server.workspaces.isolated_git import LARGEST_FILE_BYTES, Checkout

LINK, EXECUTABLE, PLAIN = "120000", "100755", "100644"
_UNKNOWN = "unknown"  # the version of what no checkpoint can hold
_PARTIAL = ".cockpit-partial"
_FILES_AT_ONCE = 100
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Swap(NamedTuple):
    path: str
    old: Version
    new: Version
    is_private: bool = False

    def reversed(self) -> "Swap":
        return self._replace(old=self.new, new=self.old)


class File(NamedTuple):
    mode: str
    data: bytes


class ChangedMeanwhileError(OSError):
    pass


def read(top: Path, path: str) -> File | None:
    """None for a folder too. Raises ValueError for what no checkpoint can hold."""
    try:
        with _folder_of(top, path) as (folder, name):
            status = os.lstat(name, dir_fd=folder)
            if stat.S_ISDIR(status.st_mode):
                return None
            if stat.S_ISLNK(status.st_mode):
                return File(LINK, os.readlink(os.fsencode(name), dir_fd=folder))
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE_BYTES:
                raise ValueError(f"{printable(path)} is too large, or not a file")
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
                return File(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN, file.read())
    except OSError as error:
        if error.errno in _NOT_THERE:
            return None
        raise


def versions(checkout: Checkout, paths: Collection[str]) -> dict[str, Version]:
    """As they are on disk."""
    spellings = Counter(path.casefold() for path in paths)
    return {
        path: _version(checkout, path) if spellings[path.casefold()] == 1 or _is_spelled(checkout.top, path) else None
        for path in paths
    }


def blocked(top: Path, swaps: Collection[Swap]) -> list[str]:
    """The files that cannot be made, because a file that stays is where they or their folders must go."""
    leaving = {swap.path for swap in swaps if swap.new is None}

    def is_blocked(path: str) -> bool:
        for folder in (name.rstrip("/") for name in folders_of(path)):
            if not _is_folder(top / folder):
                return os.path.lexists(top / folder) and folder not in leaving
        inside = (top / path).rglob("*") if _is_folder(top / path) else ()
        return any(not _is_folder(inner) and str(inner.relative_to(top)) not in leaving for inner in inside)

    return [swap.path for swap in swaps if swap.old is None and is_blocked(swap.path)]


async def apply(git: Git, store: CheckpointStore, checkout: Checkout, swaps: list[Swap], kept_folder: Path) -> None:
    """A folder that loses its last file goes too, unless it is `kept_folder`."""
    ordered = sorted(swaps, key=lambda swap: swap.new is not None)  # deletions make room
    for first in range(0, len(ordered), _FILES_AT_ONCE):
        batch = ordered[first : first + _FILES_AT_ONCE]
        blobs = await store.objects(git, (swap.new.split()[1] for swap in batch if swap.new))
        await asyncio.to_thread(_apply, checkout, batch, blobs, kept_folder)


def remove_partial_files(top: Path, paths: Collection[str]) -> None:
    """A crash may have left one."""
    for path in {PurePosixPath(path).parent: path for path in paths}.values():
        with suppress(OSError), _folder_of(top, path) as (folder, _):
            os.unlink(_PARTIAL, dir_fd=folder)


def _apply(checkout: Checkout, swaps: list[Swap], blobs: dict[str, bytes], kept_folder: Path) -> None:
    for swap in swaps:
        if _version(checkout, swap.path) != swap.old:
            raise ChangedMeanwhileError(f"{printable(swap.path)} has just changed")
        if swap.new is None:
            _delete(checkout.top, swap.path, kept_folder)
            continue
        mode, blob = swap.new.split()
        file = File(mode, blobs.get(blob, b""))
        if _version_of(checkout, file) != swap.new:
            raise GitError(f"the checkpoint of {printable(swap.path)} is damaged")
        _write(checkout.top, swap.path, file, swap.is_private)


def _delete(top: Path, path: str, kept_folder: Path) -> None:
    with _folder_of(top, path) as (folder, name):
        os.unlink(name, dir_fd=folder)
    with suppress(OSError):  # the first that is not empty
        for above in reversed(folders_of(path)):
            if top / above == kept_folder:
                break
            with _folder_of(top, above) as (folder, name):
                os.rmdir(name, dir_fd=folder)


def _write(top: Path, path: str, file: File, is_private: bool) -> None:
    with _folder_of(top, path, create=True) as (folder, name):
        existing = 0
        with suppress(FileNotFoundError):
            existing = os.lstat(name, dir_fd=folder).st_mode
        if stat.S_ISDIR(existing):
            for _, inner_names, _, inner in os.fwalk(name, topdown=False, dir_fd=folder):
                for inner_name in inner_names:
                    os.rmdir(inner_name, dir_fd=inner)
            os.rmdir(name, dir_fd=folder)
        with suppress(FileNotFoundError):
            os.unlink(_PARTIAL, dir_fd=folder)
        try:
            if file.mode == LINK:
                os.symlink(file.data, os.fsencode(_PARTIAL), dir_fd=folder)
            else:
                _write_partial(folder, file, existing, is_private)
            os.replace(_PARTIAL, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(_PARTIAL, dir_fd=folder)


def _write_partial(folder: int, file: File, existing: int, is_private: bool) -> None:
    """A file keeps the permissions that it has, but for being executable."""
    allowed = (0o777 if file.mode == EXECUTABLE else 0o666) & (0o700 if is_private else 0o777)
    with os.fdopen(os.open(_PARTIAL, os.O_WRONLY | os.O_CREAT | os.O_EXCL, allowed, dir_fd=folder), "wb") as partial:
        if stat.S_ISREG(existing):
            executable = (existing & 0o111 or (existing & 0o444) >> 2) | stat.S_IXUSR
            os.fchmod(partial.fileno(), (existing & 0o666 | executable) & allowed)
        partial.write(file.data)


@contextmanager
def _folder_of(top: Path, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
    """The descriptor of the folder that holds the path, and the last name in it."""
    *above, name = PurePosixPath(path).parts
    with ExitStack() as opened:
        opened.callback(os.close, folder := os.open(top, os.O_RDONLY | os.O_DIRECTORY))
        for part in above:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        yield folder, name


def _version(checkout: Checkout, path: str) -> Version:
    try:
        file = read(checkout.top, path)
    except (OSError, ValueError):
        return _UNKNOWN
    return None if file is None else _version_of(checkout, file)


def _version_of(checkout: Checkout, file: File) -> str:
    blob = hashlib.new(checkout.hash_name, b"blob %d\0" % len(file.data) + file.data)
    return f"{file.mode} {blob.hexdigest()}"


def _is_spelled(top: Path, path: str) -> bool:
    """A file system that ignores case finds a file under any spelling."""
    parts = PurePosixPath(path).parts
    try:
        return all(part in os.listdir(top.joinpath(*parts[:depth])) for depth, part in enumerate(parts))  # noqa: PTH208
    except OSError:
        return False


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
