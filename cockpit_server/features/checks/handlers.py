"""Serves the operations on checks, and every merge."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from cockpit_server.core.dispatch import Caller, Dispatcher, Handlers
from cockpit_server.features.checks import coverage, wording
from cockpit_server.features.checks.board import Board
from cockpit_server.features.checks.queue import MergeQueue
from cockpit_server.features.checks.record import CheckRecords
from cockpit_server.features.checks.runner import Runner
from cockpit_server.features.checks.together import CombinedChecks
from cockpit_server.features.landing.previews import DueChecks
from cockpit_server.features.landing.service import Landings
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.checks import CancelledChecks, CheckedConflicts, QueuedMerges, TaskCheck, ToldAgents
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.checks import (
    AwaitMerges,
    CancelChecks,
    CheckTogether,
    GetCheck,
    QueueMerges,
    TellCheckFailure,
)
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.review import ListConflicts, MergeTask
from cockpit_server.protocol.review import Merged
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import SetupPlan

# Where a program finds out what it is to run.
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini", "pyproject.toml"),
    "nox": ("noxfile.py",),
    "pytest": ("pytest.ini", "pyproject.toml", "conftest.py"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}


class ProjectChecks:
    def __init__(self, tasks: Tasks, dispatcher: Dispatcher, landings: Landings, stopping: asyncio.Event) -> None:
        self.tasks, self.dispatcher, self.landings = tasks, dispatcher, landings
        self.records = records = CheckRecords(tasks.store)
        self.runner = runner = Runner(tasks, records)
        self.board = board = Board(tasks, records)
        self.queue = MergeQueue(tasks, landings, records, runner, board, stopping)
        self.together = CombinedChecks(tasks, runner, board)
        landings.find_checks = self._due_checks

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self.board.load()
        self.runner.clear_leftovers()
        self.queue.resume()
        try:
            yield self
        finally:
            for part in (self.queue, self.together, self.board, self.runner):
                await part.close()

    def _due_checks(self, record: TaskRecord, changed: list[str]) -> DueChecks:
        """Their files are those that a check or a set-up names, and the recipes of the programs that they name."""
        plans = list(coverage.due_plans(self.tasks, record, changed))
        named = {path for plan in plans for path in _named_by(plan)}
        commands = [plan.project.check_command for plan in plans if plan.project.check_command]
        return DueChecks(commands, [path for path in changed if Path(path) in named])


def _named_by(plan: SetupPlan) -> set[Path]:
    words: list[str] = []
    for script in filter(None, (plan.project.setup_command, plan.project.check_command)):
        with suppress(ValueError):  # an open quote
            lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words += lexer
    folder = plan.manifest.prefix / plan.subfolder
    return {folder / name for word in words for name in (word, *_RECIPES.get(Path(word).name, ()))}


handlers = Handlers[ProjectChecks]()


@handlers.operation
async def merge_task(checks: ProjectChecks, merge: MergeTask, caller: Caller) -> Merged:
    if not coverage.possible_plans(checks.tasks, checks.tasks.get(merge.task_id)):
        return await checks.landings.merge(merge, caller)
    [queued] = await checks.queue.add([merge], caller)
    await checks.queue.until_over([queued])
    if queued.refusal:
        raise queued.refusal.as_error()
    assert queued.merged
    return queued.merged


@handlers.operation
async def queue_merges(checks: ProjectChecks, wanted: QueueMerges, caller: Caller) -> QueuedMerges:
    if len(wanted.task_ids) > 1 and (wanted.message or wanted.digest or wanted.leave_out):
        raise CockpitError(Code.INVALID_OPTION, "A message, a digest and files to leave out are for one task only.")
    return QueuedMerges(merges=await checks.queue.add(list(map(wanted.merge_of, wanted.task_ids)), caller))


@handlers.operation
async def await_merges(checks: ProjectChecks, wanted: AwaitMerges, caller: Caller) -> QueuedMerges:
    merges = []
    for record in map(checks.tasks.get, wanted.task_ids):
        if (queued := checks.records.merges.get(record.id)) is None:
            raise CockpitError(Code.NOT_QUEUED, f"{record.id} is not in the merge queue.")
        merges.append(queued.progress)
    await checks.queue.until_over(merges)
    return QueuedMerges(merges=merges)


@handlers.operation
async def check_together(checks: ProjectChecks, wanted: CheckTogether, caller: Caller) -> CheckedConflicts:
    task_id = wanted.task_id and checks.tasks.get(wanted.task_id).id
    found = await checks.together.check(task_id, wanted.environment)
    forecast = await checks.dispatcher.call(ListConflicts(task_id=task_id), caller)
    found.conflicts, found.target_conflicts = forecast.conflicts, forecast.target_conflicts
    found.unchecked = list({each.task_id: each for each in (*forecast.unchecked, *found.unchecked)}.values())
    if task_id:
        found.check_failures = [each for each in found.check_failures if task_id in (each.task_ids or [task_id])]
    blamed = (checks.tasks.by_id.get(each) for failure in found.check_failures for each in failure.task_ids)
    found.task_names = {record.id: record.name for record in blamed if record}
    return found


@handlers.operation
async def get_check(checks: ProjectChecks, wanted: GetCheck, caller: Caller) -> TaskCheck:
    record = checks.tasks.get(wanted.task_id)
    plans = coverage.possible_plans(checks.tasks, record)
    progress = next((check.progress for check in checks.board.running(record.id) if check.progress.command), None)
    return TaskCheck(
        task_id=record.id,
        command=plans[0].project.check_command if plans else None,
        running=progress.command if progress else None,
        output=progress.output if progress else "",
        failures=[stored.failure for stored in checks.records.failures_of(record.id)],
    )


@handlers.operation
async def cancel_checks(checks: ProjectChecks, cancel: CancelChecks, caller: Caller) -> CancelledChecks:
    task_id = cancel.task_id and checks.tasks.get(cancel.task_id).id
    running = checks.board.running(task_id)
    merges = checks.queue.cancel(task_id)
    task_ids = await checks.landings.cancel(task_id)
    await checks.queue.until_over(merges)
    if running:
        await asyncio.wait([check.job for check in running])
    task_ids += [merge.task_id for merge in merges if merge.refusal]
    task_ids += [each for check in running if check.job.cancelled() for each in check.task_ids]
    return CancelledChecks(task_ids=list(dict.fromkeys(task_ids)))


@handlers.operation
async def tell_failure(checks: ProjectChecks, tell: TellCheckFailure, caller: Caller) -> ToldAgents:
    tasks = checks.tasks
    if not (failures := checks.records.failures_of(tasks.get(tell.task_id).id)):
        raise CockpitError(Code.NO_CHECK, f"{tell.task_id} has no failed check.")
    texts: dict[str, list[str]] = {}
    for failure in (stored.failure for stored in failures):
        # A shell would run the output as commands, so it is not told, and an agent comes last to be asked for the fix.
        guilty = sorted(map(tasks.get, failure.task_ids), key=lambda record: not record.can(Capability.COMMAND))
        for record in guilty:
            if not record.can(Capability.COMMAND):
                texts.setdefault(record.id, []).append(wording.for_agent(record, failure, guilty))
    if not texts:
        raise CockpitError(Code.INVALID_REQUEST, f"{tell.task_id} is a shell, so there is no agent to tell.")
    for task_id, parts in texts.items():
        message = SendMessage(task_id=task_id, text="\n\n".join(parts), environment=tell.environment)
        await checks.dispatcher.call(message, caller)
    return ToldAgents(task_ids=list(texts))


def _refuse_environment(wanted: CheckTogether, caller: Caller) -> None:
    if wanted.environment:
        raise CockpitError(Code.FORBIDDEN, "Only the owner may give a check an environment.")


async def wire_checks(builder: ServerBuilder, landings: Landings, stopping: asyncio.Event) -> None:
    checks = ProjectChecks(builder.tasks, builder.dispatcher, landings, stopping)
    await checks.records.load()
    builder.mount(checks, handlers)
    builder.checks.refusal[CheckTogether] = _refuse_environment
    builder.run(checks.running())
    builder.services["the merge queue"] = lambda: bool(checks.queue.waiting())
