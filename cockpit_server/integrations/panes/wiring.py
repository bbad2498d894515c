from cockpit_server.integrations.panes.service import Panes, handlers
from cockpit_server.protocol.operations.panes import OpenPane
from cockpit_server.tasks.builder import Assembly


async def wire_panes(assembly: Assembly) -> None:
    """A task chooses neither what a pane runs nor where, and cannot type into it."""
    assembly.mount(Panes(assembly.tasks), handlers)
    assembly.guard.harmless(OpenPane)
