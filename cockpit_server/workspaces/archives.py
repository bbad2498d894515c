"""A worktree's archive saves what git would lose when the worktree is removed, so that it can be put back.

Commits and the index stay in the repository, held by one ref. A tar file takes every file that a checkout of that index
would not give back exactly. A backup copies only the part of an archive that cannot hold secrets.
"""

import asyncio
import os
import shutil
import stat
import tarfile
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cockpit_server.protocol.limits import MIB
from cockpit_server.workspaces import rebuildable
from cockpit_server.workspaces.git import Git, printable
from cockpit_server.workspaces.manifests import MANIFEST, Saved, atomic_write

FILES = "files.tar.gz"
MODULES = "modules.tar.gz"  # the git directories of its submodules, which a worktree shares with no other
# Lists of paths
CHANGED = "changed-paths"  # tracked, and not as the index has them
MARKED = "marked-paths"
UNTRACKED = "untracked-paths"  # neither ignored nor copied by a set-up
EDITED = "edited-paths"  # written after a set-up, and so not to be overwritten by the next
NOT_BACKED_UP = "not-backed-up"  # only an archive that came from a backup has this list

# For `git ls-files`. A `.env` holds secrets even where nobody has told git so.
IGNORING = ("--exclude-standard", "--exclude=.env", "--exclude=.env.*")


