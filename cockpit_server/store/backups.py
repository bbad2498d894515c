"""A home as one archive. Making one needs no server, and does not disturb one."""

import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.store import archives, backup_contents, database
from cockpit_server.store.files import naming_disk_errors


def make(home: Home, target: Path) -> None:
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
            for path, name in backup_contents.chosen(home, copy, Path(folder)):
                with suppress(FileNotFoundError):  # agents go on meanwhile
                    archive.add(path, name, recursive=False)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(target)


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
                archive.extractall(folder)
            if not store.is_file():
                raise CockpitError(Code.BACKUP_INVALID, f"{source} is not a backup of Cockpit.")
            database.prepare(store)
            with closing(sqlite3.connect(store)) as restored, restored:
                # What was queued then may well have been delivered since.
                sql = "UPDATE tasks SET body = json_patch(body, ?) WHERE json_extract(body, '$.queued') > 0"
                restored.execute(sql, [json.dumps({"queueHeld": True})])
        yield Path(folder)


def swap_in(home: Home, folder: Path, now: datetime) -> Path:
    """While no server runs. Returns the folder that now holds what was replaced."""
    aside = Path(tempfile.mkdtemp(dir=home.path, prefix=f"before-restore-{now:%Y%m%d-%H%M%S}-"))
    store = home.database.name
    for name in (store, f"{store}-wal", f"{store}-shm", *backup_contents.STATE):
        with suppress(FileNotFoundError):
            (home.path / name).rename(aside / name)
    for name in (*backup_contents.STATE, *backup_contents.WORK):
        _lay_over(folder / name, home.path / name, aside / name)
    # These describe worktrees and repositories, which do not go back in time. So the ones in place are the true ones.
    for archive in folder.glob("archives/*/"):
        (archive / archives.NOT_BACKED_UP).touch()
    for restored in (*folder.glob("archives/*/"), *folder.glob("baselines/*/")):
        if not (place := home.path / restored.relative_to(folder)).exists():
            place.parent.mkdir(exist_ok=True)
            shutil.move(restored, place)
    (folder / store).rename(home.database)
    return aside


def worktrees_without_task(home: Home) -> list[str]:
    """The ids under which worktrees, or their archives, are kept for tasks that the store does not have."""
    with closing(sqlite3.connect(home.database)) as store:
        known = {task_id for (task_id,) in store.execute("SELECT id FROM tasks")}
    return sorted({file.parent.name for file in home.path.glob(f"archives/*/{archives.MANIFEST}")} - known)


def _lay_over(restored: Path, place: Path, aside: Path) -> None:
    """What the backup lacks, being ignored or newer, stays. So does a repository, with its newer commits."""
    if not os.path.lexists(restored) or (place.name == ".git" and place.exists()):
        return
    if all(path.is_dir() and not path.is_symlink() for path in (restored, place)):
        for name in [inner.name for inner in restored.iterdir()]:
            _lay_over(restored / name, place / name, aside / name)
        return
    if os.path.lexists(place):
        aside.parent.mkdir(parents=True, exist_ok=True)
        place.rename(aside)
    restored.rename(place)


@contextmanager
def _failing_as(code: Code) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, sqlite3.Error, tarfile.TarError) as error:
        raise CockpitError(code, f"{str(error).rstrip('.')}. Nothing was changed.") from None
