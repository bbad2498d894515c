"""What is queued, running and failed for each task, and the mark that follows from it.

A failure stands until the work is checked again, or until one of its tasks changes its files or is put away.
"""

import asyncio
import secrets
from collections.abc import Collection, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from cockpit_server.core.background import Background
from cockpit_server.features.checks.record import CheckRecords, FailureRecord
from cockpit_server.features.checks.runner import Progress
from cockpit_server.protocol.checks import CheckFailure
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.workspaces import CheckMark
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord, Turn
from cockpit_server.workspaces import combining, isolated_git
from cockpit_server.workspaces.git import open_git
from cockpit_server.workspaces.manifests import Manifest

Result = TypeVar("Result")
_READING_SECONDS = 60
_REASON_CHARACTERS = 240


@dataclass(eq=False)
class RunningCheck:
    task_ids: Collection[str]
    progress: Progress
    job: asyncio.Task[Any]


def cancelled() -> CockpitError:
    return CockpitError(Code.CHECK_CANCELLED, "The check was cancelled, and nothing was merged.")


class Board:
    def __init__(self, tasks: Tasks, records: CheckRecords) -> None:
        self._tasks, self._records = tasks, records
        self._running: list[RunningCheck] = []
        self._background = Background()
        tasks.on.turn_ended.add(self._on_turn_ended)
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._forget)

    def load(self) -> None:
        """The checks of an earlier server are over."""
        self.mark(record.id for record in self._tasks.by_id.values() if record.worktree and record.worktree.check)

    async def close(self) -> None:
        if jobs := [check.job for check in self._running if check.job.cancel()]:
            await asyncio.wait(jobs)
        await self._background.cancel()

    def running(self, task_id: str | None) -> list[RunningCheck]:
        return [check for check in self._running if task_id is None or task_id in check.task_ids]

    async def run(self, task_ids: Collection[str], progress: Progress, work: Coroutine[Any, Any, Result]) -> Result:
        """Show the tasks as being checked meanwhile. Raises `check_cancelled` if the job is cancelled."""
        check = RunningCheck(task_ids, progress, job := asyncio.create_task(work))
        self._running.append(check)
        self.mark(task_ids)
        try:
            await asyncio.wait([job])
        finally:
            job.cancel()
            await asyncio.wait([job])
            self._running.remove(check)
            if not self._tasks.commands.is_leaving:
                self.mark(task_ids)
        if job.cancelled():
            raise cancelled()
        return job.result()

    def note_results(self, trees: Mapping[str, str], failures: Iterable[CheckFailure]) -> None:
        """These replace the failures among the tasks which `trees` names, and those of their former files."""
        for stored in list(self._records.failures.values()):
            task_ids = stored.failure.task_ids
            is_outdated = any(trees[each] != stored.trees[each] for each in task_ids if each in trees)
            if is_outdated or trees.keys() >= set(task_ids):
                self._records.delete_failure(stored)
                self.mark(each for each in task_ids if each not in trees)
        for failure in failures:
            if failure.task_ids and all(task_id in self._tasks.by_id for task_id in failure.task_ids):
                theirs = {task_id: trees[task_id] for task_id in failure.task_ids}
                self._records.save_failure(FailureRecord(id=secrets.token_hex(8), failure=failure, trees=theirs))
        self.mark(trees)

    def note_landed(self, task_id: str) -> None:
        """What failed with this task's work now fails with the branch."""
        for stored in self._records.failures_of(task_id):
            stored.failure.task_ids = [other for other in stored.failure.task_ids if other != task_id]
            (self._records.save_failure if stored.failure.task_ids else self._records.delete_failure)(stored)
            self.mark(stored.failure.task_ids)

    async def tree_of(self, manifest: Manifest) -> str:
        scratch = self._tasks.home.scratch
        async with (
            asyncio.timeout(_READING_SECONDS),
            open_git(self._tasks.spawner, scratch, environment.inheritable(None)) as git,
        ):
            manifests = [manifest, *self._tasks.worktrees.beside(manifest.path)]
            return " ".join([await combining.tree_of(git, each, scratch) for each in manifests])

    def mark(self, task_ids: Iterable[str]) -> None:
        for task_id in task_ids:
            if record := self._tasks.by_id.get(task_id):
                self._tasks.mark_check(record, self._mark_of(task_id))

    def _mark_of(self, task_id: str) -> CheckMark | None:
        queued = self._records.merges.get(task_id)
        is_queued = bool(queued and not queued.progress.is_over)
        if self.running(task_id):
            return CheckMark(state="checking", is_merging=is_queued)
        if is_queued:
            return CheckMark(state="queued", is_merging=True)
        if failures := [stored.failure for stored in self._records.failures_of(task_id)]:
            others = dict.fromkeys(other for failure in failures for other in failure.task_ids if other != task_id)
            return CheckMark(state="failed", with_task_ids=list(others))
        refusal = queued.progress.refusal if queued else None
        if refusal and refusal.code not in (Code.CHECK_FAILED, Code.CHECK_CANCELLED):
            return CheckMark(state="set_aside", reason=one_line(refusal.message, _REASON_CHARACTERS))
        return None

    def _on_turn_ended(self, record: TaskRecord, _: Turn) -> None:
        if self._records.failures_of(record.id):
            self._background.start(self._drop_outdated(record.id))
        if (queued := self._records.merges.get(record.id)) and queued.progress.refusal:
            self._records.delete_merge(record.id)
            self.mark([record.id])

    async def _drop_outdated(self, task_id: str) -> None:
        with suppress(*isolated_git.FAILURES):
            if manifest := self._tasks.worktrees.manifest(task_id):
                tree = await self.tree_of(manifest)
                self._drop(stored for stored in self._records.failures_of(task_id) if stored.trees[task_id] != tree)

    def _on_task_changed(self, record: TaskRecord) -> None:
        if record.completed_at and self._records.failures:
            self._drop(self._records.failures_of(record.id))

    def _forget(self, record: TaskRecord) -> None:
        for stored in self._records.failures_of(record.id):
            self._records.delete_failure(stored)
            self.mark(other for other in stored.failure.task_ids if other != record.id)

    def _drop(self, failures: Iterable[FailureRecord]) -> None:
        for stored in failures:
            self._records.delete_failure(stored)
            self.mark(stored.failure.task_ids)
