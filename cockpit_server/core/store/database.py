"""Open the database file. One that is damaged or too new is refused before anything is written to it."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


def prepare(path: Path) -> None:
    if path.exists():
        _migrate(path, checked_version(path))
        return
    # Built aside, so that an empty file at `path` always means damage and never a first start that crashed.
    draft = path.with_suffix(".new")
    for stale in (draft, Path(f"{draft}-journal"), Path(f"{path}-wal"), Path(f"{path}-shm")):
        stale.unlink(missing_ok=True)
    _migrate(draft, 0)
    draft.rename(path)


def unavailable(path: Path, error: Exception) -> CockpitError:
    cause = error.strerror if isinstance(error, OSError) else str(error)
    with suppress(OSError):
        if shutil.disk_usage(path.parent).free < limits.MIB:  # SQLite often says no more than "I/O error"
            cause = f"{cause}. Its disk is full: make room there, and try again"
    return CockpitError(Code.STORE_UNAVAILABLE, f"Cannot use {path}: {cause}.")


def checked_version(path: Path) -> int:
    size = path.stat().st_size
    if size == 0 or size % 512:
        raise _damaged(path, "it has been cut short")
    # The check visits pages out of order. After a boot it takes an eighth of the time if they are cached first.
    with path.open("r+b", buffering=0) as file:  # SQLite would open a read-only file, and fail only at the first change
        while file.read(limits.MIB):
            pass
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            version: int = database.execute("PRAGMA user_version").fetchone()[0]
            if version > len(MIGRATIONS):  # first, since its tables may be past this SQLite's checking
                message = f"{path} was written by a newer Cockpit. Upgrade Cockpit to open it."
                raise CockpitError(Code.STORE_TOO_NEW, message)
            page_size = database.execute("PRAGMA page_size").fetchone()[0]
            verdict = database.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.OperationalError as error:
        raise unavailable(path, error) from error
    except sqlite3.DatabaseError as error:
        raise _damaged(path, str(error)) from error
    if verdict != "ok" or size % page_size or version == 0:
        raise _damaged(path, "it fails its integrity check")
    return version


def _migrate(path: Path, version: int) -> None:
    if scripts := ";\n".join(script.read_text() for script in MIGRATIONS[version:]):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"BEGIN; {scripts}; PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;")


def _damaged(path: Path, cause: str) -> CockpitError:
    return CockpitError(
        Code.STORE_DAMAGED,
        f"The store {path} is damaged ({cause}), and was left as it is. Use `cockpit restore`, or salvage it "
        f"with `sqlite3 {path.name} .recover`. To start empty, move it and its -wal file to another folder.",
    )
