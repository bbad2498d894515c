from cockpit_server.features.routing.router import Router
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_routing(builder: ServerBuilder) -> None:
    router = Router(builder.tasks)
    builder.add_policy(Stage.RESOLVING, router.route)
    builder.run(router.running())
