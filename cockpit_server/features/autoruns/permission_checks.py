"""Scheduling something gains a task no more than doing it now would. A Crew is refused where a task would wait."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.autoruns import drafting, new_tasks
from cockpit_server.features.autoruns.book import Book
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.crews.table import Need
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.autoruns import Target
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.autoruns import (
    CreateAutorun,
    DeleteAutoruns,
    RunAutorun,
    ToggleAutorun,
    UpdateAutorun,
)
from cockpit_server.tasks import errands
from cockpit_server.tasks.errands import Errand
from cockpit_server.tasks.permission_checks import Guard, Wish


class Trust:
    def __init__(self, book: Book, guard: Guard) -> None:
        self._book = book
        self._guard = guard
        guard.judges(CreateAutorun, self._creating)
        guard.judges(UpdateAutorun, self._updating)
        guard.judges(ToggleAutorun, self._toggling)
        guard.judges(RunAutorun, lambda run, caller: self._gain(book.get(run.autorun_id), caller))
        guard.judges(DeleteAutoruns, self._deleting)
        for change in (CreateAutorun, UpdateAutorun, ToggleAutorun, RunAutorun):
            guard.runs(change, self._errands)
        book.crews.table.needs(Need.NOTHING, CreateAutorun, UpdateAutorun, ToggleAutorun, RunAutorun, DeleteAutoruns)

    def check_crew(self, record: AutorunRecord, caller: Caller) -> None:
        """`Ceilings` bounds a new task, and a Crew gets the text wrapped. That leaves an existing task."""
        if not (caller.task_id and record.crew_id and record.target is Target.EXISTING_TASK):
            return
        is_confined = drafting.rights(self._book.tasks.registry.get(caller.task_id)) is not ApprovalMode.FULL_ACCESS
        if is_confined and (wish := self._gain(record, caller)):
            raise CockpitError(Code.EXCEEDS_CREW_APPROVAL_MODE, f"This Crew cannot {wish[0]}.")

    def _creating(self, create: CreateAutorun, caller: Caller) -> Wish | None:
        record = drafting.created(self._book, create, caller)
        return None if record.id in self._book.by_id else self._gain(record, caller)

    def _updating(self, update: UpdateAutorun, caller: Caller) -> Wish | None:
        old = self._book.get(update.autorun_id)
        return self._gain(drafting.edited(self._book, old, update, caller), caller) or _meddling("change", old, caller)

    def _toggling(self, toggle: ToggleAutorun, caller: Caller) -> Wish | None:
        record = self._book.get(toggle.autorun_id)
        toggle.enabled = drafting.turns_on(record, toggle)  # what is judged must be what is done
        gain = self._gain(record, caller) if toggle.enabled else None
        return gain or _meddling("turn on" if toggle.enabled else "turn off", record, caller)

    def _deleting(self, delete: DeleteAutoruns, caller: Caller) -> Wish | None:
        return _meddling("delete", self._book.get(delete.autorun_id), caller) if delete.autorun_id else None

    def _errands(
        self, change: CreateAutorun | UpdateAutorun | ToggleAutorun | RunAutorun, caller: Caller
    ) -> list[Errand]:
        book = self._book
        if isinstance(change, CreateAutorun):
            record = drafting.created(book, change, caller)
        elif isinstance(change, UpdateAutorun):
            record = drafting.edited(book, book.get(change.autorun_id), change, caller)
        else:
            record = book.get(change.autorun_id)
        if isinstance(change, ToggleAutorun) and not drafting.turns_on(record, change):
            return []
        if record.target is Target.NEW_TASK:
            return errands.of_start(new_tasks.plan_run(book.crews, record)[0], record.instruction)
        return errands.of_prompt(drafting.require_target(book, record), record.instruction)

    def _gain(self, record: AutorunRecord, caller: Caller) -> Wish | None:
        assert caller.task_id
        book, asker = self._book, self._book.tasks.registry.get(caller.task_id)
        if record.target is Target.NEW_TASK:
            target, deed = new_tasks.plan_run(book.crews, record)[0], "start tasks"
            if target.browser_identity_ids[0] not in (DEFAULT_IDENTITY, *asker.browser_identity_ids):
                return "have an Autorun use a browser identity that it lacks itself", _context(record)
        else:
            target = drafting.require_target(book, record)
            deed = f"direct {target.name}, which runs"
        excess = None if target is asker else self._guard.excess(asker, target)
        return (f"have an Autorun {deed} {excess}", _context(record)) if excess else None


def _meddling(deed: str, record: AutorunRecord, caller: Caller) -> Wish | None:
    is_own = record.author is not None and record.author.task_id == caller.task_id
    return None if is_own else (f"{deed} the Autorun {record.name}, which is not its own", _context(record))


def _context(record: AutorunRecord) -> str:
    return f"{record.name} ({record.schedule.in_words()}): {record.instruction}"
