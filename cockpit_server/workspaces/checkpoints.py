"""Keeps a checkout's files as they were at one moment, in a store of Cockpit's own for each repository.

A checkpoint is a commit in that store. Its tree has the exact bytes of each file that git does not ignore, and its
message says what the tree lacks. The store borrows no object, so nothing that happens to the repository can break it.
Each checkout has a private index there, so only the first checkpoint reads every file.
"""

import asyncio
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from cockpit_server.protocol.limits import MIB
from cockpit_server.protocol.review import Omission
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.git import Git, GitError, printable
from cockpit_server.workspaces.isolated_git import Checkout, LeftOut

Version = str | None  # a file's mode and blob, as in "100644 e69de29…". None if there is no such file.

LARGE_INDEX_BYTES = 20_000  # a few hundred files
NEW_UNTRACKED_BYTES = 64 * MIB  # in one checkpoint, since an agent waits for it
_STATUS = ("--porcelain", "--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=all")
_TRACKED_BUT_IGNORED = ("ls-files", "--cached", "--ignored", "--exclude-standard")
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
_NAME_SETTINGS = ("core.excludesfile", "core.ignorecase", "core.precomposeunicode")
_READABLE_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH


@dataclass(frozen=True)
class Contents:
    """All of a checkpoint but its tree."""

    head: str | None = None  # the commit that was checked out
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # a folder's path ends in a slash, here and below
    ignored: list[str] = field(default_factory=list)
    forced: list[str] = field(default_factory=list)  # tracked, although ignored
    private: list[str] = field(default_factory=list)  # files that only their owner may read, which git cannot say


@dataclass(frozen=True)
class Checkpoint:
    id: str
    tree: str
    contents: Contents

    def lacks(self, path: str) -> Omission | None:
        """Why the tree would not have this file, even if it was there."""
        return next((self.gaps[name] for name in (path, *folders_of(path)) if name in self.gaps), None)

    def has_only_lost_sight_of(self, path: str, earlier: "Checkpoint") -> Omission | None:
        """Why a file that has left the tree since `earlier` may still be there."""
        why = self.lacks(path)
        return None if why == "ignored" and path in earlier.contents.forced else why

    @cached_property
    def gaps(self) -> dict[str, Omission]:
        ignored: dict[str, Omission] = dict.fromkeys(self.contents.ignored, "ignored")
        return ignored | {path: left_out.why for path, left_out in self.contents.left_out.items()}


def folders_of(path: str) -> list[str]:
    return [path[: end + 1] for end, character in enumerate(path) if character == "/"]


