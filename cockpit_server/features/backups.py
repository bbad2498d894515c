"""Backs up a home as one archive, and restores it. Making a backup needs no server, and does not disturb one.

Whatever `STATE` and `WORK` do not name is a secret, belongs to a repository, or belongs to a running server.
"""

import errno
import filecmp
import json
import os
import re
import shutil
import sqlite3
import stat
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cockpit_server.core.store import damage, database
from cockpit_server.core.store.files import naming_disk_errors
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.workspaces import archives
from cockpit_server.workspaces.manifests import MANIFEST

# These are restored together with the store. Each folder holds one subfolder for each task or Fleet Run.
STATE = ("settings.toml", "media", "conversations", "fleet-runs")
# People and agents work in these.
WORK = ("system-prompts", "profiles", "fleets", "master", "studios", "crews", "workspaces", damage.FOLDER)

# What Cockpit or its agents read from those. A global ignore file is written for repositories, so it cannot mean these.
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md")
_INSTRUCTION_FILES = {
    "system-prompts": ("*.[mM][dD]",),
    "profiles": ("*.[mM][dD]",),
    "fleets": ("*.[yY][aA][mM][lL]", "*.[yY][mM][lL]"),
    "master": _INSTRUCTIONS,
    "studios": tuple(f"*/*/{name}" for name in _INSTRUCTIONS),
    "crews": tuple(
        f"*/{name}" for name in (*_INSTRUCTIONS, "HEARTBEAT.md", "memory/**/*.md", ".agents/skills/**/*.md")
    ),
    "workspaces": tuple(f"*/{name}" for name in _INSTRUCTIONS),
    damage.FOLDER: ("*.sql",),
}

_STILL_NEEDED = {  # the query for whether the store still needs a folder of that name
    "media": "SELECT 1 FROM tasks WHERE id = :name",
    "conversations": "SELECT 1 FROM tasks WHERE id = :name",
    "archives": "SELECT 1 FROM tasks WHERE id = :name",
    "fleet-runs": "SELECT 1 FROM fleet_runs WHERE id = :name",
    "crews": "SELECT 1 FROM crews WHERE id = :name",
    "workspaces": "SELECT 1 FROM tasks WHERE id = :name UNION ALL "
    + " UNION ALL ".join(
        f"SELECT 1 FROM {table} WHERE instr(body, 'workspaces/' || :name)"
        for table in ("tasks", "projects", "autoruns", "fleet_runs")
    ),
}
_CLEANUP_STATEMENTS = {  # by table
    "removed_task_names": "DELETE FROM removed_task_names",
    "decisions": "DELETE FROM decisions WHERE task_id NOT IN (SELECT id FROM tasks)",
    "hook_runs": "DELETE FROM hook_runs WHERE json_valid(body) AND json_extract(body, '$.taskId') IS NOT NULL"
    " AND json_extract(body, '$.taskId') NOT IN (SELECT id FROM tasks)",
    # The index keeps deleted words until its segments are merged.
    "search_words": "INSERT INTO search_words (search_words) VALUES ('rebuild')",
}
_COPIED_CONFIGURATION = "conversations/*/cursor/cli-config.json"  # with the user's login; each start writes it anew
_REMOVE_ONCE_CLOSED = 'read -r _; rm -rf -- "$0"'  # Its input closes however the process that holds it ends.
_GIT_CREDENTIAL = re.compile(rb"(?im)(?<=http://)[^/@\s]+@|(?<=https://)[^/@\s]+@|^[ \t]*extraheader\b.*")


def forget_removed_tasks(store: Path) -> None:
    """Delete the traces of removed tasks from a copy of the store. What they spent stays, under their ids."""
    with closing(sqlite3.connect(store)) as copy, copy:
        copy.execute("PRAGMA secure_delete = ON")
        for (table,) in copy.execute("SELECT name FROM sqlite_master").fetchall():
            if statement := _CLEANUP_STATEMENTS.get(table):
                copy.execute(statement)


