"""The store of Runs and the services that Runs use. Jobs and handlers are given this."""

from collections.abc import Mapping

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.asks import Asks
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.fleets.record import OpenRun
from cockpit_server.features.fleets.store import RunStore
from cockpit_server.features.review.service import Review
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

# A Run's rights were checked when it started, and its caller may be gone, so it does not act as that caller.
RUN_CALLER = Caller(Role.CLI)


class Fleets:
    def __init__(self, tasks: Tasks, asks: Asks, crews: Crews, review: Review) -> None:
        self.tasks, self.asks, self.crews, self.review = tasks, asks, crews, review
        self.store = RunStore(tasks)

    def crew_of(self, run: OpenRun) -> CrewRecord | None:
        return self.crews.store.by_id.get(run.record.crew_id or "")

    async def environment(self, run: OpenRun) -> Mapping[str, str]:
        """Raises if the `--env` values of its task cannot be read."""
        inherited = environment.inheritable(run.environment)
        if (task := self._source_of_variables(run)) is None:
            return inherited
        await self.tasks.require_values(task)
        return task.kept.applied_to(inherited)

    def apply_crew_limits(self, run: OpenRun, create: CreateTask) -> None:
        """Check again for each node, because the Crew's approval mode may have been lowered since the Run started."""
        if crew := self.crew_of(run):
            self.crews.ceilings.limit_new_task(create, crew, Caller(Role.TASK, crew.task_id))

    def plan_task(self, run: OpenRun, create: CreateTask) -> TaskRecord:
        create.environment = run.environment
        record = self.tasks.plan(create, RUN_CALLER)
        record.fleet_run_id, record.creator_id = run.id, run.record.caller_task_id
        record.owner_environment = None
        if task := self._source_of_variables(run):
            record.kept = task.kept
        return record

    def _source_of_variables(self, run: OpenRun) -> TaskRecord | None:
        return self.tasks.by_id.get(run.record.task_id) or self.tasks.by_id.get(run.record.caller_task_id or "")

    def add_to_crew(self, run: OpenRun, record: TaskRecord) -> None:
        """The Crew is notified about the Run as a whole, so its tasks are added quietly."""
        if crew := self.crew_of(run):
            self.crews.store.adopt(crew, record, quiet=True)
