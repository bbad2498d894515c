from cockpit_server.features.routing.router import Router
from cockpit_server.tasks.builder import Assembly, Stage


async def wire_routing(assembly: Assembly) -> None:
    router = Router(assembly.tasks)
    assembly.check(Stage.SETTLING, router.route)
    assembly.run(router.running())
