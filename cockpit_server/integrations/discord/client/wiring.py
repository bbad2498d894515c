from cockpit_server.integrations.discord.client.logins import Logins
from cockpit_server.tasks.builder import ServerBuilder


async def wire_discord_logins(builder: ServerBuilder) -> Logins:
    logins = Logins(builder.tasks.store, builder.tasks.home)
    await logins.load()
    builder.run(logins.running())
    return logins
