"""Keep, try and look back on hooks."""

from typing import Annotated, Generic

from pydantic import Field

from cockpit_server.protocol.hooks import Filters, Hook, HookEvent, HookRun
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Count, Name, PromptText, Query, Result
from cockpit_server.protocol.rights import ForCrew, ForTask, OwnerFrom, Rights

Timeout = Annotated[float, Field(gt=0, le=86_400)]
Debounce = Annotated[float, Field(ge=0, le=86_400)]


class OneHook(Model):
    hook: Hook


class HookList(Model):
    hooks: list[Hook]


class HookRuns(Model):
    runs: list[HookRun]


class HookChange(Change[Result], Generic[Result]):
    hook_id: str


class AddHook(Change[OneHook]):
    op = "hooks.add"
    rights = Rights(task=ForTask.WITH_APPROVAL, runs_commands=True, device=True)

    event: HookEvent
    run: PromptText
    name: Name | None = None
    key: Name | None = None
    filters: Filters = Filters()
    timeout_seconds: Timeout = 60
    debounce_seconds: Debounce = 0
    enabled: bool = True


class UpdateHook(HookChange[OneHook]):
    """What is left out stays as it is."""

    op = "hooks.update"
    rights = Rights(task=ForTask.WITH_APPROVAL, runs_commands=True, device=True)

    event: HookEvent | None = None
    run: PromptText | None = None
    name: Name | None = None
    key: Name | None = None
    filters: Filters = Filters()
    clear_filters: bool = False  # before those given are set
    timeout_seconds: Timeout | None = None
    debounce_seconds: Debounce | None = None
    enabled: bool | None = None


class RemoveHook(HookChange[OneHook]):
    op = "hooks.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)


class TryHook(HookChange[HookRun]):
    """Run it now, even if it is off, and wait. No filter, debounce, queue, depth limit or breaker applies."""

    op = "hooks.test"
    rights = Rights(task=ForTask.WITH_APPROVAL, runs_commands=True, device=True)
    task_id: str | None = None


class ListHooks(Query[HookList]):
    op = "hooks.list"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)


class GetHook(Query[OneHook]):
    op = "hooks.get"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    hook_id: str


class ListHookRuns(Query[HookRuns]):
    """The newest first."""

    op = "hooks.runs"
    rights = Rights(task=ForTask.ALLOWED, crew=ForCrew.ALWAYS, device=True)
    hook_id: str | None = None  # that of a removed hook will do
    limit: Count = 20


class PressHotkey(Change[HookRuns]):
    op = "hooks.press"
    rights = Rights(owner_on_crew_task=OwnerFrom.APP, app_only=True, device=True)
    key: Name
    task_id: str | None = None  # the one on screen
