"""Rewinds a task to before a turn: plans what goes back, and refuses what would lose somebody's edit.

A file goes back to what it was before the first of those turns that changed it. It conflicts if, between those turns
or since, it has been in a state that none of them left it in. No commit is touched, whether it was pushed or not.
"""

import asyncio
import hashlib
import os
import secrets
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from pathlib import Path

from cockpit_server.features.review import rewind_evidence
from cockpit_server.features.review.checkpoint_stores import CheckpointStores, Taken
from cockpit_server.features.review.record import Restoration, ReviewRecords, TurnCheckpoints
from cockpit_server.features.review.restorations import Restorations, conflict, describe, swaps_below, swaps_inside
from cockpit_server.features.review.rewind_evidence import Named
from cockpit_server.features.review.task_diffs import find_turn, require_checkout, unreadable
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.review import RewindTask, TurnNumber
from cockpit_server.protocol.review import (
    Diff,
    KeptCommit,
    Obstacle,
    Omission,
    RewindPart,
    RewindPlan,
    Rewound,
    SkippedFile,
)
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks.interface import PlannedRewind, Tasks, require_rest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import diffs, isolated_git, prefixes, restoring
from cockpit_server.workspaces.checkpoints import Checkpoint, Version
from cockpit_server.workspaces.git import Git, named, printable
from cockpit_server.workspaces.restoring import Swap

_LISTED_COMMITS = 100
_WAYS_ON = "Rewind with --keep for each, or only the conversation."


@dataclass
class _Plan:
    shown: RewindPlan
    now: Taken | None = None  # None unless the swaps are known
    swaps: list[Swap] = field(default_factory=list)
    turn_ids: list[str] = field(default_factory=list)
    conversation: PlannedRewind | None = None
    refusals: dict[RewindPart, CockpitError] = field(default_factory=dict)


@dataclass
class _History:
    """What some turns did to the files."""

    originals: dict[str, Version] = field(default_factory=dict)
    made: dict[str, set[Version]] = field(default_factory=dict)  # the original, and what each turn left
    found: dict[str, set[Version]] = field(default_factory=dict)  # as each turn began
    skipped: dict[str, Omission] = field(default_factory=dict)
    private: set[str] = field(default_factory=set)
    standing: set[str] = field(default_factory=set)  # changed by a turn that no rewind has taken back
    vanished: dict[str, Omission] = field(default_factory=dict)  # what no checkpoint held, and is gone
    edited_later: set[str] = field(default_factory=set)

    def add(self, before: Checkpoint, after: Checkpoint, changes: dict[str, tuple[Version, Version]]) -> None:
        self.private.update(before.contents.private, after.contents.private)
        old_gaps, new_gaps = before.contents.left_out, after.contents.left_out
        for path, left_out in (old_gaps | new_gaps).items():
            if old_gaps.get(path) != new_gaps.get(path):
                self.skipped[path] = left_out.why
        self.vanished |= {path: why for path, why in before.gaps.items() if not after.lacks(path)}
        for path, (old, new) in changes.items():
            # A file that only enters or leaves the checkpoints, as when `.gitignore` changes, was not made or deleted.
            if why := (old is None and before.lacks(path)) or (
                new is None and after.has_only_lost_sight_of(path, before)
            ):
                self.skipped[path] = why
            else:
                self.originals.setdefault(path, old)
                self.made.setdefault(path, {old}).add(new)
                self.found.setdefault(path, set()).add(old)

    def disown(self, path: str, old: Version, new: Version) -> None:
        """The turn has edited this file, but so has somebody after it."""
        self.made.get(path, set()).difference_update({new} - {old})


