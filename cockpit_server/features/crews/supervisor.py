"""Keeps each Crew's session running: pauses its queue when needed, and retries with a backoff after a failure.

The supervisor also starts and stops the heartbeats, the notices and the proposals. The handlers are given it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.core.timers import Timers
from cockpit_server.features.crews import homes, prompts, sessions
from cockpit_server.features.crews.heartbeat import Heartbeats
from cockpit_server.features.crews.notices import Notices
from cockpit_server.features.crews.permission_checks import Proposals
from cockpit_server.features.crews.prompts import escape_markup
from cockpit_server.features.crews.record import CrewRecord, SessionConfig
from cockpit_server.features.crews.service import Crews, speaker_of
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.crews import CREW_ID_VARIABLE, DeliveryRetry, Speaker
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RenameTask
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.protocol.tasks import ErrorReason, Outcome
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import LaunchExtras
from cockpit_server.tasks.record import LastFailure, TaskRecord, Turn

BACKOFF = Backoff.doubling(30, 600)
_REJECTIONS = (ErrorReason.SIGNED_OUT, ErrorReason.USAGE_LIMIT)  # failures that come before a model reads the message
_KEPT_UNANSWERED = 20


class CrewSupervisor:
    def __init__(self, crews: Crews, dispatcher: Dispatcher) -> None:
        self.crews = crews
        self._background = Background()
        self._is_running = False  # until it runs, every Crew's queue is paused
        self._retry_timers = Timers(crews.tasks.now)
        self._turns: dict[str, Turn] = {}  # by Crew: the turn whose end has not been handled yet
        self._rejected: dict[str, list[Message]] = {}  # by Crew: the messages that `rejected_ids` names
        crews.tasks.on.changed.add(self._on_task_changed)
        crews.tasks.on.receipt.add(self._on_receipt)
        self._notices = Notices(crews, self._background)
        self.proposals = Proposals(crews, dispatcher, self._background)
        self.heartbeats = Heartbeats(crews)
        crews.tasks.on.supervisor = self

    async def load(self) -> None:
        await self.crews.store.load()
        await self.crews.turns.load()
        await self.proposals.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter this once agents may start. It first handles whatever happened while it was not running."""
        await self._recover()
        self._notices.start()
        await self.heartbeats.start()
        await self.proposals.start()
        try:
            yield
        finally:
            self._is_running = self._notices.is_running = False
            await self._retry_timers.close()
            await self.heartbeats.timers.close()
            await self._background.cancel()

    # Policies, which see every call

    async def expect_end_of_child(self, call: Call[Any], caller: Caller) -> None:
        if isinstance(call, CompleteTask | RemoveTask) and self.crews.store.of_session(caller.task_id):
            self._notices.expect_end(call.task_id)

    async def sync_crew_with_task(self, call: Call[Any], caller: Caller) -> None:
        """A change to the name or mode of a Crew's task is a change to the Crew."""
        store = self.crews.store
        if not (isinstance(call, RenameTask | SetApprovalMode) and (crew := store.of_session(call.task_id))):
            return
        task = store.task(crew)
        if isinstance(call, SetApprovalMode):
            await sessions.set_mode(self.crews, crew, option_checks.approval_mode(task, call.approval_mode))
        elif caller.task_id == task.id:  # an agent may retitle its task unasked, which must not rename the Crew
            call.name = task.name

    # What `tasks.observers.Supervisor` asks for

    def reword(self, message: Message) -> None:
        self._notices.wrap_untrusted(message)

    def prepare(self, task: TaskRecord, extras: LaunchExtras) -> None:
        if (crew := self.crews.store.of_session(task.id)) is None:
            return
        home = self.crews.home(crew)
        extras.variables[CREW_ID_VARIABLE] = crew.id
        extras.instructions.append(prompts.standard_instructions(crew.id, escape_markup(task.name), home))
        extras.instructions.append(prompts.own_instructions(homes.instructions(home).replace("\r\n", "\n")))
        if task.directory != str(home):
            extras.folders.append(home)

    # Keeping each session running

    async def _recover(self) -> None:
        """Continue from where the last server stopped."""
        crews = self.crews
        for crew in list(crews.store.by_id.values()):
            task = crews.store.task(crew)
            if crew.rejected_ids:
                self._rejected[crew.id] = [await crews.tasks.mailbox.get(task, one) for one in crew.rejected_ids]
            was_cut_short = task.last_failure and task.last_failure.reason is ErrorReason.SERVER_STOPPED
            if was_cut_short and not (task.turn or crew.retry):
                await self._resume_interrupted_turn(crew, task)
        self._is_running = True
        for crew in crews.store.by_id.values():
            crews.tasks.save(crews.store.task(crew))

    async def _resume_interrupted_turn(self, crew: CrewRecord, task: TaskRecord) -> None:
        """If the turn's message surely arrived, tell the Crew to finish the turn. Otherwise the owner resends it."""
        tasks = self.crews.tasks
        report, unsettled = await tasks.reports.last_result(task), await tasks.mailbox.unsettled(task)
        if report and not any(message.turn_id == report.turn_id for message in unsettled):
            self._tell_to_finish(crew, task)
            tasks.forget_failure(task)

    def _tell_to_finish(self, crew: CrewRecord, task: TaskRecord) -> None:
        self.crews.tasks.mailbox.put_first(task, self.crews.notify(crew, prompts.CUT_SHORT))

    def _on_task_changed(self, task: TaskRecord) -> None:
        crews = self.crews
        if (crew := crews.store.of_session(task.id)) is None:
            return
        if task.turn:
            self._turns[crew.id] = task.turn
        elif task.report_seq > crew.handled_report:
            self._on_turn_ended(crew, task)
        elif crew.retry and not task.last_failure:  # somebody has dealt with the cause
            crew.retry = None
            crews.store.save(crew)
        if task.project_id is None and not crew.next_config and task.directory != str(crews.home(crew)):
            crew.next_config = SessionConfig.of(task, None, crews.home(crew))  # its project was deleted
            crews.store.save(crew)
        crews.tasks.set_asleep(task, not (task.has_process or task.turn))
        crews.tasks.mailbox.pause(
            task, sessions.pause_reason(crews, crew) if self._is_running else sessions.PauseReason.STOPPED
        )
        if self._is_running:
            furthest = (
                timedelta.max
                if task.last_failure and task.last_failure.resets_at
                else timedelta(seconds=BACKOFF.delays[-1])
            )
            self._retry_timers.at(
                crew.id, crew.retry.retry_at if crew.retry else None, partial(self._retry, crew), furthest
            )
            if task.paused or crew.rejected_ids:
                self._requeue_and_apply_changes(crew)

    def _on_turn_ended(self, crew: CrewRecord, task: TaskRecord) -> None:
        crew.handled_report = task.report_seq
        turn = self._turns.pop(crew.id, None)
        messages = self.crews.turns.messages(crew, turn.id if turn else None)
        if task.last_failure is None:
            # Nobody waits in Cockpit for its answer to a chat, a notice or a periodic check.
            if not any(message.origin.kind in (OriginKind.USER, OriginKind.ASK) for message in messages):
                self.crews.tasks.mark_read(task)
            if task.last_outcome is Outcome.COMPLETED:
                crew.failures, crew.restart_error = 0, None
        elif task.last_failure.reason is not ErrorReason.SERVER_STOPPED:
            self._back_off(crew, task, task.last_failure, messages)
        elif self._is_running:  # the host has died. Otherwise `_recover` sees to it.
            self._on_host_died(crew, task, task.last_failure, turn, messages)
        self.crews.store.save(crew)

    def _on_host_died(
        self, crew: CrewRecord, task: TaskRecord, failure: LastFailure, turn: Turn | None, messages: list[Message]
    ) -> None:
        """Only a first failure is followed by a prompt at once, because the turn may be what kills the host."""
        if not (turn and turn.under_way):
            self._back_off(crew, task, failure, messages)
        elif all(message.receipt is Receipt.RECEIVED for message in messages):
            self._tell_to_finish(crew, task)
            if crew.failures:
                self._back_off(crew, task, failure, messages=[])  # it will answer them as it finishes
            else:
                crew.failures = 1
                self.crews.tasks.forget_failure(task)

    def _back_off(self, crew: CrewRecord, task: TaskRecord, failure: LastFailure, messages: list[Message]) -> None:
        crew.failures += 1
        soonest = self.crews.tasks.now() + timedelta(seconds=BACKOFF.delay_after(crew.failures))
        crew.retry = DeliveryRetry(error=failure.message or None, retry_at=max(soonest, failure.resets_at or soonest))
        if crew.is_restart_under_way or any(message.origin == sessions.RESTART_ORIGIN for message in messages):
            crew.restart_error = failure.message
        if failure.reason in _REJECTIONS and not task.tool_calls:
            unread = [message for message in messages if message.origin.kind is not OriginKind.HEARTBEAT]
            self._rejected[crew.id], crew.rejected_ids = unread, [message.id for message in unread]
        else:
            asked = [message.id for message in messages if speaker_of(message.origin) is not Speaker.NOBODY]
            crew.unanswered = [*crew.unanswered, *asked][-_KEPT_UNANSWERED:]

    def _requeue_and_apply_changes(self, crew: CrewRecord) -> None:
        crews = self.crews
        task = crews.store.task(crew)
        if crews.tasks.mailbox.with_receipt(task, Receipt.SENDING):
            return  # this runs again when the receipt arrives
        crew.rejected_ids = []
        for message in reversed(self._rejected.pop(crew.id, [])):
            crews.tasks.mailbox.put_first(task, message)
            if message.origin == sessions.RESTART_ORIGIN and crew.restart_message_id is None:
                crew.restart_message_id, crew.is_restart_under_way = message.id, True
            crews.store.save(crew)
        if crew.running and crew.retry and crew.restart_message_id and not crew.is_restart_under_way:
            sessions.restart(crews, crew)  # move the restart ahead of messages that may never get through
        sessions.apply_pending_changes(crews, crew)

    def _retry(self, crew: CrewRecord) -> None:
        if crew.id in self.crews.store.by_id:
            sessions.end_backoff(self.crews, crew)

    def _on_receipt(self, message: Message) -> None:
        crew = self.crews.store.of_session(message.task_id)
        if crew and message.id == crew.restart_message_id and message.receipt not in (Receipt.QUEUED, Receipt.SENDING):
            crew.restart_message_id, crew.is_restart_under_way = None, False
            self.crews.store.save(crew)
