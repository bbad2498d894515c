from cockpit_server.features.asks.service import Asks
from cockpit_server.features.digest.handlers import handlers
from cockpit_server.tasks.builder import ServerBuilder


async def wire_digest(builder: ServerBuilder, asks: Asks) -> None:
    builder.mount(asks, handlers)
