"""Checks all open work together, since changes that git merges cleanly can still break each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.core.timers import Timers
from cockpit_server.features.checks import narrowing, wording
from cockpit_server.features.checks.board import Board
from cockpit_server.features.checks.runner import Progress, Runner, key_of, plan_of, variables_for
from cockpit_server.protocol.checks import CheckedConflicts, CheckFailure
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.review import Unchecked
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord, Turn
from cockpit_server.workspaces import combining, isolated_git
from cockpit_server.workspaces.combining import Files
from cockpit_server.workspaces.git import Git, GitError, open_git, printable
from cockpit_server.workspaces.projects import SetupPlan

SETTING = "checks.whenAtRest"
DEBOUNCE_SECONDS = 2.0  # tasks often come to rest in bursts


@dataclass
class _Batch:
    """The tasks that have the same check and would land on the same branch."""

    plan: SetupPlan
    into: str
    records: list[TaskRecord] = field(default_factory=list)  # oldest first
    variables: Mapping[str, str] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)
    earlier: Mapping[str, CheckFailure] = field(default_factory=dict)  # by key: failures that are not run again
    news: list[CheckFailure] = field(default_factory=list)  # the verdicts that are not among those
    is_flaky: bool = False


class CombinedChecks:
    def __init__(self, tasks: Tasks, runner: Runner, board: Board) -> None:
        self._tasks, self._runner, self._board = tasks, runner, board
        self._rested: set[str] = set()  # the tasks that have ended a turn since the last unasked check
        # By project folder and branch: what failed in the last search, which an unasked one does not run again.
        self._failed: dict[tuple[Path, str], dict[str, CheckFailure]] = {}
        self._timers = Timers(tasks.now)
        tasks.on.turn_ended.add(self._on_turn_ended)

    async def close(self) -> None:
        await self._timers.close()

    async def check(self, task_id: str | None, given: Mapping[str, str] | None) -> CheckedConflicts:
        found = CheckedConflicts()
        records = [record for record in self._tasks.by_id.values() if not record.completed_at]
        batches = self._batches(records, found)
        if task_id:
            batches = [batch for batch in batches if any(record.id == task_id for record in batch.records)]
            found.unchecked = [each for each in found.unchecked if each.task_id == task_id]
        if not (batches or any(project.check_command for project in self._tasks.projects.by_id.values())):
            raise CockpitError(Code.NO_CHECK, "No project has a check. See `cockpit project setup FOLDER --check CMD`.")
        for number, batch in enumerate(batches, 1):
            batch.variables = variables_for(batch.records[-1], given)
            later = [record.id for each in batches[number:] for record in each.records]
            await self._board.run(later, Progress(), self._check_batch(batch, found))  # they show that their turn comes
        return found

    def _on_turn_ended(self, record: TaskRecord, _: Turn) -> None:
        if record.worktree and self._tasks.settings.read_last_good()[SETTING]:
            self._rested.add(record.id)
            self._timers.after("rest", DEBOUNCE_SECONDS, self._check_resting)

    async def _check_resting(self) -> None:
        """Work that is still being written is left out."""
        async with self._tasks.lock("check resting tasks"):
            rested, self._rested = self._rested, set()
            records = [each for each in self._tasks.by_id.values() if not each.completed_at and phases.is_at_rest(each)]
            for batch in self._batches(records, CheckedConflicts()):
                if self._tasks.settings.read_last_good()[SETTING] and any(each.id in rested for each in batch.records):
                    await self._check_unasked(batch, [each.id for each in batch.records if each.id in rested])

    async def _check_unasked(self, batch: _Batch, rested: list[str]) -> None:
        """Nobody waits for the result, so the tasks tell the owner of bad news."""
        batch.variables = variables_for(batch.records[-1], None)
        batch.earlier = self._failed.get((batch.plan.source, batch.into), {})
        try:
            await self._check_batch(batch, CheckedConflicts())
        except CockpitError as error:
            if error.code != Code.CHECK_CANCELLED:
                self._announce(rested[-1:], error.message)
            return
        for failure in batch.news:
            self._announce(failure.task_ids or rested[-1:], wording.found_at_rest(failure))

    def _announce(self, task_ids: list[str], text: str) -> None:
        for record in filter(None, map(self._tasks.by_id.get, task_ids)):
            self._tasks.transcripts.note(record, text)
            self._tasks.mark_unread(record)

    def _batches(self, records: list[TaskRecord], found: CheckedConflicts) -> list[_Batch]:
        batches: dict[object, _Batch] = {}
        for record in records:
            if not (record.worktree and record.worktree.state == "present"):
                continue
            if (plan := plan_of(self._tasks, record)) is None:
                reason = "its project has no check"
            elif (into := plan.manifest.target) is None:
                reason = "its worktree was made from no branch"
            elif plan.manifest.others:
                reason = "it has worktrees in several repositories, which are checked when it is merged"
            elif not self._tasks.may_run_code(record):
                reason = "you have not agreed to run its code"
            else:
                key = (plan.manifest.repository, plan.project.id, plan.source, into)
                batches.setdefault(key, _Batch(plan, into)).records.append(record)
                continue
            found.unchecked.append(Unchecked(task_id=record.id, reason=reason))
        return list(batches.values())

    async def _check_batch(self, batch: _Batch, found: CheckedConflicts) -> None:
        tasks = self._tasks
        async with (
            tasks.lock(f"check together {batch.plan.source} {batch.into}"),
            open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git,
        ):
            works = await self._read_works(git, batch, found)
            if not works:
                return
            try:
                manifest = tasks.worktrees.manifest(next(iter(works))) or batch.plan.manifest
                tip = await _tip_of(git, manifest.repository, batch.into)
                async with combining.open_combining(git, manifest, tasks.home.scratch) as (merging, _):
                    unchanged, joined = await _join(merging, tip, works, found)
                    search = self._search(merging, batch, tip, joined)
                    failures = await self._board.run(list(joined), batch.progress, search)
            except isolated_git.FAILURES as error:
                found.unchecked += [Unchecked(task_id=task_id, reason=printable(str(error))) for task_id in works]
                return
        found.check_failures += failures
        found.checked_task_ids += joined
        found.check_runs += batch.progress.runs
        found.is_check_flaky |= batch.is_flaky
        self._board.note_results({task_id: work.tree for task_id, work in (unchanged | joined).items()}, failures)

    async def _read_works(self, git: Git, batch: _Batch, found: CheckedConflicts) -> dict[str, Files]:
        works = {}
        for record in batch.records:
            try:
                if manifest := self._tasks.worktrees.manifest(record.id):
                    works[record.id] = await combining.commit_files(git, manifest, self._tasks.home.scratch)
            except isolated_git.FAILURES as error:
                found.unchecked.append(Unchecked(task_id=record.id, reason=printable(str(error))))
        return works

    async def _search(self, git: Git, batch: _Batch, tip: Files, works: dict[str, Files]) -> list[CheckFailure]:
        failed = self._failed[batch.plan.source, batch.into] = {}
        keys: dict[frozenset[str], str] = {}

        async def fails(members: frozenset[str]) -> bool:
            files = await combining.combine(git, tip, [work for task_id, work in works.items() if task_id in members])
            key = keys[members] = key_of(batch.plan, files)
            failure = batch.earlier.get(key) or await self._runner.check(
                batch.plan, files, batch.into, batch.variables, batch.progress
            )
            if failure:
                failed[key] = failure
            elif failed.pop(key, None):
                batch.is_flaky = True
            return failure is not None

        verdicts = []
        for group in await narrowing.find_guilty(list(works), fails):
            if failure := failed.get(key := keys[frozenset(group)]):  # else the same files have passed since
                verdicts.append(failure.model_copy(update={"task_ids": [each for each in works if each in group]}))
                batch.news += [] if key in batch.earlier else verdicts[-1:]
        return verdicts


async def _tip_of(git: Git, repository: Path, branch: str) -> Files:
    git = isolated_git.offline(git).in_repository(repository)
    if (commit := await git.branch_tip(branch)) is None:
        raise GitError(f"there is no branch {branch}")
    return Files(commit, await git.run("rev-parse", f"{commit}^{{tree}}"))


async def _join(
    git: Git, tip: Files, works: dict[str, Files], found: CheckedConflicts
) -> tuple[dict[str, Files], dict[str, Files]]:
    """Return the works that add nothing, and those that do. One that conflicts with an older one is left out."""
    unchanged: dict[str, Files] = {}
    joined: dict[str, Files] = {}
    so_far = tip
    for task_id, work in works.items():
        try:
            before, so_far = so_far, await combining.combine(git, so_far, [work])
        except combining.WorkConflictError as error:
            found.unchecked.append(Unchecked(task_id=task_id, reason=f"it conflicts with other work in {error}"))
        else:
            (unchanged if so_far == before else joined)[task_id] = work
    return unchanged, joined
