"""Starts each run when it is due, carries it out, and completes its task afterwards if that was asked for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from cockpit_server.core import timers
from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher, keyed_id
from cockpit_server.features.autoruns import drafts, schedules
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.autoruns.store import AutorunStore
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.protocol import limits
from cockpit_server.protocol.autoruns import AttentionReason, Run, RunStatus, Target
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.tasks import Outcome, Phase
from cockpit_server.tasks import option_checks, phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import effective_mode
from cockpit_server.tasks.record import TaskRecord

_TIMER_KEY = "check"
# Errors that the next run would meet again, so they turn the Autorun off.
_PERMANENT_ERRORS: dict[str, AttentionReason] = {
    Code.FORBIDDEN: AttentionReason.APPROVAL_LIMIT,
    Code.EXCEEDS_CREW_APPROVAL_MODE: AttentionReason.CREW_APPROVAL_LIMIT,
    **dict.fromkeys(
        (
            *(Code.DIRECTORY_NOT_FOUND, Code.UNKNOWN_AGENT, Code.AGENT_NOT_INSTALLED, Code.ACCOUNT_NOT_FOUND),
            *(Code.SYSTEM_PROMPT_NOT_FOUND, Code.TASK_APPROVAL_MODE_INVALID),
            *option_checks.REFUSAL_CODES,
        ),
        AttentionReason.SETTINGS_UNAVAILABLE,
    ),
}


class TaskCompleter:
    """For `--complete-on-finish`: completes a run's task once it has finished and waits for nothing."""

    def __init__(self, tasks: Tasks, dispatcher: Dispatcher) -> None:
        self._tasks = tasks
        self._dispatcher = dispatcher
        self._watched: set[str] = set()
        self._background = Background()

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT task_id FROM autorun_completions")
        self._watched = {task_id for (task_id,) in rows}

    def watch(self, task: TaskRecord) -> None:
        self._watched.add(task.id)
        self._tasks.store.write("INSERT INTO autorun_completions VALUES (?)", task.id)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = self._tasks
        for task_id in list(self._watched):
            self._on_task_changed(tasks.get(task_id))
        tasks.on.receipt.add(self._on_receipt)
        try:
            with tasks.on.changed.added(self._on_task_changed):
                yield
        finally:
            await self._background.cancel()

    def _on_receipt(self, message: Message) -> None:
        """Once the owner has sent a message to the task, completing it is left to them."""
        if message.origin.kind is OriginKind.USER:
            self._unwatch(message.task_id)

    def _on_task_changed(self, task: TaskRecord) -> None:
        if task.completed_at:
            self._unwatch(task.id)
        if not phases.is_busy(task):
            for task_id in self._watched & {task.id, task.parent_id}:
                self._background.start(self._complete_if_finished(task_id))

    async def _complete_if_finished(self, task_id: str) -> None:
        tasks = self._tasks
        task = tasks.get(task_id)
        is_clean = phases.phase(task) is Phase.RESTING and task.last_outcome is Outcome.COMPLETED
        is_awaiting = task.queued or task.has_pending_ask or not all(map(phases.is_at_rest, tasks.children(task)))
        if is_clean and not is_awaiting and task_id in self._watched:
            await self._dispatcher.call(CompleteTask(task_id=task_id, only_at_rest=True), Caller(Role.CLI))

    def _unwatch(self, task_id: str) -> None:
        if task_id in self._watched:
            self._watched.remove(task_id)
            self._tasks.store.write("DELETE FROM autorun_completions WHERE task_id = ?", task_id)


@dataclass(frozen=True)
class _AutorunCaller(Caller):
    """A caller that marks a new task's first message as the Autorun's."""

    autorun_origin: Origin = field(kw_only=True)

    @property
    def origin(self) -> Origin:
        return self.autorun_origin


