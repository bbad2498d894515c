from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from cockpit_server.core.dispatch.background import Background
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.asks.service import Asks
from cockpit_server.features.hooks.handlers import handlers
from cockpit_server.features.hooks.service import Hooks
from cockpit_server.features.hooks.watching import Watcher
from cockpit_server.protocol.operations import hooks as operations
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.permission_checks import PlannedCommand


async def wire_hooks(builder: ServerBuilder, asks: Asks) -> None:
    watcher = Watcher(Hooks(builder.tasks), asks)
    await watcher.hooks.load()
    await watcher.load()
    builder.mount(watcher, handlers)
    builder.add_policy(Stage.ADMITTED, watcher.note_cause)
    for change in (operations.AddHook, operations.UpdateHook, operations.TryHook):
        builder.checks.commands[change] = partial(_planned_commands, watcher.hooks)
    builder.run(_running(watcher))


def _planned_commands(
    hooks: Hooks, change: operations.AddHook | operations.UpdateHook | operations.TryHook, caller: Caller
) -> list[PlannedCommand]:
    if isinstance(change, operations.AddHook):
        command = change.run
    elif isinstance(change, operations.TryHook):
        command = hooks.get(change.hook_id).run
    elif change.enabled is False and change.run is None:
        return []
    else:
        command = change.run or hooks.get(change.hook_id).run
    return [PlannedCommand(str(Path.home()), command)]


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
