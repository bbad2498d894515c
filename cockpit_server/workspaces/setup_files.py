"""Copy the files that git does not bring into a worktree, such as `.env`."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.protocol.limits import MIB

MOST_FILES = 10_000
MOST_BYTES = 1024 * MIB


class TooMuchToCopyError(Exception):
    pass


@dataclass
class Plan:
    files: list[Path] = field(default_factory=list)  # relative, and not yet in the worktree
    remarks: list[str] = field(default_factory=list)


def plan_copy(globs: list[str], source: Path, destination: Path) -> Plan:
    """No link may lead a read out of `source`, or a write out of `destination`. Both are resolved paths."""
    plan, size = Plan(), 0
    seen: set[Path] = set()
    for glob in globs:
        is_matched = False
        for file in _files(source, glob):
            is_matched, name = True, file.relative_to(source)
            if name in seen or os.path.lexists(destination / name):
                continue
            seen.add(name)
            if not (_is_inside(file, source) and _is_inside(destination / name, destination)):
                plan.remarks.append(f"Did not copy {name}: a link leads out of the folder.")
                continue
            plan.files.append(name)
            size += file.stat().st_size
            if len(plan.files) > MOST_FILES or size > MOST_BYTES:
                raise TooMuchToCopyError(f"with {glob}, there are over {MOST_FILES:,} files or 1 GiB to copy")
        if not is_matched:
            plan.remarks.append(f"No file matches {glob}.")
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
            is_copyable = path.is_file() or (path.is_symlink() and not _is_inside(path, source))
            if is_copyable and ".git" not in path.relative_to(source).parts:
                yield path


def _is_inside(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)  # Path.resolve raises for a loop of links
