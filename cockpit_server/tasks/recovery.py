"""What becomes of the work in flight when a server starts or stops, or a host dies.

A run goes on for as long as its host lives. A turn whose run is gone is cut short: it fails, and holds its queue.
"""

from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks import phases
from cockpit_server.tasks.hosts import HostConnection
from cockpit_server.tasks.record import Purpose, TaskRecord
from cockpit_server.tasks.service import TaskService

_STOPPED = "Cockpit stopped during this turn."
_PROGRAMS_LOST = "The agent host died, which ended every process of this task."
_HOST_DIED = "The agent host died during this turn."


class Recovery:
    def __init__(self, tasks: TaskService) -> None:
        self._tasks = tasks
        self._unbegun: list[TaskRecord] = []
        tasks.hosts.lost.add(self._host_lost)

    def take_over(self, stop_reason: str) -> None:
        """Before any feature acts, settle what the last server has left."""
        tasks = self._tasks
        for record in tasks.registry.records.values():
            if not (record.has_process or phases.is_busy(record) or record in tasks.runs):
                continue
            if not self._goes_on(record):
                self._cut_short(record, f"{_STOPPED} {stop_reason}".strip())
                continue
            for request in record.requests:
                if not tasks.turns.has_requester(request):
                    tasks.consents.adopt(record, request)
            if record.turn and record.turn.purpose is Purpose.SWITCH:
                tasks.turns.drop(record)  # the switch has been undone, and its caller sends it again
            elif record.turn and not record.turn.under_way:
                self._unbegun.append(record)
            tasks.idle.watch(record)
        tasks.registry.flush()

    def carry_on(self) -> None:
        """Once the features are ready, hear the hosts and deliver what waits."""
        tasks = self._tasks
        tasks.runs.resume()
        tasks.commands.end_unclaimed()
        tasks.hosts.listen()
        for record in self._unbegun:
            tasks.delivery.take_turn(record)
        for record in tasks.registry.records.values():
            tasks.delivery.deliver(record)

    async def stop_everything(self) -> None:
        """End every turn, with a report that says why."""
        await self._tasks.delivery.close()
        for record in self._tasks.registry.records.values():
            if record.has_process or phases.is_busy(record):
                self._cut_short(record, _STOPPED)
        self._tasks.registry.flush()

    def _goes_on(self, record: TaskRecord) -> bool:
        if record in self._tasks.runs:
            return True
        if record.turn is None or record.has_process or record.id in self._tasks.runs.lost:
            return False
        # A turn has lost nothing if it had yet to ask a host for a process, or if it is a feature's and has no agent.
        return record.turn.purpose is None or not record.turn.under_way

    def _host_lost(self, host: HostConnection) -> None:
        cause = _HOST_DIED if host.has_answered else f"The agent host did not start. See {self._tasks.home.host_log}."
        for run in self._tasks.runs:
            if run.host is host and not run.state.is_ending:
                self._report_loss_at_rest(run.record)
                self._cut_short(run.record, cause, may_retry=False)  # its start may be what killed the host

    def _report_loss_at_rest(self, record: TaskRecord) -> None:
        """With no turn to fail, the task would look done although its program or its dev server has been killed."""
        if record.turn is None and (phases.is_live(record) or record in self._tasks.background_work):
            self._tasks.turns.fail(record, Failure(ErrorReason.SERVER_STOPPED, _PROGRAMS_LOST))
        elif record.turn is None and not record.kept_by:
            self._tasks.transcripts.note(record, _PROGRAMS_LOST)

    def _cut_short(self, record: TaskRecord, cause: str, may_retry: bool = True) -> None:
        tasks = self._tasks
        tasks.mailbox.mark_all(record, Receipt.SENDING, Receipt.UNCONFIRMED, ErrorReason.SERVER_STOPPED)
        manifest = tasks.worktrees.manifest(record.id) if record.command else None
        # A command may have run, and must not run twice.
        may_have_run = record.command is not None and not (manifest and manifest.needs_setup)
        tasks.runs.abandon(record, counts_as_started=may_have_run)
        tasks.turns.expire_waits(record)
        if record.turn and (record.turn.under_way or not (record.queued and may_retry)):
            # What is queued may count on the work of a prompt, but not on that of a compaction.
            holds_queue = record.queue_held or record.turn.purpose is not Purpose.COMPACTION or record.goal is not None
            tasks.turns.fail(record, Failure(ErrorReason.SERVER_STOPPED, cause))
            tasks.mailbox.hold(record, holds_queue)
        else:
            tasks.turns.drop(record)
        tasks.registry.save(record)
