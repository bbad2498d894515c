"""What Cockpit remembers of a worktree. It is a file, because it must outlive its task's row in the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cockpit_server.protocol.model import Model

MANIFEST = "manifest.json"


class Saved(Model):
    """A worktree as it was when it was removed."""

    head: str
    branch: str | None  # None for a detached HEAD
    index_tree: str
    has_files: bool  # False if the folder had been deleted by hand
    left_out: list[str] = []  # ignored folders that a tool can build again
    edited: list[str] = []  # files in such folders that somebody has changed by hand
    submodules: list[str] = []  # those that were checked out
    submodule_work: list[str] = []  # those of them that hold anything which their remotes lack


class Manifest(Model):
    task_id: str
    path: Path
    branch: str
    source_directory: Path
    repository: Path  # the git directory that all its worktrees share
    subfolder: str  # where the task works
    branched_at: str | None  # the commit at which Cockpit made the branch, if it did
    upstream: str | None = None  # the remote's branch that it made the branch from, if it has the same name
    saved: Saved | None = None
    began_at: str | None = None  # the commit that was checked out first
    proposed_on: str | None = None  # if that was a pull request's: the commit that its changes build on
    target: str | None = None  # the branch that the source directory was on
    untrusted_fork: str | None = None  # whose code it holds, until the owner agrees that it may be run
    needs_setup: bool = False
    copied: list[str] = []  # files that the set-up copied, which are not the task's work
    ready_at: float | None = None  # when the set-up ended, in seconds since 1970
    # In a project of several repositories, a task has a worktree in each. They lie in one folder, as their sources do.
    group: Path | None = None  # that folder
    others: list[str] = []  # the first worktree's manifest has the ids of the others'
    first: str | None = None  # and theirs have its id, which is the task's
    prefix: str = ""  # the way from the first worktree to this one, such as "../lib/"

    @property
    def source_top(self) -> Path:
        """The root of the checkout that it was made from."""
        return (self.source_directory / "_").parents[len(Path(self.subfolder).parts)]


def read_manifest(archive: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((archive / MANIFEST).read_bytes())
    except FileNotFoundError:
        return None


def write_manifest(archive: Path, manifest: Manifest) -> None:
    archive.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(archive / MANIFEST) as file:
        file.write(manifest.model_dump_json(indent=2).encode())


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Replace a file with one that is whole and on disk, or leave it as it was."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
