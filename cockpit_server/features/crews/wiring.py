from cockpit_server.features.asks.service import Asks
from cockpit_server.features.crews import handlers, managing, permission_checks
from cockpit_server.features.crews.residence import Residence
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.operations.crews import SendToCrew
from cockpit_server.tasks.builder import Assembly, Stage


async def wire_crews(assembly: Assembly, asks: Asks) -> Crews:
    crews, guard = Crews(assembly.tasks, asks), assembly.guard
    residence = Residence(crews, assembly.dispatcher)
    await residence.load()
    permission_checks.declare(crews)
    assembly.mount(residence, handlers.handlers, managing.handlers)
    assembly.check(Stage.JUDGING, residence.policy.check)
    guard.overseer = residence.policy.oversee
    guard.before_asking.append(residence.policy.refuse_wish)
    guard.directs(SendToCrew, lambda send, caller: [crews.roster.task(crews.roster.find(send.crew, caller))])
    assembly.run(residence.running())
    return crews