class Rewinds:
    def __init__(
        self, tasks: Tasks, records: ReviewRecords, stores: CheckpointStores, restorations: Restorations
    ) -> None:
        self._tasks, self._records, self._stores, self._restorations = tasks, records, stores, restorations

    async def preview(self, git: Git, record: TaskRecord, before: TurnNumber) -> RewindPlan:
        return (await self._plan(git, record, before)).shown

    async def diff(self, git: Git, record: TaskRecord, before: TurnNumber, paths: list[str]) -> Diff:
        plan = await self._plan(git, record, before)
        if plan.now is None:
            raise plan.refusals["files"]
        return await _taken_back(git, record, plan.now, plan.swaps, paths)

    async def rewind(self, wanted: RewindTask) -> Rewound:
        async with self._restorations.changing(wanted.task_id) as (record, git), AsyncExitStack() as stack:
            plan = await self._plan(git, record, wanted.before)
            if wanted.keep:
                await asyncio.to_thread(_keep, plan, set(wanted.keep))
            parts = _parts(plan, wanted)
            subject = "the " + " and the ".join(parts)
            restoration = Restoration(
                id=secrets.token_hex(8),
                task_id=record.id,
                kind="rewind",
                description=f"the rewind to before turn {plan.shown.before}",
            )
            if "files" in parts and plan.now and plan.swaps:
                await stack.enter_async_context(
                    self._restorations.swapping(git, record, restoration, plan.now, plan.swaps)
                )
                restoration.turn_ids = plan.turn_ids
            note = f"Rewound {subject} to before turn {plan.shown.before}."
            if "conversation" in parts and plan.conversation:
                self._tasks.rewind_conversation(record, plan.conversation, note)
                restoration.position = record.last_rewind.position if record.last_rewind else None
                self._records.save_restoration(restoration)
            elif plan.swaps:
                self._tasks.transcripts.note(record, note)
                undone = "your last turn" if plan.shown.turns == 1 else f"your last {plan.shown.turns} turns"
                await self._restorations.tell(record, restoration, f"put the files back as they were before {undone}")
        return Rewound(**dict(plan.shown), parts=parts)

    async def _plan(self, git: Git, record: TaskRecord, before: TurnNumber) -> _Plan:
        openings = await self._tasks.transcripts.turn_openings(record)
        number, opening = find_turn(record, openings, before)
        shown = RewindPlan(
            task_id=record.id,
            before=number,
            turns=len(openings) - number + 1,
            prompt=opening.text if opening.role == "user" else "",
            media=opening.media,
            is_shared=record.worktree is None,
        )
        plan = _Plan(shown)
        try:
            require_rest(self._tasks.get_open(record.id))
            plan.conversation = await self._tasks.plan_rewind(record, opening)
        except CockpitError as error:
            plan.refusals["conversation"] = error
            shown.conversation_obstacle = Obstacle(code=error.code, message=error.message)
        try:
            require_rest(self._tasks.get_open(record.id))
            await self._plan_files(git, record, plan, opening)
        except (CockpitError, *isolated_git.FAILURES) as error:
            refusal = plan.refusals["files"] = error if isinstance(error, CockpitError) else unreadable(record, error)
            shown.files_obstacle = Obstacle(code=refusal.code, message=refusal.message)
        facts = (opening.position, openings[-1].position, plan.swaps)
        shown.digest = hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
        return plan

    async def _plan_files(self, git: Git, record: TaskRecord, plan: _Plan, opening: Entry) -> None:
        require_checkout(self._tasks, record)
        shown, every_turn = plan.shown, await self._records.turns(record.id)
        # This includes turns that have left the conversation, since their changes may have stayed.
        turns = next((every_turn[n:] for n, turn in enumerate(every_turn) if turn.turn_id == opening.turn_id), [])
        now = await self._stores.take(git, record.directory)
        swaps, conflicts, mentioned, kept = [], [], set(), []
        skipped: dict[str, Omission] = {}
        for prefix, part in now.parts.items():
            refs = [ref.parts.get(prefix) if ref else None for turn in turns for ref in (turn.before, turn.after)]
            checkpoints = await self._stores.read(git, *refs)
            if not checkpoints or any(
                ref and (ref.store, ref.checkout) != (part.ref.store, part.ref.checkout) for ref in refs
            ):
                message = (
                    f"Not every turn from {shown.before} on has checkpoints, so only the conversation can go back."
                )
                raise CockpitError(Code.NO_CHECKPOINT, message)
            pairs = list(zip(checkpoints[::2], checkpoints[1::2], strict=True))
            by_tools = await self._named_by_tools(record, opening, part.checkout.top)
            history = await self._history(git, part, prefix, turns, pairs, by_tools)
            own, clashing, staying = await asyncio.to_thread(_swaps, part, history, by_tools, opening.created_at)
            swaps += swaps_below(prefix, own)
            conflicts += prefixes.added(prefix, clashing)
            skipped |= {prefix + path: why for path, why in staying.items()}
            mentioned.update(prefixes.added(prefix, by_tools.mentioned))
            kept += await _commits(git, part, pairs)
        plan.swaps, plan.now, plan.turn_ids = swaps, now, [turn.turn_id for turn in turns]

        shown.files = describe(plan.swaps)
        changed = {file.path: file for file in (await _taken_back(git, record, now, plan.swaps, [])).files}
        for file, swap in zip(shown.files, plan.swaps, strict=True):
            if lines := changed.get(file.path):
                file.added, file.removed = lines.added, lines.removed
            file.is_named = swap.path in mentioned
        shown.skipped = [SkippedFile(path=printable(path), reason=why) for path, why in sorted(skipped.items())]
        shown.conflicts, shown.commits = sorted(map(printable, conflicts)), kept
        shown.overlapping_task_ids = _overlapping(turns)
        if others := shown.overlapping_task_ids:
            message = (
                f"{named(others)} worked in the same checkout during those turns, so Cockpit cannot tell whose changes "
                "are whose. Revert single files in the diff, or rewind only the conversation."
            )
            raise CockpitError(Code.REWIND_CONFLICT, message, taskIds=others, files=shown.conflicts)
        if conflicts:
            raise conflict(shown.conflicts, _WAYS_ON)

    async def _history(
        self,
        git: Git,
        now: Taken,
        prefix: str,
        turns: list[TurnCheckpoints],
        pairs: list[tuple[Checkpoint, Checkpoint]],
        by_tools: Named,
    ) -> _History:
        history, restorations = _History(), await self._records.restorations(turns[0].task_id)
        turn_ids = {turn.turn_id for turn in turns}
        rewinds = (each.turn_ids for each in restorations if each.swaps and turn_ids.issuperset(each.turn_ids))
        taken_back = set(chain.from_iterable(rewinds))
        for turn, (before, after) in zip(turns, pairs, strict=True):
            changes, edited_later = await now.store.changes(git, before, after), set(turn.edited_later)
            later = {path for path in changes if prefix + printable(path) in edited_later}
            own = {path: change for path, change in changes.items() if path not in later or path in by_tools.edited}
            history.add(before, after, own)
            for path in later & own.keys():
                history.disown(path, *own[path])
            if turn.turn_id not in taken_back:
                history.standing.update(own)
                history.edited_later.update(later - own.keys())
        for swap in swaps_inside(prefix, (stored.swap for each in restorations for stored in each.swaps)):
            if swap.old in history.made.get(swap.path, ()):
                history.made[swap.path].add(swap.new)  # what Cockpit wrote is nobody's edit
        return history

    async def _named_by_tools(self, record: TaskRecord, opening: Entry, top: Path) -> Named:
        page = await self._tasks.transcripts.page(record, opening.position, record.transcript_end, with_rewound=True)
        return await asyncio.to_thread(rewind_evidence.named_by_tools, page.entries, Path(record.directory), top)


