import asyncio

from cockpit_server.features.asks.service import Asks
from cockpit_server.features.overview import inbox, service
from cockpit_server.features.overview.installation import Installation
from cockpit_server.features.overview.service import Overview
from cockpit_server.features.talk.service import Rooms
from cockpit_server.tasks.builder import Assembly, Stage


async def wire_overview(assembly: Assembly, asks: Asks, rooms: Rooms, stopping: asyncio.Event) -> Overview:
    installation = Installation(assembly.tasks.events)
    overview = Overview(assembly.tasks, asks, rooms, stopping, installation)
    assembly.check(Stage.ARRIVED, installation.look)
    assembly.mount(overview, service.handlers, inbox.handlers)
    return overview
