from cockpit_server.features.folder_trust.handlers import handlers
from cockpit_server.features.folder_trust.service import FolderTrust
from cockpit_server.tasks.builder import ServerBuilder


async def wire_folder_trust(builder: ServerBuilder) -> None:
    builder.mount(FolderTrust(builder.tasks), handlers)
