from functools import partial

from cockpit_server.features.asks import Asks
from cockpit_server.integrations.discord.client.logins import Logins
from cockpit_server.integrations.discord.relay import interactions
from cockpit_server.integrations.discord.relay.service import Relay, handlers
from cockpit_server.tasks.builder import ServerBuilder


async def wire_relay(builder: ServerBuilder, asks: Asks, logins: Logins) -> None:
    relay = Relay(asks, logins)
    await relay.posts.load()
    relay.gateway.on_interaction = partial(interactions.on_interaction, relay, builder.dispatcher)
    builder.mount(relay, handlers)
    builder.services["the Discord relay"] = lambda: relay.posts.route is not None
    builder.run(relay.running())
