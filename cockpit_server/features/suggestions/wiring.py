from cockpit_server.features.suggestions.handlers import Suggestions, handlers
from cockpit_server.tasks.builder import Assembly


async def wire_suggestions(assembly: Assembly) -> None:
    tasks = assembly.tasks
    assembly.mount(Suggestions(tasks.store, tasks.spawner, tasks.now), handlers)
