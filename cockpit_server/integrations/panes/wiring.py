from cockpit_server.integrations.panes.service import Panes, handlers
from cockpit_server.tasks.builder import ServerBuilder


async def wire_panes(builder: ServerBuilder) -> None:
    builder.mount(Panes(builder.tasks), handlers)
