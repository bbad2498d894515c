from cockpit_server.features.autoruns.handlers import Autoruns, handlers
from cockpit_server.features.autoruns.permission_checks import AutorunChecks
from cockpit_server.features.autoruns.runner import Completer, Runner, Timer
from cockpit_server.features.autoruns.store import Book
from cockpit_server.features.crews.service import Crews
from cockpit_server.tasks.builder import ServerBuilder


async def wire_autoruns(builder: ServerBuilder, crews: Crews, needing_attention: set[str]) -> None:
    """It keeps `needing_attention` up to date, for the server's snapshot."""
    book, completer = Book(crews, needing_attention), Completer(crews.tasks, builder.dispatcher)
    await book.load()
    await completer.load()
    runner, trust = Runner(book, completer), AutorunChecks(book)
    trust.register(builder.checks)
    builder.mount(Autoruns(book, runner, trust), handlers)
    builder.run(completer.watching())
    builder.run(Timer(runner).ticking())
