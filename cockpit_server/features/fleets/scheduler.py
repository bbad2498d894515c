"""Decides what happens next in a Run. It reads only stored state, so it decides the same after a restart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cockpit_server.features.fleets import values
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.features.fleets.language.grammar import WorkNode
from cockpit_server.features.fleets.language.plan import ON_EXHAUSTED, UNTIL
from cockpit_server.features.fleets.record import (
    CONTAINERS,
    FINAL,
    NEEDS_SLOT,
    SUCCEEDED,
    FailureReason,
    NodeOutcome,
    NodeState,
    OpenRun,
)
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, RunStatus

_SKIPPED = NodeOutcome(NodeStatus.SKIPPED)


@dataclass(frozen=True)
class Start:
    state: NodeState


@dataclass(frozen=True)
class Finish:
    state: NodeState
    outcome: NodeOutcome


@dataclass(frozen=True)
class Expand:
    state: NodeState
    items: list[Any]


@dataclass(frozen=True)
class Iterate:
    state: NodeState


Action = Start | Finish | Expand | Iterate


def next_actions(run: OpenRun) -> Iterator[Action]:
    """The caller must apply each action before it takes the next. They end when nothing more can be done now."""
    slots, may_have_more = run.max_parallel, True
    while may_have_more:
        may_have_more = False
        for state in list(run.unfinished.values()):
            is_full = len(run.working) >= slots
            if state.status is NodeStatus.PENDING:
                action = None if is_full and state.kind in NEEDS_SLOT else _first_action(run, state)
            else:
                action = _next_in_container(run, state) if state.kind in CONTAINERS else None
            if action and not (is_full and isinstance(action, Start) and action.state.kind in NEEDS_SLOT):
                may_have_more |= not isinstance(action, Start)
                yield action


def status_when_idle(run: OpenRun) -> tuple[RunStatus, str | None]:
    """The status, and its reason, of a Run that has no action left and no working node."""
    if resumable := [state.id for state in run.unfinished.values() if state.attempt.ended_at]:
        return RunStatus.PAUSED, f"{_short_list(resumable)} must be resumed."
    failed = [state.id for state in run.nodes.values() if state.status is NodeStatus.FAILED and "." not in state.id]
    return (RunStatus.FAILED, f"{_short_list(failed)} failed.") if failed else (RunStatus.COMPLETED, None)


def _first_action(run: OpenRun, state: NodeState) -> Action | None:
    if state.is_item:
        return Start(state)
    step = run.step(state)
    if step.loop:
        if (loop_status := run.nodes[step.loop.id].status) in FINAL:
            return Finish(state, _SKIPPED)
        if loop_status is NodeStatus.PENDING or step.name in step.loop.after_body:
            return None
    for need in step.waits_for:
        if need in run.unfinished:
            return None
    if any(run.nodes[need].status not in SUCCEEDED for need in step.waits_for):
        return Finish(state, _SKIPPED)
    if (when := step.conditions.get("when")) and not when.evaluate(values.lookup(run, state)):
        return Finish(state, _SKIPPED)
    if state.kind is NodeKind.FOREACH:
        try:
            return Expand(state, _items(run, state))
        except CockpitError as error:
            return Finish(state, NodeOutcome(NodeStatus.FAILED, error.code, error.message))
    return Iterate(state) if state.kind is NodeKind.LOOP else Start(state)


def _items(run: OpenRun, state: NodeState) -> list[Any]:
    step = run.step(state)
    assert isinstance(step.node, WorkNode)
    template = step.templates.get("foreach")
    items = template.value(values.lookup(run, state)) if template else step.node.foreach
    if isinstance(items, str) and items.lstrip().startswith("["):
        with suppress(CockpitError):
            items = contracts.parse_output(items, None)
    if not isinstance(items, list):
        items = [word.strip() for word in re.split("[,\n]", as_text(items)) if word.strip()]
    if len(items) > limits.FLEET_ITEMS:
        raise CockpitError(Code.INPUT_TOO_LARGE, f"`foreach` takes {limits.FLEET_ITEMS} items, not {len(items):,}.")
    return items


def _next_in_container(run: OpenRun, state: NodeState) -> Action | None:
    step = run.step(state)
    parts = [run.nodes[inner.id] for inner in step.body.values()] or run.children(state)
    if any(part.status not in FINAL for part in parts):
        return None
    if failed := [part.id for part in parts if part.status is NodeStatus.FAILED]:
        return Finish(state, NodeOutcome(NodeStatus.FAILED, Code.FLEET_NODE_FAILED, f"{_short_list(failed)} failed."))
    return _after_iteration(run, state) if step.body else Finish(state, NodeOutcome(NodeStatus.COMPLETED))


def _after_iteration(run: OpenRun, state: NodeState) -> Action | None:
    if until := run.nodes.get(f"{state.id}.{UNTIL}"):
        if until.status not in FINAL:
            return Start(until) if until.status is NodeStatus.PENDING else None
        if until.attempt.failure_reason not in (None, FailureReason.GATE_FAILED):
            return Finish(state, NodeOutcome(NodeStatus.FAILED, Code.FLEET_NODE_FAILED, f"{until.id} could not run."))
        is_done = until.status is NodeStatus.PASSED
    else:
        is_done = run.step(state).conditions[UNTIL].evaluate(values.lookup(run, state, in_own_body=True))
    if is_done:
        return Finish(state, NodeOutcome(NodeStatus.COMPLETED))
    if state.iteration < run.allowed_iterations(state):
        return Iterate(state)
    if last := run.nodes.get(f"{state.id}.{ON_EXHAUSTED}"):
        if last.status not in FINAL:
            return Start(last) if last.status is NodeStatus.PENDING else None
        output = last.attempt.output
        if last.status in SUCCEEDED and not (isinstance(output, dict) and output.get("verdict") == "failed"):
            return Finish(state, NodeOutcome(NodeStatus.COMPLETED))
    error = f"`until` was not met by iteration {state.iteration}."
    return Finish(state, NodeOutcome(NodeStatus.FAILED, Code.FLEET_ITERATIONS_EXHAUSTED, error))


def _short_list(ids: list[str]) -> str:
    return ", ".join(ids[:3]) + (f" and {len(ids) - 3} more" if ids[3:] else "")
