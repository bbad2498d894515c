"""What is taken back, so that it is done again."""

from dataclasses import dataclass

from cockpit_server.features.fleets import values, views
from cockpit_server.features.fleets.record import ACTIVE, FINAL, SUCCEEDED, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.store import RunStore
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus


@dataclass(frozen=True)
class RetryPlan:
    to_reset: list[NodeState]
    containers: list[NodeState]  # the loop and the `foreach` that hold them, which go on from where they were
    loops: list[NodeState]  # among both


def plan_retry(run: OpenRun, state: NodeState, granted: int) -> RetryPlan:
    status = views.effective_outcome(run, state).status
    if status in (*ACTIVE, NodeStatus.PENDING):
        raise CockpitError(Code.FLEET_NODE_ACTIVE, f"{state.id} is {status}. Only what has ended can be retried.")
    if status is NodeStatus.EXCLUDED or (state.is_item and state not in run.children(run.nodes[state.step_id])):
        raise CockpitError(Code.FLEET_NODE_NOT_FOUND, f"{state.id} is not part of this Run.")
    if (loop := run.loop_of(state)) and loop.status in (NodeStatus.PENDING, NodeStatus.SKIPPED):
        return plan_retry(run, loop, granted)

    to_reset, containers = [state], [run.nodes[state.step_id]] if state.is_item else []
    if state.kind is NodeKind.FOREACH and (
        unsuccessful := [i for i in run.children(state) if i.status not in SUCCEEDED]
    ):
        to_reset, containers = unsuccessful, [state]
    to_reset += _dependents(run, state.step_id)
    if loop:
        to_reset += [each for each in _dependents(run, loop.id) if each.status is not NodeStatus.PENDING]
        containers.append(loop)

    loops = [each for each in (*to_reset, *containers) if each.kind is NodeKind.LOOP]
    if granted and not loops:
        raise CockpitError(Code.OPTION_CONFLICT, f"No loop holds or follows {state.id}, so none needs iterations.")
    for each in loops:
        if each is not loop and each.iteration >= run.allowed_iterations(each) + granted:
            message = f"The loop {each.id} has used its {each.iteration} iterations. Add --grant-iterations N."
            raise CockpitError(Code.FLEET_ITERATIONS_EXHAUSTED, message)
    return RetryPlan(to_reset, containers, loops)


def reset_node(store: RunStore, run: OpenRun, state: NodeState, keeps_session: bool = False) -> None:
    """Make a node pending. Its counts and its workspace stay."""
    if state.status in (NodeStatus.PENDING, NodeStatus.EXCLUDED):
        return
    if state.kind is NodeKind.LOOP:
        reset_loop(store, run, state)
    elif state.kind is NodeKind.FOREACH:
        for item in run.children(state):
            item.keeps_session = keeps_session
            if item.status not in FINAL:
                store.set_node_status(run, item, NodeOutcome(NodeStatus.SKIPPED))
        state.item_count = 0
    state.keeps_session = keeps_session
    store.set_node_status(run, state, NodeOutcome(NodeStatus.PENDING))


def reset_loop(store: RunStore, run: OpenRun, loop: NodeState, keeps_sessions: bool = False) -> None:
    """Clear a loop's nodes for its next iteration, which may read what they did in this one."""
    if loop.iteration:
        loop.previous = {run.step(inner).name: values.result_of(run, inner) for inner in run.children(loop)}
    for inner in run.children(loop):
        reset_node(store, run, inner, keeps_sessions)


def _dependents(run: OpenRun, step_id: str) -> list[NodeState]:
    reached, found = {step_id}, []
    for step in run.plan.steps.values():
        if not reached.isdisjoint(step.needs):
            reached.add(step.id)
            found.append(run.nodes[step.id])
    return found
