from cockpit_server.features.search.handlers import handlers
from cockpit_server.features.search.index import Index
from cockpit_server.tasks.builder import ServerBuilder


async def wire_search(builder: ServerBuilder) -> None:
    index = Index(builder.tasks)
    builder.mount(index, handlers)
    builder.run(index.running())