class Contents:
    def __init__(self, home: Home, store: Path, scratch: Path) -> None:
        """`store` is the copy of the store that goes into the same backup."""
        self.ignored: list[str] = []  # the names that `chosen` has skipped because git ignores them
        self._home, self._store, self._scratch = home, store, scratch
        self._instruction_files = [
            file
            for top in WORK
            for pattern in _INSTRUCTION_FILES[top]
            for file in (home.path / top).resolve().glob(pattern)
        ]

    def chosen(self) -> Iterator[tuple[Path, str]]:
        """Each file or folder, with its name in the backup."""
        files = (found.file for found in damage.recorded(self._home.database))
        set_aside = {word for file in files for word in re.findall(r"\w+", file.read_text("utf-8", "replace"))}
        with closing(sqlite3.connect(self._store)) as copy:
            for top in (*STATE, *WORK, "archives"):
                if not (folder := (self._home.path / top).resolve()).exists():
                    continue
                if top not in _STILL_NEEDED:
                    yield from self._walk(folder, top, self._ignored_in(folder) if top in WORK else set())
                    continue
                for inner in folder.iterdir():
                    is_stored = copy.execute(_STILL_NEEDED[top], {"name": inner.name}).fetchone()
                    if not (is_stored or inner.name in set_aside):
                        continue
                    source = _shared_archive(inner, self._scratch) if top == "archives" else inner
                    ignored = self._ignored_in(source) if top in WORK else set()
                    yield from self._walk(source, f"{top}/{inner.name}", ignored)

    def _walk(self, path: Path, name: str, ignored: Set[Path]) -> Iterator[tuple[Path, str]]:
        with suppress(FileNotFoundError):  # agents keep working during a backup
            if path.is_symlink():
                yield path, name
            elif path.is_dir():
                yield path, name
                for inner in path.iterdir():
                    if inner in ignored:
                        self.ignored.append(f"{name}/{inner.name}")
                        continue
                    within = self._ignored_in(inner) if os.path.lexists(inner / ".git") else ignored
                    yield from self._walk(inner, f"{name}/{inner.name}", within)
            elif path.name == "config" and ".git" in Path(name).parts:
                (cleaned := self._scratch / "git-config").write_bytes(_GIT_CREDENTIAL.sub(b"", path.read_bytes()))
                yield cleaned, name
            elif path.is_file() and not Path(name).match(_COPIED_CONFIGURATION):
                yield path, name

    def _ignored_in(self, folder: Path) -> set[Path]:
        ignored = _ignored(folder, self._scratch)
        if own := [file for file in self._instruction_files if not ignored.isdisjoint((file, *file.parents))]:
            on_purpose = _ignored(folder, self._scratch, "-c", f"core.excludesFile={os.devnull}")
            needed = {path for file in own if on_purpose.isdisjoint(way := (file, *file.parents)) for path in way}
            for path in sorted(needed):  # from the outside in: the rest of an ignored folder stays ignored
                if path in ignored and path.is_dir():
                    ignored.update(path.iterdir())
            ignored -= needed
        return ignored


def _shared_archive(archive: Path, scratch: Path) -> Path:
    try:
        archives.copy_for_backup(archive, scratch / archive.name)
    except (EOFError, tarfile.TarError) as error:
        raise CockpitError(Code.BACKUP_FAILED, f"{archive / archives.FILES} is damaged: {error}.") from None
    return scratch / archive.name


