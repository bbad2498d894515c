"""Copy the files that git does not bring into a worktree, such as `.env`, and keep edits from a later set-up."""

import asyncio
import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from cockpit_server.protocol.limits import MIB
from cockpit_server.workspaces import archives, placement, rebuildable
from cockpit_server.workspaces.git import Git, named, printable
from cockpit_server.workspaces.projects import SetupPlan

INCLUDE_FILE = ".worktreeinclude"
MOST_FILES = 10_000
MOST_BYTES = 1024 * MIB
_USUAL = (".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".npmrc", "*.local", "*.local.*", "local.properties")
_MOST_OFFERED = 20
_HELD = "held"  # in the archive, while a set-up command runs


class TooMuchToCopyError(Exception):
    pass


@dataclass
class Plan:
    source_top: Path
    top: Path
    files: list[Path] = field(default_factory=list)  # relative, and not yet in the worktree
    # Rules go by a file's path, so a link stays one, and its file is copied under its own name.
    links: dict[Path, Path] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)  # globs


async def plan_copy(git: Git, setup: SetupPlan, top: Path) -> Plan:
    """What the project's patterns and the source's `.worktreeinclude` bring into the checkout at `top`."""
    globs, source_top = setup.project.copy_files, setup.source_top
    included, remarks = await _included(git.in_folder(source_top), source_top)
    plan = await asyncio.to_thread(_plan, globs, included, setup.source, source_top, top.resolve())
    plan.remarks += remarks
    return plan


async def copy_all(plan: Plan) -> None:
    for name in plan.files:
        await asyncio.to_thread(copy_file, plan.source_top / name, plan.top / name)
    for name, real in plan.links.items():
        if not os.path.lexists(link := plan.top / name) and _is_direct(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(plan.top / real, link.parent))


def hold_edits(archive: Path, top: Path) -> None:
    """The set-up of a restored worktree may overwrite what was edited after the first, as `npm ci` does."""
    for name in archives.listed_in(archive / archives.EDITED):
        if (top / name).is_file() and _is_direct(top / name) and not (archive / _HELD / name).exists():
            copy_file(top / name, archive / _HELD / name)


def put_back_edits(archive: Path, top: Path) -> list[str]:
    """Returns those that the set-up had changed."""
    if not ((held := archive / _HELD).exists() and top.exists()):
        return []
    changed = []
    for name in archives.listed_in(archive / archives.EDITED):
        copy, file = held / name, top / name
        if not copy.exists() or (file.is_file() and filecmp.cmp(copy, file, shallow=False)):
            continue
        if file.is_dir() or not _is_inside(file.parent, top) or any(map(Path.is_file, file.parents)):
            file = top / f"{name.replace('/', '-')}.edited"  # its place is gone
        copy_file(copy, file)
        file.touch()  # being newer than the install is what marks a package as edited
        changed.append(printable(str(file.relative_to(top))))
    placement.delete_tree(held)
    return changed


async def usually_copied(git: Git, folder: Path) -> list[str]:
    """The files in a folder that git lacks, and that look like local settings."""
    paths = await git.in_folder(folder).paths("ls-files", "--others", "--directory", "--no-empty-directory")
    usual = (path for path in paths if any(fnmatchcase(Path(path).name, pattern) for pattern in _USUAL))
    return [path for path in usual if path == printable(path) and (folder / path).is_file()][:_MOST_OFFERED]


async def _included(git: Git, top: Path) -> tuple[list[str], list[str]]:
    """As in other tools, only ignored files count. Returns them, and remarks."""
    if not (file := top / INCLUDE_FILE).is_file():
        return [], []
    matched = await git.paths("ls-files", "--others", "--ignored", f"--exclude-from={file}")
    # A pattern such as `.env` is not meant for the packages that happen to have one.
    unnamed = {name for name in rebuildable.NAMES if name.encode() not in file.read_bytes()}
    matched = [path for path in matched if unnamed.isdisjoint(path.split("/"))]
    asked = (f"./{path}" for path in matched)  # or a leading colon would be taken for a pathspec's
    ignored = (await git.run("check-ignore", "-z", "--stdin", paths=asked, fine=(0, 1))).split("\0")[:-1]
    ignored = [path.removeprefix("./") for path in ignored]
    others = sorted({*matched} - {*ignored})
    return ignored, [f"{INCLUDE_FILE} copies only ignored files, so not {named(others)}."] if others else []


def _plan(globs: list[str], included: Sequence[str], folder: Path, source_top: Path, top: Path) -> Plan:
    """No link may lead a read or a write out of the folder. All three are resolved paths."""
    plan, size = Plan(source_top, top), 0
    seen: set[Path] = set()
    listed = (file for path in included if _is_copyable(file := source_top / path, source_top))
    for origin, source, files in [
        *((glob, folder, _files(folder, glob)) for glob in globs),
        (None, source_top, listed),
    ]:
        is_matched = False
        for file in files:
            is_matched, name, real = True, file.relative_to(source_top), Path(os.path.realpath(file))
            if name in seen or os.path.lexists(top / name):
                continue
            own = real.relative_to(source_top) if real.is_relative_to(source) else None
            if own is None or ".git" in own.parts or not (os.path.lexists(top / own) or _is_direct(top / own)):
                seen.add(name)
                plan.remarks.append(f"Did not copy {name}: a link leads out of the folder.")
                continue
            if own != name:
                plan.links[name] = own
            if own in seen or os.path.lexists(top / own):
                continue
            seen.add(own)
            plan.files.append(own)
            size += file.stat().st_size
            if len(plan.files) > MOST_FILES or size > MOST_BYTES:
                limit = f"{MOST_FILES:,} files or 1 GiB"
                raise TooMuchToCopyError(f"with {origin or INCLUDE_FILE}, there are over {limit} to copy")
        if origin and not is_matched:
            plan.unmatched.append(origin)
    return plan


def copy_file(source: Path, destination: Path) -> None:
    """Copy atomically, because a file that exists is never copied again."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(".cockpit-partial")
    partial.unlink(missing_ok=True)
    try:
        partial.touch(mode=0o600, exist_ok=False)
        shutil.copy2(source, partial)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def _files(source: Path, glob: str) -> Iterator[Path]:
    for match in source.glob(glob):
        for path in match.rglob("*") if match.is_dir() and _is_inside(match, source) else [match]:
            if _is_copyable(path, source):
                yield path


def _is_copyable(path: Path, source: Path) -> bool:
    is_file = path.is_file() or (path.is_symlink() and not _is_inside(path, source))
    return is_file and ".git" not in path.relative_to(source).parts


def _is_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)  # Path.resolve raises for a loop of links


def _is_direct(path: Path) -> bool:
    return Path(os.path.realpath(path)) == path
