"""All that stands on tasks. What a feature needs of another, it is given here."""

import asyncio

from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.features.asks.wiring import wire_asks
from cockpit_server.features.autoruns.wiring import wire_autoruns
from cockpit_server.features.crews.wiring import wire_crews
from cockpit_server.features.digest.wiring import wire_digest
from cockpit_server.features.fleets.wiring import wire_fleets
from cockpit_server.features.folder_trust.wiring import wire_folder_trust
from cockpit_server.features.hooks.wiring import wire_hooks
from cockpit_server.features.overview.wiring import wire_overview
from cockpit_server.features.review.wiring import wire_review
from cockpit_server.features.routing.wiring import wire_routing
from cockpit_server.features.rules.wiring import wire_rules
from cockpit_server.features.search.wiring import wire_search
from cockpit_server.features.showing.wiring import wire_showing
from cockpit_server.features.specialists.wiring import wire_specialists
from cockpit_server.features.studio.wiring import wire_studio
from cockpit_server.features.suggestions.wiring import wire_suggestions
from cockpit_server.features.talk.wiring import wire_talk
from cockpit_server.integrations.browser.wiring import wire_browsers
from cockpit_server.integrations.discord.client.wiring import wire_chat
from cockpit_server.integrations.discord.crew_chat.wiring import wire_crew_chat
from cockpit_server.integrations.discord.relay.wiring import wire_relay
from cockpit_server.integrations.panes.wiring import wire_panes
from cockpit_server.integrations.remote.wiring import wire_remote
from cockpit_server.tasks.builder import Activity, Assembly
from cockpit_server.tasks.service import Tasks
from cockpit_server.tasks.wiring import wire_tasks


async def assemble(dispatcher: Dispatcher, tasks: Tasks, stopping: asyncio.Event) -> list[Activity]:
    """Load each feature from the store, and mount its operations."""
    assembly = Assembly(tasks, dispatcher)
    await wire_tasks(assembly)
    asks = await wire_asks(assembly)
    rooms = await wire_talk(assembly)
    overview = await wire_overview(assembly, asks, rooms, stopping)
    review = await wire_review(assembly)
    await wire_rules(assembly)
    await wire_routing(assembly)
    await wire_search(assembly)
    await wire_specialists(assembly)
    await wire_panes(assembly)
    await wire_studio(assembly, overview.show)
    await wire_suggestions(assembly)
    await wire_digest(assembly, asks)

    crews = await wire_crews(assembly, asks)
    chat = await wire_chat(assembly)
    await wire_crew_chat(assembly, crews, chat)
    await wire_autoruns(assembly, crews, overview.autoruns_needing_attention)
    await wire_relay(assembly, asks, chat)
    await wire_showing(assembly, crews, overview.show)
    await wire_remote(assembly)
    await wire_browsers(assembly, crews)
    await wire_fleets(assembly, crews, review)
    await wire_folder_trust(assembly)  # after all that prepares a task's folders, or gives it more
    await wire_hooks(assembly, crews)  # last, so that `app.ready` finds the server ready

    dispatcher.policies += assembly.policies()
    return assembly.activities
