"""The operations on hooks."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.asks import Asks
from cockpit_server.features.hooks import triggers
from cockpit_server.features.hooks.service import Hooks
from cockpit_server.features.hooks.triggers import Trigger
from cockpit_server.features.hooks.watcher import Watcher
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.hooks import HOTKEY, Filters, Hook, HookEvent, HookRun
from cockpit_server.protocol.operations import hooks as operations
from cockpit_server.protocol.operations.hooks import AddHook, HookList, HookRuns, OneHook, UpdateHook
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.permission_checks import PlannedCommand

handlers = Handlers[Watcher]()
_NAME_WIDTH = 50


@handlers.operation
async def add_hook(watcher: Watcher, add: AddHook, caller: Caller) -> OneHook:
    await watcher.before_hooks_change()
    tasks = watcher.hooks.tasks
    if len(watcher.hooks.by_id) >= limits.HOOKS:
        raise CockpitError(Code.HOOK_LIMIT_REACHED, f"There are {limits.HOOKS} hooks already. Remove one first.")
    fields: dict[str, Any] = dict(add) | {"name": add.name or one_line(add.run, _NAME_WIDTH)}
    fields["filters"] = _resolved(tasks, add.filters, caller)
    return _saved(watcher, Hook(id=keyed_id("hook", None, None), created_at=tasks.now(), **fields))


@handlers.operation
async def update_hook(watcher: Watcher, update: UpdateHook, caller: Caller) -> OneHook:
    await watcher.before_hooks_change()
    hook = watcher.hooks.get(update.hook_id)
    changes = update.model_dump(by_alias=False, exclude_none=True, exclude={"hook_id", "filters", "clear_filters"})
    given = _resolved(watcher.hooks.tasks, update.filters, caller).model_dump(by_alias=False, exclude_none=True)
    if not (changes or given or update.clear_filters):
        raise CockpitError(Code.OPTION_REQUIRED, "Name something to change.")
    changes["filters"] = (Filters() if update.clear_filters else hook.filters).model_copy(update=given)
    if update.enabled is not None:
        changes["disabled_reason"] = None
    if update.event not in (None, HookEvent.HOTKEY):
        changes["key"] = update.key
    return _saved(watcher, hook.model_copy(update=changes))


@handlers.operation
async def remove_hook(watcher: Watcher, remove: operations.RemoveHook, caller: Caller) -> OneHook:
    hook = watcher.hooks.get(remove.hook_id)
    watcher.hooks.remove(hook)
    return OneHook(hook=hook)


@handlers.operation
async def list_hooks(watcher: Watcher, _: operations.ListHooks, caller: Caller) -> HookList:
    return HookList(hooks=[_view(watcher.hooks.tasks, hook) for hook in watcher.hooks.by_id.values()])


@handlers.operation
async def get_hook(watcher: Watcher, get: operations.GetHook, caller: Caller) -> OneHook:
    return OneHook(hook=_view(watcher.hooks.tasks, watcher.hooks.get(get.hook_id)))


@handlers.operation
async def try_hook(watcher: Watcher, test: operations.TryHook, caller: Caller) -> HookRun:
    hook = watcher.hooks.get(test.hook_id)
    return await watcher.hooks.run_now(
        hook, _manual_trigger(watcher.hooks.tasks, hook.event, test.task_id), is_test=True
    )


@handlers.operation
async def list_runs(watcher: Watcher, wanted: operations.ListHookRuns, caller: Caller) -> HookRuns:
    await watcher.catch_up()
    history = watcher.hooks.history
    if wanted.hook_id is not None and not await history.newest(wanted.hook_id, 1):
        watcher.hooks.get(wanted.hook_id)
    return HookRuns(runs=await history.newest(wanted.hook_id, wanted.limit))


@handlers.operation
async def press_hotkey(watcher: Watcher, press: operations.PressHotkey, caller: Caller) -> HookRuns:
    runs = watcher.hooks.fire(_manual_trigger(watcher.hooks.tasks, HookEvent.HOTKEY, press.task_id), press.key)
    return HookRuns(runs=[run.model_copy() for run in runs])


def _manual_trigger(tasks: Tasks, event: HookEvent, task_id: str | None) -> Trigger:
    task = None if task_id is None else tasks.view(tasks.get(task_id))
    return Trigger(event=event, at=tasks.now(), task=task)


def _resolved(tasks: Tasks, given: Filters, caller: Caller) -> Filters:
    resolved = given.model_copy()
    if given.directory:
        resolved.directory = os.path.realpath(given.directory)
    if given.agent_type:
        resolved.agent_type = tasks.settings.agent(given.agent_type).name
    if named := given.caller_task:
        resolved.caller_task = caller.acting_task(None) if named == "self" else tasks.get(named).id
    if given.status:
        resolved.status = given.status.lower()
    return resolved


def _saved(watcher: Watcher, hook: Hook) -> OneHook:
    hook.run = re.sub(r"\r\n?", "\n", hook.run).lstrip()
    hook.key = hook.key and hook.key.lower()
    if not hook.run or "\0" in hook.run:
        raise CockpitError(Code.HOOK_INVALID, "A hook's command cannot be blank or hold a NUL byte.")
    if hook.event is HookEvent.HOTKEY and not HOTKEY.fullmatch(hook.key or ""):
        raise CockpitError(Code.HOOK_INVALID, "A hotkey needs a --key: f6 to f24, or alt with a letter or a digit.")
    if hook.event is not HookEvent.HOTKEY and hook.key:
        raise CockpitError(Code.HOOK_INVALID, "Only the event `hotkey` takes a key.")
    if hook.event is HookEvent.APP_QUIT and hook.debounce_seconds:
        raise CockpitError(Code.HOOK_INVALID, "app.quit cannot wait for a debounce.")
    triggers.check_filters(hook.filters, hook.event)
    watcher.hooks.save(hook)
    return OneHook(hook=_view(watcher.hooks.tasks, hook))


def _view(tasks: Tasks, hook: Hook) -> Hook:
    if hook.key is None:
        return hook
    rebound = (str(keys).lower() for name, keys in tasks.settings.read_last_good().items() if name.startswith("keys."))
    is_free = all(hook.key not in keys.split() for keys in rebound)
    return hook.model_copy(update={"registered": hook.enabled and is_free})


async def wire_hooks(builder: ServerBuilder, asks: Asks) -> None:
    watcher = Watcher(Hooks(builder.tasks), asks)
    await watcher.hooks.load()
    await watcher.load()
    builder.mount(watcher, handlers)
    builder.add_policy(Stage.ADMITTED, watcher.record_depth)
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
