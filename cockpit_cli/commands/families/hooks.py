"""`hooks`: run a command when something happens."""

from typing import Annotated, Any

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family, with_default_verb, with_options
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.hooks import Filters, HookEvent
from cockpit_server.protocol.operations import hooks
from cockpit_server.protocol.tasks import WaitingReason

app = Family("Run a command when something happens.", cls=with_default_verb("list"))
HookId = Annotated[str, Argument(metavar="HOOK", help="A hook's id.")]


def _hook_options(
    event: Annotated[
        HookEvent | None, Option(case_sensitive=False, metavar="NAME", help=f"{', '.join(HookEvent)}.")
    ] = None,
    run: Annotated[
        str | None, Option(metavar="SHELL", help="The command. It gets the event on standard input.")
    ] = None,
    run_file: Annotated[str | None, Option(metavar="PATH", help="Keep a copy of this script as the command.")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="Default: the start of the command.")] = None,
    key: Annotated[str | None, Option("--key", metavar="KEY", help="For hotkey: f6 to f24, or as in alt+d.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="End the command after this long (default 60).")
    ] = None,
    debounce: Annotated[
        float | None, Option(metavar="SECONDS", help="Wait for this much quiet, then run once.")
    ] = None,
) -> dict[str, Any]:
    """The fields that were given."""
    fields = {
        "event": event,
        "run": options.optional_text(run, run_file, stdin=False),
        "name": name,
        "key": key,
        "timeout_seconds": timeout,
        "debounce_seconds": debounce,
    }
    return {field: value for field, value in fields.items() if value is not None}


def _filter_options(
    directory: Annotated[
        str | None, Option(metavar="PATH", help="Only in this folder, below it or in its worktrees.")
    ] = None,
    child: Annotated[bool, Option("--child", help="Only for tasks with a parent.")] = False,
    no_child: Annotated[bool, Option("--no-child", help="Only for top-level tasks.")] = False,
    agent_type: Annotated[str | None, Option(metavar="AGENT", help="Only for this agent's tasks.")] = None,
    waiting_reason: Annotated[
        WaitingReason | None, Option(case_sensitive=False, metavar="REASON", help="Such as permission.")
    ] = None,
    caller_task: Annotated[str | None, Option(metavar="TASK|self", help="Only for what this task started.")] = None,
    match_name: Annotated[
        str | None, Option(metavar="TEXT", help="Only if the task's, Autorun's or Fleet's name has it.")
    ] = None,
    status: Annotated[
        str | None, Option("--status", metavar="STATUS", help="Only with this status, such as failed.")
    ] = None,
) -> Filters:
    if child and no_child:
        raise CockpitError(Code.OPTION_CONFLICT, "Give --child or --no-child, not both.")
    return Filters(
        directory=options.optional_path(directory),
        child=child if child or no_child else None,
        agent_type=agent_type,
        waiting_reason=waiting_reason,
        caller_task=caller_task,
        match_name=match_name,
        status=status,
    )


@app.verb("list")
def list_hooks() -> hooks.ListHooks:
    """List the hooks."""
    return hooks.ListHooks()


@app.verb("add")
@with_options(hook=_hook_options, filters=_filter_options)
def add(
    hook: dict[str, Any],
    filters: Filters,
    disabled: Annotated[bool, Option("--disabled", help="Add it turned off.")] = False,
) -> hooks.AddHook:
    """Add a hook. It runs as you, outside any approval mode."""
    if "event" not in hook or "run" not in hook:
        raise CockpitError(Code.OPTION_REQUIRED, "A hook needs --event, and --run or --run-file.")
    return hooks.AddHook(**hook, filters=filters, enabled=not disabled)


@app.verb("update")
@with_options(hook=_hook_options, filters=_filter_options)
def update(
    hook_id: HookId,
    hook: dict[str, Any],
    filters: Filters,
    clear_filters: Annotated[bool, Option("--clear-filters", help="Drop the filters that it has.")] = False,
) -> hooks.UpdateHook:
    """Change what is given, and keep the rest."""
    return hooks.UpdateHook(hook_id=hook_id, **hook, filters=filters, clear_filters=clear_filters)


@app.verb("get")
def get(hook_id: HookId) -> hooks.GetHook:
    """Show a hook."""
    return hooks.GetHook(hook_id=hook_id)


@app.verb("enable")
def enable(hook_id: HookId) -> hooks.UpdateHook:
    """Turn a hook on, also after the breaker has turned it off."""
    return hooks.UpdateHook(hook_id=hook_id, enabled=True)


@app.verb("disable")
def disable(hook_id: HookId) -> hooks.UpdateHook:
    """Turn a hook off, and skip its waiting runs."""
    return hooks.UpdateHook(hook_id=hook_id, enabled=False)


@app.verb("test")
def try_hook(
    hook_id: HookId,
    task: Annotated[str | None, Option("--task", metavar="TASK", help="Put this task in the event.")] = None,
) -> hooks.TryHook:
    """Run a hook now, whatever its filters say, and show how it went."""
    return hooks.TryHook(hook_id=hook_id, task_id=task)


@app.verb("runs")
def runs(
    hook: Annotated[str | None, Option("--hook", metavar="HOOK", help="Only this hook's.")] = None,
    limit: Annotated[int, Option(metavar="N", help="How many.")] = 20,
) -> hooks.ListHookRuns:
    """List runs, the newest first."""
    return hooks.ListHookRuns(hook_id=hook, limit=limit)


@app.verb("remove")
def remove(hook_id: HookId) -> hooks.RemoveHook:
    """Remove a hook. Its runs stay listed."""
    return hooks.RemoveHook(hook_id=hook_id)
