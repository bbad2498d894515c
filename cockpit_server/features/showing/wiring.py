from collections.abc import Callable

from cockpit_server.features.asks.service import Asks
from cockpit_server.features.showing import notices, pages, panels
from cockpit_server.protocol.events import TaskSelected
from cockpit_server.tasks.builder import ServerBuilder


async def wire_showing(builder: ServerBuilder, asks: Asks, show: Callable[[TaskSelected], None]) -> None:
    kept = notices.Notices(builder.tasks)
    await kept.load()
    builder.mount(kept, notices.handlers)
    builder.mount(builder.tasks, pages.handlers)
    builder.mount(panels.Panels(asks, show), panels.handlers)
