"""The files in the archive of one worktree, and the share of them that a backup may hold."""

import os
import shutil
import tarfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MANIFEST = "manifest.json"
FILES = "files.tar.gz"
# Lists of paths
CHANGED = "changed-paths"  # tracked, and not as the index has them
MARKED = "marked-paths"
UNTRACKED = "untracked-paths"  # neither ignored nor copied by a set-up
NOT_BACKED_UP = "not-backed-up"  # only an archive that came from a backup has this list

# For `git ls-files`. A `.env` holds secrets even where nobody has told git so.
IGNORING = ("--exclude-standard", "--exclude=.env", "--exclude=.env.*")


def encode_list(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def read_list(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).split("\0")[:-1]


def copy_for_backup(archive: Path, copy: Path) -> None:
    """Of the saved files it takes only those that a list vouches for, and names the others."""
    copy.mkdir(mode=0o700)
    for name in (MANIFEST, CHANGED, MARKED, UNTRACKED, NOT_BACKED_UP):
        with suppress(FileNotFoundError):
            shutil.copy(archive / name, copy)
    vouched_for, left_out = {*_listed(copy / CHANGED), *_listed(copy / UNTRACKED)}, _listed(copy / NOT_BACKED_UP)
    with (
        suppress(FileNotFoundError),  # its worktree is in use
        tarfile.open(archive / FILES) as saved,
        tarfile.open(copy / FILES, "w:gz", compresslevel=1) as shared,
    ):
        for member in saved:
            if member.name not in vouched_for:
                left_out += [] if member.isdir() else [member.name]
            elif member.islnk():  # the name that holds its content may be one that is left out
                content, original = saved.extractfile(member), saved.getmember(member.linkname)
                member.type, member.linkname, member.size = tarfile.REGTYPE, "", original.size
                shared.addfile(member, content)
            else:
                shared.addfile(member, saved.extractfile(member) if member.isfile() else None)
    (copy / NOT_BACKED_UP).write_bytes(encode_list(left_out))


def _listed(file: Path) -> list[str]:
    return read_list(file) if file.exists() else []
