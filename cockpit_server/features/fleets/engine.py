"""Makes the scheduler's moves. Each is synchronous, so it is committed whole; what takes time is a node's job."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from cockpit_server.core.background import Background
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.features.fleets import agents, approvals, gates, prompting, redoing, run_task, scheduler, views
from cockpit_server.features.fleets.record import ACTIVE, CONTAINERS, NodeState, OpenRun, Verdict
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import FleetRunChanged, FleetRunCompleted, FleetRunStarted
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, RunStatus
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.tasks.record import TaskRecord

log = logging.getLogger(__name__)

_JOBS = {
    NodeKind.AGENT: agents.work,
    NodeKind.MESSAGE: agents.work,
    NodeKind.COMMAND: gates.work,
    NodeKind.HUMAN: approvals.work,
}
_RUNNING = Verdict(NodeStatus.RUNNING)


class Engine:
    def __init__(self, fleets: Fleets) -> None:
        self.fleets = fleets
        self._book = fleets.book
        self._tasks = fleets.tasks
        self._background = Background()
        self._due: set[OpenRun] = set()
        self._is_on = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._is_on = True
        self._tasks.on.changed.add(self._notice_task)
        self._tasks.on.receipt.add(self._notice_message)
        for run in list(self._book.opened.values()):
            self._recover(run)
        try:
            yield
        finally:
            self._is_on = False
            await self._background.cancel()

    def begin(self, run: OpenRun) -> None:
        self._book.add(run)
        run_task.add(self.fleets, run)
        self._book.log(run, "started")
        self._tasks.events.append(FleetRunStarted(run=views.summary(run.record)))
        self.advance(run)

    def advance(self, run: OpenRun) -> None:
        if not self._is_on or run.id not in self._book.records:
            return
        if not run.record.status.has_ended and run_task.is_gone(self.fleets, run):
            self.stop(run, "Its task was completed or removed.")
        if run.record.status is RunStatus.RUNNING:
            for move in scheduler.moves(run):
                self._make(run, move)
            if not run.jobs:
                self.set_status(run, *scheduler.conclusion(run))
        run_task.mirror(self.fleets, run)
        self._book.save(run)
        self._tasks.events.append(FleetRunChanged(run=views.summary(run.record)))

    def set_status(self, run: OpenRun, status: RunStatus, reason: str | None = None) -> None:
        """Every change of a Run's status passes through here. The caller then advances the Run."""
        record, before = run.record, run.record.status
        record.status, record.reason = status, reason
        record.ended_at = self._tasks.now() if status.has_ended else None
        if status is RunStatus.PAUSED:
            record.paused_seq = record.latest_seq + 1
        self._book.log(run, ": ".join(filter(None, [status, reason])))
        if status is before:
            return
        if status.has_ended:
            self._tasks.events.append(FleetRunCompleted(run=views.summary(record)))
            self._book.prune()
        elif before.has_ended:
            self._tasks.events.append(FleetRunStarted(run=views.summary(record)))
        if status is not RunStatus.RUNNING and (crew := self.fleets.crew_of(run)):
            about = wrap("fleet_info", run_id=run.id, fleet=record.fleet_name)
            self.fleets.crews.notify(crew, f"Fleet Run {run.id} is {status}.", about)

    def stop(self, run: OpenRun, reason: str | None = None) -> None:
        self.halt(run, list(run.unsettled.values()))
        self.set_status(run, RunStatus.STOPPED, reason)

    def halt(self, run: OpenRun, states: Iterable[NodeState]) -> None:
        """From now on their jobs change nothing, and only end what they started."""
        for state in states:
            if job := run.jobs.pop(state.id, None):
                job.cancel()
                run.cancelled.add(job)
                job.add_done_callback(run.cancelled.discard)
                approvals.halt(self.fleets, state)
                prompting.halt(self._tasks, state)
                self._book.move(run, state, Verdict(NodeStatus.STOPPED))

    def _make(self, run: OpenRun, move: scheduler.Move) -> None:
        book, state = self._book, move.state
        match move:
            case scheduler.Settle():
                book.move(run, state, move.verdict)
            case scheduler.Start():
                state.attempts += 1
                is_human = state.kind is NodeKind.HUMAN
                book.move(run, state, Verdict(NodeStatus.AWAITING_APPROVAL) if is_human else _RUNNING)
                self._attend(run, state)
            case scheduler.Expand():
                state.item_count = len(move.items)
                for number, item in enumerate(move.items, 1):
                    new = NodeState(id=f"{state.id}.{number}", step_id=state.id, kind=run.step(state).node.kind)
                    each = run.nodes.get(new.id, new)
                    each.keeps_session, each.item = each.keeps_session and each.item == item, item
                    book.move(run, each, Verdict(NodeStatus.PENDING))
                book.move(run, state, _RUNNING)
            case scheduler.Iterate():
                if state.status is NodeStatus.RUNNING:
                    redoing.rewind(book, run, state, keeps_sessions=True)
                state.iteration += 1
                book.log(run, f"iteration {state.iteration}", state.id)
                book.move(run, state, _RUNNING)

    def _attend(self, run: OpenRun, state: NodeState) -> None:
        run.jobs[state.id] = self._background.start(self._work(run, state))

    async def _work(self, run: OpenRun, state: NodeState) -> None:
        try:
            if run.cancelled:
                await asyncio.wait(run.cancelled)
            verdict = await _JOBS[state.kind](self.fleets, run, state)
        except CockpitError as error:
            verdict = Verdict(NodeStatus.FAILED, error.code, error.message)
        except Exception as error:
            if not isinstance(error, OSError):
                log.exception("%s: unexpected error in the node %s", run.id, state.id)
            verdict = Verdict(NodeStatus.FAILED, Code.INTERNAL_ERROR, str(error))
        if self._is_on and run.jobs.get(state.id) is asyncio.current_task():
            del run.jobs[state.id]
            self._settle(run, state, verdict)
            self._advance_soon(run)

    def _settle(self, run: OpenRun, state: NodeState, verdict: Verdict) -> None:
        self._book.move(run, state, verdict)
        if verdict.status is NodeStatus.INTERRUPTED:
            self.set_status(run, RunStatus.PAUSED, f"{state.id} was interrupted: {verdict.error}.")

    def _recover(self, run: OpenRun) -> None:
        run_task.mirror(self.fleets, run)  # the restart has failed its turn, and this begins another
        for state in list(run.unsettled.values()):
            if state.status not in ACTIVE or state.kind in CONTAINERS:
                continue
            if not state.attempt.has_begun:
                state.attempts -= 1
                self._book.move(run, state, Verdict(NodeStatus.PENDING))
            elif state.kind is NodeKind.COMMAND or agents.was_cut_short(self._tasks, state):
                prompting.halt(self._tasks, state)
                self._settle(run, state, agents.LOST_IN_RESTART)
            else:
                self._attend(run, state)
        self.advance(run)

    def _advance_soon(self, run: OpenRun) -> None:
        """Once, however many nodes have just finished."""

        def advance() -> None:
            self._due.discard(run)
            self.advance(run)

        if run not in self._due:
            self._due.add(run)
            asyncio.get_running_loop().call_soon(advance)

    def _notice_task(self, task: TaskRecord) -> None:
        run = self._book.opened.get(task.fleet_run_id or "")
        if run and task.completed_at and task.id == run.record.task_id and not run.record.status.has_ended:
            self._advance_soon(run)

    def _notice_message(self, message: Message) -> None:
        """Whoever speaks to a node at work has taken it in hand, so nothing follows it unasked."""
        if message.receipt is not Receipt.SENDING or message.origin.kind not in (OriginKind.USER, OriginKind.AGENT):
            return
        task = self._tasks.get(message.task_id)
        run = self._book.opened.get(task.fleet_run_id or "")
        state = run.working.get(task.fleet_node or "") if run else None
        if run and state and state.task_id == task.id and run.record.status is RunStatus.RUNNING:
            self.set_status(run, RunStatus.PAUSED, f"{state.id} was steered.")
            self._advance_soon(run)
