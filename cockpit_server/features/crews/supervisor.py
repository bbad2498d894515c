"""Holds and runs the parts that keep Crews alive. The handlers are given this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.core.timers import Timers
from cockpit_server.features.crews import choices, homes, prompts, sessions
from cockpit_server.features.crews.heartbeat import Heartbeats
from cockpit_server.features.crews.notices import Notices
from cockpit_server.features.crews.permission_checks import Proposals
from cockpit_server.features.crews.record import CrewRecord, Seat
from cockpit_server.features.crews.service import Crews, speaker_of
from cockpit_server.features.crews.wrapping import defuse
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.crews import CREW_ID_VARIABLE, DeliveryRetry, Speaker
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, RenameTask
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.protocol.tasks import ErrorReason, Outcome
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import LaunchExtras
from cockpit_server.tasks.record import LastFailure, TaskRecord

BACKOFF = Backoff.doubling(30, 600)
_TURNED_AWAY = (ErrorReason.SIGNED_OUT, ErrorReason.USAGE_LIMIT)  # before any model had read the message
_KEPT_UNANSWERED = 20


class Keeper:
    def __init__(self, crews: Crews) -> None:
        self.is_on = False  # while it is off, every Crew's queue is held
        self._crews = crews
        self.timers = Timers(crews.tasks.now)
        self._turn_ids: dict[str, str] = {}  # by Crew: the turn whose end has yet to be noted
        self._turned_away: dict[str, list[Message]] = {}  # by Crew: those that its record names
        crews.tasks.on.changed.add(self._keep)
        crews.tasks.on.receipt.add(self._notice_receipt)

    async def begin(self) -> None:
        crews = self._crews
        for crew in list(crews.roster.by_id.values()):
            task = crews.roster.task(crew)
            if crew.turned_away:
                self._turned_away[crew.id] = [await crews.tasks.mailbox.get(task, one) for one in crew.turned_away]
            if task.last_failure and task.last_failure.reason is ErrorReason.SERVER_STOPPED:
                await self._pick_up(crew, task)
        self.is_on = True
        for crew in crews.roster.by_id.values():
            crews.tasks.save(crews.roster.task(crew))

    async def _pick_up(self, crew: CrewRecord, task: TaskRecord) -> None:
        """A message in doubt is the owner's to send again. One that arrived is not repeated, only pointed at."""
        tasks = self._crews.tasks
        report, unsettled = await tasks.reports.last_result(task), await tasks.mailbox.unsettled(task)
        if report and not any(message.turn_id == report.turn_id for message in unsettled):
            tasks.mailbox.put_first(task, self._crews.notify(crew, prompts.CUT_SHORT))
            tasks.forget_failure(task)

    def _keep(self, task: TaskRecord) -> None:
        crews = self._crews
        if (crew := crews.roster.of_session(task.id)) is None:
            return
        if task.turn:
            self._turn_ids[crew.id] = task.turn.id
        elif task.report_seq > crew.seen_report:
            self._note_end(crew, task)
        elif crew.retry and not task.last_failure:  # somebody has dealt with the cause
            crew.retry = None
            crews.roster.save(crew)
        if task.project_id is None and not crew.next_seat and task.directory != str(crews.home(crew)):
            crew.next_seat = Seat.of(task, None, crews.home(crew))  # its project was deleted
            crews.roster.save(crew)
        crews.tasks.set_asleep(task, not (task.has_process or task.turn))
        crews.tasks.mailbox.pause(task, sessions.why_paused(crews, crew) if self.is_on else "stopped")
        if self.is_on:
            furthest = (
                timedelta.max
                if task.last_failure and task.last_failure.resets_at
                else timedelta(seconds=BACKOFF.delays[-1])
            )
            self.timers.at(crew.id, crew.retry.retry_at if crew.retry else None, partial(self._retry, crew), furthest)
            if task.paused or crew.turned_away:
                self._tend(crew)

    def _note_end(self, crew: CrewRecord, task: TaskRecord) -> None:
        crew.seen_report = task.report_seq
        messages = self._crews.turns.messages(crew, self._turn_ids.pop(crew.id, None))
        if task.last_failure is None:
            # Nobody waits in Cockpit for its answer to a chat, a notice or a periodic check.
            if not any(message.origin.kind in (OriginKind.USER, OriginKind.ASK) for message in messages):
                self._crews.tasks.mark_read(task)
            if task.last_outcome is Outcome.COMPLETED:
                crew.failures, crew.restart_error = 0, None
        elif task.last_failure.reason is not ErrorReason.SERVER_STOPPED:
            self._back_off(crew, task, task.last_failure, messages)
        self._crews.roster.save(crew)

    def _back_off(self, crew: CrewRecord, task: TaskRecord, failure: LastFailure, messages: list[Message]) -> None:
        crew.failures += 1
        soonest = self._crews.tasks.now() + timedelta(seconds=BACKOFF.delay_after(crew.failures))
        crew.retry = DeliveryRetry(error=failure.message or None, retry_at=max(soonest, failure.resets_at or soonest))
        if crew.is_renewed or any(message.origin == sessions.RESTART for message in messages):
            crew.restart_error = failure.message
        if failure.reason in _TURNED_AWAY and not task.tool_calls:
            unread = [message for message in messages if message.origin.kind is not OriginKind.HEARTBEAT]
            self._turned_away[crew.id], crew.turned_away = unread, [message.id for message in unread]
        else:
            asked = [message.id for message in messages if speaker_of(message.origin) is not Speaker.NOBODY]
            crew.unanswered = [*crew.unanswered, *asked][-_KEPT_UNANSWERED:]

    def _tend(self, crew: CrewRecord) -> None:
        crews = self._crews
        task = crews.roster.task(crew)
        if crews.tasks.mailbox.with_receipt(task, Receipt.SENDING):
            return  # its receipt is yet to come, and brings us back here
        crew.turned_away = []
        for message in reversed(self._turned_away.pop(crew.id, [])):
            crews.tasks.mailbox.put_first(task, message)
            if message.origin == sessions.RESTART and crew.restart_message_id is None:
                crew.restart_message_id, crew.is_renewed = message.id, True
            crews.roster.save(crew)
        if crew.running and crew.retry and crew.restart_message_id and not crew.is_renewed:
            sessions.restart(crews, crew)  # it no longer waits for messages that may never get through
        sessions.settle(crews, crew)

    def _retry(self, crew: CrewRecord) -> None:
        if crew.id in self._crews.roster.by_id:
            sessions.end_backoff(self._crews, crew)

    def _notice_receipt(self, message: Message) -> None:
        crew = self._crews.roster.of_session(message.task_id)
        if crew and message.id == crew.restart_message_id and message.receipt not in (Receipt.QUEUED, Receipt.SENDING):
            crew.restart_message_id, crew.is_renewed = None, False
            self._crews.roster.save(crew)


