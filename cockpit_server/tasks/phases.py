"""What follows from a record. None of it is stored, so none of it can disagree with the facts."""

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.requests import RequestKind
from cockpit_server.protocol.tasks import Attention, ErrorReason, Phase, Source, Status, StopReason, WaitingReason
from cockpit_server.tasks.record import TaskRecord

_STATUS = {Phase.WORKING: Status.RUNNING, Phase.FAILED: Status.ERROR, Phase.COMPLETED: Status.COMPLETED}
_WAITS = {
    Phase.APPROVAL: (WaitingReason.PERMISSION, Source.PERMISSION_QUEUE),
    Phase.QUESTION: (WaitingReason.QUESTION, Source.QUESTION_QUEUE),
    Phase.LIMITED: (WaitingReason.USAGE_LIMIT, Source.RUNTIME_EVENT),
    Phase.FAILED: (WaitingReason.RUNTIME_ERROR, Source.RUNTIME_EVENT),
}
_STOP_REASONS = {WaitingReason.TURN_COMPLETE: StopReason.TURN_ENDED, WaitingReason.PERMISSION: StopReason.APPROVAL}
_IDENTICAL_FAILURES = 3


def phase(record: TaskRecord) -> Phase:
    if record.completed_at:
        return Phase.COMPLETED
    if any(request.kind is RequestKind.APPROVAL for request in record.requests):
        return Phase.APPROVAL
    if record.requests:
        return Phase.QUESTION
    if record.menu:
        return Phase.MENU
    if record.turn:
        return Phase.WORKING
    if record.last_failure:
        return Phase.LIMITED if record.last_failure.reason is ErrorReason.USAGE_LIMIT else Phase.FAILED
    return Phase.RESTING


def status(record: TaskRecord) -> Status:
    return _STATUS.get(phase(record), Status.WAITING_CONFIRMATION)


def waiting(record: TaskRecord) -> tuple[WaitingReason, Source] | tuple[None, None]:
    current = phase(record)
    if current in (Phase.WORKING, Phase.COMPLETED):
        return None, None
    if current in _WAITS:
        return _WAITS[current]
    wait = record.menu or record.rest
    return (wait.reason, wait.source) if wait else (WaitingReason.UNKNOWN, Source.RUNTIME_EVENT)


def stop_reason(record: TaskRecord) -> StopReason | None:
    reason, _ = waiting(record)
    return None if reason is None else _STOP_REASONS.get(reason) or StopReason(reason)


def awaits_approval(record: TaskRecord) -> bool:
    return waiting(record)[0] is WaitingReason.PERMISSION


def is_busy(record: TaskRecord) -> bool:
    return bool(record.turn or record.requests or record.menu)


def has_mail_due(record: TaskRecord) -> bool:
    return record.queued > 0 and not (record.queue_held or record.paused or record.completed_at or is_busy(record))


def is_at_rest(record: TaskRecord) -> bool:
    return not is_busy(record) and not has_mail_due(record)


def start_failed(record: TaskRecord) -> bool:
    return not record.has_started and phase(record) in (Phase.FAILED, Phase.LIMITED)


def needs_resume(record: TaskRecord) -> bool:
    return not (record.completed_at or record.has_process or record.asleep or record.turn or start_failed(record))


def is_dead_terminal(record: TaskRecord) -> bool:
    """Text that was meant for a program that has ended must not be run by a new shell."""
    return record.can(Capability.COMMAND) and needs_resume(record)


def is_ready_for_prompt(record: TaskRecord) -> bool:
    blocked = start_failed(record) or is_dead_terminal(record) or is_unrecoverable(record)
    return phase(record) in (Phase.RESTING, Phase.FAILED) and not (record.queued or blocked)


def is_unrecoverable(record: TaskRecord) -> bool:
    if record.last_failure is None or record.turn:
        return False
    if record.last_failure.reason in (ErrorReason.PROVIDER_ERROR, ErrorReason.CONTEXT_FULL):
        return record.last_failure.repeats >= _IDENTICAL_FAILURES
    return record.last_failure.reason is ErrorReason.SESSION_LOST


def is_live(record: TaskRecord) -> bool:
    """Whether stopping the server would cut something short."""
    return is_busy(record) or (record.has_process and record.can(Capability.COMMAND))


def attention(record: TaskRecord) -> Attention | None:
    if record.requests:
        return Attention(kind="request", since=record.requests[0].opened_at)
    if record.menu:
        return Attention(kind="request", since=record.menu.since)
    if record.turn or record.completed_at or not (record.unread or _awaits_resume(record)):
        return None
    if record.last_failure:
        return Attention(kind="failure", since=record.last_activity_at)
    # A child's finished turn is its parent's business, and a turn that ended on an Ask is counted as that Ask.
    is_counted_elsewhere = record.parent_id or record.has_pending_ask
    return None if is_counted_elsewhere else Attention(kind="unread", since=record.last_activity_at)


def _awaits_resume(record: TaskRecord) -> bool:
    """Work that was cut short is still unfinished once somebody has seen it. Crews and Fleets see to their own."""
    was_cut_short = record.last_failure is not None and record.last_failure.reason is ErrorReason.SERVER_STOPPED
    return was_cut_short and not (record.kept_by or record.fleet_run_id)
