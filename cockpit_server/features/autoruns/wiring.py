from cockpit_server.features.autoruns.book import Book
from cockpit_server.features.autoruns.completing import Completer
from cockpit_server.features.autoruns.handlers import Autoruns, handlers
from cockpit_server.features.autoruns.permission_checks import Trust
from cockpit_server.features.autoruns.running import Runner
from cockpit_server.features.autoruns.timer import Timer
from cockpit_server.features.crews.service import Crews
from cockpit_server.tasks.builder import Assembly


async def wire_autoruns(assembly: Assembly, crews: Crews, needing_attention: set[str]) -> None:
    """It keeps `needing_attention` up to date, for the server's snapshot."""
    book, completer = Book(crews, needing_attention), Completer(crews.tasks, assembly.dispatcher)
    await book.load()
    await completer.load()
    runner = Runner(book, completer)
    assembly.mount(Autoruns(book, runner, Trust(book, assembly.guard)), handlers)
    assembly.run(completer.watching())
    assembly.run(Timer(runner).ticking())