class CrewSupervisor:
    def __init__(self, crews: Crews, dispatcher: Dispatcher) -> None:
        self.crews = crews
        self._background = Background()
        self._keeper = Keeper(crews)
        self._notices = Notices(crews, self._background)
        self.proposals = Proposals(crews, dispatcher, self._background)
        self.heartbeats = Heartbeats(crews)
        crews.tasks.on.supervisor = self

    async def load(self) -> None:
        await self.crews.roster.load()
        await self.proposals.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter it once agents may start. What happens to a Crew outside it is caught up with on the next entry."""
        await self._keeper.begin()
        self._notices.begin()
        self.heartbeats.begin()
        await self.proposals.begin()
        try:
            yield
        finally:
            self._keeper.is_on = self._notices.is_on = False
            await self._keeper.timers.close()
            await self.heartbeats.timers.close()
            await self._background.cancel()

    async def note_ending_of_child(self, call: Call[Any], caller: Caller) -> None:
        if isinstance(call, CompleteTask | RemoveTask) and self.crews.roster.of_session(caller.task_id):
            self._notices.expect_end(call.task_id)

    async def keep_session_in_step(self, call: Call[Any], caller: Caller) -> None:
        """A session's name and mode are those of its Crew."""
        roster = self.crews.roster
        if not (isinstance(call, RenameTask | SetApprovalMode) and (crew := roster.of_session(call.task_id))):
            return
        task = roster.task(crew)
        if isinstance(call, SetApprovalMode):
            await choices.set_mode(self.crews, crew, option_checks.approval_mode(task, call.approval_mode))
        elif caller.task_id == task.id:  # agents give their tasks titles without being asked
            call.name = task.name

    def reword(self, message: Message) -> None:
        self._notices.mark_foreign(message)

    def prepare(self, task: TaskRecord, extras: LaunchExtras) -> None:
        if (crew := self.crews.roster.of_session(task.id)) is None:
            return
        home = self.crews.home(crew)
        extras.variables[CREW_ID_VARIABLE] = crew.id
        extras.instructions.append(prompts.standard(crew.id, defuse(task.name), home))
        extras.instructions.append(prompts.own_instructions(homes.instructions(home).replace("\r\n", "\n")))
        if task.directory != str(home):
            extras.folders.append(home)
