from collections.abc import Callable

from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Need
from cockpit_server.features.showing import notices, pages, panels
from cockpit_server.protocol.events import TaskSelected
from cockpit_server.protocol.operations.showing import CloseNotice, ShowNotice, ShowPage, ShowPanel
from cockpit_server.tasks.builder import Assembly


async def wire_showing(assembly: Assembly, crews: Crews, show: Callable[[TaskSelected], None]) -> None:
    """Showing sets no agent to work. Choosing an action does, and only the owner can."""
    kept = notices.Notices(crews.tasks)
    await kept.load()
    assembly.mount(kept, notices.handlers)
    assembly.mount(crews.tasks, pages.handlers)
    assembly.mount(panels.Panels(crews.asks, show), panels.handlers)
    assembly.guard.harmless(ShowNotice, CloseNotice, ShowPage, ShowPanel)
    crews.table.on_own_task(Need.ANY_TURN, ShowNotice, ShowPage, ShowPanel)
    crews.table.for_owner(ShowPanel)
