import asyncio

from cockpit_server.features.asks.service import Asks
from cockpit_server.features.overview import inbox, service
from cockpit_server.features.overview.installation import Installation
from cockpit_server.features.overview.service import Overview
from cockpit_server.features.talk.service import Rooms
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_overview(builder: ServerBuilder, asks: Asks, rooms: Rooms, stopping: asyncio.Event) -> Overview:
    installation = Installation(builder.tasks.events)
    overview = Overview(builder.tasks, asks, rooms, stopping, installation)
    builder.add_policy(Stage.ARRIVED, installation.look)
    builder.mount(overview, service.handlers, inbox.handlers)
    return overview
