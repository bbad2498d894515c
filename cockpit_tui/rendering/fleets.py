"""Draw a Fleet Run as a graph. As in `git log --graph`, a lane runs from each node to the nodes that need it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.fleets import NodeKind, NodeStatus, Run, RunNode, RunStatus
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.painter import Painter, styled
from cockpit_tui.rendering.status import Badge, badge_of

MAX_LANES = 10  # further ones share the last
# The key says whether the lane continues below, and whether the line to the node passes on its left and right.
_JOINTS = {
    (True, False, True): "├",
    (True, True, False): "┤",
    (True, True, True): "┼",
    (False, False, True): "╰",
    (False, True, False): "╯",
    (False, True, True): "┴",
}
NODE_BADGES = {
    NodeStatus.PENDING: Badge("○", "pending", "muted"),
    NodeStatus.RUNNING: Badge("●", "running", "working"),
    NodeStatus.AWAITING_APPROVAL: Badge("?", "asks you", "urgent"),
    NodeStatus.COMPLETED: Badge("✓", "completed", "good"),
    NodeStatus.PASSED: Badge("✓", "passed", "good"),
    NodeStatus.FAILED: Badge("✗", "failed", "bad"),
    NodeStatus.INTERRUPTED: Badge("◌", "interrupted", "waiting"),
    NodeStatus.STOPPED: Badge("■", "stopped", "muted"),
    NodeStatus.SKIPPED: Badge("·", "skipped", "muted"),
    NodeStatus.EXCLUDED: Badge("·", "excluded", "muted"),
}
RUN_BADGES = {
    RunStatus.RUNNING: NODE_BADGES[NodeStatus.RUNNING],
    RunStatus.PAUSED: Badge("◌", "paused", "waiting"),
    RunStatus.COMPLETED: NODE_BADGES[NodeStatus.COMPLETED],
    RunStatus.FAILED: NODE_BADGES[NodeStatus.FAILED],
    RunStatus.STOPPED: NODE_BADGES[NodeStatus.STOPPED],
}
_KINDS = {NodeKind.COMMAND: "command", NodeKind.HUMAN: "your approval", NodeKind.MESSAGE: "message"}
_NAME_CHARACTERS = 32


class Lanes(NamedTuple):
    left: str  # the part to the left of the node's mark
    right: str
    below: str  # the line under it


def lay_out(needs: Mapping[str, Sequence[str]]) -> dict[str, Lanes]:
    """`needs` must list each node after all the nodes that it needs. The resulting lines all have the same width."""
    rows = dict(zip(needs, _rows(needs), strict=True))
    width = max((len(row.left) + 1 + len(row.right) for row in rows.values()), default=0)
    return {
        name: Lanes(left, right.ljust(width - len(left) - 1), below.ljust(width)[:width])
        for name, (left, right, below) in rows.items()
    }


def _rows(needs: Mapping[str, Sequence[str]]) -> Iterator[Lanes]:
    last_user = {need: name for name, needed in needs.items() for need in needed}
    lanes: list[set[str]] = []  # for each lane, the nodes whose edges it carries
    for name, needed in needs.items():
        above = [bool(lane) for lane in lanes]
        joined = [index for index, lane in enumerate(lanes) if not lane.isdisjoint(needed)]
        for index in joined:
            lanes[index] -= {need for need in needed if last_user[need] == name}
        free = [index for index in (*joined, *range(len(lanes))) if not lanes[index]]
        own = free[0] if free else min(len(lanes), MAX_LANES - 1)
        if own == len(lanes):
            lanes.append(set())
            above.append(False)
        first, last = min(own, *joined, own), max(own, *joined, own)
        line = ""
        for index, lane in enumerate(lanes):
            if index in joined and index != own:
                line += _JOINTS[bool(lane), index > first, index < last]
            else:
                line += "│" if above[index] else "─" if first < index < last else " "
            line += "─" if first <= index < last else " "
        if name in last_user:
            lanes[own].add(name)
        yield Lanes(line[: own * 2], line[own * 2 + 1 :], "".join("│ " if lane else "  " for lane in lanes))


@dataclass(frozen=True)
class Row:
    node: RunNode
    lanes: Lanes
    name: str

    def paint(self, painter: Painter, width: int, task: Task | None, age: str, has_cursor: bool) -> list[Strip]:
        """Draw two lines: the node, and under it its error or its current tool."""
        node, (left, right, below) = self.node, self.lanes
        is_at_work = task is not None and node.status is NodeStatus.RUNNING
        badge = NODE_BADGES[node.status]
        if task and is_at_work and (task.phase is not Phase.WORKING and badge_of(task).style in ("urgent", "waiting")):
            badge = badge_of(task)
        is_idle = node.status in (NodeStatus.PENDING, NodeStatus.SKIPPED, NodeStatus.EXCLUDED)
        name = styled(
            *(("▸ " if has_cursor else "  ", "accent"), (left, "muted"), (badge.glyph, badge.style), (right, "muted")),
            (self.name, "muted" if is_idle else "strong"),
        )
        state = styled((badge.word, badge.style), (f" {age:>3}", "muted"))
        if name.cell_len + cell_len(kind := f"  {_kind(node)}") + state.cell_len < width:
            name += styled((kind, "muted"))
        line = painter.line(name, width, state)
        note = node.error or (task.progress.current_tool if task and is_at_work else None) or ""
        style = badge.style if node.error else "muted"
        second = painter.line(styled((f"  {below}", "muted"), (one_line(note, width), style)), width)
        return [painter.fill(line, width, "selected") if has_cursor else line, second]


def rows_of(run: Run) -> list[Row]:
    children: dict[str | None, list[RunNode]] = defaultdict(list)
    for node in run.nodes:
        children[node.parent].append(node)
    return list(_level(children, None, ""))


def heading(run: Run) -> tuple[Text, Text]:
    badge = RUN_BADGES[run.status]
    progress = f" · {run.finished_node_count} of {run.node_count} nodes"
    return styled((f"{badge.glyph} {badge.word}", badge.style), (progress, "muted")), styled(
        (run.reason or "", "muted")
    )


def _level(children: dict[str | None, list[RunNode]], parent: RunNode | None, margin: str) -> Iterator[Row]:
    nodes = children[parent.id if parent else None]
    laid_out = lay_out({node.id: node.needs for node in nodes})
    for node in nodes:
        left, right, below = laid_out[node.id]
        is_item = parent is not None and parent.type is NodeKind.FOREACH
        item = node.item if isinstance(node.item, str) else json.dumps(node.item, ensure_ascii=False)
        name = one_line(item if is_item else node.title or node.id.rpartition(".")[2], _NAME_CHARACTERS)
        yield Row(node, Lanes(margin + left, right, margin + below), name)
        if node.id in children:
            yield from _level(children, node, margin + below)


def _kind(node: RunNode) -> str:
    if node.type is NodeKind.LOOP:
        return f"loop {node.iteration} of {node.max_iterations}" if node.iteration else "loop"
    if node.type is NodeKind.FOREACH:
        return "for each"
    runtime = [node.runtime.agent_type, node.runtime.model] if node.runtime else [_KINDS.get(node.type)]
    return " · ".join(filter(None, [*runtime, f"attempt {node.attempt}" if node.attempt > 1 else None]))
