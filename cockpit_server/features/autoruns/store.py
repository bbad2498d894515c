"""All Autoruns and their runs. Records are held in memory, and `save` writes one to the database."""

import asyncio

from cockpit_server.core.observers import Observers
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews, LifecycleChange, ViewExtras
from cockpit_server.protocol import limits
from cockpit_server.protocol.autoruns import AttentionReason, Autorun, Run, RunStatus, Target
from cockpit_server.protocol.browsers import IdentityUsage
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import AutorunChanged, AutorunTriggered, CrewChanged
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.tasks.browser_identities import IdentityUser
from cockpit_server.tasks.record import TaskRecord

_CREW_VIEW_FIELDS = {
    "id",
    "name",
    "enabled",
    "type",
    "run_at",
    "minutes",
    "expression",
    "next_run_at",
    "last_run_status",
}
_RUN_STATUS_BY_RECEIPT = {
    Receipt.QUEUED: RunStatus.QUEUED,
    Receipt.RECEIVED: RunStatus.DELIVERED,
    Receipt.UNCONFIRMED: RunStatus.FAILED,
    Receipt.UNDELIVERABLE: RunStatus.FAILED,
}


class AutorunStore:
    def __init__(self, crews: Crews, needing_attention: set[str]) -> None:
        self.crews, self.crew_store, self.tasks = crews, crews.store, crews.tasks
        self.by_id: dict[str, AutorunRecord] = {}  # oldest first
        self.changed = Observers[[]]()
        self._needing_attention = needing_attention
        self.tasks.on.removing.add(self._on_task_removing)
        self.tasks.on.receipt.add(self._on_receipt)
        self.tasks.browser_identities.users.append(IdentityUser(self._identity_usages, self._replace_identity))
        crews.observers.add(self._on_crew_changed)
        crews.view_contributors.append(self._add_to_crew_view)

    async def load(self) -> None:
        for autorun_id, body in await self.tasks.store.read("SELECT id, body FROM autoruns ORDER BY rowid"):
            record = self.by_id[autorun_id] = AutorunRecord.model_validate_json(body)
            record.environment = self.tasks.recall_environment(record.id)
            if record.due_at:
                record.schedule_next(record.planned_at)  # the machine may be in another time zone by now
            if record.attention:
                self._needing_attention.add(record.id)

    def get(self, autorun_id: str) -> AutorunRecord:
        if record := self.by_id.get(autorun_id):
            return record
        raise CockpitError(Code.AUTORUN_NOT_FOUND, f"There is no Autorun {autorun_id!r}. See `cockpit autorun list`.")

    def lock(self, autorun_id: str) -> asyncio.Lock:
        """Held during a run, which may wait for an agent or for git. An edit waits for the run to end."""
        return self.tasks.lock(f"autorun {autorun_id}")

    def target_task(self, record: AutorunRecord) -> TaskRecord | None:
        """The task that it sends to, which for a Crew is the Crew's own. None if there is none, or it was removed."""
        crew = self.crew_store.by_id.get(record.target_id or "")
        return self.tasks.by_id.get(crew.task_id if crew else record.target_id or "")

    def save(self, record: AutorunRecord) -> None:
        old, self.by_id[record.id] = self.by_id.get(record.id, record), record
        self._announce(old, record)
        self.tasks.remember_environment(record.id, record.environment)
        sql = "INSERT INTO autoruns VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        self.tasks.store.write(sql, record.id, record.model_dump_json())

    def remove(self, record: AutorunRecord) -> None:
        del self.by_id[record.id]
        self.tasks.remember_environment(record.id, None)
        self.tasks.store.write("DELETE FROM autoruns WHERE id = ?", record.id)
        self._announce(record, record)

    def add_run(self, record: AutorunRecord, run: Run) -> None:
        database = self.tasks.store
        record.last_run, record.last_task_id = run, run.task_id or record.last_task_id
        self.save(record)
        database.write("INSERT INTO autorun_runs (autorun_id, body) VALUES (?, ?)", record.id, run.model_dump_json())
        database.write(
            "DELETE FROM autorun_runs WHERE seq IN"
            " (SELECT seq FROM autorun_runs WHERE autorun_id = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)",
            *(record.id, limits.KEPT_AUTORUN_RUNS),
        )
        self.tasks.events.append(AutorunTriggered(autorun_id=record.id, name=record.name, run=run.model_copy()))

    async def runs(self, record: AutorunRecord) -> list[Run]:
        sql = "SELECT body FROM autorun_runs WHERE autorun_id = ? ORDER BY seq DESC"
        return [Run.model_validate_json(body) for (body,) in await self.tasks.store.read(sql, record.id)]

    def view(self, record: AutorunRecord) -> Autorun:
        run, attention, target = record.last_run, record.attention, self.target_task(record)
        return Autorun(
            **dict(record.schedule),
            **dict(record.settings),
            id=record.id,
            name=record.name,
            instruction=record.instruction,
            enabled=record.due_at is not None,
            attention_reason=attention.reason if attention else None,
            attention_detail=attention.detail if attention else None,
            execution_target=record.target,
            target_task_id=record.target_id if record.target is Target.EXISTING_TASK else None,
            target_crew_id=record.target_id if record.target is Target.CREW else None,
            target_name=target.name if target else None,
            complete_on_finish=record.complete_on_finish,
            next_run_at=record.due_at and max(record.due_at, self.tasks.now()),
            next_run_scheduled_at=record.due_at,
            last_run_at=run.at if run else None,
            last_run_status=run.status if run else None,
            last_run_scheduled_at=run.scheduled_at if run else None,
            last_run_detail=run.detail if run else None,
            last_task_id=record.last_task_id,
            creator_task_id=record.author.task_id if record.author else None,
            creator_crew_id=record.crew_id,
            created_at=record.created_at,
        )

    def _announce(self, old: AutorunRecord, new: AutorunRecord) -> None:
        needs_attention = new.attention is not None and new.id in self.by_id
        (self._needing_attention.add if needs_attention else self._needing_attention.discard)(new.id)
        self.tasks.events.append(AutorunChanged(autorun_id=new.id, needs_attention=needs_attention))
        for crew_id in self.crew_store.by_id.keys() & {old.target_id, new.target_id}:
            self.tasks.events.append(CrewChanged(crew_id=crew_id))
        self.changed.notify()

    def _on_receipt(self, message: Message) -> None:
        """A run that was queued for an existing task takes its status from its message."""
        record, status = self.by_id.get(message.origin.source_id or ""), _RUN_STATUS_BY_RECEIPT.get(message.receipt)
        if not (record and status) or self.crew_store.of_session(message.task_id):
            return
        detail = f"Its message is {message.receipt}: {message.reason}." if status is RunStatus.FAILED else None
        self.tasks.store.write(
            "UPDATE autorun_runs SET body = json_set(body, '$.status', ?, '$.detail', ?)"
            " WHERE autorun_id = ? AND json_extract(body, '$.messageId') = ?",
            *(status, detail, record.id, message.id),
        )
        if record.last_run and record.last_run.message_id == message.id:
            record.last_run.status, record.last_run.detail = status, detail
            self.save(record)

    def _on_task_removing(self, task: TaskRecord) -> None:
        for record in self.by_id.values():
            if record.target_id == task.id:
                self._turn_off(record, AttentionReason.TARGET_TASK_UNAVAILABLE, "Its task was removed.")

    def _on_crew_changed(self, crew: CrewRecord, change: LifecycleChange) -> None:
        for record in self.by_id.values() if change is LifecycleChange.REMOVED else ():
            if record.target_id == crew.id:
                self._turn_off(record, AttentionReason.TARGET_CREW_UNAVAILABLE, "Its Crew was removed.")
            elif record.crew_id == crew.id:
                self._turn_off(record, AttentionReason.CREATOR_CREW_UNAVAILABLE, "The Crew that made it was removed.")

    def _turn_off(self, record: AutorunRecord, reason: AttentionReason, detail: str) -> None:
        if not record.is_finished:
            record.disable(reason, detail)
            self.save(record)

    def _identity_usages(self, identity_id: str) -> list[IdentityUsage]:
        using = (record for record in self.by_id.values() if record.settings.browser_identity == identity_id)
        return [IdentityUsage(kind="autorun", id=record.id, name=record.name) for record in using]

    def _replace_identity(self, old_id: str, new_id: str) -> None:
        for usage in self._identity_usages(old_id):
            self.by_id[usage.id].settings.browser_identity = new_id
            self.save(self.by_id[usage.id])

    def _add_to_crew_view(self, crew: CrewRecord, extras: ViewExtras) -> None:
        sending = (record for record in self.by_id.values() if record.target_id == crew.id)
        extras.autoruns += [self.view(record).model_dump(mode="json", include=_CREW_VIEW_FIELDS) for record in sending]
