from cockpit_server.features.asks.service import Asks
from cockpit_server.features.crews import handlers, managing, permission_checks
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.supervisor import Residence
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_crews(builder: ServerBuilder, asks: Asks) -> Residence:
    residence = Residence(Crews(builder.tasks, asks), builder.dispatcher)
    await residence.load()
    builder.mount(residence, handlers.handlers, managing.handlers)
    permission_checks.register(builder.checks, residence.crews)
    builder.add_policy(Stage.JUDGING, residence.note_ending_of_child)
    builder.add_policy(Stage.ADMITTED, residence.keep_session_in_step)
    builder.run(residence.running())
    return residence
