"""Autoruns, hooks and Fleets with their runs, for a person at a terminal."""

import json
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import facts_line, headline, long_time, table, table_or
from cockpit_server.protocol.autoruns import Autorun
from cockpit_server.protocol.autoruns import RunStatus as AutorunStatus
from cockpit_server.protocol.fleets import RunNode, RunSummary
from cockpit_server.protocol.hooks import Hook, HookRun
from cockpit_server.protocol.hooks import RunStatus as HookStatus
from cockpit_server.protocol.operations.autoruns import AutorunList, RunList
from cockpit_server.protocol.operations.fleets import (
    FleetList,
    NodeOutput,
    RunDetail,
    RunLog,
    Runs,
    RunState,
    ValidFleet,
)
from cockpit_server.protocol.operations.hooks import HookList, HookRuns, OneHook
from cockpit_server.protocol.text import one_line, plain, visible

_AUTORUN_COLORS = {AutorunStatus.CREATED: "green", AutorunStatus.DELIVERED: "green", AutorunStatus.FAILED: "red"}


def _autoruns(listed: AutorunList) -> RenderableType:
    rows = [
        (it.id, it.name, it.in_words(), _next_run(it), _autorun_status(it.last_run_status)) for it in listed.autoruns
    ]
    if not rows:
        return Text("No Autoruns. See `cockpit help autorun`.", "dim")
    return table(("Autorun", "Name", "Schedule", "Next run", "Last run"), rows)


def _autorun_runs(listed: RunList) -> RenderableType:
    rows = [(long_time(run.at), _autorun_status(run.status), run.detail or run.task_id or "") for run in listed.runs]
    return table_or("It has not run yet.", ("Time", "Result", "Task or cause"), rows)


def _next_run(autorun: Autorun) -> Text:
    if autorun.next_run_at:
        return Text(long_time(autorun.next_run_at))
    return Text(f"off: {autorun.attention_reason}", "yellow") if autorun.attention_reason else Text("off", "dim")


def _autorun_status(status: AutorunStatus | None) -> Text:
    return Text(status, _AUTORUN_COLORS.get(status, "yellow")) if status else Text()


_HOOK_COLORS = {HookStatus.SUCCEEDED: "green", HookStatus.FAILED: "red", HookStatus.TIMED_OUT: "red"}


def _hooks(listed: HookList) -> RenderableType:
    rows = [(hook.id, _hook_state(hook), _trigger(hook), hook.name) for hook in listed.hooks]
    return table_or("No hooks. See `cockpit help hooks`.", ("Hook", "State", "When", "Name"), rows)


def _hook(one: OneHook) -> RenderableType:
    hook = one.hook
    title = headline(hook.id, _hook_state(hook), hook.name)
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
    return table_or("No runs.", ("Fired", "Hook", "Event", "Outcome", "Output"), rows)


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


_FLEET_STATES = {
    "pending": ("·", "dim"),
    "running": ("●", "green"),
    "awaiting_approval": ("?", "yellow"),
    "completed": ("✓", "green"),
    "passed": ("✓", "green"),
    "failed": ("✗", "red"),
    "paused": ("◌", "yellow"),
    "interrupted": ("◌", "yellow"),
    "stopped": ("■", "dim"),
}


def _fleet_state(status: str) -> Text:
    glyph, style = _FLEET_STATES.get(status, ("-", "dim"))
    return Text(f"{glyph} {status.replace('_', ' ')}", style)


def _fleets(listed: FleetList) -> RenderableType:
    rows = [
        (info.name, info.scope, Text(plain(info.error), "red") if info.error else one_line(info.description, 200))
        for info in listed.fleets
    ]
    return table(("Fleet", "From", "Description"), rows)


def _fleet_runs(listed: Runs) -> RenderableType:
    rows = [(r.run_id, _fleet_state(r.status), f"{r.finished_node_count}/{r.node_count}", r.title) for r in listed.runs]
    return table(("Run", "State", "Nodes", "Title"), rows) if rows else Text("No Runs. See `cockpit fleet list`.")


def _fleet_summary(run: RunSummary) -> RenderableType:
    title = headline(run.run_id, _fleet_state(run.status), run.title)
    return Group(title, facts_line(run.task_id, run.branch, run.reason))


def _fleet_run(found: RunState) -> RenderableType:
    definition = [Text(), Text(plain(found.definition))] if isinstance(found, RunDetail) else []
    return Group(_fleet_summary(found.run), "", _nodes(found.run.nodes), *definition)


def _valid_fleet(found: ValidFleet) -> RenderableType:
    return Group(Text(plain(f"{found.path} is valid.")), "", _nodes(found.nodes))


def _nodes(nodes: Sequence[RunNode]) -> RenderableType:
    rows = []
    for node in nodes:
        runtime = [node.runtime.agent_type, node.runtime.model, node.runtime.approval_mode] if node.runtime else []
        kind = " ".join(filter(None, runtime)) or node.type
        rows.append((node.id, _fleet_state(node.status), kind, node.error or node.task_id or ", ".join(node.needs)))
    return table(("Node", "State", "Kind", "Needs, task or error"), rows)


def _fleet_log(log: RunLog) -> RenderableType:
    return table((), [(f"{entry.at.astimezone():%H:%M:%S}", entry.node or "", entry.text) for entry in log.entries])


def _node_output(found: NodeOutput) -> RenderableType:
    output = [] if found.output is None else [Text(plain(json.dumps(found.output, ensure_ascii=False)), "dim")]
    return Group(Text(plain(found.report.rstrip())), *output)


ALL = (
    _autoruns,
    _autorun_runs,
    _hooks,
    _hook,
    _hook_runs,
    _hook_run,
    _fleets,
    _fleet_runs,
    _fleet_summary,
    _fleet_run,
    _valid_fleet,
    _fleet_log,
    _node_output,
)
