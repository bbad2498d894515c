"""A turn begins, waits for a person, goes on and ends; a task is completed and reopened.

This is the only writer of a record's `TurnState`. Each move is synchronous, so its rows, its report and its events
share a transaction.
"""

import json
import logging
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.host.agents.events import Failure, TurnEnded
from cockpit_server.host.agents.runtime import new_turn_id
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.events import RequestOpened, RequestResolved
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Resolution, TurnRequest
from cockpit_server.protocol.tasks import Outcome, Source, Status, WaitingReason
from cockpit_server.protocol.text import one_line, plain, visible
from cockpit_server.protocol.transcript import EntryKind, ToolCall
from cockpit_server.tasks import conversation, phases
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.record import LastFailure, Purpose, TaskRecord, Turn, Wait
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.reports import Reports
from cockpit_server.tasks.requests import Decision
from cockpit_server.tasks.transcripts import Transcripts

log = logging.getLogger(__name__)

_RESOLUTION_LABELS = {
    Resolution.ALLOWED: "Allowed",
    Resolution.ALLOWED_ALWAYS: "Always allowed",
    Resolution.DENIED: "Denied",
    Resolution.ANSWERED: "Answered",
    Resolution.EXPIRED: "Expired unanswered",
}


# Whoever raised a request, told of the decision at once. It returns the job that carries that to an agent, if any.
Requester = Callable[[Decision], Awaitable[None] | None]


