"""Reads a checkout through a temporary git directory, so that git runs no program that the repository names.

An agent that can write to a repository can name programs in its configuration: filters, diff and merge drivers, or a
file system monitor. So an isolated git sees neither that configuration nor the user's. It gets a copy of the index,
reads the repository's objects as alternates and writes its own elsewhere, so it also leaves nothing behind.
"""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from cockpit_server.protocol.limits import MIB
from cockpit_server.protocol.review import Omission
from cockpit_server.workspaces.git import Git, GitError, printable

LARGEST_FILE_BYTES = 8 * MIB
MANY_FILES = 10_000
CROWDED_FOLDER_FILES = 1_000


class LeftOut(NamedTuple):
    why: Omission
    stamp: str = ""  # changes with the file


@dataclass
class Untracked:
    files: list[str] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by printable path; a folder's ends in a slash


async def find_untracked(git: Git, top: Path, copied: Collection[str] = (), pathspecs: Sequence[str] = ()) -> Untracked:
    """List the untracked files, without ignored ones and those that a set-up has `copied`."""
    listing = ("ls-files", "--others", "--exclude-standard")
    paths = await git.paths(*listing, "--", *pathspecs)
    folders = await git.paths(*listing, "--directory", "--", *pathspecs) if len(paths) > MANY_FILES else []
    return await asyncio.to_thread(_classify, top, paths, set(folders), set(copied)) if paths else Untracked()


async def write_tree(git: Git, untracked: Untracked) -> str:
    """Write the checkout's files as a tree. `git` must have an index of its own.

    This avoids `git add`, which would run git in each submodule.
    """
    if paths := [*await git.paths("ls-files", "--modified"), *untracked.files]:
        await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=dict.fromkeys(paths))
    return await git.run("write-tree", "--missing-ok")


def _classify(top: Path, paths: list[str], new_folders: set[str], copied: set[str]) -> Untracked:
    folder_of = {path: _folder_among(new_folders, path) for path in paths} if new_folders else {}
    sizes, untracked = Counter(folder_of.values()), Untracked()
    for path in paths:
        if (name := printable(path)) in copied:
            continue
        if (folder := folder_of.get(path)) and sizes[folder] > CROWDED_FOLDER_FILES:
            untracked.left_out[printable(folder)] = LeftOut("too_large")
        elif path.endswith("/"):
            untracked.left_out[name] = LeftOut("repository")
        else:
            with suppress(FileNotFoundError):  # its agent may be at work
                if (status := (top / path).lstat()).st_size > LARGEST_FILE_BYTES:
                    untracked.left_out[name] = LeftOut("too_large", f"{status.st_size} {status.st_mtime_ns}")
                else:
                    untracked.files.append(path)
    return untracked


def _folder_among(folders: set[str], path: str) -> str | None:
    return next((path[: end + 1] for end, c in enumerate(path) if c == "/" and path[: end + 1] in folders), None)


class NoRepositoryError(GitError):
    pass


FAILURES = (GitError, OSError, ValueError)  # TimeoutError is one too
# These settings say what counts as a change, and name no program. Of filters, only the names are used.
_READ_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile)"
    r"|filter\.[a-zA-Z0-9_-]+\.(clean|process))$"
)
_FIXED_SETTINGS = {
    "core.compression": "0",
    "core.bigFileThreshold": str(LARGEST_FILE_BYTES),
    "core.safecrlf": "false",
    "user.name": "Cockpit",
    "user.email": "cockpit@localhost",
}
_FIXED_DATE = "2000-01-01T00:00:00Z"  # so that the same work gives the same commit


@dataclass(frozen=True)
class Checkout:
    top: Path
    git_dir: Path
    repository: Path  # the git directory that all its worktrees share
    hash_name: str
    head: str | None  # None before the first commit

    def empty(self, kind: Literal["blob", "tree"]) -> str:
        """The id of the empty blob or tree."""
        return hashlib.new(self.hash_name, f"{kind} 0\0".encode()).hexdigest()


def offline(git: Git) -> Git:
    """Forbid fetching, since a partial clone would fetch missing objects with a program that the repository names."""
    return git.with_variables(GIT_ALLOW_PROTOCOL="none")


async def locate(git: Git, folder: Path) -> Checkout:
    facts = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format", "--verify", "--quiet", "HEAD")
    asked = offline(git).in_folder(folder).with_variables(LC_ALL="C")
    try:
        answer = await asked.run("rev-parse", "--path-format=absolute", *facts, fine=(0, 1))
    except GitError as error:
        if str(error).startswith("not a git repository (or any"):  # such as below what is left of a `.git`
            raise NoRepositoryError(f"{folder} is not in a git repository") from None
        raise
    top, git_dir, repository, hash_name, *head = answer.split("\n")
    if not (folder.is_relative_to(top) and os.path.lexists(Path(top, ".git"))):
        raise GitError(f"the repository of {folder} has its files somewhere else")
    return Checkout(Path(top), Path(git_dir), Path(repository), hash_name, head[0] if head else None)


