from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.features.search import words
from cockpit_server.features.search.index import Index
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.tracking import Hits, Search

handlers = Handlers[Index]()


@handlers.operation
async def search(index: Index, search: Search, caller: Caller) -> Hits:
    if not (query := words.query(search.text)):
        raise CockpitError(Code.TEXT_REQUIRED, "Search for something with a letter or a digit in it.")
    if search.task_id is not None:
        index.tasks.get(search.task_id)
    return await index.find(query, search)
