"""Prepares a task's folder before its agent starts, and serves the operations: set-up, diff, merge and conflicts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.review import task_diffs
from cockpit_server.features.review.conflict_tracker import ConflictTracker
from cockpit_server.features.review.setup import Setups
from cockpit_server.features.review.task_diffs import Baselines
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.review import GetDiff, ListConflicts, MergeTask, SkipSetup
from cockpit_server.protocol.review import Conflicts, Diff, Merged
from cockpit_server.protocol.tasks import Task
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import LaunchExtras, Tasks, require_rest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git, merges
from cockpit_server.workspaces.git import open_git, printable


class Review:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.setups = Setups(tasks)
        self.baselines = Baselines(tasks)
        self.conflict_tracker = ConflictTracker(tasks)
        tasks.on.starting.append(self._prepare_start)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self.setups.load()
        self.conflict_tracker.load()
        try:
            yield self
        finally:
            await self.conflict_tracker.close()

    async def _prepare_start(self, record: TaskRecord, _: LaunchExtras) -> None:
        await self.prepare(record)

    async def prepare(self, record: TaskRecord) -> None:
        self.tasks.assign_port(record)
        await (self.setups.run(record) if record.worktree else self.baselines.take(record))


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
    diff = await task_diffs.diff_of(review.tasks, review.baselines, review.tasks.get(get.task_id), get.paths)
    if not get.patches:
        for file in diff.files:
            file.patch = ""
    return diff


@handlers.operation
async def merge_task(review: Review, merge: MergeTask, caller: Caller) -> Merged:
    with review.tasks.merges.running(merge.task_id):
        return await _merge(review, merge, caller)


async def _merge(review: Review, merge: MergeTask, caller: Caller) -> Merged:
    tasks = review.tasks
    async with tasks.finishing(merge.task_id):
        record = tasks.get(merge.task_id)
        manifest = task_diffs.present_worktree(tasks, record)
        async with (
            tasks.worktrees.lock(manifest),
            open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(record.environment)) as git,
        ):
            if caller.task_id != record.id:  # a task that asks for its own merge is waiting for the answer
                require_rest(record)
            if merge.digest and merge.digest != (await task_diffs.diff_of(tasks, review.baselines, record, [])).digest:
                raise CockpitError(Code.DIFF_CHANGED, "The task's files have changed since that diff. Look again.")
            message = (merge.message or "").strip() or record.name
            try:
                merged = await merges.land(git, manifest, merge.into, message, tasks.home.scratch)
            except isolated_git.FAILURES as error:
                raise CockpitError(Code.MERGE_FAILED, f"Could not merge: {printable(str(error))}") from error
        if merged.outcome != "nothing_to_merge":
            tasks.transcripts.note(record, f"Merged into {merged.into} as {merged.commit[:10]}.")
            for other in tasks.by_id.values():
                if other is record or (other.worktree and other.worktree.branch == merged.into):
                    review.conflict_tracker.mark_stale(other.id)
    return merged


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
    builder.mount(review, handlers)
    builder.run(review.running())
    return review