@asynccontextmanager
async def open_isolated(git: Git, checkout: Checkout, scratch: Path, objects: Path | None = None) -> AsyncIterator[Git]:
    """Yield an isolated git, which has no refs.

    It writes to `objects`, or else to a folder that ends with the block.
    """
    found = await read_settings(git, checkout)
    settings = {key: value for key, value in found.items() if key.startswith("core.")}
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        git_dir = Path(name)
        await asyncio.to_thread(_fill_git_dir, git_dir, objects or git_dir / "objects", checkout)
        isolated = isolate(git, git_dir, objects or git_dir / "objects", settings, checkout.top)
        if filters := {key.split(".")[1] for key in found if key.startswith("filter.")}:
            await _ignore_untouched_filtered_files(
                isolated, git_dir / "index", [f":(attr:filter={name})" for name in filters]
            )
        yield isolated


async def read_settings(git: Git, checkout: Checkout) -> dict[str, str]:
    listed = await git.in_folder(checkout.top).run("config", "-z", "--get-regexp", _READ_SETTINGS, fine=(0, 1))
    items = (item.partition("\n") for item in listed.split("\0")[:-1])
    return {key: value if has_value else "true" for key, has_value, value in items}


def isolate(git: Git, git_dir: Path, objects: Path, settings: dict[str, str], top: Path | None = None) -> Git:
    """A git that knows only these settings. Without `top`, it is bare."""
    settings = settings | _FIXED_SETTINGS
    return git.in_folder(top or git_dir).with_variables(
        GIT_DIR=str(git_dir),
        **({"GIT_WORK_TREE": str(top)} if top else {}),
        GIT_OBJECT_DIRECTORY=str(objects),
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_SYSTEM=os.devnull,
        GIT_CONFIG_PARAMETERS="",
        GIT_CONFIG_COUNT=str(len(settings)),
        **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(settings)},
        **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(settings.values())},
        GIT_AUTHOR_DATE=_FIXED_DATE,
        GIT_COMMITTER_DATE=_FIXED_DATE,
    )


def make_git_dir(git_dir: Path, hash_name: str) -> None:
    """All of one but its objects. An existing one keeps its HEAD."""
    for name in ("refs", "info"):
        (git_dir / name).mkdir(parents=True, exist_ok=True)
    config = f"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {hash_name}\n"
    replace_text(git_dir / "config", config)
    if not (git_dir / "HEAD").exists():
        replace_text(git_dir / "HEAD", "ref: refs/heads/none\n")


def replace_text(file: Path, text: str) -> None:
    """Atomically, since another git may be reading it."""
    file.with_suffix(".new").write_text(text)
    file.with_suffix(".new").replace(file)


def copy_index(checkout: Checkout, folder: Path) -> Path:
    """Copy the index with its modification time, from which git tells which files may have changed since."""
    with suppress(FileNotFoundError):
        shutil.copy2(checkout.git_dir / "index", folder / "index")
    return folder / "index"


def _fill_git_dir(git_dir: Path, objects: Path, checkout: Checkout) -> None:
    make_git_dir(git_dir, checkout.hash_name)
    (objects / "info").mkdir(parents=True, exist_ok=True)
    (git_dir / "alternates").write_bytes(os.fsencode(checkout.repository / "objects") + b"\n")
    (git_dir / "alternates").replace(objects / "info/alternates")  # atomically, since another git may be reading it
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(checkout.repository / name, git_dir / name)
    with (git_dir / "info/attributes").open("a") as attributes:
        attributes.write("\n* !diff\n")  # or a line in .gitattributes could hide a file's changes from the review
    for shared in checkout.git_dir.glob("sharedindex.*"):
        shutil.copyfile(shared, git_dir / shared.name)
    copy_index(checkout, git_dir)


async def _ignore_untouched_filtered_files(isolated: Git, index: Path, pathspecs: list[str]) -> None:
    """Mark filtered files as unchanged if their timestamps say so.

    Without its filter, such as Git LFS, a file differs from what git stores even if nobody has touched it.
    """
    if filtered := await isolated.paths("ls-files", "--", *pathspecs):
        written = index.stat().st_mtime_ns
        os.utime(index, ns=(written, written + 10**10))
        touched = await isolated.paths("diff-files", "--name-only", "--ignore-submodules", "--", *pathspecs)
        os.utime(index, ns=(written, written))
        await isolated.run("update-index", "--assume-unchanged", "-z", "--stdin", paths={*filtered} - {*touched})
