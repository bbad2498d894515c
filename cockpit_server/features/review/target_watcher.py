"""Notices that a task's branch has been merged outside Cockpit, so that its row says so."""

from contextlib import suppress
from pathlib import Path

from cockpit_server.core.timers import Timers
from cockpit_server.features.review.checkpoint_stores import CheckpointStores
from cockpit_server.features.review.turn_checkpoints import TurnRecorder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import isolated_git
from cockpit_server.workspaces.checkpoints import stamp_of
from cockpit_server.workspaces.manifests import Manifest

CHECK_SECONDS = 5.0


class TargetWatcher:
    """It looks only while some work has yet to land, and runs git only after a target's files have changed."""

    def __init__(self, tasks: Tasks, stores: CheckpointStores, recorder: TurnRecorder) -> None:
        self._tasks, self._stores, self._recorder = tasks, stores, recorder
        self._watched: dict[str, Manifest] = {}
        self._stamps: dict[str, list[str]] = {}
        self._timers = Timers(tasks.now)
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._forget)

    def load(self) -> None:
        for record in self._tasks.by_id.values():
            self._on_task_changed(record)

    async def close(self) -> None:
        await self._timers.close()

    def _on_task_changed(self, record: TaskRecord) -> None:
        has_work = record.changes and record.changes.files and not record.changes.is_landed
        if not (has_work and record.worktree and record.worktree.state == "present") or record.turn:
            self._forget(record)
        elif record.id not in self._watched and (manifest := self._tasks.worktrees.manifest(record.id)):
            self._watched[record.id] = manifest
            self._schedule()

    def _forget(self, record: TaskRecord) -> None:
        self._watched.pop(record.id, None)
        self._stamps.pop(record.id, None)

    def _schedule(self) -> None:
        if self._watched and "check" not in self._timers:
            self._timers.after("check", CHECK_SECONDS, self._check)

    async def _check(self) -> None:
        for task_id, manifest in list(self._watched.items()):
            stamps = list(map(stamp_of, _files_of_target(manifest)))
            if task_id in self._watched and stamps != self._stamps.get(task_id):
                self._stamps[task_id] = stamps
                if await self._is_merged(manifest) and task_id in self._watched:
                    await self._recorder.summarise(self._tasks.get(task_id))
        self._schedule()

    async def _is_merged(self, manifest: Manifest) -> bool:
        with suppress(*isolated_git.FAILURES):
            async with self._stores.git() as git:
                repository = isolated_git.offline(git).in_repository(manifest.repository)
                tip = await repository.branch_tip(manifest.branch)
                if tip and tip != manifest.began_at:
                    await repository.run("merge-base", "--is-ancestor", tip, f"refs/heads/{manifest.target}")
                    return True
        return False


def _files_of_target(manifest: Manifest) -> list[Path]:
    """Wherever git may keep the branch."""
    names = (f"refs/heads/{manifest.target}", "packed-refs", "reftable/tables.list")
    return [manifest.repository / name for name in names]
