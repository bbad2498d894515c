"""Takes back one file or one hunk of a diff. The lines come from the file's own bytes, never from the patch's text."""

import asyncio
import io
import os
import re
import secrets

from cockpit_server.features.review.checkpoint_stores import CheckpointStores, Taken
from cockpit_server.features.review.record import Restoration
from cockpit_server.features.review.restorations import Restorations, conflict, describe, swaps_below
from cockpit_server.features.review.task_diffs import TaskDiffs, require_checkout
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.review import GetDiff, RevertChange
from cockpit_server.protocol.review import OMISSIONS, ChangedFile, Diff, Restored
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import prefixes, restoring, submodules
from cockpit_server.workspaces.checkpoints import Version
from cockpit_server.workspaces.git import Git, printable
from cockpit_server.workspaces.isolated_git import LARGEST_FILE_BYTES
from cockpit_server.workspaces.restoring import Swap

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_CONTEXT_LINE = re.compile(r"^ .*\n(?!\\)", re.MULTILINE)
_SPELLED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


class Reverts:
    def __init__(self, tasks: Tasks, stores: CheckpointStores, diffs: TaskDiffs, restorations: Restorations) -> None:
        self._tasks, self._stores, self._diffs, self._restorations = tasks, stores, diffs, restorations

    async def revert(self, wanted: RevertChange) -> Restored:
        async with self._restorations.changing(wanted.task_id) as (record, git):
            require_checkout(self._tasks, record)
            diff = await self._diffs.get(
                git, record, GetDiff(task_id=record.id, turn=wanted.turn, unseen=wanted.unseen)
            )
            file = _chosen(diff, wanted)
            whole = await self._stores.take(git, record.directory)
            prefix, now = next(each for each in whole.parts.items() if prefixes.inside(each[0], file.path))
            if submodules.is_inside(file.path.removeprefix(prefix), await submodules.names(git, now.checkout.top)):
                raise _unsupported(f"{file.path} is inside a submodule.")
            subject = f"a hunk of {file.path}" if wanted.hunk else file.path
            restoration = Restoration(
                id=secrets.token_hex(8), task_id=record.id, kind="revert", description=f"the revert of {subject}"
            )
            async with now.store.writing():
                swaps = await self._whole_file(git, record, whole, prefix, diff, file)
                if wanted.hunk and _has_separate_hunks(file):
                    swaps = [await _one_hunk(git, now, swaps, file, wanted.hunk)]
                await asyncio.to_thread(_require_no_conflict, now, swaps)
                swaps = swaps_below(prefix, swaps)
                async with self._restorations.swapping(git, record, restoration, whole, swaps):
                    self._tasks.transcripts.note(record, f"Reverted {subject}.")
                    await self._restorations.tell(record, restoration, f"reverted {subject}")
        return Restored(task_id=record.id, files=describe(swaps))

    async def _whole_file(
        self, git: Git, record: TaskRecord, whole: Taken, prefix: str, diff: Diff, file: ChangedFile
    ) -> list[Swap]:
        """From the diff's new side to its old side. A renamed file has two, of which its new name is the last."""
        now, names = whole.parts[prefix], prefixes.all_inside(prefix, filter(None, (file.old_path, file.path)))
        start = now.ref.model_copy(update={"id": diff.other_bases.get(prefix, diff.base)})
        if ends := await self._stores.read(git, start, whole.ref.at(diff.checkpoint or "").parts[prefix]):
            changes = await now.store.changes(git, ends[0], ends[1])
            paths, private = (
                {printable(path): path for path in changes},
                {*ends[0].contents.private, *ends[1].contents.private},
            )
            swaps = [
                Swap(path, changes[path][1], changes[path][0], path in private)
                for path in map(paths.__getitem__, names)
            ]
            if why := swaps[-1].new is None and ends[0].lacks(swaps[-1].path):
                raise _unsupported(f"{file.path} was {OMISSIONS[why]} before, so no checkpoint holds it.")
            return swaps
        if diff.turn:
            raise _unsupported(f"Turn {diff.turn} was in another repository.")
        async with self._diffs.base(git, record, prefix) as base:
            swaps = []
            for name in names:
                path = name if os.path.lexists(now.checkout.top / name) else _unspelled(name)
                on_disk = await asyncio.to_thread(restoring.read, now.checkout.top, path)
                original = await _checked_out(base.git, start.id, path)
                old, new = [each and await now.store.add(git, *each) for each in (on_disk, original)]
                swaps.append(Swap(path, old, new, path in now.checkpoint.contents.private))
            return swaps


