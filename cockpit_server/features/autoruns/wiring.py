from cockpit_server.features.autoruns.handlers import Autoruns, handlers
from cockpit_server.features.autoruns.permission_checks import AutorunChecks
from cockpit_server.features.autoruns.runner import Runner, Scheduler, TaskCompleter
from cockpit_server.features.autoruns.store import AutorunStore
from cockpit_server.features.crews.service import Crews
from cockpit_server.tasks.builder import ServerBuilder


async def wire_autoruns(builder: ServerBuilder, crews: Crews, needing_attention: set[str]) -> None:
    """The ids in `needing_attention` are kept up to date, for the server's snapshot."""
    store, completer = AutorunStore(crews, needing_attention), TaskCompleter(crews.tasks, builder.dispatcher)
    await store.load()
    await completer.load()
    runner, checks = Runner(store, completer), AutorunChecks(store)
    checks.register(builder.checks)
    builder.mount(Autoruns(store, runner, checks), handlers)
    builder.run(completer.running())
    builder.run(Scheduler(runner).running())