def key_of(path: Path) -> str:
    """The name under which a repository or a checkout is kept."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


class CheckpointStore:
    """A bare repository. Its `checkouts/` has a git directory for each checkout, and they share its objects.

    Only what `seed` copies is packed. So pruning just deletes files, and no turn waits long for it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writers = 0
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._pruning = asyncio.Lock()

    def git(self, git: Git) -> Git:
        return isolated_git.isolate(git, self.folder, self.folder / "objects", {})

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Nothing is pruned meanwhile."""
        async with self._pruning:
            self._writers += 1
            self._is_idle.clear()
        try:
            yield
        finally:
            self._writers -= 1
            if not self._writers:
                self._is_idle.set()

    @asynccontextmanager
    async def pruning(self) -> AsyncIterator[None]:
        async with self._pruning:
            await self._is_idle.wait()
            yield

    async def seed(self, git: Git, checkout: Checkout) -> None:
        """Copy the committed files as one pack, which is many times quicker than storing each."""
        source = json.dumps(str(checkout.repository / "objects"), ensure_ascii=False)  # quoted, for a colon's sake
        borrowing = self.git(git).with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=source)
        wanted = (f"--filter=blob:limit={isolated_git.LARGEST_FILE_BYTES}", "--missing=allow-any", "--no-object-names")
        with suppress(GitError):  # It only saves time.
            listed = await borrowing.run("rev-list", "--objects", *wanted, f"{checkout.head}^{{tree}}")
            await borrowing.run(
                "pack-objects", "-q", "--window=0", self.folder / "objects/pack/pack", text=f"{listed}\n"
            )

    async def read(self, git: Git, ids: Iterable[str]) -> dict[str, Checkpoint]:
        """Those of the checkpoints that the store still has."""
        found = {}
        for name, data in (await self.objects(git, ids, "commit")).items():
            headers, _, message = data.decode().partition("\n\n")
            fields = json.loads(message)
            fields["left_out"] = {path: LeftOut(*entry) for path, entry in fields["left_out"].items()}
            found[name] = Checkpoint(name, headers.split()[1], Contents(**fields))
        return found

    async def objects(self, git: Git, ids: Iterable[str], kind: str = "blob") -> dict[str, bytes]:
        wanted = "".join(f"{name}\n" for name in dict.fromkeys(ids))
        if not wanted or not self.folder.exists():
            return {}
        output, position, found = os.fsencode(await self.git(git).run("cat-file", "--batch", text=wanted)), 0, {}
        while (end := output.find(b"\n", position)) >= 0:
            name, actual_kind, *size = output[position:end].decode().split()
            position = end + (int(size[0]) + 2 if size else 1)
            if actual_kind == kind:
                found[name] = output[end + 1 : position - 1]
        return found

    async def present(self, git: Git, ids: Collection[str]) -> set[str]:
        """Those of the objects that the store has."""
        if not ids or not self.folder.exists():
            return set()
        listed = await self.git(git).run("cat-file", "--batch-check", text="".join(f"{name}\n" for name in ids))
        return {line.split()[0] for line in listed.splitlines() if not line.endswith(" missing")}

    async def add(self, git: Git, mode: str, data: bytes) -> Version:
        blob = await self.git(git).run("hash-object", "-w", "--no-filters", "--stdin", text=os.fsdecode(data))
        return f"{mode} {blob}"

    async def tree_of(self, git: Git, files: dict[str, Version]) -> str:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            staging = self.git(git).with_variables(GIT_INDEX_FILE=f"{folder}/index")
            entries = (f"{version}\t{path}" for path, version in files.items() if version)
            await staging.run("update-index", "-z", "--index-info", paths=entries)
            return await staging.run("write-tree")

    async def changes(self, git: Git, old: Checkpoint, new: Checkpoint) -> dict[str, tuple[Version, Version]]:
        if old.tree == new.tree:
            return {}
        fields = await self.git(git).paths("diff-tree", "-r", "--no-renames", old.tree, new.tree)
        changes = {}
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, status = record[1:].split()
            changes[path] = (
                None if status == "A" else f"{old_mode} {old_blob}",
                None if status == "D" else f"{new_mode} {new_blob}",
            )
        return changes

    async def size(self, git: Git) -> int:
        """Of what pruning can free."""
        counts = dict(line.split(": ") for line in (await self.git(git).run("count-objects", "-v")).splitlines())
        return int(counts["size"]) * 1024

    async def prune(self, git: Git, ids: Collection[str], checkouts: Collection[str]) -> None:
        """Delete all but these objects, and the indexes of these checkouts. The caller holds `pruning`."""
        if not ids:
            await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)
            return
        kept = set(ids)
        for git_dir in self.folder.glob("checkouts/*"):
            if git_dir.name in checkouts:
                kept.update(filter(None, [_last_taken(git_dir)]))
            else:
                await asyncio.to_thread(shutil.rmtree, git_dir)
        refs = (f"{name} refs/kept/{name}\n" for name in sorted(await self.present(git, kept)))
        (self.folder / "packed-refs").write_text("".join(refs))
        await self.git(git).run("prune")


class PrivateIndex:
    """Takes the checkpoints of one checkout, one at a time."""

    def __init__(self, store: CheckpointStore, checkout: Checkout, home: Path) -> None:
        self.store, self.key = store, key_of(checkout.top)
        self._top, self._git_dir = checkout.top, store.folder / "checkouts" / self.key
        # Somebody who keeps their whole home folder in git has Cockpit's own files in the checkout.
        self._own_folder = f"{home.relative_to(self._top)}/" if self._top in home.parents else None
        self._last: Checkpoint | None = None  # None unless the index is known to equal it
        self._stamps: list[str] = []  # of the repository's files that say what is tracked and ignored
        self._settings: dict[str, str] = {}
        self._forced: set[str] = set()

    async def take(self, git: Git, checkout: Checkout) -> Checkpoint:
        last, self._last = self._last if self._git_dir.exists() else None, None
        try:
            self._last = await self._take(git, checkout, last)
        except GitError:  # A file changed while git read it, or a crash has damaged the index.
            await asyncio.to_thread(shutil.rmtree, self._git_dir, ignore_errors=True)
            self._last = await self._take(git, checkout, None)
        return self._last

    async def _take(self, git: Git, checkout: Checkout, last: Checkpoint | None) -> Checkpoint:
        repository = isolated_git.offline(git).in_folder(self._top)
        rule_files = (checkout.git_dir / "index", checkout.repository / "config", checkout.repository / "info/exclude")
        stamps = list(map(stamp_of, rule_files))
        if has_new_rules := last is None or stamps != self._stamps:
            await self._prepare(git, checkout)
            self._stamps = stamps
        own = isolated_git.isolate(git, self._git_dir, self.store.folder / "objects", self._settings, self._top)
        previous = last or await self._stored(git)

        pathspecs = [f":(exclude,literal){self._own_folder}"] if self._own_folder else []
        status = await own.paths("status", *_STATUS, "--", *pathspecs)
        changed = {entry[3:] for entry in status if entry[1] not in " !"}
        ignored = {entry[3:] for entry in status if entry[1] == "!"}
        dropped: set[str] = set()
        if has_new_rules or any(path.endswith(".gitignore") for path in changed):
            self._forced = set(await repository.paths(*_TRACKED_BUT_IGNORED))
            dropped = set(await own.paths(*_TRACKED_BUT_IGNORED)) - self._forced
        changed |= {path for path in self._forced if not ignored.isdisjoint((path, *folders_of(path)))}
        changed -= dropped

        crowded = await _crowded_folders(repository, self._top) if len(changed) > isolated_git.MANY_FILES else set()
        found = await asyncio.to_thread(_examine, self._top, changed, crowded, previous)
        new = found.files.keys() & {entry[3:] for entry in status if entry[1] == "?"}
        if sum(found.files[path] for path in new) > NEW_UNTRACKED_BYTES:
            untracked = new - {*await repository.paths("ls-files")}
            await asyncio.to_thread(_leave_out_largest, self._top, found, untracked)
        private = {*(previous.contents.private if previous else ())} - changed - dropped | found.private
        ignored = ignored - found.files.keys() | dropped
        contents = Contents(checkout.head, found.left_out, sorted(ignored), sorted(self._forced), sorted(private))
        in_index = {entry[3:] for entry in status if entry[1] not in " ?!"}
        gone = dropped | (in_index - found.files.keys())
        return await self._commit(own, last, {*found.files}, gone, contents)

    async def _commit(
        self, own: Git, last: Checkpoint | None, files: set[str], gone: set[str], contents: Contents
    ) -> Checkpoint:
        if gone:
            await own.run("update-index", "--force-remove", "-z", "--stdin", paths=gone)
        if files:
            await own.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=sorted(files))
        tree = last.tree if last and not (files or gone) else await own.run("write-tree")
        if last and (last.tree, last.contents) == (tree, contents):
            return last
        commit = await own.run("commit-tree", tree, text=json.dumps(vars(contents), sort_keys=True))
        isolated_git.replace_text(self._git_dir / "HEAD", f"{commit}\n")  # so that `status` lists only what is new
        return Checkpoint(commit, tree, contents)

    async def _prepare(self, git: Git, checkout: Checkout) -> None:
        configured = await isolated_git.read_settings(git, checkout)
        self._settings = {key: configured[key] for key in _NAME_SETTINGS if key in configured}
        is_new = not self.store.folder.exists()
        (self.store.folder / "objects/pack").mkdir(parents=True, exist_ok=True)
        for git_dir in (self.store.folder, self._git_dir):
            isolated_git.make_git_dir(git_dir, checkout.hash_name)
            isolated_git.replace_text(git_dir / "info/attributes", _NO_CONVERSION)
        for leftover in ("index.lock", "info/exclude"):  # a lock can only be that of a git which was killed
            (self._git_dir / leftover).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(checkout.repository / "info/exclude", self._git_dir / "info/exclude")
        if is_new and (index := _status(checkout.git_dir / "index")) and index.st_size > LARGE_INDEX_BYTES:
            await self.store.seed(git, checkout)

    async def _stored(self, git: Git) -> Checkpoint | None:
        commit = _last_taken(self._git_dir)
        return (await self.store.read(git, [commit])).get(commit) if commit else None


def _last_taken(git_dir: Path) -> str | None:
    with suppress(FileNotFoundError):
        if (head := (git_dir / "HEAD").read_text().strip()).isalnum():
            return head
    return None


async def _crowded_folders(repository: Git, top: Path) -> set[str]:
    """Such as a `node_modules` that nobody has ignored. Only the repository knows which folders are untracked."""
    left_out = (await isolated_git.find_untracked(repository, top)).left_out
    return {path for path, (why, _) in left_out.items() if why == "too_large" and path.endswith("/")}


@dataclass
class _Found:
    files: dict[str, int] = field(default_factory=dict)  # with their sizes
    private: set[str] = field(default_factory=set)
    left_out: dict[str, LeftOut] = field(default_factory=dict)


def _examine(top: Path, paths: set[str], crowded: set[str], previous: Checkpoint | None) -> _Found:
    """A file that was too large stays out until it changes, or else each checkpoint would take in some more."""
    spared = previous.contents.left_out if previous else {}
    found, is_top_open = _Found(), top.stat().st_mode & _READABLE_BY_OTHERS
    folders = set(chain.from_iterable(map(folders_of, paths)))
    links = {folder for folder in folders if (top / folder).is_symlink()}
    for path in paths:
        above = folders_of(path)
        if folder := next((folder for folder in above if crowded and printable(folder) in crowded), None):
            found.left_out[folder] = LeftOut("too_large")
        elif path.endswith("/"):
            found.left_out[path] = LeftOut("repository", _repository_stamp(top / path))
        elif links.isdisjoint(above) and (status := _status(file := f"{top}/{path}")):
            is_file = stat.S_ISREG(status.st_mode)
            stays_out = path in spared and spared[path] == LeftOut("too_large", stamp_of(file))
            if is_file and (stays_out or status.st_size > isolated_git.LARGEST_FILE_BYTES):
                found.left_out[path] = LeftOut("too_large", stamp_of(file))
            elif is_file and not os.access(file, os.R_OK):
                found.left_out[path] = LeftOut("unreadable", stamp_of(file))
            elif is_file or stat.S_ISLNK(status.st_mode):
                found.files[path] = status.st_size
                if is_file and is_top_open and not status.st_mode & _READABLE_BY_OTHERS:
                    found.private.add(path)
    return found


def _leave_out_largest(top: Path, found: _Found, untracked: set[str]) -> None:
    total = 0
    for size, path in sorted((found.files[path], path) for path in untracked):
        if (total := total + size) > NEW_UNTRACKED_BYTES:
            del found.files[path]
            found.left_out[path] = LeftOut("too_large", stamp_of(top / path))


def _repository_stamp(folder: Path) -> str:
    """It changes with the commit that is checked out there."""
    git_dir = folder / ".git"
    if git_dir.is_file():
        git_dir = folder / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
    return stamp_of(git_dir / "logs/HEAD")


def stamp_of(file: Path | str) -> str:
    return f"{status.st_size} {status.st_mtime_ns}" if (status := _status(file)) else ""


def _status(file: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(file)
    except OSError:  # its agent may be at work
        return None