def encode_list(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def read_list(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).split("\0")[:-1]


def copy_for_backup(archive: Path, copy: Path) -> None:
    """Copy an archive for a backup.

    Only the saved files in `CHANGED` or `UNTRACKED` are taken; the others are listed.
    """
    copy.mkdir(mode=0o700)
    for name in (MANIFEST, CHANGED, MARKED, UNTRACKED, NOT_BACKED_UP):
        with suppress(FileNotFoundError):
            shutil.copy(archive / name, copy)
    listed, left_out = {*listed_in(copy / CHANGED), *listed_in(copy / UNTRACKED)}, listed_in(copy / NOT_BACKED_UP)
    with (
        suppress(FileNotFoundError),  # its worktree is in use
        tarfile.open(archive / FILES) as saved,
        tarfile.open(copy / FILES, "w:gz", compresslevel=1) as shared,
    ):
        for member in saved:
            if member.name not in listed:
                left_out += [] if member.isdir() else [member.name]
            elif member.islnk():  # the name that holds its content may be one that is left out
                content, original = saved.extractfile(member), saved.getmember(member.linkname)
                member.type, member.linkname, member.size = tarfile.REGTYPE, "", original.size
                shared.addfile(member, content)
            else:
                shared.addfile(member, saved.extractfile(member) if member.isfile() else None)
    (copy / NOT_BACKED_UP).write_bytes(encode_list(left_out))


def listed_in(file: Path) -> list[str]:
    return read_list(file) if file.exists() else []


MAX_SAVED_BYTES = 1024 * MIB
MAX_REBUILDABLE_BYTES = 10 * MIB
INDEX_SUBJECT = "The index of a worktree that Cockpit removed"
COMMIT_TREE = ("-c", "user.name=Cockpit", "-c", "user.email=cockpit@localhost", "commit-tree", "--no-gpg-sign")
# A tree lacks these marks of the index. Without them, all that a sparse checkout omits would show as deleted.
_MARKS = {"--skip-worktree": "Ss", "--assume-unchanged": "hs"}  # and their tags in `ls-files -v`
_KEPT_REFLOG_ENTRIES = 200
_NAMED_EDITS = 10
# State in a worktree's own git directory that no commit holds.
UNFINISHED = {
    "MERGE_HEAD": "a merge is in progress",
    "rebase-merge": "a rebase is in progress",
    "rebase-apply": "a rebase is in progress",
    "CHERRY_PICK_HEAD": "a cherry-pick is in progress",
    "REVERT_HEAD": "a revert is in progress",
    "sequencer": "a cherry-pick or revert is in progress",
    "BISECT_LOG": "a bisection is in progress",
}
_REASONS_NOT_TO_SAVE = {"locked": "it is locked", **UNFINISHED}


class CannotSaveError(Exception):
    """Its text completes "The worktree was kept: "."""


async def save(git: Git, git_dir: Path, folder: Path | None, archive: Path, copied: Container[str]) -> Saved:
    """`git_dir` is the worktree's own. Without a `folder`, only commits and the index are left to save."""
    saved = await pack(git, git_dir, folder, archive, copied)
    await _keep_reachable(git.in_repository(git_dir), saved_ref(archive.name), saved.head, saved.index_tree)
    return saved


async def pack(git: Git, git_dir: Path, folder: Path | None, archive: Path, copied: Container[str]) -> Saved:
    """The part of saving that writes only to `archive`."""
    for name, reason in _REASONS_NOT_TO_SAVE.items():
        if (git_dir / name).exists():
            raise CannotSaveError(reason)
    own = git.in_repository(git_dir)
    saved = Saved(
        head=await own.run("rev-parse", "--verify", "HEAD"),
        branch=await own.current_branch(),
        index_tree=await own.run("write-tree"),
        has_files=folder is not None,
    )
    await asyncio.to_thread(_pack_modules, git_dir, archive)
    if folder:
        await _note_submodules(git, folder, "", saved)
        await _save_files(git.in_folder(folder), git_dir, folder, archive, copied, saved)
    for module in _modules(git_dir):
        unpushed = ("rev-list", "-1", "--all", "--reflog", "--not", "--remotes", "--tags")
        if await git.in_repository(module).with_variables(GIT_WORK_TREE=str(module)).find(*unpushed) != "":
            saved.submodule_work.append(printable(str(module.relative_to(git_dir / "modules"))))
    return saved


def saved_ref(task_id: str) -> str:
    return f"refs/cockpit/saved/{task_id}"


async def visited_commits(git: Git, ref: str = "HEAD") -> list[str]:
    return (
        await git.find("rev-list", "--walk-reflogs", f"--max-count={_KEPT_REFLOG_ENTRIES}", ref, "--") or ""
    ).split()


async def restore(git: Git, folder: Path, saved: Saved, archive: Path) -> None:
    """Fill a worktree that was added without a checkout."""
    git = git.in_folder(folder)
    await git.run("read-tree", saved.index_tree)
    changed = set(read_list(archive / CHANGED)) if saved.has_files else set()
    unchanged = [path for path in await git.paths("ls-files") if path not in changed]
    await git.run("checkout-index", "--index", "-z", "--stdin", paths=unchanged)
    if (archive / MODULES).exists():
        await asyncio.to_thread(_unpack, archive / MODULES, Path(await git.run("rev-parse", "--absolute-git-dir")))
    if saved.has_files:
        await asyncio.to_thread(_unpack, archive / FILES, folder)
        marked = read_list(archive / MARKED)
        for option, tags in _MARKS.items():
            if paths := [entry[2:] for entry in marked if entry[0] in tags]:
                await git.run("update-index", option, "-z", "--stdin", paths=paths)


def note_edits(archive: Path, ready_at: float | None) -> None:
    """Add the saved files that are newer than the last set-up to `EDITED`. Without its time, all uncommitted."""
    if not (archive / FILES).exists():
        return
    with tarfile.open(archive / FILES) as tar:
        times = {member.name: member.mtime for member in tar if member.isfile() or member.islnk()}
    work = (*listed_in(archive / CHANGED), *listed_in(archive / UNTRACKED))
    edited = [name for name, time in times.items() if time > ready_at] if ready_at else work
    caches = rebuildable.NAMES - {"node_modules"} | {".git"}
    names = times.keys() & {*listed_in(archive / EDITED), *edited}
    _write_list(archive / EDITED, (name for name in names if caches.isdisjoint(name.split("/"))))


def forget_files(archive: Path) -> None:
    for name in (FILES, MODULES, CHANGED, MARKED, UNTRACKED, NOT_BACKED_UP):
        (archive / name).unlink(missing_ok=True)


async def _keep_reachable(git: Git, ref: str, head: str, index_tree: str) -> None:
    """Keep git from collecting the saved index and the commits that the worktree has been on."""
    held_before = await git.find("show-ref", "--verify", "--hash", ref) or ""
    parents = dict.fromkeys([head, *await visited_commits(git), *held_before.split()])
    commit = await git.run(
        *COMMIT_TREE,
        *(word for parent in parents for word in ("-p", parent)),
        *("-m", INDEX_SUBJECT, index_tree),
    )
    await git.run("update-ref", ref, commit)


async def _note_submodules(git: Git, top: Path, prefix: str, saved: Saved) -> None:
    if not (top / prefix / ".gitmodules").exists():
        return
    entries = await git.in_folder(top / prefix).paths("ls-files", "--stage")
    for name in (prefix + entry.partition("\t")[2] for entry in entries if entry.startswith("160000")):
        if (top / name / ".git").is_file():
            saved.submodules.append(printable(name))
            if await git.in_folder(top / name).find("status", "--porcelain", "--ignored", "-unormal") != "":
                saved.submodule_work.append(printable(name))
            await _note_submodules(git, top, f"{name}/", saved)


def _modules(git_dir: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(git_dir / "modules"):
        if "HEAD" in names:
            folders[:] = {"modules"}.intersection(folders)
            yield Path(parent)


def _pack_modules(git_dir: Path, archive: Path) -> None:
    if not (git_dir / "modules").exists():
        (archive / MODULES).unlink(missing_ok=True)
        return
    if any(any(module.glob("worktrees/*")) for module in _modules(git_dir)):
        raise CannotSaveError("one of its submodules has a worktree of its own")
    if sum(status.st_size for _, status in _walk(git_dir / "modules", set())) > MAX_SAVED_BYTES:
        raise CannotSaveError(f"its submodules hold more than {MAX_SAVED_BYTES // MIB} MiB")
    with atomic_write(archive / MODULES) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
        tar.add(git_dir / "modules", "modules")


async def _save_files(
    git: Git, git_dir: Path, folder: Path, archive: Path, copied: Container[str], saved: Saved
) -> None:
    tagged = await git.paths("ls-files", "-v")
    tracked = {entry[2:] for entry in tagged}
    marked = [entry for entry in tagged if not entry.startswith("H")]
    await asyncio.to_thread(_write_list, archive / MARKED, marked)
    # git does not look at a file that is marked as unchanged, and a filter may hide part of one (a notebook's output).
    changed = {entry[2:] for entry in marked}
    lossless = ["lfs", "git-crypt", *(f"git-crypt-{key.name}" for key in git_dir.glob("git-crypt/keys/*"))]
    others = (f":(exclude,attr:filter={name})" for name in lossless)
    changed.update(await git.paths("ls-files", "--", ":(exclude,attr:!filter)", *others))
    await git.find("update-index", "-q", "--refresh")
    differing = await git.run("-c", "core.fileMode=true", "diff-files", "--name-only", "-z")
    changed.update(differing.split("\0")[:-1])
    ignored = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    untracked = [path for path in await git.paths("ls-files", "--others", *IGNORING) if printable(path) not in copied]
    await asyncio.to_thread(_write_list, archive / UNTRACKED, untracked)
    (archive / NOT_BACKED_UP).unlink(missing_ok=True)
    await asyncio.to_thread(_pack, folder, tracked, changed, ignored, archive, saved)


def _pack(folder: Path, tracked: set[str], changed: set[str], ignored: list[str], archive: Path, saved: Saved) -> None:
    left_out = []
    for path in ignored:
        if path.endswith("/") and rebuildable.is_rebuildable(folder / path):
            edited = rebuildable.edits_in(folder / path)
            saved.edited += [printable(path + name) for name in edited[:_NAMED_EDITS]]
            left_out += [path.rstrip("/")] if not edited and _is_large(folder / path) else []
    saved.left_out = list(map(printable, left_out))
    own = (folder / ".git").lstat()  # git made it with the permissions that it gives to every file
    chosen, size = [], 0
    for path, status in _walk(folder, skipped={".git", *left_out}):
        is_file = stat.S_ISREG(status.st_mode)
        if path.endswith("/.git") and is_file and printable(path.removesuffix("/.git")) not in saved.submodules:
            raise CannotSaveError(f"{path.removesuffix('/.git')} is a checkout whose repository lies elsewhere")
        if stat.S_ISDIR(status.st_mode) and status.st_dev != folder.lstat().st_dev:
            raise CannotSaveError(f"another file system is mounted at {path}")
        if path in tracked and is_file and (status.st_mode ^ own.st_mode) & 0o7666:
            changed.add(path)
        if path in changed or path not in tracked or stat.S_ISDIR(status.st_mode):
            chosen.append(path)
            size += status.st_size if is_file else 0
    if size > MAX_SAVED_BYTES:
        raise CannotSaveError(f"it holds more than {MAX_SAVED_BYTES // MIB} MiB that git does not have")
    with atomic_write(archive / FILES) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
        for path in chosen:
            tar.add(folder / path, path, recursive=False)
    _write_list(archive / CHANGED, changed)


def _write_list(path: Path, entries: Iterable[str]) -> None:
    with atomic_write(path) as file:
        file.write(encode_list(entries))


def _unpack(files: Path, folder: Path) -> None:
    with tarfile.open(files, errorlevel=1) as tar:
        # The archive is Cockpit's own. A stricter filter would change modes and refuse links that point outside.
        tar.extraction_filter = lambda member, _: member
        tar.extractall(folder)


def _is_large(folder: Path) -> bool:
    size = 0
    for path, status in _walk(folder, skipped=set()):
        if path.rpartition("/")[2] == ".git":
            return False  # somebody may have worked in that checkout
        size += status.st_size
    return size > MAX_REBUILDABLE_BYTES


def _walk(folder: Path, skipped: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Each entry after its parent. No link is followed, and an unreadable folder raises."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                if (path := prefix + entry.name) not in skipped:
                    yield path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}/")
