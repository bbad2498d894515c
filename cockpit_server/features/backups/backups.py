"""A home as one archive. Making one needs no server, and does not disturb one."""

import errno
import filecmp
import json
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cockpit_server.core.store import database
from cockpit_server.core.store.files import naming_disk_errors
from cockpit_server.features.backups import backup_contents
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.workspaces import archives


@dataclass(frozen=True)
class Restored:
    previous: Path  # holds what was replaced
    not_restored: dict[str, str] = field(default_factory=dict)  # the reason, by path


def make(home: Home, target: Path) -> list[str]:
    """Returns the paths that it left out of the home's folders because git ignores them."""
    if not home.database.exists():
        raise CockpitError(Code.BACKUP_FAILED, f"{home.path} has no store to back up.")
    if target.exists():
        raise CockpitError(Code.BACKUP_FAILED, f"{target} exists already.")
    with _failing_as(Code.BACKUP_FAILED), tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
        copy, draft = Path(folder, home.database.name), Path(folder, "archive")
        with closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True)) as live:
            try:
                live.execute("PRAGMA user_version")  # even reading needs a little room beside the store
            except sqlite3.OperationalError as error:
                raise CockpitError(Code.BACKUP_FAILED, database.unavailable(home.database, error).message) from None
            live.execute("VACUUM INTO ?", [str(copy)])  # one instant, however long it takes
        backup_contents.forget_removed_tasks(copy)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=1) as archive:
            archive.add(copy, copy.name)
            contents = backup_contents.Contents(home, copy, Path(folder))
            for path, name in contents.chosen():
                with suppress(FileNotFoundError):  # agents go on meanwhile
                    archive.add(path, name, recursive=False)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(target)
    return sorted(contents.ignored)


@contextmanager
def unpacked(home: Home, source: Path) -> Iterator[Path]:
    """A folder with the backup's files, of which the store has passed its check."""
    with naming_disk_errors(Code.DISK_ERROR):
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(dir=home.path, prefix="restoring-")
    with temporary as folder:
        store = Path(folder, home.database.name)
        with _failing_as(Code.BACKUP_INVALID), naming_disk_errors(Code.DISK_ERROR):
            with tarfile.open(source, "r:gz") as archive:
                archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # new in Python 3.11.4
                for member in filter(tarfile.TarInfo.isdir, archive):
                    member.mode |= stat.S_IRWXU  # a read-only folder cannot be moved, nor anything out of it
                archive.extractall(folder)
            if not store.is_file():
                raise CockpitError(Code.BACKUP_INVALID, f"{source} is not a backup of Cockpit.")
            database.prepare(store)
            with closing(sqlite3.connect(store)) as restored, restored:
                # What was queued then may well have been delivered since.
                sql = "UPDATE tasks SET body = json_patch(body, ?) WHERE json_extract(body, '$.queued') > 0"
                restored.execute(sql, [json.dumps({"queueHeld": True})])
        yield Path(folder)


def swap_in(home: Home, folder: Path, now: datetime) -> Restored:
    """While no server runs. The store and what goes with it are replaced together, or nothing at all is."""
    with _failing_as(Code.DISK_ERROR), ExitStack() as undo:
        aside = Path(tempfile.mkdtemp(dir=home.path, prefix=f"before-restore-{now:%Y%m%d-%H%M%S}-"))
        undo.callback(aside.rmdir)
        for name in backup_contents.STATE:
            _replace_state(folder / name, home.path / name, aside / name, undo)
        store = home.database.name
        for name in (f"{store}-wal", f"{store}-shm", store):
            _replace(folder / name, home.path / name, aside / name, undo)
        undo.pop_all()
    result = Restored(aside)
    for name in backup_contents.WORK:
        _lay_over(folder / name, Path(os.path.realpath(home.path / name)), Path(name), result)
    # These describe worktrees and repositories, which do not go back in time. So the ones in place are the true ones.
    for restored in (*folder.glob("archives/*/"), *folder.glob("baselines/*/")):
        with _noting_failure(place := home.path / restored.relative_to(folder), result):
            if restored.parent.name == "archives":
                (restored / archives.NOT_BACKED_UP).touch()
            if not place.exists():
                place.parent.mkdir(exist_ok=True)
                _move(restored, place)
    return result


def worktrees_without_task(home: Home) -> list[str]:
    """The ids under which worktrees, or their archives, are kept for tasks that the store does not have."""
    with closing(sqlite3.connect(home.database)) as store:
        known = {task_id for (task_id,) in store.execute("SELECT id FROM tasks")}
    return sorted({file.parent.name for file in home.path.glob(f"archives/*/{archives.MANIFEST}")} - known)


def _replace_state(restored: Path, place: Path, aside: Path, undo: ExitStack) -> None:
    """A link, to another disk or a dotfile manager's folder, stays a link."""
    if not place.is_symlink():
        _replace(restored, place, aside, undo)
    elif place.is_dir():
        aside.mkdir()
        undo.callback(aside.rmdir)
        for name in {inner.name for inner in (*restored.glob("*"), *place.iterdir())}:
            _replace(restored / name, place / name, aside / name, undo)
    elif not _is_same_file(restored, target := Path(os.path.realpath(place))):
        _replace(restored, target, aside, undo)


def _lay_over(restored: Path, place: Path, name: Path, result: Restored) -> None:
    """What the backup lacks, being ignored or newer, stays. So does a repository, with its newer commits."""
    with _noting_failure(place, result):
        if not os.path.lexists(restored) or _is_same_file(restored, place):
            return
        is_crews_home = name.parent == Path("crews")  # its instructions and memory go back with the Crew
        if restored.is_symlink() or not restored.is_dir() or not place.is_dir():
            with ExitStack() as undo:
                if os.path.lexists(place):
                    (result.previous / name).parent.mkdir(parents=True, exist_ok=True)
                _replace(restored, place, result.previous / name, undo)
                undo.pop_all()
        elif place.is_symlink():  # an agent may have made it, and it may lead anywhere
            result.not_restored[str(place)] = "It has become a link."
        elif os.path.lexists(place / ".git") and not is_crews_home:
            result.not_restored[str(place)] = "It is a git repository."
        else:
            for inner in list(restored.iterdir()):
                if inner.name != ".git" or not os.path.lexists(place / ".git"):
                    _lay_over(inner, place / inner.name, name / inner.name, result)


def _is_same_file(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _replace(restored: Path, place: Path, aside: Path, undo: ExitStack) -> None:
    for source, target in ((place, aside), (restored, place)):
        if os.path.lexists(source):
            _move(source, target)
            undo.callback(_move, target, source)


def _move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # shutil.move would go on to copy after any error
            raise
        shutil.move(source, target)


@contextmanager
def _noting_failure(place: Path, result: Restored) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        result.not_restored[str(place)] = f"{error.strerror or error}."


@contextmanager
def _failing_as(code: Code) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, sqlite3.Error, tarfile.TarError) as error:
        raise CockpitError(code, f"{str(error).rstrip('.')}. Nothing was changed.") from None
