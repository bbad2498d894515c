"""Stores which tasks are specialists. A specialist's state is derived from its task, so it is not stored."""

from collections.abc import Awaitable

from cockpit_server.core.store.feed import Changes
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.specialists import Specialist, SpecialistState, SpecialistSummary
from cockpit_server.protocol.tasks import Outcome, Phase, Report
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

_BY_OUTCOME = {Outcome.COMPLETED: SpecialistState.DONE, Outcome.FAILED: SpecialistState.FAILED}


class Allowance(Model):
    """What is left of one turn's limits."""

    turn_id: str
    seconds: float | None
    working_since: Timestamp | None = None  # `seconds` were left then
    is_warned: bool = False


class SpecialistRecord(Model):
    task_id: str
    project: str
    conversation_id: str | None = None
    compared_with: str | None = None

    # These describe the latest delegation.
    started_at: Timestamp
    since: int = 0  # the `seq` of the task's last report before it
    timeout_seconds: float | None = None
    allowance: Allowance | None = None


class SpecialistStore:
    def __init__(self, tasks: Tasks) -> None:
        self.by_id: dict[str, SpecialistRecord] = {}  # oldest first
        self.changes = Changes()  # a change is announced for both specialists of a comparison
        self._tasks = tasks
        tasks.on.changed.add(self._announce)

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT task_id, body FROM specialists ORDER BY rowid")
        self.by_id = {task_id: SpecialistRecord.model_validate_json(body) for task_id, body in rows}

    def save(self, specialist: SpecialistRecord) -> None:
        self.by_id[specialist.task_id] = specialist
        self._tasks.store.write(
            "INSERT INTO specialists VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(specialist.task_id, specialist.model_dump_json()),
        )

    def in_conversation(self, conversation_id: str, project: str) -> SpecialistRecord | None:
        wanted = (conversation_id, project)
        return next((each for each in self.by_id.values() if (each.conversation_id, each.project) == wanted), None)

    def find(self, name: str, project: str) -> SpecialistRecord:
        if specialist := self.by_id.get(name) or self.in_conversation(name, project):
            return specialist
        raise CockpitError(
            Code.SPECIALIST_NOT_FOUND,
            f"{name!r} is neither a specialist's task id nor a conversation id of this project."
            " See `cockpit specialists list`.",
        )

    def group(self, specialist: SpecialistRecord) -> list[SpecialistRecord]:
        """The specialist, and the one that it is compared with."""
        return [self.by_id[each] for each in (specialist.task_id, specialist.compared_with) if each in self.by_id]

    def task(self, specialist: SpecialistRecord) -> TaskRecord:
        return self._tasks.get(specialist.task_id)

    def has_finished(self, specialist: SpecialistRecord) -> bool:
        return self.state(specialist) not in (SpecialistState.RUNNING, SpecialistState.WAITING)

    def state(self, specialist: SpecialistRecord) -> SpecialistState:
        task = self.task(specialist)
        if not task.completed_at:
            if (
                phases.phase(task) is Phase.WORKING
                or phases.has_mail_due(task)
                or task.id in self._tasks.logins.seeking
            ):
                return SpecialistState.RUNNING
            # A turn that ends on an Ask is not the end of the work.
            if phases.is_busy(task) or (task.has_pending_ask and task.last_outcome is Outcome.COMPLETED):
                return SpecialistState.WAITING
        outcome = task.last_outcome if task.report_seq > specialist.since else None
        return _BY_OUTCOME.get(outcome or Outcome.INTERRUPTED, SpecialistState.CANCELLED)

    def summary(self, specialist: SpecialistRecord) -> SpecialistSummary:
        task = self.task(specialist)
        until = task.last_activity_at if self.has_finished(specialist) else self._tasks.now()
        return SpecialistSummary(
            task_id=task.id,
            name=task.name,
            profile=task.profile or "",
            state=self.state(specialist),
            conversation_id=specialist.conversation_id,
            compared_with=specialist.compared_with,
            directory=task.directory,
            started_at=specialist.started_at,
            elapsed_ms=max(0, int((until - specialist.started_at).total_seconds() * 1000)),
        )

    def views(self, specialists: list[SpecialistRecord]) -> Awaitable[list[Specialist]]:
        """The specialists' states are captured at this call, even if they change while their reports are being read."""
        return self._with_reports([(self._snapshot(each), each.since) for each in specialists])

    async def view(self, specialist: SpecialistRecord) -> Specialist:
        return (await self.views([specialist]))[0]

    def _snapshot(self, specialist: SpecialistRecord) -> Specialist:
        task = self._tasks.view(self.task(specialist))
        return Specialist(**dict(self.summary(specialist)), task=task, report=None)

    async def _with_reports(self, snapshots: list[tuple[Specialist, int]]) -> list[Specialist]:
        for view, since in snapshots:
            if (task := self._tasks.by_id.get(view.task_id)) and view.state is not SpecialistState.RUNNING:
                view.report = await self._report(task, view, since)
        return [view for view, _ in snapshots]

    async def _report(self, task: TaskRecord, view: Specialist, since: int) -> Report | None:
        if view.task.phase is Phase.APPROVAL:
            return await self._tasks.reports.first_after(task, view.task.latest_report_seq - 1)
        report = await self._tasks.reports.last_result(task)
        return report if report and report.seq > since else None

    def _announce(self, task: TaskRecord) -> None:
        if specialist := self.by_id.get(task.id):
            for member in self.group(specialist):
                self.changes.announce(member.task_id)

    def forget(self, task: TaskRecord) -> None:
        self._announce(task)
        self.by_id.pop(task.id, None)
