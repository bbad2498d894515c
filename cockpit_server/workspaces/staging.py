"""Exchanges files and the index of a checkout by renames, which can be undone from any point and take no space."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cockpit_server.workspaces import placement
from cockpit_server.workspaces.conflicts import folders_above
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import atomic_write


class Stage:
    """`new` has the files that are yet to be put in place, and `index` is the index that goes with them."""

    def __init__(self, checkout: Checkout, token: str) -> None:
        self.checkout, self._top, self._name = checkout, checkout.top, f".cockpit-{token}"
        is_near = checkout.git_dir.stat().st_dev == checkout.top.stat().st_dev  # a rename stays in its file system
        self._folder = (checkout.git_dir if is_near else checkout.top) / self._name
        self.new, self._old, self._plan = self._folder / "new", self._folder / "old", self._folder / "plan"
        self._real_index, self.lock = checkout.git_dir / "index", checkout.git_dir / "index.lock"
        self.index, self._old_index = (checkout.git_dir / f"{self._name}-{age}-index" for age in ("new", "old"))
        self._stamps: dict[str, str] = {}  # of what is in the checkout

    @property
    def is_ready(self) -> bool:
        return self._plan.exists()

    def try_to_lock(self) -> bool:
        """Take git's lock on the index. As a link, it says whose it is from the moment that it exists."""
        with suppress(FileExistsError):
            self.lock.symlink_to(self._name)
        return self._is_locked

    def open(self, paths: Iterable[str]) -> None:
        """Call this before those paths are found unedited, so that `edited` misses nothing."""
        self._folder.mkdir(mode=0o700)
        (self._folder / ".gitignore").write_text("*\n")
        self.new.mkdir()
        for copy in (self.index, self._old_index):
            with suppress(FileNotFoundError):
                shutil.copy2(self._real_index, copy)
        self._stamps = {path: _stamp(self._top / path) for path in paths}

    def seal(self, deleted: set[str]) -> None:
        """Write down what `new` holds. It lacks what a sparse checkout leaves out."""
        with atomic_write(self._plan) as file:
            for path in self._stamps:
                stays = is_folder(self.new / path) and (self._top / path / ".git").exists()  # a submodule
                file.write(os.fsencode(f"{path}\0{'' if path in deleted or stays else _stamp(self.new / path)}\0"))

    def edited(self) -> list[str]:
        return [path for path, stamp in self._stamps.items() if _stamp(self._top / path) != stamp]

    def exchange(self) -> None:
        planned = self._planned()
        self._old.mkdir()
        for number, (path, _) in enumerate(planned):
            if _is_file(self._top / path):
                (self._top / path).rename(self._old / str(number))
        for path, arriving in planned:
            if arriving and is_folder(self.new / path):
                (self._top / path).mkdir(parents=True, exist_ok=True)
            elif arriving:
                for folder, _, _ in os.walk(self._top / path, topdown=False):  # the files in it have just gone
                    Path(folder).rmdir()
                self._put(self.new / path, path)
        self.index.replace(self._real_index)

    def finish(self) -> None:
        self._remove_empty_folders(path for path, arriving in self._planned() if not arriving)
        self.close()

    def undo(self) -> None:
        """A file that somebody has edited since it was put in place stays."""
        planned = self._planned() if self._old.exists() else []
        for path, arriving in planned:
            if _is_file(self._top / path) and _stamp(self._top / path) == arriving:
                (self._top / path).unlink()
        taken = {path: self._old / str(number) for number, (path, _) in enumerate(planned)}
        taken = {path: file for path, file in taken.items() if _is_file(file)}
        self._remove_empty_folders((path for path, arriving in planned if arriving), keeping=taken)
        for path, file in taken.items():
            if not _stamp(self._top / path):
                self._put(file, path)
        if self.is_ready and self._old_index.exists() and not self.index.exists():
            self._old_index.replace(self._real_index)
        self.close()

    def close(self) -> None:
        for file in (self._plan, self.index, Path(f"{self.index}.lock"), self._old_index):
            file.unlink(missing_ok=True)
        if self._is_locked:
            self.lock.unlink()
        placement.delete_tree(self._folder)

    @property
    def _is_locked(self) -> bool:
        return self.lock.is_symlink() and self.lock.readlink().name == self._name

    def _put(self, file: Path, path: str) -> None:
        (self._top / path).parent.mkdir(parents=True, exist_ok=True)
        file.rename(self._top / path)

    def _planned(self) -> list[tuple[str, str]]:
        """Each path, with the stamp of what arrives there."""
        fields = os.fsdecode(self._plan.read_bytes()).split("\0")[:-1] if self.is_ready else []
        return list(zip(fields[::2], fields[1::2], strict=True))

    def _remove_empty_folders(self, paths: Iterable[str], keeping: Iterable[str] = ()) -> None:
        folders = {each for path in paths for each in (path, *folders_above(path))}
        for folder in sorted(folders - {each for path in keeping for each in folders_above(path)}, reverse=True):
            with suppress(OSError):
                (self._top / folder).rmdir()


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_file(path: Path) -> bool:
    return os.path.lexists(path) and not is_folder(path)


def _stamp(path: Path) -> str:
    """Empty if nothing is there. A rename does not change it, and an edit does."""
    if not _is_file(path):
        return "folder" if path.is_dir() else ""
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
