from cockpit_server.features.asks import Asks
from cockpit_server.features.crews import handlers, managing, permission_checks
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.supervisor import CrewSupervisor
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_crews(builder: ServerBuilder, asks: Asks) -> CrewSupervisor:
    supervisor = CrewSupervisor(Crews(builder.tasks, asks), builder.dispatcher)
    await supervisor.load()
    builder.mount(supervisor, handlers.handlers, managing.handlers)
    permission_checks.register(builder.checks, supervisor.crews)
    builder.add_policy(Stage.JUDGING, supervisor.expect_end_of_child)
    builder.add_policy(Stage.ADMITTED, supervisor.sync_crew_with_task)
    builder.run(supervisor.running())
    return supervisor