def _ignored(folder: Path, scratch: Path, *options: str) -> set[Path]:
    """Git does not look into the repositories inside. A `.gitignore` also counts where there is no repository."""
    if folder.is_symlink() or not folder.is_dir():
        return set()
    listing = ("--work-tree=.", "ls-files", "-z", "--others", "--ignored", "--directory", *archives.IGNORING)
    listed = _git(folder, *options, "--git-dir=.git", *listing)
    if listed.returncode:
        _git(scratch, "init", "--quiet", "--bare", "no-repository")
        listed = _git(folder, *options, f"--git-dir={scratch / 'no-repository'}", *listing)
    if listed.returncode:
        reason = listed.stderr.decode(errors="replace").strip()
        raise CockpitError(Code.BACKUP_FAILED, f"git cannot tell which files in {folder} are ignored: {reason}")
    return {folder / path for path in os.fsdecode(listed.stdout).split("\0")[:-1]}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """An agent may have written the repository's configuration, so that must not name a program to run."""
    own = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    argv = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.run(argv, cwd=folder, env=own, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        message = f"It takes git to tell which files in {folder} are ignored, and git was not found. Install it."
        raise CockpitError(Code.BACKUP_FAILED, message) from None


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
    with _failing_as(Code.BACKUP_FAILED), _working_folder(target.parent, "unfinished-backup-") as folder:
        copy, draft = Path(folder, home.database.name), Path(folder, "archive")
        with closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True)) as live:
            try:
                live.execute("PRAGMA user_version")  # even reading needs a little room beside the store
            except sqlite3.OperationalError as error:
                raise CockpitError(Code.BACKUP_FAILED, database.unavailable(home.database, error).message) from None
            live.execute("VACUUM INTO ?", [str(copy)])  # one instant, however long it takes
        _require_restorable(copy)
        forget_removed_tasks(copy)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=1) as archive:
            archive.add(copy, copy.name)
            contents = Contents(home, copy, Path(folder))
            for path, name in contents.chosen():
                with suppress(FileNotFoundError):  # agents keep working during a backup
                    archive.add(path, name, recursive=False)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(target)
    return sorted(contents.ignored)


@contextmanager
def unpacked(home: Home, source: Path) -> Iterator[Path]:
    """A folder with the backup's files, of which the store has passed its check."""
    with ExitStack() as stack:
        with naming_disk_errors(Code.DISK_ERROR):
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder = stack.enter_context(_working_folder(home.path, "restoring-"))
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
                restored.execute(
                    "UPDATE tasks SET body = json_patch(body, ?)"
                    " WHERE json_valid(body) AND json_extract(body, '$.queued') > 0",
                    [json.dumps({"queueHeld": True})],
                )
        yield Path(folder)


def swap_in(home: Home, folder: Path, now: datetime) -> Restored:
    """Put an unpacked backup in place, while no server runs.

    The store and `STATE` are replaced together or not at all.
    """
    with _failing_as(Code.DISK_ERROR), ExitStack() as undo:
        aside = Path(tempfile.mkdtemp(dir=home.path, prefix=f"before-restore-{now:%Y%m%d-%H%M%S}-"))
        undo.callback(aside.rmdir)
        for name in STATE:
            _replace_state(folder / name, home.path / name, aside / name, undo)
        store = home.database.name
        for name in (f"{store}-wal", f"{store}-shm", store):
            _replace(folder / name, home.path / name, aside / name, undo)
        undo.pop_all()
    result = Restored(aside)
    for name in WORK:
        _merge_into(folder / name, Path(os.path.realpath(home.path / name)), Path(name), result)
    # These describe worktrees and repositories, which a restore does not roll back. So existing ones are kept.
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
        store.text_factory = os.fsdecode  # An id may be damaged.
        known = {task_id for (task_id,) in store.execute("SELECT id FROM tasks")}
    return sorted({file.parent.name for file in home.path.glob(f"archives/*/{MANIFEST}")} - known)


@contextmanager
def _working_folder(parent: Path, prefix: str) -> Iterator[str]:
    """It holds a copy of the store, so another process removes it if this one is killed."""
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_ONCE_CLOSED, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        ),
    ):
        yield folder


def _require_restorable(copy: Path) -> None:
    try:
        database.checked_version(copy)
    except CockpitError as error:
        if error.code != Code.STORE_TOO_NEW:  # The Cockpit that wrote it can restore it.
            message = "The store fails its integrity check, so no backup of it could be restored."
            raise CockpitError(Code.BACKUP_FAILED, message) from error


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


def _merge_into(restored: Path, place: Path, name: Path, result: Restored) -> None:
    """Restore files over a folder.

    Files that the backup lacks stay, and so does a repository with its newer commits.
    """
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
                    _merge_into(inner, place / inner.name, name / inner.name, result)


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