def _keep(plan: _Plan, paths: set[str]) -> None:
    """Take files out of a plan, and with them their conflicts."""
    shown, refusal = plan.shown, plan.refusals.get("files")
    if plan.now is None or shown.overlapping_task_ids or (refusal and refusal.code != Code.REWIND_CONFLICT):
        return
    if unknown := sorted(paths - {file.path for file in shown.files} - {file.path for file in shown.skipped}):
        message = f"That rewind does not change {named(unknown)}. Name files as its preview does."
        raise CockpitError(Code.INVALID_REQUEST, message, files=unknown)
    plan.swaps = [swap for swap in plan.swaps if printable(swap.path) not in paths]
    shown.skipped += [SkippedFile(path=file.path, reason="kept") for file in shown.files if file.path in paths]
    shown.files = [file for file in shown.files if file.path not in paths]
    blocked = map(printable, restoring.blocked(plan.now.checkout.top, plan.swaps))
    shown.conflicts = sorted({*shown.conflicts, *blocked} - paths)
    shown.files_obstacle = None
    plan.refusals.pop("files", None)
    if shown.conflicts:
        plan.refusals["files"] = conflict(shown.conflicts, _WAYS_ON)


def _parts(plan: _Plan, wanted: RewindTask) -> list[RewindPart]:
    """What is to go back. Raises if any of it cannot."""
    parts: list[RewindPart] = [wanted.only] if wanted.only else ["files", "conversation"]
    if not wanted.only and (refusal := plan.refusals.get("files")) and refusal.code == Code.NOT_A_REPOSITORY:
        parts = ["conversation"]
    for part in parts:
        if part in plan.refusals:
            raise plan.refusals[part]
    if wanted.digest not in (None, plan.shown.digest):
        raise CockpitError(Code.DIFF_CHANGED, "The task has changed since that preview. Look again.")
    return parts


