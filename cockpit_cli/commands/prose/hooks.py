"""Hooks and their runs, for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.hooks import Hook, HookRun
from cockpit_server.protocol.hooks import RunStatus as HookStatus
from cockpit_server.protocol.operations.hooks import HookList, HookRuns, OneHook
from cockpit_server.protocol.text import one_line, plain, visible

_HOOK_COLORS = {HookStatus.SUCCEEDED: "green", HookStatus.FAILED: "red", HookStatus.TIMED_OUT: "red"}


def _hooks(listed: HookList) -> RenderableType:
    rows = [(hook.id, _hook_state(hook), _trigger(hook), hook.name) for hook in listed.hooks]
    return (
        table(("Hook", "State", "When", "Name"), rows) if rows else Text("No hooks. See `cockpit help hooks`.", "dim")
    )


def _hook(one: OneHook) -> RenderableType:
    hook = one.hook
    title = Text.assemble((hook.id, "bold"), "  ", _hook_state(hook), "  ", plain(hook.name))
    return Group(title, Text(plain(_trigger(hook)), "dim"), Text(visible(hook.run.rstrip().expandtabs(4)), "cyan"))


def _hook_runs(listed: HookRuns) -> RenderableType:
    rows = [
        (
            f"{run.fired_at.astimezone():%m-%d %H:%M:%S}",
            run.hook_name,
            run.event,
            _hook_outcome(run),
            _last_output_line(run),
        )
        for run in listed.runs
    ]
    return table(("Fired", "Hook", "Event", "Outcome", "Output"), rows) if rows else Text("No runs.", "dim")


def _hook_run(run: HookRun) -> RenderableType:
    said = plain(run.reason or run.output).rstrip()
    return Group(*([Text(said)] if said else []), Text.assemble(_hook_outcome(run), (f"  {run.duration_ms} ms", "dim")))


def _hook_state(hook: Hook) -> Text:
    if hook.disabled_reason:
        return Text(f"off: {hook.disabled_reason}", "red")
    return Text("on", "green") if hook.enabled else Text("off", "dim")


def _trigger(hook: Hook) -> str:
    filters = [f"{name}={value}" for name, value in hook.filters.model_dump(exclude_none=True).items()]
    return " ".join(filter(None, [hook.event, hook.key, *filters]))


def _hook_outcome(run: HookRun) -> Text:
    status = f"exit {run.exit_code}" if run.exit_code else run.status.replace("_", " ")
    return Text(status, _HOOK_COLORS.get(run.status, "yellow"))


def _last_output_line(run: HookRun) -> str:
    return one_line(run.reason or run.output.rstrip().rpartition("\n")[2], 80)


ALL = (_hooks, _hook, _hook_runs, _hook_run)
