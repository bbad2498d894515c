"""A human gate is an Ask on the Run's task."""

from cockpit_server.core.dispatch import keyed_id
from cockpit_server.features.fleets import values
from cockpit_server.features.fleets.record import FailureReason, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.fleets import NodeStatus

APPROVE, REJECT = "Approve", "Reject"


async def run_human_gate(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    ask_id = state.attempt.ask_id or _open_ask(fleets, run, state)
    async for _ in fleets.tasks.watch(run.record.task_id):
        if ask_id not in fleets.asks.open:
            break
    ask = await fleets.asks.find(ask_id)
    if ask is None or ask.status is AskStatus.CLOSED:
        return NodeOutcome(NodeStatus.INTERRUPTED, FailureReason.ASK_CLOSED, "its Ask was closed without an answer")
    is_approved = ask.answers[0]["value"] == APPROVE
    state.attempt.output, state.attempt.report = {"approved": is_approved}, "Approved." if is_approved else "Rejected."
    return (
        NodeOutcome(NodeStatus.PASSED)
        if is_approved
        else NodeOutcome(NodeStatus.FAILED, FailureReason.REJECTED, "It was rejected.")
    )


def close_ask(fleets: Fleets, state: NodeState) -> None:
    if ask := fleets.asks.open.get(state.attempt.ask_id or ""):
        fleets.asks.settle(ask, AskStatus.CLOSED)


def _open_ask(fleets: Fleets, run: OpenRun, state: NodeState) -> str:
    task = fleets.tasks.get(run.record.task_id)
    title = f"{run.record.title} / {run.step(state).node.title or state.id}"
    ask = Ask(
        id=keyed_id("ask", run.id, None),
        task_id=task.id,
        fleet_run_id=run.id,
        title=title,
        directory=task.directory,
        created_at=fleets.tasks.now(),
        summary=values.render(run, state, "ask").strip() or title,
        choices=[APPROVE, REJECT],
        allow_input=False,
    )
    fleets.asks.add(ask)
    state.attempt.ask_id, state.attempt.has_begun = ask.id, True
    fleets.store.save_node(run, state)
    return ask.id
