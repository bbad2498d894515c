from functools import partial

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.specialists import delegating
from cockpit_server.features.specialists.handlers import handlers
from cockpit_server.features.specialists.profiles import place_of
from cockpit_server.features.specialists.service import Specialists
from cockpit_server.protocol.operations.specialists import CancelSpecialist, Delegate
from cockpit_server.tasks.builder import Assembly, Stage
from cockpit_server.tasks.record import TaskRecord


async def wire_specialists(assembly: Assembly) -> None:
    specialists = Specialists(assembly.tasks, assembly.guard)
    await specialists.load()
    assembly.mount(specialists, handlers, delegating.handlers)
    assembly.check(Stage.ADMITTED, partial(delegating.admit, specialists))
    assembly.guard.harmless(Delegate)  # `admit` has the guard judge the calls that it comes to
    assembly.guard.directs(CancelSpecialist, partial(_cancelled, specialists))
    assembly.run(specialists.running())


def _cancelled(specialists: Specialists, cancel: CancelSpecialist, caller: Caller) -> list[TaskRecord]:
    project = place_of(specialists.tasks, caller, cancel.folder).project
    return [specialists.roster.task(specialists.roster.find(cancel.specialist, project))]
