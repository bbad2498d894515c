from cockpit_server.features.search.handlers import handlers
from cockpit_server.features.search.index import Index
from cockpit_server.tasks.builder import Assembly


async def wire_search(assembly: Assembly) -> None:
    index = Index(assembly.tasks.store, assembly.tasks.registry)
    assembly.mount(index, handlers)
    assembly.run(index.running())
