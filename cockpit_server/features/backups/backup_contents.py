"""What a backup holds. What is not chosen here is a secret, is a repository's, or belongs to a running server."""

import os
import re
import sqlite3
import subprocess
import tarfile
from collections.abc import Iterator, Set
from contextlib import closing, suppress
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.workspaces import archives

# These go with the store. Each folder has one inside for a task or a Run.
STATE = ("settings.toml", "media", "conversations", "fleet-runs")
# People and agents work in these.
WORK = ("system-prompts", "profiles", "fleets", "master", "studios", "crews", "workspaces")

# What Cockpit or its agents read from those. A global ignore file is written for repositories, so it cannot mean these.
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md")
_OWN_FILES = {
    "system-prompts": ("*.[mM][dD]",),
    "profiles": ("*.[mM][dD]",),
    "fleets": ("*.[yY][aA][mM][lL]", "*.[yY][mM][lL]"),
    "master": _INSTRUCTIONS,
    "studios": tuple(f"*/*/{name}" for name in _INSTRUCTIONS),
    "crews": tuple(
        f"*/{name}" for name in (*_INSTRUCTIONS, "HEARTBEAT.md", "memory/**/*.md", ".agents/skills/**/*.md")
    ),
    "workspaces": tuple(f"*/{name}" for name in _INSTRUCTIONS),
}

_OWNERS = {  # the query for whether the store still needs a folder of that name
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
_FORGETTING = {  # by table
    "removed_task_names": "DELETE FROM removed_task_names",
    "decisions": "DELETE FROM decisions WHERE task_id NOT IN (SELECT id FROM tasks)",
    "hook_runs": "DELETE FROM hook_runs WHERE json_extract(body, '$.taskId') IS NOT NULL"
    " AND json_extract(body, '$.taskId') NOT IN (SELECT id FROM tasks)",
    # The index keeps deleted words until its segments are merged.
    "search_words": "INSERT INTO search_words (search_words) VALUES ('rebuild')",
}
_COPIED_CONFIGURATION = "conversations/*/cursor/cli-config.json"  # with the user's login; each start writes it anew
_GIT_CREDENTIAL = re.compile(rb"(?im)(?<=http://)[^/@\s]+@|(?<=https://)[^/@\s]+@|^[ \t]*extraheader\b.*")


def forget_removed_tasks(store: Path) -> None:
    """In a copy of the store. What they spent stays, under their ids."""
    with closing(sqlite3.connect(store)) as copy, copy:
        copy.execute("PRAGMA secure_delete = ON")
        for (table,) in copy.execute("SELECT name FROM sqlite_master").fetchall():
            if statement := _FORGETTING.get(table):
                copy.execute(statement)


class Contents:
    def __init__(self, home: Home, store: Path, scratch: Path) -> None:
        """`store` is the copy that goes with them."""
        self.ignored: list[str] = []  # the names that `chosen` has passed over for that reason
        self._home, self._store, self._scratch = home, store, scratch
        self._own = [
            file for top in WORK for pattern in _OWN_FILES[top] for file in (home.path / top).resolve().glob(pattern)
        ]

    def chosen(self) -> Iterator[tuple[Path, str]]:
        """Each file or folder, with its name in the backup."""
        with closing(sqlite3.connect(self._store)) as copy:
            for top in (*STATE, *WORK, "archives"):
                if not (folder := (self._home.path / top).resolve()).exists():
                    continue
                if top not in _OWNERS:
                    yield from self._walk(folder, top, self._ignored_in(folder) if top in WORK else set())
                    continue
                for inner in folder.iterdir():
                    if not copy.execute(_OWNERS[top], {"name": inner.name}).fetchone():
                        continue
                    source = _shared_archive(inner, self._scratch) if top == "archives" else inner
                    ignored = self._ignored_in(source) if top in WORK else set()
                    yield from self._walk(source, f"{top}/{inner.name}", ignored)

    def _walk(self, path: Path, name: str, ignored: Set[Path]) -> Iterator[tuple[Path, str]]:
        with suppress(FileNotFoundError):  # agents go on meanwhile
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
        if own := [file for file in self._own if not ignored.isdisjoint((file, *file.parents))]:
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
