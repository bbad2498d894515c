"""A Run as clients see it."""

from cockpit_server.features.fleets.language.plan import Plan
from cockpit_server.features.fleets.record import ACTIVE, RESUMABLE, NodeOutcome, NodeState, OpenRun, RunRecord
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, Run, RunNode, RunStatus, RunSummary


def initial_states(plan: Plan) -> list[NodeState]:
    status = {False: NodeStatus.PENDING, True: NodeStatus.EXCLUDED}
    steps = plan.steps.values()
    return [NodeState(id=step.id, step_id=step.id, kind=step.kind, status=status[step.is_excluded]) for step in steps]


def summary(record: RunRecord) -> RunSummary:
    return RunSummary(**dict(record))


def full(run: OpenRun) -> Run:
    args, overrides = run.plan.args, run.config.overrides
    return Run(**dict(run.record), args=args, overrides=overrides, max_parallel=run.max_parallel, nodes=nodes(run))


def nodes(run: OpenRun) -> list[RunNode]:
    outermost = (run.nodes[step.id] for step in run.plan.steps.values() if step.loop is None)
    return [_node(run, state) for outer in outermost for state in run.subtree(outer)]


def effective_outcome(run: OpenRun, state: NodeState) -> NodeOutcome:
    """A loop or a `foreach` with no working node is shown as stopped or interrupted if one of its nodes is."""
    inner = run.subtree(state)[1:] if state.status is NodeStatus.RUNNING else []
    if inner and not any(each.id in run.jobs and each.status in ACTIVE for each in inner):
        what = "loop body" if state.kind is NodeKind.LOOP else "an item"
        if resumable := next((each for each in inner if each.status in RESUMABLE), None):
            return NodeOutcome(resumable.status, resumable.attempt.failure_reason, f"{what} was {resumable.status}")
        if run.record.status is RunStatus.STOPPED:
            return NodeOutcome(NodeStatus.STOPPED)
    return NodeOutcome(state.status, state.attempt.failure_reason, state.attempt.error)


def _node(run: OpenRun, state: NodeState) -> RunNode:
    step, outcome, is_loop = run.step(state), effective_outcome(run, state), state.kind is NodeKind.LOOP
    return RunNode(
        id=state.id,
        type=state.kind,
        title=step.node.title,
        parent=state.step_id if state.is_item else step.loop.id if step.loop else None,
        needs=[] if state.is_item else step.needs,
        status=outcome.status,
        error=outcome.error,
        failure_reason=outcome.reason,
        attempt=state.attempts,
        iteration=state.iteration if is_loop else None,
        max_iterations=run.allowed_iterations(state) if is_loop else None,
        item=state.item,
        runtime=run.config.launch_options.get(step.id),
        task_id=state.task_id,
        ask_id=state.attempt.ask_id,
        worktree_task_id=state.branch and (state.worktree_id or run.record.task_id),
        branch=state.branch,
        directory=state.directory,
        started_at=state.attempt.started_at,
        ended_at=state.attempt.ended_at,
    )
