"""Prepares a task's folder before its agent starts, and serves the operations."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import partial
from typing import Self

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.review import task_diffs
from cockpit_server.features.review.checkpoint_stores import CheckpointStores
from cockpit_server.features.review.conflict_tracker import ConflictTracker
from cockpit_server.features.review.record import ReviewRecords
from cockpit_server.features.review.restorations import Restorations
from cockpit_server.features.review.reverts import Reverts
from cockpit_server.features.review.rewinds import Rewinds
from cockpit_server.features.review.setup import Setups
from cockpit_server.features.review.target_watcher import TargetWatcher
from cockpit_server.features.review.task_diffs import TaskDiffs, summary_of
from cockpit_server.features.review.teardown import tear_down
from cockpit_server.features.review.turn_checkpoints import TurnRecorder
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Done, Result
from cockpit_server.protocol.operations.review import (
    GetDiff,
    ListConflicts,
    ListTurns,
    MarkSeen,
    MarkViewed,
    PreviewRewind,
    RevertChange,
    RewindTask,
    SkipSetup,
    UndoRevert,
    UndoRewind,
)
from cockpit_server.protocol.review import Conflicts, Diff, Restored, RewindPlan, Rewound, TurnList, TurnSummary
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import Git

_PROMPT_WIDTH = 200


class Review:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.setups = Setups(tasks)
        self.records = records = ReviewRecords(tasks.store)
        self.stores = stores = CheckpointStores(tasks, records)
        self.diffs = TaskDiffs(tasks, records, stores)
        self.recorder = TurnRecorder(tasks, records, stores, self.diffs)
        self.target_watcher = TargetWatcher(tasks, stores, self.recorder)
        self.restorations = Restorations(tasks, records, stores, self.recorder)
        self.rewinds = Rewinds(tasks, records, stores, self.restorations)
        self.reverts = Reverts(tasks, stores, self.diffs, self.restorations)
        self.conflict_tracker = ConflictTracker(tasks)
        tasks.on.starting.append(self._prepare_start)
        tasks.on.removing_worktree.append(partial(tear_down, tasks))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self.setups.load()
        self.conflict_tracker.load()
        self.recorder.resume()
        self.stores.resume()
        self.target_watcher.load()
        try:
            yield self
        finally:
            await self.conflict_tracker.close()
            await self.target_watcher.close()
            await self.recorder.close()
            await self.stores.close()

    async def _prepare_start(self, record: TaskRecord, _: LaunchExtras) -> None:
        await self.prepare(record)

    async def prepare(self, record: TaskRecord) -> None:
        self.tasks.assign_port(record)
        await (self.setups.run(record) if record.worktree else self.recorder.take_start(record))

    @asynccontextmanager
    async def looking(self, task_id: str) -> AsyncIterator[tuple[TaskRecord, Git]]:
        """Yield the task once the checkpoint of its last turn has been taken."""
        record = self.tasks.get(task_id)
        await self.recorder.settled(record)
        async with self.diffs.git(record) as git:
            yield record, git

    async def change_files(self, task_id: str, change: Awaitable[Result]) -> Result:
        result = await change
        self.conflict_tracker.mark_stale(task_id)
        return result


handlers = Handlers[Review]()


@handlers.operation
async def skip_setup(review: Review, skip: SkipSetup, caller: Caller) -> Task:
    record = review.tasks.get_open(skip.task_id)
    if not review.setups.due(record):
        raise CockpitError(Code.NO_SETUP_PENDING, f"{record.id} has no set-up to skip.")
    await review.setups.skip(record)
    return review.tasks.view(record)


@handlers.operation
async def get_diff(review: Review, get: GetDiff, caller: Caller) -> Diff:
    async with review.looking(get.task_id) as (record, git):
        if get.rewind is None:
            diff = await review.diffs.get(git, record, get)
        else:
            review.diffs.check(record, get)
            diff = await review.diffs.for_owner(record, await review.rewinds.diff(git, record, get.rewind, get.paths))
    if not get.patches:
        for file in diff.files:
            file.patch = ""
    return diff


@handlers.operation
async def list_turns(review: Review, wanted: ListTurns, caller: Caller) -> TurnList:
    async with review.looking(wanted.task_id) as (record, git):
        stored = {turn.turn_id: turn for turn in await review.records.turns(record.id)}
        present = await review.stores.present(git, [turn.before for turn in stored.values() if turn.before])
        stored = {turn_id: turn for turn_id, turn in stored.items() if turn.before and turn.before.id in present}
        turns = []
        for number, opening in enumerate(await review.tasks.transcripts.turn_openings(record), 1):
            turn = stored.get(opening.turn_id or "")
            changes = turn.changes if turn else None
            if turn and turn.is_open:
                now = await review.stores.take(git, record.directory)
                so_far = await review.diffs.since(git, record, turn.before, now)
                changes = summary_of(so_far) if so_far else None
            turns.append(
                TurnSummary(
                    number=number,
                    turn_id=opening.turn_id or "",
                    position=opening.position,
                    prompt=one_line(opening.text, _PROMPT_WIDTH) if opening.role == "user" else "",
                    started_at=opening.created_at,
                    is_running=opening.turn_id == record.turn_id,
                    has_checkpoints=bool(turn and (turn.after or turn.is_open)),
                    changes=changes,
                )
            )
    return TurnList(task_id=record.id, turns=turns)


@handlers.operation
async def mark_seen(review: Review, mark: MarkSeen, caller: Caller) -> Done:
    async with review.looking(mark.task_id) as (record, git):
        task_diffs.require_checkout(review.tasks, record)
        state = await review.records.state(record.id)
        seen = (await review.stores.take(git, record.directory)).ref
        if mark.checkpoint and mark.checkpoint != seen.whole_id:
            seen = seen.at(mark.checkpoint)
            if not all([await review.stores.read(git, part) for part in seen.parts.values()]):
                raise CockpitError(Code.NO_CHECKPOINT, f"{record.id} has no checkpoint {mark.checkpoint}.")
        state.seen = seen
        review.records.save_state(record.id)
    return Done()


@handlers.operation
async def mark_viewed(review: Review, mark: MarkViewed, caller: Caller) -> Done:
    record = review.tasks.get(mark.task_id)
    state, named = await review.records.state(record.id), dict.fromkeys(mark.digests)
    others = [digest for digest in state.viewed if digest not in named]
    state.viewed = [*others, *named][-limits.VIEWED_FILES :] if mark.is_viewed else others
    review.records.save_state(record.id)
    return Done()


@handlers.operation
async def preview_rewind(review: Review, preview: PreviewRewind, caller: Caller) -> RewindPlan:
    async with review.looking(preview.task_id) as (record, git):
        return await review.rewinds.preview(git, record, preview.before)


@handlers.operation
async def rewind_task(review: Review, rewind: RewindTask, caller: Caller) -> Rewound:
    return await review.change_files(rewind.task_id, review.rewinds.rewind(rewind))


@handlers.operation
async def undo_rewind(review: Review, undo: UndoRewind, caller: Caller) -> Restored:
    return await review.change_files(undo.task_id, review.restorations.undo(undo.task_id, "rewind", undo.only_files))


@handlers.operation
async def revert_change(review: Review, revert: RevertChange, caller: Caller) -> Restored:
    return await review.change_files(revert.task_id, review.reverts.revert(revert))


@handlers.operation
async def undo_revert(review: Review, undo: UndoRevert, caller: Caller) -> Restored:
    return await review.change_files(undo.task_id, review.restorations.undo(undo.task_id, "revert"))


@handlers.operation
async def list_conflicts(review: Review, wanted: ListConflicts, caller: Caller) -> Conflicts:
    if wanted.task_id is None:
        return await review.conflict_tracker.current()
    task_id = review.tasks.get(wanted.task_id).id
    found = await review.conflict_tracker.current()
    return Conflicts(
        conflicts=[conflict for conflict in found.conflicts if task_id in conflict.task_ids],
        target_conflicts=[conflict for conflict in found.target_conflicts if task_id in conflict.task_ids],
        unchecked=found.unchecked,
    )


async def wire_review(builder: ServerBuilder) -> Review:
    review = Review(builder.tasks)
    await review.recorder.load()
    builder.mount(review, handlers)
    builder.run(review.running())
    return review
