from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Need
from cockpit_server.features.hooks.handlers import handlers
from cockpit_server.features.hooks.service import Hooks
from cockpit_server.features.hooks.watching import Watcher
from cockpit_server.protocol.operations import hooks as operations
from cockpit_server.tasks.builder import Assembly, Stage
from cockpit_server.tasks.errands import Errand


async def wire_hooks(assembly: Assembly, crews: Crews) -> None:
    """The guard knows no change of hooks. So a confined task's waits for the owner, and a Crew's is refused."""
    watcher = Watcher(Hooks(crews.tasks), crews.asks)
    await watcher.hooks.load()
    await watcher.load()
    assembly.mount(watcher, handlers)
    assembly.check(Stage.ADMITTED, watcher.note_cause)
    for change in (operations.AddHook, operations.UpdateHook, operations.TryHook):
        assembly.guard.runs(change, partial(_errands, watcher.hooks))
    crews.table.needs(Need.NOTHING, operations.ListHooks, operations.GetHook, operations.ListHookRuns)
    crews.table.in_app(operations.PressHotkey)
    assembly.run(_running(watcher))


def _errands(
    hooks: Hooks, change: operations.AddHook | operations.UpdateHook | operations.TryHook, caller: Caller
) -> list[Errand]:
    if isinstance(change, operations.AddHook):
        command = change.run
    elif isinstance(change, operations.TryHook):
        command = hooks.get(change.hook_id).run
    elif change.enabled is False and change.run is None:
        return []
    else:
        command = change.run or hooks.get(change.hook_id).run
    return [Errand(str(Path.home()), command)]


@asynccontextmanager
async def _running(watcher: Watcher) -> AsyncIterator[None]:
    following = Background()
    following.start(watcher.follow())
    watcher.hooks.open()
    try:
        yield
    finally:
        await following.cancel()
        await watcher.hooks.close()