class Turns:
    def __init__(
        self,
        registry: Registry,
        mailbox: Mailbox,
        transcripts: Transcripts,
        reports: Reports,
        events: EventLog,
        now: Clock,
    ) -> None:
        self._registry = registry
        self._mailbox = mailbox
        self._transcripts = transcripts
        self._reports = reports
        self._events = events
        self._now = now
        self._requesters: dict[str, Requester] = {}

    def begin(
        self, record: TaskRecord, turn_id: str | None = None, purpose: Purpose | None = None, objective: str = ""
    ) -> Turn:
        with self._moving(record):
            record.turn = Turn(
                id=turn_id or new_turn_id(), started_at=self._now(), purpose=purpose, objective=objective
            )
        return record.turn

    def get_under_way(self, record: TaskRecord, turn: Turn, carries_history: bool = False) -> None:
        with self._moving(record):
            turn.under_way, turn.carries_history = True, carries_history
            record.tool_calls = 0
            record.unread = False

    def drop(self, record: TaskRecord) -> None:
        """Forget a turn that only started a process: nothing happened that would be worth a report."""
        with self._moving(record):
            record.turn = None

    def end(self, record: TaskRecord, ended: TurnEnded) -> None:
        """End the turn in flight with its one report. With none in flight, report what befell the task at rest."""
        answer = self._wind_up(record, ended.outcome)
        if failure := ended.failure and replace(ended.failure, message=plain(ended.failure.message)):
            self._transcripts.note(record, failure.message, EntryKind.ERROR)
        with self._moving(record):
            record.turn = None
            record.rest = Wait(reason=ended.reason, source=ended.source, since=self._now())
            record.last_failure = _last_failure(failure, record.last_failure) if failure else None
            record.unread = ended.outcome is not Outcome.INTERRUPTED
            # Else every queued message would fail in the same way.
            self._mailbox.hold(record, failure is not None)
            self._reports.append(
                record,
                ended.turn,
                ended.message or (failure.message if failure else answer),
                outcome=ended.outcome,
                error_reason=failure and failure.reason,
                error_message=failure and failure.message,
                exit_code=record.exit_code,
            )

    def fail(self, record: TaskRecord, failure: Failure, message: str | None = None) -> None:
        self.end(record, TurnEnded(record.turn_id or new_turn_id(), Outcome.FAILED, failure, message))

    def complete(self, record: TaskRecord, last_message: str) -> None:
        """The completion's report is also that of a turn that it interrupts; else it repeats the last message."""
        turn_id = record.turn_id
        answer = self._wind_up(record, Outcome.INTERRUPTED) if phases.is_busy(record) else last_message
        with self._moving(record):
            record.turn = None
            record.completed_at = self._now()
            self._mailbox.mark_all(record, Receipt.QUEUED, Receipt.UNDELIVERABLE, Code.TASK_COMPLETED)
            self._reports.append(record, turn_id, answer, outcome=Outcome.INTERRUPTED if turn_id else None)

    def reopen(self, record: TaskRecord) -> None:
        with self._moving(record):
            record.completed_at = None

    def recover(self, record: TaskRecord) -> None:
        """Somebody has dealt with the cause of a failure: forget it, and let the queue go on."""
        with self._moving(record):
            record.last_failure = None
            self._mailbox.release(record)
        # The caller may start the agent at once, and a takeover that ended with the last process must not resume.
        self._registry.concluding.notify(record)

    def forget_failure(self, record: TaskRecord) -> None:
        with self._moving(record):
            record.last_failure = None

    def mark_read(self, record: TaskRecord) -> None:
        if record.unread:
            record.unread = False
            self._registry.save(record)

    def mark_unread(self, record: TaskRecord) -> None:
        record.unread, record.last_activity_at = True, self._now()
        self._registry.save(record)

    def note_sender(self, record: TaskRecord, origin: Origin) -> None:
        record.last_sent_by = origin.kind

    def note_dropped(self, record: TaskRecord, message_ids: Sequence[str]) -> None:
        self._transcripts.note(record, f"{record.spec.label} dropped a message before the model had read it.")
        if record.turn:
            record.turn.dropped_message_ids = [*record.turn.dropped_message_ids, *message_ids]
            self._registry.save(record)

    def count_step(self, record: TaskRecord) -> None:
        if record.turn:
            record.turn.steps += 1
            self._registry.save(record)

    def count_tool_call(self, record: TaskRecord) -> None:
        record.tool_calls += 1

    def show_activity(self, record: TaskRecord, activity: str | None) -> None:
        """What the turn is doing now. The caller saves the record."""
        if record.turn:
            record.turn.current_tool = activity

    def show_menu(self, record: TaskRecord, reason: WaitingReason | None, source: Source) -> None:
        with self._moving(record):
            record.menu = Wait(reason=reason, source=source, since=self._now()) if reason else None

    def open_request(self, record: TaskRecord, content: RequestContent, requester: Requester) -> TurnRequest:
        request = self._new_request(content, requester)
        with self._moving(record):
            record.requests = [*record.requests, request]
            self._events.append(RequestOpened(task_id=record.id, request=request))
        return request

    def rejoin(self, request: TurnRequest, requester: Requester) -> None:
        """For a request that an earlier server opened."""
        self._requesters[request.request_id] = requester

    def has_requester(self, request: TurnRequest) -> bool:
        return request.request_id in self._requesters

    def decide_at_once(
        self, record: TaskRecord, content: RequestContent, requester: Requester, decision: Decision
    ) -> None:
        """Decide a request that never waits: the task stays in its phase, and nobody is alerted."""
        self._decide(record, self._new_request(content, requester), decision)

    def decide(self, record: TaskRecord, request: TurnRequest, decision: Decision) -> Awaitable[None] | None:
        """Await the result to learn whether the decision has reached the agent. It is on its way in any case."""
        with self._moving(record):
            return self._decide(record, request, decision)

    def expire_waits(self, record: TaskRecord) -> None:
        if record.requests or record.menu:
            with self._moving(record, goes_on=False):
                record.menu = None
                for request in record.requests:
                    self._decide(record, request, Decision(Resolution.EXPIRED))

    def _new_request(self, content: RequestContent, requester: Requester) -> TurnRequest:
        request = TurnRequest(**dict(content), request_id=f"req_{secrets.token_hex(4)}", opened_at=self._now())
        self._requesters[request.request_id] = requester
        return request

    def _decide(self, record: TaskRecord, request: TurnRequest, decision: Decision) -> Awaitable[None] | None:
        record.requests = [other for other in record.requests if other is not request]
        if decision.by and decision.by.kind is not OriginKind.RULE:
            record.last_sent_by = decision.by.kind
        self._registry.on.decided.notify(record, request, decision)
        if request.request_type is RequestType.PLAN_APPROVAL:  # it stays readable, and goes along with the history
            self._transcripts.append(record, "assistant", EntryKind.MESSAGE, request.detail)
            self._transcripts.note(record, _describe_plan(record, decision))
        else:
            calls = (entry.tool for entry in self._transcripts.open_entries(record) if entry.tool)
            repeats = _is_plain(decision) and any(_is_about(request, call) for call in calls)
            self._transcripts.append(
                record, "system", EntryKind.NOTICE, _describe(request, decision), repeats_call=repeats
            )
        self._events.append(
            RequestResolved(
                task_id=record.id, request_id=request.request_id, resolution=decision.resolution, by=decision.by
            )
        )
        requester = self._requesters.pop(request.request_id, None)  # none if its agent ended with a host
        return requester(decision) if requester else None

    def _wind_up(self, record: TaskRecord, outcome: Outcome) -> str:
        answer = self._transcripts.close_turn(record)
        self.expire_waits(record)
        if outcome is Outcome.INTERRUPTED:
            self._transcripts.note(record, "Stopped.")
        if record.turn and record.turn.under_way:
            conversation.count_turn(record)
            self._registry.on.turn_ended.notify(record, record.turn)
        record.last_outcome = outcome
        return answer

    @contextmanager
    def _moving(self, record: TaskRecord, goes_on: bool = True) -> Iterator[None]:
        """Every change of phase passes through here."""
        if record.id in self._registry.moved:
            self._registry.publish(record)  # clients and hooks hear of each phase, also of one that passes at once
        before, awaited_approval = phases.phase(record), phases.awaits_approval(record)
        yield
        assert not (record.completed_at and phases.is_busy(record)), "a completed task cannot work or wait"
        if phases.awaits_approval(record) != awaited_approval:
            self._announce_approval(record, waiting=not awaited_approval, goes_on=goes_on)
        if (after := phases.phase(record)) is not before:
            record.last_activity_at = self._now()
            self._registry.moved.add(record.id)
            cause = f" ({record.last_failure.reason})" if record.last_failure and not phases.is_busy(record) else ""
            log.info("%s %s → %s%s", record.id, before, after, cause)
        self._registry.save(record)

    def _announce_approval(self, record: TaskRecord, waiting: bool, goes_on: bool) -> None:
        event = "approval_waiting" if waiting else "approval_resolved"
        asked = [request for request in record.requests if request.kind is RequestKind.APPROVAL]
        message = "\n".join(f"Wants to {request.action}: {visible(request.detail)}" for request in asked)
        # Where the turn ends with the wait, the result that follows owns the new status.
        status = {} if goes_on else {"status": Status.WAITING_CONFIRMATION}
        report = self._reports.append(record, record.turn_id, message, approval_event=event, **status)
        parent = self._registry.records.get(record.parent_id or "")
        # A notice typed into a shell would be run as a command.
        # The source of a branch did not ask for it, and must not work beside it.
        if parent and not (parent.completed_at or parent.can(Capability.COMMAND) or record.branch_origin):
            notice = {"event": f"cockpit.task.{event}", "version": 1, "task_id": record.id, "seq": report.seq}
            self._mailbox.tell_parent(parent, record.id, json.dumps(notice, separators=(",", ":")), restorable=False)


