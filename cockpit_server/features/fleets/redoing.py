"""What is taken back, so that it is done again."""

from dataclasses import dataclass

from cockpit_server.features.fleets import scheduler, values, views
from cockpit_server.features.fleets.record import ACTIVE, FINAL, SUCCEEDED, NodeState, OpenRun, Verdict
from cockpit_server.features.fleets.store import Book
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus


@dataclass(frozen=True)
class Retrial:
    again: list[NodeState]
    around: list[NodeState]  # the loop and the `foreach` that hold them, which go on from where they were
    loops: list[NodeState]  # among both


def plan_retry(run: OpenRun, state: NodeState, granted: int) -> Retrial:
    status = views.verdict_of(run, state).status
    if status in (*ACTIVE, NodeStatus.PENDING):
        raise CockpitError(Code.FLEET_NODE_ACTIVE, f"{state.id} is {status}. Only what has ended can be retried.")
    if status is NodeStatus.EXCLUDED or (state.is_item and state not in run.inside(run.nodes[state.step_id])):
        raise CockpitError(Code.FLEET_NODE_NOT_FOUND, f"{state.id} is not part of this Run.")
    if (loop := run.loop_of(state)) and loop.status in (NodeStatus.PENDING, NodeStatus.SKIPPED):
        return plan_retry(run, loop, granted)

    again, around = [state], [run.nodes[state.step_id]] if state.is_item else []
    if state.kind is NodeKind.FOREACH and (lacking := [i for i in run.inside(state) if i.status not in SUCCEEDED]):
        again, around = lacking, [state]
    again += _following(run, state.step_id)
    if loop:
        again += [each for each in _following(run, loop.id) if each.status is not NodeStatus.PENDING]
        around.append(loop)

    loops = [each for each in (*again, *around) if each.kind is NodeKind.LOOP]
    if granted and not loops:
        raise CockpitError(Code.OPTION_CONFLICT, f"No loop holds or follows {state.id}, so none needs iterations.")
    for each in loops:
        if each is not loop and each.iteration >= scheduler.allowed_iterations(run, each) + granted:
            message = f"The loop {each.id} has used its {each.iteration} iterations. Add --grant-iterations N."
            raise CockpitError(Code.FLEET_ITERATIONS_EXHAUSTED, message)
    return Retrial(again, around, loops)


def take_back(book: Book, run: OpenRun, state: NodeState, keeps_session: bool = False) -> None:
    """Make a node pending. Its counts and its workspace stay."""
    if state.status in (NodeStatus.PENDING, NodeStatus.EXCLUDED):
        return
    if state.kind is NodeKind.LOOP:
        rewind(book, run, state)
    elif state.kind is NodeKind.FOREACH:
        for item in run.inside(state):
            item.keeps_session = keeps_session
            if item.status not in FINAL:
                book.move(run, item, Verdict(NodeStatus.SKIPPED))
        state.item_count = 0
    state.keeps_session = keeps_session
    book.move(run, state, Verdict(NodeStatus.PENDING))


def rewind(book: Book, run: OpenRun, loop: NodeState, keeps_sessions: bool = False) -> None:
    """Clear a loop's nodes for its next iteration, which may read what they did in this one."""
    if loop.iteration:
        loop.previous = {run.step(inner).name: values.result_of(run, inner) for inner in run.inside(loop)}
    for inner in run.inside(loop):
        take_back(book, run, inner, keeps_sessions)


def _following(run: OpenRun, step_id: str) -> list[NodeState]:
    reached, found = {step_id}, []
    for step in run.plan.steps.values():
        if not reached.isdisjoint(step.needs):
            reached.add(step.id)
            found.append(run.nodes[step.id])
    return found
