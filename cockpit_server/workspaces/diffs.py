"""Compares a checkout's files with a commit, or two checkpoints, and parses git's output into changed files."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from cockpit_server.protocol.limits import MIB
from cockpit_server.protocol.review import ChangedFile, Diff, FileStatus
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.checkpoints import Checkpoint
from cockpit_server.workspaces.git import Git, GitError, printable
from cockpit_server.workspaces.isolated_git import Checkout
from cockpit_server.workspaces.manifests import Manifest

MOST_BYTES = 32 * MIB
_DIFF = ("diff", "--raw", "--patch", "-z", "--full-index", "-M", "--no-ext-diff", "--ignore-submodules=dirty")

_STATUSES: dict[bytes, FileStatus] = {b"A": "added", b"D": "deleted", b"R": "renamed"}
_RECORD = re.compile(rb":[^\0]* (?:(R)\d*\0([^\0]*)|([A-Z])\d*)\0([^\0]*)\0")
_HEADER = b"diff --git "
_UNUSUAL = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


async def locate_worktree(git: Git, manifest: Manifest) -> Checkout:
    checkout = await isolated_git.locate(git, manifest.path)
    if (checkout.top, checkout.repository) != (manifest.path, manifest.repository) or checkout.head is None:
        raise GitError(f"{manifest.path} is no longer the worktree that Cockpit made")
    return checkout


async def base_of(isolated: Git, checkout: Checkout, manifest: Manifest, target_tip: str | None) -> str:
    """Return where the worktree began, or its merge base with the target if that is later."""
    assert checkout.head
    began_at = manifest.proposed_on or manifest.began_at or manifest.branched_at or checkout.head
    if checkout.head == began_at:
        return began_at
    return await isolated.find("merge-base", checkout.head, began_at, target_tip or began_at) or began_at


async def compare(
    isolated: Git,
    checkout: Checkout,
    task_id: str,
    base: str,
    paths: list[str],
    *,
    copied: list[str],
    found: dict[str, str],
) -> Diff:
    """Compare the checkout with `base`. `found` has the stamps of files that were too large to be kept in `base`."""
    pathspecs = _pathspecs(paths)
    untracked = await isolated_git.find_untracked(isolated, checkout.top, copied, pathspecs)
    if untracked.files:
        # A placeholder entry in the index makes git read each untracked file without storing it.
        entry = f"100644 {checkout.empty('blob')}\t"
        await isolated.run("update-index", "-z", "--index-info", paths=(entry + path for path in untracked.files))
    output = await isolated.read(MOST_BYTES, *_DIFF, base, "--", *pathspecs)
    files = {file.path: file for file in parse(output, is_cut=len(output) == MOST_BYTES)}
    for file in files.values():
        with suppress(OSError):
            if file.omitted and (checkout.top / file.path).lstat().st_size > isolated_git.LARGEST_FILE_BYTES:
                file.omitted = "too_large"
    for path, (why, stamp) in untracked.left_out.items():
        if found.get(path) != stamp:
            was_there = path in found or path in files
            files[path] = ChangedFile(path=path, status="modified" if was_there else "added", omitted=why, digest=stamp)
    return _diff(task_id, base, files)


async def between(store: Git, task_id: str, old: Checkpoint, new: Checkpoint, paths: list[str]) -> Diff:
    found = await _changed_files(store, old.tree, new.tree, paths)
    files = {
        file.path: file
        for file in found
        if file.status != "deleted" or new.has_only_lost_sight_of(file.path, old) != "ignored"
    }
    before, after = old.contents.left_out, new.contents.left_out
    for path, (why, stamp) in (before | after).items():
        is_wanted = not paths or any(PurePosixPath(path).is_relative_to(wanted) for wanted in paths)
        if is_wanted and before.get(path) != after.get(path):
            name = printable(path)
            is_in_one_tree = name in files or (path in before and path in after)
            status: FileStatus = "modified" if is_in_one_tree else "added" if path in after else "deleted"
            files[name] = ChangedFile(path=name, status=status, omitted=why, digest=stamp)
    return _diff(task_id, old.id, files)


async def between_trees(store: Git, task_id: str, old: str, new: str, paths: list[str]) -> Diff:
    """File by file: a rename shows as a deletion and an addition."""
    found = await _changed_files(store, old, new, paths, "--no-renames")
    return _diff(task_id, old, {file.path: file for file in found})


async def _changed_files(git: Git, old: str, new: str, paths: list[str], *options: str) -> list[ChangedFile]:
    if old == new:
        return []
    output = await git.read(MOST_BYTES, *_DIFF, *options, old, new, "--", *_pathspecs(paths))
    return parse(output, is_cut=len(output) == MOST_BYTES)


def extended(diff: Diff, files: list[ChangedFile]) -> Diff:
    whole = _diff(diff.task_id, diff.base, {file.path: file for file in files})
    whole.files = sorted([*diff.files, *whole.files], key=lambda file: file.path)
    whole.added, whole.removed = whole.added + diff.added, whole.removed + diff.removed
    whole.digest = _digest(whole.files)
    return whole


def joined(parts: dict[str, Diff]) -> Diff:
    """One diff of those of several repositories, by prefix."""
    others = {prefix: diff for prefix, diff in parts.items() if prefix}
    files = [below(prefix, file) for prefix, diff in others.items() for file in diff.files]
    whole = extended(parts[""], files) if files else parts[""]
    whole.files.sort(key=lambda file: file.path.startswith("../"))
    whole.other_bases = {prefix: diff.base for prefix, diff in others.items()}
    return whole


def below(prefix: str, file: ChangedFile) -> ChangedFile:
    headers = file.headers
    for side, path in (("a", file.old_path or file.path), ("b", file.path)):
        headers = headers.replace(f" {side}/{path}", f" {side}/{prefix}{path}")
    moved = {"path": prefix + file.path, "old_path": file.old_path and prefix + file.old_path}
    return file.model_copy(update={**moved, "patch": headers + file.hunks})


def nothing(task_id: str, base: str = "") -> Diff:
    return _diff(task_id, base, {})


def _pathspecs(paths: list[str]) -> list[str]:
    return [f":(literal){PurePosixPath(path)}" for path in paths]


def _diff(task_id: str, base: str, files: dict[str, ChangedFile]) -> Diff:
    """A file without a patch comes with its stamp for a digest."""
    for file in files.values():
        file.digest = _digest([file], file.digest)
    return Diff(
        task_id=task_id,
        base=base,
        digest=_digest(files.values()),
        added=sum(file.added for file in files.values()),
        removed=sum(file.removed for file in files.values()),
        files=[files[path] for path in sorted(files)],
    )


def _digest(files: Iterable[ChangedFile], stamp: str = "") -> str:
    """A patch's headers name the hashes of both sides."""
    headers = "\0".join(file.path + file.headers for file in files)
    return hashlib.sha256((headers + stamp).encode()).hexdigest()[:16]


