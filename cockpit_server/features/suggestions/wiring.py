from cockpit_server.features.suggestions.handlers import Suggestions, handlers
from cockpit_server.tasks.builder import ServerBuilder


async def wire_suggestions(builder: ServerBuilder) -> None:
    tasks = builder.tasks
    builder.mount(Suggestions(tasks.store, tasks.spawner, tasks.now), handlers)