class Runner:
    """Carries out one run. Its effect, its history entry and the Autorun's next slot share a transaction."""

    def __init__(self, store: AutorunStore, completer: TaskCompleter) -> None:
        self.store = store
        self._tasks = store.tasks
        self._completer = completer

    async def run_if_due(self, autorun_id: str) -> None:
        async with self.store.lock(autorun_id):
            record, now = self.store.by_id.get(autorun_id), self._tasks.now()
            if not (record and record.due_at and record.due_at <= now):
                return  # it was changed while this waited
            slot = schedules.latest_slot(record.schedule, record.due_at, now)
            run = self._new_run(slot)
            history = await self.store.runs(record)
            if any(earlier.scheduled_at == slot and earlier.status is not RunStatus.MISSED for earlier in history):
                run.status, run.detail = RunStatus.SKIPPED_PERIOD, "The clock was set back to a time that had its run."
            elif now - slot > schedules.CATCH_UP:
                run.status, run.detail = RunStatus.MISSED, "Cockpit was not running then, nor in the 24 hours after."
            elif (unfinished := self._count_unfinished(record)) >= limits.UNFINISHED_AUTORUN_RUNS:
                run.status, run.detail = RunStatus.SKIPPED_OVERLAP, f"{unfinished} earlier runs have not finished."
            else:
                await self._attempt(record, run, _origin(record))
            record.last_slot = slot
            record.schedule_next(now)
            self.store.add_run(record, run)

    async def run_now(self, autorun_id: str, caller: Caller) -> Run:
        lock, run = self.store.lock(autorun_id), self._new_run(None)
        if lock.locked():
            run.status, run.detail = RunStatus.SKIPPED_LOCK, "Another run was being launched."
            self.store.add_run(self.store.get(autorun_id), run)
            return run
        async with lock:
            record = self.store.get(autorun_id)
            is_by_crew = self.store.crew_store.of_task(caller.task_id) is not None
            await self._attempt(record, run, _origin(record, is_by_crew))
            self.store.add_run(record, run)
        return run

    def _count_unfinished(self, record: AutorunRecord) -> int:
        if record.target is Target.NEW_TASK:
            return len(self._busy_task_ids(record))
        target = self.store.target_task(record)
        queued = self._tasks.mailbox.with_receipt(target, Receipt.QUEUED) if target else []
        return sum(message.origin.source_id == record.id for message in queued)

    def _busy_task_ids(self, record: AutorunRecord) -> list[str]:
        started = filter(None, map(self._tasks.by_id.get, record.busy_task_ids))
        return [task.id for task in started if not phases.is_at_rest(task)]

    def _new_run(self, slot: datetime | None) -> Run:
        return Run(id=keyed_id("run", None, None), status=RunStatus.FAILED, at=self._tasks.now(), scheduled_at=slot)

    async def _attempt(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        """Nothing is awaited after the effect, so what the caller writes next is in the same transaction."""
        try:
            if record.crew_id and record.crew_id not in self.store.crew_store.by_id:
                raise CockpitError(Code.CREW_NOT_FOUND, "The Crew that made it was removed.")
            match record.target:
                case Target.NEW_TASK:
                    await self._start_task(record, run, origin)
                case Target.EXISTING_TASK:
                    await self._send_to_task(record, run, origin)
                case Target.CREW:
                    self._send_to_crew(record, run, origin)
        except CockpitError as error:
            run.detail = error.message
            if reason := _PERMANENT_ERRORS.get(error.code):
                record.disable(reason, error.message)
        except OSError as error:  # no folder could be made. The slot must pass all the same.
            run.detail = str(error)

    async def _start_task(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        task, create = drafts.plan_task_for_run(self.store.crews, record)
        await self._tasks.create(task, create, _AutorunCaller(Role.CLI, autorun_origin=origin))
        if record.complete_on_finish:
            self._completer.watch(task)
        record.busy_task_ids = [*self._busy_task_ids(record), task.id]
        run.status, run.task_id = RunStatus.CREATED, task.id

    async def _send_to_task(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        tasks, task_id = self._tasks, self._checked_target(record).id
        async with tasks.sending(task_id), tasks.revived(task_id) as task:
            if phases.is_dead_terminal(task):
                raise CockpitError(Code.TASK_NEEDS_RESUME, f"The program of {task.id} has ended.")
            tasks.require_free_directory(task)
            # At a usage limit the queue stays held. After any other failure, the run makes the task try again.
            post = tasks.mailbox.post if phases.phase(task) is Phase.LIMITED else tasks.send
            message = post(task, record.instruction, origin)
        run.status, run.task_id, run.message_id = RunStatus.QUEUED, task.id, message.id

    def _send_to_crew(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        crews, task, text = self.store.crews, self._checked_target(record), record.instruction
        if record.author and record.crew_id:
            text = wrap("task_message", text, task_id=record.author.task_id, task=record.author.name)
        message = crews.post(crews.store.find(record.target_id), text, origin)
        run.status, run.task_id, run.message_id = RunStatus.DELIVERED, task.id, message.id

    def _checked_target(self, record: AutorunRecord) -> TaskRecord:
        target = drafts.require_target(self.store, record)
        if record.ceiling and (mode := effective_mode(target)).exceeds(record.ceiling):
            code = Code.EXCEEDS_CREW_APPROVAL_MODE if record.crew_id else Code.FORBIDDEN
            raise CockpitError(code, f"A task made this Autorun, and its target has since been raised to {mode}.")
        self._tasks.mailbox.check_room(target)
        return target


def _origin(record: AutorunRecord, is_by_crew: bool = False) -> Origin:
    """A Crew must not gain a turn with the owner's rights by running one of the owner's Autoruns."""
    speaker = Speaker.NOBODY if record.crew_id or is_by_crew else Speaker.OWNER
    return Origin(kind=OriginKind.AUTORUN, source_id=record.id, speaker=speaker, label=f"the Autorun {record.name}")


class Scheduler:
    """Starts the runs that are due. It compares each with the clock, so waking early or late does no harm."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._store = runner, runner.store
        self._launching: set[str] = set()
        self._background = Background()
        self._timers = timers.Timers(runner.store.tasks.now)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._check_soon()
        try:
            with self._store.changed.added(self._check_soon):
                yield
        finally:
            await self._timers.close()
            await self._background.cancel()

    def _check_soon(self) -> None:
        self._timers.after(_TIMER_KEY, 0, self._check)

    def _check(self) -> None:
        seconds = self._start_due()
        if seconds is not None and _TIMER_KEY not in self._timers:
            self._timers.after(_TIMER_KEY, seconds, self._check)

    def _start_due(self) -> float | None:
        """Return the seconds until the next check."""
        now, waits = self._store.tasks.now(), []
        for record in self._store.by_id.values():
            if not record.may_still_run or record.id in self._launching:
                continue
            if now < record.planned_at:  # the clock was set back
                record.schedule_next(now)
                self._store.save(record)
            if record.due_at is None:
                waits.append(timers.CLOCK_CHECK_SECONDS)
            elif record.due_at > now:
                waits.append(min((record.due_at - now).total_seconds(), timers.CLOCK_CHECK_SECONDS))
            else:
                self._launching.add(record.id)
                self._background.start(self._launch(record.id))
        return min(waits, default=None)

    async def _launch(self, autorun_id: str) -> None:
        """After an unexpected error the id stays in `_launching`, because retrying at once would loop forever."""
        await self._runner.run_if_due(autorun_id)
        self._launching.remove(autorun_id)
        self._check_soon()
