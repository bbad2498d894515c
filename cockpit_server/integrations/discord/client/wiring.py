from cockpit_server.integrations.discord.client.service import Chat
from cockpit_server.tasks.builder import Assembly


async def wire_chat(assembly: Assembly) -> Chat:
    chat = Chat(assembly.tasks.store, assembly.tasks.home)
    await chat.load()
    assembly.run(chat.running())
    return chat
