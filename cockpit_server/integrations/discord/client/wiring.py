from cockpit_server.integrations.discord.client.logins import Chat
from cockpit_server.tasks.builder import ServerBuilder


async def wire_chat(builder: ServerBuilder) -> Chat:
    chat = Chat(builder.tasks.store, builder.tasks.home)
    await chat.load()
    builder.run(chat.running())
    return chat