def parse(output: bytes, *, is_cut: bool) -> list[ChangedFile]:
    """The records that name the files come first, so even output that was cut short lists every file."""
    records, position = [], 0
    while record := _RECORD.match(output, position):
        records.append(record)
        position = record.end()
    sections = output[position + 1 + len(_HEADER) :].split(b"\n" + _HEADER)
    patches: dict[bytes, list[bytes]] = {}  # a file that became a link has two
    for section in sections[:-1] if is_cut else [*sections[:-1], sections[-1].removesuffix(b"\n")]:
        patches.setdefault(section[: section.find(b"\n")], []).append(section)

    files = []
    for renamed, old_path, letter, path in (record.groups() for record in records):
        parts = patches.get(_quoted(b"a/" + (old_path or path)) + b" " + _quoted(b"b/" + path), [])
        file = ChangedFile(
            path=path.decode(errors="backslashreplace"),
            old_path=old_path.decode(errors="backslashreplace") if renamed else None,
            status=_STATUSES.get(renamed or letter, "modified"),
            omitted=None if parts else "too_large",
            patch=b"".join(_HEADER + part + b"\n" for part in parts).decode(errors="replace"),
        )
        for part in parts:
            if (hunks := part.find(b"\n@@ ")) > 0:
                file.added += part.count(b"\n+", hunks)
                file.removed += part.count(b"\n-", hunks)
            elif b"\nBinary files " in part:
                file.omitted = "binary"
        if parts or is_cut:
            files.append(file)
    return files


def _quoted(path: bytes) -> bytes:
    """As git writes a path in a header."""
    escaped = _UNUSUAL.sub(lambda found: _escaped(found[0][0]), path)
    return path if escaped == path else b'"%s"' % escaped


def _escaped(byte: int) -> bytes:
    return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte
