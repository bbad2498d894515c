"""What is new or changed among a checkout's files. `git add` is not used: it would run git in each submodule."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cockpit_server.protocol.limits import MIB
from cockpit_server.protocol.review import Omission
from cockpit_server.workspaces.git import Git, printable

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
    """Neither ignored files, nor those that a set-up has `copied`."""
    listing = ("ls-files", "--others", "--exclude-standard")
    paths = await git.paths(*listing, "--", *pathspecs)
    folders = await git.paths(*listing, "--directory", "--", *pathspecs) if len(paths) > MANY_FILES else []
    return await asyncio.to_thread(_sort_out, top, paths, set(folders), set(copied)) if paths else Untracked()


async def write_tree(git: Git, untracked: Untracked) -> str:
    """The files as they are, as a tree. `git` must have an index of its own."""
    if paths := [*await git.paths("ls-files", "--modified"), *untracked.files]:
        await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=dict.fromkeys(paths))
    return await git.run("write-tree", "--missing-ok")


def _sort_out(top: Path, paths: list[str], new_folders: set[str], copied: set[str]) -> Untracked:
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