def _chosen(diff: Diff, wanted: RevertChange) -> ChangedFile:
    file = next((file for file in diff.files if file.path == wanted.path), None)
    if wanted.digest and (file is None or file.digest != wanted.digest):
        raise CockpitError(Code.DIFF_CHANGED, f"{wanted.path} has changed since that diff. Look again.")
    if file is None:
        raise CockpitError(Code.INVALID_OPTION, f"That diff has no {wanted.path!r}. Name it as `task diff` does.")
    if file.omitted not in (None, "binary"):
        raise _unsupported(f"{file.path} is {OMISSIONS[file.omitted]}, so Cockpit could not undo its revert.")
    if (wanted.hunk or 0) > (count := len(_HUNK.findall(file.hunks))):
        raise CockpitError(Code.INVALID_OPTION, f"{file.path} has no hunk {wanted.hunk}, since it has {count}.")
    return file


def _has_separate_hunks(file: ChangedFile) -> bool:
    """Not so if it was made or deleted, or replaced by a link."""
    return file.status in ("modified", "renamed") and "\ndeleted file mode " not in file.headers


async def _checked_out(isolated: Git, tree: str, path: str) -> restoring.File | None:
    """The file as git would write it, with the line ends that the checkout uses."""
    entry = (await isolated.run("ls-tree", tree, "--", f":(literal){path}")).split()
    if not entry or entry[1] == "tree":
        return None
    if entry[1] == "commit":
        raise _unsupported(f"{printable(path)} is a submodule.")
    if (await isolated.paths("check-attr", "filter", "--", path))[2] not in ("unspecified", "unset"):
        raise _unsupported(f"Git stores {printable(path)} through a filter. Revert it in the diff of a turn.")
    data = await isolated.read(LARGEST_FILE_BYTES + 1, "cat-file", "--filters", f"{tree}:{path}")
    if len(data) > LARGEST_FILE_BYTES:
        raise _unsupported(f"{printable(path)} was too large.")
    return restoring.File(entry[0], data)


async def _one_hunk(git: Git, now: Taken, whole: list[Swap], file: ChangedFile, number: int) -> Swap:
    """The hunk may have moved since, as long as its lines are unchanged and occur only once."""
    path, sides = whole[-1].path, [_blob(whole[0].new), _blob(whole[-1].old)]
    blobs = await now.store.objects(git, sides)
    old, new = (_lines(blobs[side]) for side in sides)
    if not (on_disk := await asyncio.to_thread(restoring.read, now.checkout.top, path)):
        raise conflict([path])
    if b"\0" in on_disk.data:  # git has compared it in another encoding
        raise _unsupported(f"{file.path} can only be reverted whole.")
    if _CONTEXT_LINE.search(file.hunks):
        old = _with_line_ends_of(new, old)
    old_start, old_count, new_start, new_count = _HUNK.findall(file.hunks)[number - 1]
    was, became = _span(old_start, old_count), _span(new_start, new_count)
    lines, length = _lines(on_disk.data), became.stop - became.start
    places = [became.start]
    if lines != new:
        places = [
            n
            for n in range(len(lines))
            if length and lines[n] == new[became.start] and lines[n : n + length] == new[became]
        ]
    if len(places) != 1:
        raise conflict([path])
    lines[places[0] : places[0] + length] = old[was]
    before, after = [await now.store.add(git, on_disk.mode, data) for data in (on_disk.data, b"".join(lines))]
    return Swap(path, before, after)


def _require_no_conflict(now: Taken, swaps: list[Swap]) -> None:
    on_disk = restoring.versions(now.checkout, [swap.path for swap in swaps])
    edited = [swap.path for swap in swaps if on_disk[swap.path] != swap.old]
    if paths := edited or restoring.blocked(now.checkout.top, swaps):
        raise conflict(paths)


def _with_line_ends_of(new: list[bytes], old: list[bytes]) -> list[bytes]:
    """If two sides share lines but no line end, git has converted them. The file keeps the ends that it has."""
    was, now = ({line.endswith(b"\r\n") for line in side if line.endswith(b"\n")} for side in (old, new))
    if was & now:
        return old
    return [re.sub(rb"\r?\n", b"\r\n" if True in now else b"\n", line) for line in old]


def _span(start: str, count: str) -> slice:
    length = int(count or 1)
    first = int(start) - 1 if length else int(start)  # an empty range names the line before it
    return slice(first, first + length)


def _lines(data: bytes) -> list[bytes]:
    return io.BytesIO(data).readlines()  # unlike `splitlines`, this ends lines only where git does


def _blob(version: Version) -> str:
    assert version
    return version.split()[1]


def _unspelled(name: str) -> str:
    """The reverse of `printable`."""
    return os.fsdecode(_SPELLED_BYTE.sub(lambda spelled: bytes.fromhex(spelled[1].decode()), name.encode()))


def _unsupported(message: str) -> CockpitError:
    return CockpitError(Code.REWIND_UNSUPPORTED, message)
