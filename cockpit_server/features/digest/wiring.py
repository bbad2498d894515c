from cockpit_server.features.asks.service import Asks
from cockpit_server.features.digest.handlers import handlers
from cockpit_server.tasks.builder import Assembly


async def wire_digest(assembly: Assembly, asks: Asks) -> None:
    assembly.mount(asks, handlers)
