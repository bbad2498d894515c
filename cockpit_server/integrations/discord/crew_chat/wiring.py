from cockpit_server.features.crews.service import Crews
from cockpit_server.integrations.discord.client.logins import Logins
from cockpit_server.integrations.discord.crew_chat import audience, outbound, permission_checks, setup
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.tasks.builder import ServerBuilder


async def wire_crew_chat(builder: ServerBuilder, crews: Crews, logins: Logins) -> None:
    chats = CrewChats(crews, logins)
    await chats.load()
    permission_checks.register(builder.checks, chats)
    builder.mount(chats, setup.handlers, audience.handlers, outbound.handlers)
    builder.run(chats.running())
