"""A task may schedule only what it may do now. Anything more waits for the owner, or is refused if a Crew asks."""

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.autoruns import drafts
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.autoruns.store import AutorunStore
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
from cockpit_server.tasks.permission_checks import (
    Checks,
    Escalation,
    PlannedCommand,
    commands_of_prompt,
    commands_of_start,
    effective_mode,
    excess,
)


class AutorunChecks:
    def __init__(self, store: AutorunStore) -> None:
        self._store = store

    def register(self, checks: Checks) -> None:
        checks.escalation[CreateAutorun] = self._escalation_of_create
        checks.escalation[UpdateAutorun] = self._escalation_of_update
        checks.escalation[ToggleAutorun] = self._escalation_of_toggle
        checks.escalation[RunAutorun] = lambda run, caller: self._escalation_of_run(
            self._store.get(run.autorun_id), caller
        )
        checks.escalation[DeleteAutoruns] = self._escalation_of_delete
        for change in (CreateAutorun, UpdateAutorun, ToggleAutorun, RunAutorun):
            checks.commands[change] = self._planned_commands

    def check_crew(self, record: AutorunRecord, caller: Caller) -> None:
        """Only an existing task is checked here: `Ceilings` bounds a new one, and a Crew gets the text wrapped."""
        if not (caller.task_id and record.crew_id and record.target is Target.EXISTING_TASK):
            return
        is_confined = effective_mode(self._store.tasks.get(caller.task_id)) is not ApprovalMode.FULL_ACCESS
        if is_confined and (escalation := self._escalation_of_run(record, caller)):
            raise CockpitError(Code.EXCEEDS_CREW_APPROVAL_MODE, f"This Crew cannot {escalation.action}.")

    def _escalation_of_create(self, create: CreateAutorun, caller: Caller) -> Escalation | None:
        record = drafts.for_create(self._store, create, caller)
        return None if record.id in self._store.by_id else self._escalation_of_run(record, caller)

    def _escalation_of_update(self, update: UpdateAutorun, caller: Caller) -> Escalation | None:
        old = self._store.get(update.autorun_id)
        return self._escalation_of_run(
            drafts.for_edit(self._store, old, update, caller), caller
        ) or _escalation_unless_own("change", old, caller)

    def _escalation_of_toggle(self, toggle: ToggleAutorun, caller: Caller) -> Escalation | None:
        record = self._store.get(toggle.autorun_id)
        toggle.enabled = drafts.turns_on(record, toggle)  # the handler must do exactly what was checked
        escalation = self._escalation_of_run(record, caller) if toggle.enabled else None
        return escalation or _escalation_unless_own("turn on" if toggle.enabled else "turn off", record, caller)

    def _escalation_of_delete(self, delete: DeleteAutoruns, caller: Caller) -> Escalation | None:
        return (
            _escalation_unless_own("delete", self._store.get(delete.autorun_id), caller) if delete.autorun_id else None
        )

    def _planned_commands(
        self, change: CreateAutorun | UpdateAutorun | ToggleAutorun | RunAutorun, caller: Caller
    ) -> list[PlannedCommand]:
        store = self._store
        if isinstance(change, CreateAutorun):
            record = drafts.for_create(store, change, caller)
        elif isinstance(change, UpdateAutorun):
            record = drafts.for_edit(store, store.get(change.autorun_id), change, caller)
        else:
            record = store.get(change.autorun_id)
        if isinstance(change, ToggleAutorun) and not drafts.turns_on(record, change):
            return []
        if record.target is Target.NEW_TASK:
            return commands_of_start(drafts.plan_task_for_run(store.crews, record)[0], record.instruction)
        return commands_of_prompt(drafts.require_target(store, record), record.instruction)

    def _escalation_of_run(self, record: AutorunRecord, caller: Caller) -> Escalation | None:
        assert caller.task_id
        store, asker = self._store, self._store.tasks.get(caller.task_id)
        if record.target is Target.NEW_TASK:
            target, action = drafts.plan_task_for_run(store.crews, record)[0], "start tasks"
            if target.browser_identity_ids[0] not in (DEFAULT_IDENTITY, *asker.browser_identity_ids):
                return Escalation("have an Autorun use a browser identity that it lacks itself", _context(record))
        else:
            target = drafts.require_target(store, record)
            action = f"direct {target.name}, which runs"
        more = None if target is asker else excess(store.tasks, asker, target)
        return Escalation(f"have an Autorun {action} {more}", _context(record)) if more else None


def _escalation_unless_own(action: str, record: AutorunRecord, caller: Caller) -> Escalation | None:
    is_own = record.author is not None and record.author.task_id == caller.task_id
    if is_own:
        return None
    return Escalation(f"{action} the Autorun {record.name}, which is not its own", _context(record))


def _context(record: AutorunRecord) -> str:
    return f"{record.name} ({record.schedule.in_words()}): {record.instruction}"
