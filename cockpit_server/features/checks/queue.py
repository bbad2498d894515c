"""Lands merges in order, one at a time in each repository, and sets aside one that is refused.

The queue lasts as long as the agents do. After a restart or a crash of the server, the merge that was under way begins
again, and so does its check unless that had passed. After a stop or a reboot, nothing lands by surprise.
"""

import asyncio
import logging
from collections.abc import Sequence

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.checks import coverage, wording
from cockpit_server.features.checks.board import Board, cancelled
from cockpit_server.features.checks.record import CheckRecords, MergeRecord
from cockpit_server.features.checks.runner import Progress, Runner, variables_for
from cockpit_server.features.landing.service import Landings
from cockpit_server.features.review.task_diffs import present_worktree
from cockpit_server.protocol.checks import CheckFailure, QueuedMerge, Refusal
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.review import Merged
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.combining import Files
from cockpit_server.workspaces.git import printable
from cockpit_server.workspaces.merges import Landing
from cockpit_server.workspaces.user_git import User

log = logging.getLogger(__name__)


class MergeQueue:
    def __init__(
        self,
        tasks: Tasks,
        landings: Landings,
        records: CheckRecords,
        runner: Runner,
        board: Board,
        stopping: asyncio.Event,
    ) -> None:
        self._tasks, self._landings, self._records = tasks, landings, records
        self._runner, self._board, self._stopping = runner, board, stopping
        self._under_way: dict[str, MergeRecord | None] = {}  # by repository, for each that has a worker
        self._cancelled: set[str] = set()  # the tasks whose merge is under way, and is to end before it lands
        self._settled = asyncio.Event()
        self._background = Background()
        landings.check = self._check
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._forget)

    def waiting(self) -> list[MergeRecord]:
        return [queued for queued in self._records.merges.values() if not queued.progress.is_over]

    def resume(self) -> None:
        for queued in self.waiting():
            if (variables := self._tasks.recall_environment(_owner_of(queued))) is None:  # it went with the host
                self._settle(
                    queued, CockpitError(Code.MERGE_BLOCKED, "Cockpit stopped while it was in the merge queue.")
                )
            else:
                queued.merge.environment = variables or None
                self._start_worker(queued.repository)

    async def close(self) -> None:
        await self._background.cancel()

    async def add(self, merges: Sequence[MergeTask], caller: Caller) -> list[QueuedMerge]:
        """Queue all of them or none."""
        added: dict[str, MergeRecord] = {}
        for merge in merges:
            record = self._tasks.get(merge.task_id)
            added[record.id] = MergeRecord(
                merge=merge.model_copy(update={"task_id": record.id}),
                role=caller.role,
                asking_task_id=caller.task_id,
                repository=str(present_worktree(self._tasks, record).repository),
                tree=await self._tree_of(record),
                progress=QueuedMerge(task_id=record.id, name=record.name),
            )
        for task_id in added:
            present_worktree(self._tasks, self._tasks.get(task_id))
            if (earlier := self._records.merges.get(task_id)) and not earlier.progress.is_over:
                message = (
                    f"{task_id} is in the merge queue already. `cockpit task cancel-check {task_id}` takes it out."
                )
                raise CockpitError(Code.MERGE_BLOCKED, message)
        for queued in added.values():
            self._records.save_merge(queued)
            self._tasks.remember_environment(_owner_of(queued), queued.merge.environment or {})
            self._start_worker(queued.repository)
        self._board.mark(added)
        return [queued.progress for queued in added.values()]

    async def until_over(self, merges: Sequence[QueuedMerge]) -> None:
        while not all(merge.is_over for merge in merges):
            await self._settled.wait()

    def cancel(self, task_id: str | None) -> list[QueuedMerge]:
        """One whose check has passed already may land all the same."""
        found = [queued for queued in self.waiting() if task_id in (None, queued.merge.task_id)]
        for queued in found:
            if self._under_way.get(queued.repository) is queued:
                self._cancelled.add(queued.merge.task_id)
            else:
                self._settle(queued, cancelled())
        for check in self._board.running(task_id):
            check.job.cancel()
        return [queued.progress for queued in found]

    def _start_worker(self, repository: str) -> None:
        if repository not in self._under_way:
            self._under_way[repository] = None
            self._background.start(self._work(repository))

    async def _work(self, repository: str) -> None:
        try:
            await self._tasks.store.settled()
            while not self._stopping.is_set() and (
                queued := next((each for each in self.waiting() if each.repository == repository), None)
            ):
                self._under_way[repository] = queued
                result = await self._land(queued)
                if isinstance(result, Merged) or not self._stopping.is_set():  # else the server's end may be the cause
                    self._settle(queued, result)
        finally:
            del self._under_way[repository]

    async def _land(self, queued: MergeRecord) -> Merged | CockpitError:
        try:
            if await self._tree_of(self._tasks.get(queued.merge.task_id)) != queued.tree:
                return CockpitError(Code.DIFF_CHANGED, "Its files changed while it waited in the queue. Look again.")
            if queued.merge.task_id in self._cancelled:
                return cancelled()
            return await self._landings.merge(queued.merge, Caller(queued.role, queued.asking_task_id))
        except CockpitError as error:
            return cancelled() if queued.merge.task_id in self._cancelled else error
        except Exception as error:  # the rest of the queue must go on
            log.exception("%s: unexpected error in its merge", queued.merge.task_id)
            return CockpitError(Code.INTERNAL_ERROR, f"The merge failed: {error!r}. See server.log.")

    async def _check(self, record: TaskRecord, landing: Landing, _: User) -> None:
        """Every merge passes through this, between being prepared and landing."""
        if record.id in self._cancelled:
            raise cancelled()
        changed = [part.manifest.prefix + path for part in landing.parts for path in part.files]
        if not (plans := coverage.due_plans(self._tasks, record, changed)):
            return
        self._tasks.require_may_run_code(record)
        progress, tree = Progress(), await self._tree_of(record)
        if record.id in self._cancelled:
            raise cancelled()
        queued = self._records.merges.get(record.id)
        variables = variables_for(record, queued.merge.environment if queued else None)

        async def first_failure() -> CheckFailure | None:
            for plan in plans:
                own, *others = sorted(landing.parts, key=lambda part: part.manifest.path != plan.manifest.path)
                beside = tuple((other.manifest, Files(other.commit, other.tree)) for other in others)
                files = Files(own.commit, own.tree, beside)
                if failure := await self._runner.check(plan, files, own.into, variables, progress):
                    return failure
            return None

        if failure := await self._board.run([record.id], progress, first_failure()):
            failure.task_ids = [record.id]
        self._board.note_results({record.id: tree}, [failure] if failure else [])
        if failure:
            raise wording.not_merged(failure)

    def _settle(self, queued: MergeRecord, result: Merged | CockpitError) -> None:
        task_id = queued.merge.task_id
        record = self._tasks.by_id.get(task_id)
        if isinstance(result, Merged):
            queued.progress.merged = result
            self._board.note_landed(task_id)
        else:
            queued.progress.refusal = Refusal(code=result.code, message=result.message, details=result.details)
            if record:
                self._tasks.transcripts.note(record, wording.set_aside(result))
        queued.merge.environment = queued.merge.passphrase = None
        self._tasks.remember_environment(_owner_of(queued), None)
        self._cancelled.discard(task_id)
        if record:
            self._records.save_merge(queued)
            self._board.mark([task_id])
        self._settled.set()
        self._settled.clear()

    async def _tree_of(self, record: TaskRecord) -> str:
        try:
            return await self._board.tree_of(present_worktree(self._tasks, record))
        except isolated_git.FAILURES as error:
            raise CockpitError(
                Code.MERGE_FAILED, printable(f"Could not read the files of {record.id}: {error}")
            ) from error

    def _on_task_changed(self, record: TaskRecord) -> None:
        if not (record.worktree and record.worktree.state == "present"):
            self._forget(record)

    def _forget(self, record: TaskRecord) -> None:
        if record.id in self._records.merges:
            self.cancel(record.id)
            self._records.delete_merge(record.id)


def _owner_of(queued: MergeRecord) -> str:
    return f"the merge of {queued.merge.task_id}"
