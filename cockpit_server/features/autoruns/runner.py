"""One run. Its effect, its place in the history and the Autorun's next slot share a transaction."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from cockpit_server.core import timers
from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher, keyed_id
from cockpit_server.features.autoruns import drafts, schedules
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.autoruns.store import Book
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.autoruns import AttentionReason, Run, RunStatus, Target
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.tasks import Outcome, Phase
from cockpit_server.tasks import option_checks, phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class Completer:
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
    async def watching(self) -> AsyncIterator[None]:
        tasks = self._tasks
        for task_id in list(self._watched):
            self._notice(tasks.get(task_id))
        tasks.on.receipt.add(self._hear)
        try:
            with tasks.on.changed.added(self._notice):
                yield
        finally:
            await self._background.cancel()

    def _hear(self, message: Message) -> None:
        """A task that the owner has begun to talk to is theirs to complete."""
        if message.origin.kind is OriginKind.USER:
            self._release(message.task_id)

    def _notice(self, task: TaskRecord) -> None:
        if task.completed_at:
            self._release(task.id)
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

    def _release(self, task_id: str) -> None:
        if task_id in self._watched:
            self._watched.remove(task_id)
            self._tasks.store.write("DELETE FROM autorun_completions WHERE task_id = ?", task_id)


# Refusals that the next run would meet again.
_LASTING: dict[str, AttentionReason] = {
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


@dataclass(frozen=True)
class _Sender(Caller):
    """Has a new task's first message marked as the Autorun's."""

    speaks_as: Origin = field(kw_only=True)

    @property
    def origin(self) -> Origin:
        return self.speaks_as


class Runner:
    def __init__(self, book: Book, completer: Completer) -> None:
        self.book = book
        self._tasks = book.tasks
        self._completer = completer

    async def run_if_due(self, autorun_id: str) -> None:
        async with self.book.lock(autorun_id):
            record, now = self.book.by_id.get(autorun_id), self._tasks.now()
            if not (record and record.due_at and record.due_at <= now):
                return  # it was changed while this waited
            slot = schedules.latest_slot(record.schedule, record.due_at, now)
            run = self._new_run(slot)
            history = await self.book.runs(record)
            if any(earlier.scheduled_at == slot and earlier.status is not RunStatus.MISSED for earlier in history):
                run.status, run.detail = RunStatus.SKIPPED_PERIOD, "The clock was set back to a time that had its run."
            elif now - slot > schedules.CATCH_UP:
                run.status, run.detail = RunStatus.MISSED, "Cockpit was not running then, nor in the 24 hours after."
            else:
                await self._attempt(record, run, _origin(record))
            record.had_slot = slot
            record.plan(now)
            self.book.add_run(record, run)

    async def run_now(self, autorun_id: str, caller: Caller) -> Run:
        lock, run = self.book.lock(autorun_id), self._new_run(None)
        if lock.locked():
            run.status, run.detail = RunStatus.SKIPPED_LOCK, "Another run was being launched."
            self.book.add_run(self.book.get(autorun_id), run)
            return run
        async with lock:
            record = self.book.get(autorun_id)
            is_by_crew = self.book.crews.roster.of_task(caller.task_id) is not None
            await self._attempt(record, run, _origin(record, is_by_crew))
            self.book.add_run(record, run)
        return run

    def _new_run(self, slot: datetime | None) -> Run:
        return Run(id=keyed_id("run", None, None), status=RunStatus.FAILED, at=self._tasks.now(), scheduled_at=slot)

    async def _attempt(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        """It waits for nothing after the effect, so what the caller then writes shares its transaction."""
        try:
            if record.crew_id and record.crew_id not in self.book.crews.roster.by_id:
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
            if reason := _LASTING.get(error.code):
                record.flag(reason, error.message)
        except OSError as error:  # no folder could be made. The slot must pass all the same.
            run.detail = str(error)

    async def _start_task(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        task, create = drafts.plan_run(self.book.crews, record)
        await self._tasks.create(task, create, _Sender(Role.CLI, speaks_as=origin))
        if record.complete_on_finish:
            self._completer.watch(task)
        run.status, run.task_id = RunStatus.CREATED, task.id

    async def _send_to_task(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        tasks, task_id = self._tasks, self._checked_target(record).id
        async with tasks.sending(task_id), tasks.revived(task_id) as task:
            if phases.is_dead_terminal(task):
                raise CockpitError(Code.TASK_NEEDS_RESUME, f"The program of {task.id} has ended.")
            tasks.require_free_directory(task)
            # At a usage limit the queue stays held. After any other failure, this is reason to try again.
            post = tasks.mailbox.post if phases.phase(task) is Phase.LIMITED else tasks.send
            message = post(task, record.instruction, origin)
        run.status, run.task_id, run.message_id = RunStatus.QUEUED, task.id, message.id

    def _send_to_crew(self, record: AutorunRecord, run: Run, origin: Origin) -> None:
        crews, task, text = self.book.crews, self._checked_target(record), record.instruction
        if record.author and record.crew_id:
            text = wrap("task_message", text, task_id=record.author.task_id, task=record.author.name)
        message = crews.post(crews.roster.find(record.target_id), text, origin)
        run.status, run.task_id, run.message_id = RunStatus.DELIVERED, task.id, message.id

    def _checked_target(self, record: AutorunRecord) -> TaskRecord:
        target = drafts.require_target(self.book, record)
        if record.ceiling and (mode := drafts.rights(target)).exceeds(record.ceiling):
            code = Code.EXCEEDS_CREW_APPROVAL_MODE if record.crew_id else Code.FORBIDDEN
            raise CockpitError(code, f"A task made this Autorun, and its target has since been raised to {mode}.")
        self._tasks.mailbox.check_room(target)
        return target


def _origin(record: AutorunRecord, is_by_crew: bool = False) -> Origin:
    """A Crew must not give itself an owner's turn by running one of the owner's."""
    speaker = Speaker.NOBODY if record.crew_id or is_by_crew else Speaker.OWNER
    return Origin(kind=OriginKind.AUTORUN, source_id=record.id, speaker=speaker, label=f"the Autorun {record.name}")


class Timer:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._book = runner, runner.book
        self._launching: set[str] = set()
        self._background = Background()
        self._timers = timers.Timers(runner.book.tasks.now)

    @asynccontextmanager
    async def ticking(self) -> AsyncIterator[None]:
        self._look_soon()
        try:
            with self._book.changed.added(self._look_soon):
                yield
        finally:
            await self._timers.close()
            await self._background.cancel()

    def _look_soon(self) -> None:
        self._timers.after("look", 0, self._look)

    def _look(self) -> None:
        seconds = self._start_due()
        if seconds is not None and "look" not in self._timers:
            self._timers.after("look", seconds, self._look)

    def _start_due(self) -> float | None:
        """Returns the seconds until it should look again."""
        now, waits = self._book.tasks.now(), []
        for record in self._book.by_id.values():
            if not record.is_waiting or record.id in self._launching:
                continue
            if now < record.planned_at:  # the clock was set back
                record.plan(now)
                self._book.save(record)
            if record.due_at is None:
                waits.append(timers.CLOCK_CHECK_SECONDS)
            elif record.due_at > now:
                waits.append(min((record.due_at - now).total_seconds(), timers.CLOCK_CHECK_SECONDS))
            else:
                self._launching.add(record.id)
                self._background.start(self._launch(record.id))
        return min(waits, default=None)

    async def _launch(self, autorun_id: str) -> None:
        """After a bug it stays among those launching: trying again at once would never end."""
        await self._runner.run_if_due(autorun_id)
        self._launching.remove(autorun_id)
        self._look_soon()
