"""Fleets and Runs, for a person at a terminal."""

import json
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.fleets import RunNode, RunSummary
from cockpit_server.protocol.operations.fleets import (
    FleetList,
    NodeOutput,
    RunDetail,
    RunLog,
    Runs,
    RunState,
    ValidFleet,
)
from cockpit_server.protocol.text import one_line, plain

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
    title = Text.assemble((run.run_id, "bold"), "  ", _fleet_state(run.status), "  ", plain(run.title))
    return Group(title, Text(plain(" · ".join(filter(None, [run.task_id, run.branch, run.reason]))), "dim"))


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


ALL = (_fleets, _fleet_runs, _fleet_summary, _fleet_run, _valid_fleet, _fleet_log, _node_output)