def _swaps(
    now: Taken, history: _History, by_tools: Named, since: datetime
) -> tuple[list[Swap], list[str], dict[str, Omission]]:
    """The files that go back, those of them that conflict, and those that stay although they have changed."""
    top = now.checkout.top
    on_disk = restoring.versions(now.checkout, history.originals.keys() - history.skipped.keys())
    changed = {path: version for path, version in on_disk.items() if version != history.originals[path]}
    edited = {path for path, version in changed.items() if not {version, *history.found[path]} <= history.made[path]}
    vanished = {path: why for path, why in history.vanished.items() if not os.path.lexists(top / path)}

    skipped = rewind_evidence.changed_unseen(top, now.checkpoint, by_tools, since) | vanished | history.skipped
    skipped |= {path: "edited_later" for path in history.edited_later - changed.keys() if os.path.lexists(top / path)}
    moved_in = _moved_in(top, changed, history, since) if vanished or by_tools.has_move else set()
    skipped |= dict.fromkeys(moved_in, "moved_in")
    swaps = [
        Swap(path, changed[path], history.originals[path], path in history.private)
        for path in sorted(changed.keys() - moved_in - (edited - history.standing))
    ]
    return swaps, list({*(edited & history.standing) - moved_in, *restoring.blocked(top, swaps)}), skipped


def _moved_in(top: Path, changed: dict[str, Version], history: _History, since: datetime) -> set[str]:
    """Files that came from where no checkpoint reaches, such as an ignored folder, so no rewind can return them."""
    held = {version.split()[-1] for version in history.originals.values() if version}
    unknown = [path for path, version in changed.items() if version and version.split()[-1] not in held]
    return rewind_evidence.written_before(top, unknown, since)


async def _taken_back(git: Git, record: TaskRecord, now: Taken, swaps: list[Swap], paths: list[str]) -> Diff:
    """From the files as they would become to the files as they are. One that no checkpoint holds is left out."""
    parts = {}
    for prefix, part in now.parts.items():
        store, wanted = part.store, prefixes.all_inside(prefix, paths)
        own = swaps_inside(prefix, swaps) if wanted or not paths else []
        async with store.writing():
            stored = await store.present(git, [swap.old.split()[-1] for swap in own if swap.old])
            known = [swap for swap in own if not swap.old or swap.old.split()[-1] in stored]
            old = await store.tree_of(git, {swap.path: swap.new for swap in known})
            new = await store.tree_of(git, {swap.path: swap.old for swap in known})
            parts[prefix] = await diffs.between_trees(store.git(git), record.id, old, new, wanted)
    return diffs.joined(parts)


def _overlapping(turns: list[TurnCheckpoints]) -> list[str]:
    """A turn in which nothing changed has nobody's work in it."""
    changing = (turn for turn in turns if not turn.changes or turn.changes.files)
    return list(dict.fromkeys(task_id for turn in changing for task_id in turn.overlapping_task_ids))


async def _commits(git: Git, now: Taken, pairs: list[tuple[Checkpoint, Checkpoint]]) -> list[KeptCommit]:
    repository = isolated_git.offline(git).in_folder(now.checkout.top)
    listing = ("rev-list", "--reverse", f"-{_LISTED_COMMITS}", "--no-commit-header", "--format=%H %s")
    subjects: dict[str, str] = {}
    for old, new in ((before.contents.head, after.contents.head) for before, after in pairs):
        if new and new != old:
            lines = await repository.find(*listing, f"{old}..{new}" if old else new, "--") or ""
            subjects |= dict(line.partition(" ")[::2] for line in lines.split("\n") if line)
    return [KeptCommit(commit=commit, subject=printable(subject)) for commit, subject in subjects.items()]
