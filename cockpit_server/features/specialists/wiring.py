from functools import partial

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.specialists.handlers import check_delegation, handlers
from cockpit_server.features.specialists.profiles import caller_context
from cockpit_server.features.specialists.service import Specialists
from cockpit_server.protocol.operations.specialists import CancelSpecialist, Delegate
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.permission_checks import CheckChanges
from cockpit_server.tasks.record import TaskRecord


async def wire_specialists(builder: ServerBuilder, check_changes: CheckChanges) -> None:
    specialists = Specialists(builder.tasks, check_changes)
    await specialists.load()
    builder.mount(specialists, handlers)
    builder.checks.steps[Delegate] = partial(check_delegation, specialists)
    builder.checks.targets[CancelSpecialist] = partial(_task_to_cancel, specialists)
    builder.run(specialists.running())


def _task_to_cancel(specialists: Specialists, cancel: CancelSpecialist, caller: Caller) -> list[TaskRecord]:
    project = caller_context(specialists.tasks, caller, cancel.folder).project
    return [specialists.store.task(specialists.store.find(cancel.specialist, project))]
