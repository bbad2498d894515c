from cockpit_server.features.folder_trust.handlers import handlers
from cockpit_server.features.folder_trust.service import FolderTrust
from cockpit_server.tasks.builder import Assembly


async def wire_folder_trust(assembly: Assembly) -> None:
    assembly.mount(FolderTrust(assembly.tasks), handlers)