def _last_failure(failure: Failure, previous: LastFailure | None) -> LastFailure:
    return LastFailure(
        reason=failure.reason,
        message=failure.message,
        resets_at=failure.resets_at,
        window=failure.window,
        repeats=previous.repeats + 1 if previous and previous.message == failure.message else 1,
    )


def _is_plain(decision: Decision) -> bool:
    """Whether all that a reader need know is that the call ran or did not. The audit says who or what decided."""
    if decision.by and decision.by.task_id:
        return False
    return decision.resolution is Resolution.ALLOWED or (
        decision.resolution is Resolution.DENIED and not decision.reason
    )


def _is_about(request: TurnRequest, call: ToolCall) -> bool:
    if call.is_bookkeeping or request.kind is not RequestKind.APPROVAL:
        return False
    if request.changes:
        return {change.path for change in request.changes} == {change.path for change in call.changes}
    if call.subject:
        return call.subject in (request.detail, request.subject, *request.paths)
    return call.name == request.tool


def _describe_plan(record: TaskRecord, decision: Decision) -> str:
    by = f" by {decision.by.task_id}" if decision.by and decision.by.task_id else ""
    if decision.resolution is Resolution.EXPIRED:
        return "The plan expired unanswered"
    if decision.resolution is Resolution.DENIED:
        return f"Plan sent back{by}: {decision.reason}" if decision.reason else f"Plan declined{by}"
    return f"Plan accepted{by}, in {record.approval_mode}"


def _describe(request: TurnRequest, decision: Decision) -> str:
    verdict = _RESOLUTION_LABELS[decision.resolution]
    if decision.by and decision.by.task_id:
        verdict += f" by {decision.by.task_id}"
    if decision.answers is not None:
        secret = {question.id for question in request.questions if question.is_secret}
        answers = ("(hidden)" if name in secret else ", ".join(values) for name, values in decision.answers.items())
        return f"{verdict}: {'; '.join(answers)}"
    subject = request.questions[0].question if request.questions else request.detail or request.action
    return f"{verdict}: {one_line(visible(subject[:1000]), 100)}" + (f" ({decision.reason})" if decision.reason else "")
