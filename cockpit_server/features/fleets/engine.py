"""Carries out the scheduler's actions, and keeps one background job for each active node.

An action is synchronous, so it is committed in one transaction. Anything that takes time belongs in a node's job.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cockpit_server.core.background import Background
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.fleets import agents, gates, run_task, scheduler, values, views
from cockpit_server.features.fleets.record import (
    ACTIVE,
    CONTAINERS,
    FINAL,
    LOST_IN_RESTART,
    SUCCEEDED,
    NodeOutcome,
    NodeState,
    OpenRun,
)
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.features.fleets.store import RunStore
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import FleetRunChanged, FleetRunCompleted, FleetRunStarted
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, RunStatus
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)
_JOBS = {
    NodeKind.AGENT: agents.run_node,
    NodeKind.MESSAGE: agents.run_node,
    NodeKind.COMMAND: gates.run_command_gate,
    NodeKind.HUMAN: gates.run_human_gate,
}
_RUNNING = NodeOutcome(NodeStatus.RUNNING)


class Engine:
    def __init__(self, fleets: Fleets) -> None:
        self.fleets = fleets
        self._store = fleets.store
        self._tasks = fleets.tasks
        self._background = Background()
        self._to_advance: set[OpenRun] = set()
        self._is_running = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._is_running = True
        self._tasks.on.changed.add(self._on_task_changed)
        self._tasks.on.receipt.add(self._on_receipt)
        self._recover(list(self._store.opened.values()))
        try:
            yield
        finally:
            self._is_running = False
            await self._background.cancel()

    def start(self, run: OpenRun) -> None:
        self._store.add(run)
        run_task.add(self.fleets, run)
        self._store.log(run, "started")
        self._tasks.events.append(FleetRunStarted(run=views.summary(run.record)))
        self.advance(run)

    def advance(self, run: OpenRun) -> None:
        if not self._is_running or run.id not in self._store.records:
            return
        if not run.record.status.has_ended and run_task.is_gone(self.fleets, run):
            self.stop(run, "Its task was completed or removed.")
        if run.record.status is RunStatus.RUNNING:
            for action in scheduler.next_actions(run):
                self._apply(run, action)
            if not run.jobs:
                self.set_status(run, *scheduler.status_when_idle(run))
        run_task.sync_status(self.fleets, run)
        self._store.save(run)
        self._tasks.events.append(FleetRunChanged(run=views.summary(run.record)))

    def set_status(self, run: OpenRun, status: RunStatus, reason: str | None = None) -> None:
        """Every change of a Run's status passes through here. The caller then advances the Run."""
        record, before = run.record, run.record.status
        record.status, record.reason = status, reason
        record.ended_at = self._tasks.now() if status.has_ended else None
        if status is RunStatus.PAUSED:
            record.paused_seq = record.latest_seq + 1
        self._store.log(run, ": ".join(filter(None, [status, reason])))
        if status is before:
            return
        if status.has_ended:
            self._tasks.events.append(FleetRunCompleted(run=views.summary(record)))
            self._store.prune()
        elif before.has_ended:
            self._tasks.events.append(FleetRunStarted(run=views.summary(record)))
        if status is not RunStatus.RUNNING and (crew := self.fleets.crew_of(run)):
            about = wrap("fleet_info", run_id=run.id, fleet=record.fleet_name)
            self.fleets.crews.notify(crew, f"Fleet Run {run.id} is {status}.", about)

    def stop(self, run: OpenRun, reason: str | None = None) -> None:
        self.stop_nodes(run, list(run.unfinished.values()))
        self.set_status(run, RunStatus.STOPPED, reason)

    def stop_nodes(self, run: OpenRun, states: Iterable[NodeState]) -> None:
        """Cancel the nodes' jobs. A cancelled job no longer changes the Run, and only ends the processes it started."""
        for state in states:
            if job := run.jobs.pop(state.id, None):
                job.cancel()
                run.cancelled.add(job)
                job.add_done_callback(run.cancelled.discard)
                gates.close_ask(self.fleets, state)
                self._tasks.commands.end(gates.command_key(run, state))
                agents.stop_node(self._tasks, state)
                self._store.set_node_status(run, state, NodeOutcome(NodeStatus.STOPPED))

    def _apply(self, run: OpenRun, action: scheduler.Action) -> None:
        store, state = self._store, action.state
        match action:
            case scheduler.Finish():
                store.set_node_status(run, state, action.outcome)
            case scheduler.Start():
                state.attempts += 1
                is_human = state.kind is NodeKind.HUMAN
                store.set_node_status(run, state, NodeOutcome(NodeStatus.AWAITING_APPROVAL) if is_human else _RUNNING)
                self._start_job(run, state)
            case scheduler.Expand():
                state.item_count = len(action.items)
                for number, item in enumerate(action.items, 1):
                    new = NodeState(id=f"{state.id}.{number}", step_id=state.id, kind=run.step(state).node.kind)
                    each = run.nodes.get(new.id, new)
                    each.keeps_session, each.item = each.keeps_session and each.item == item, item
                    store.set_node_status(run, each, NodeOutcome(NodeStatus.PENDING))
                store.set_node_status(run, state, _RUNNING)
            case scheduler.Iterate():
                if state.status is NodeStatus.RUNNING:
                    reset_loop(store, run, state, keeps_sessions=True)
                state.iteration += 1
                store.log(run, f"iteration {state.iteration}", state.id)
                store.set_node_status(run, state, _RUNNING)

    def _start_job(self, run: OpenRun, state: NodeState) -> None:
        run.jobs[state.id] = self._background.start(self._run_job(run, state))

    async def _run_job(self, run: OpenRun, state: NodeState) -> None:
        try:
            if run.cancelled:
                await asyncio.wait(run.cancelled)
            outcome = await _JOBS[state.kind](self.fleets, run, state)
        except CockpitError as error:
            outcome = NodeOutcome(NodeStatus.FAILED, error.code, error.message)
        except Exception as error:
            if not isinstance(error, OSError):
                log.exception("%s: unexpected error in the node %s", run.id, state.id)
            outcome = NodeOutcome(NodeStatus.FAILED, Code.INTERNAL_ERROR, str(error))
        if self._is_running and run.jobs.get(state.id) is asyncio.current_task():
            del run.jobs[state.id]
            self._finish_node(run, state, outcome)
            self._advance_soon(run)

    def _finish_node(self, run: OpenRun, state: NodeState, outcome: NodeOutcome) -> None:
        self._tasks.commands.end(gates.command_key(run, state))
        if outcome is LOST_IN_RESTART:
            agents.stop_node(self._tasks, state)
        self._store.set_node_status(run, state, outcome)
        if outcome.status is NodeStatus.INTERRUPTED:
            self.set_status(run, RunStatus.PAUSED, f"{state.id} was interrupted: {outcome.error}.")

    def _recover(self, runs: list[OpenRun]) -> None:
        """What has begun is taken up first, so that a gate which is running has its lock again."""
        run_task.end_strays(self.fleets)
        interrupted = set()
        for run in runs:
            run_task.sync_status(self.fleets, run)  # a stop has failed the task's turn, so this begins a new one
            for state in _active_nodes(run):
                if state.attempt.has_begun and self._has_survived(run, state):
                    self._start_job(run, state)
                elif state.attempt.has_begun:
                    self._finish_node(run, state, LOST_IN_RESTART)
                    interrupted.add(run)
        for run in runs:
            for state in _active_nodes(run):
                if run in interrupted and not state.attempt.has_begun:
                    state.attempts -= 1
                    self._store.set_node_status(run, state, NodeOutcome(NodeStatus.PENDING))
                elif not state.attempt.has_begun:
                    self._start_job(run, state)
            self.advance(run)

    def _has_survived(self, run: OpenRun, state: NodeState) -> bool:
        if state.kind is NodeKind.COMMAND:
            return self._tasks.commands.claim(gates.command_key(run, state))
        return not agents.was_lost_in_restart(self._tasks, state)

    def _advance_soon(self, run: OpenRun) -> None:
        """Advance the Run once, however many nodes have just finished."""

        def advance() -> None:
            self._to_advance.discard(run)
            self.advance(run)

        if run not in self._to_advance:
            self._to_advance.add(run)
            asyncio.get_running_loop().call_soon(advance)

    def _on_task_changed(self, task: TaskRecord) -> None:
        run = self._store.opened.get(task.fleet_run_id or "")
        if run and task.completed_at and task.id == run.record.task_id and not run.record.status.has_ended:
            self._advance_soon(run)

    def _on_receipt(self, message: Message) -> None:
        """Pause the Run when a person or an agent messages a working node, so that no later node starts unasked."""
        if message.receipt is not Receipt.SENDING or message.origin.kind not in (OriginKind.USER, OriginKind.AGENT):
            return
        task = self._tasks.get(message.task_id)
        run = self._store.opened.get(task.fleet_run_id or "")
        state = run.working.get(task.fleet_node or "") if run else None
        if run and state and state.task_id == task.id and run.record.status is RunStatus.RUNNING:
            self.set_status(run, RunStatus.PAUSED, f"{state.id} was steered.")
            self._advance_soon(run)


def _active_nodes(run: OpenRun) -> list[NodeState]:
    return [state for state in run.unfinished.values() if state.status in ACTIVE and state.kind not in CONTAINERS]


# Resetting nodes for `resume`, for `retry` and for the next iteration of a loop


@dataclass(frozen=True)
class RetryPlan:
    to_reset: list[NodeState]
    containers: list[NodeState]  # the enclosing loop and `foreach`, which continue from where they were
    loops: list[NodeState]  # the loops in either list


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
    """Make a node pending again. It keeps its workspace and its counts of attempts and iterations."""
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
    """Reset a loop's nodes for its next iteration, and keep their results for `loop.previous`."""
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
