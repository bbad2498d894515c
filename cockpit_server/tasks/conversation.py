"""Which session of its agent a task continues. This is the only writer of a record's `ConversationState`."""

from cockpit_server.protocol.tasks import AgentSession, ContextUse, Goal, Todo
from cockpit_server.protocol.transcript import Transplant
from cockpit_server.tasks.record import (
    ConversationState,
    EarlierSession,
    PendingHistory,
    Rewind,
    RewindPoint,
    TaskRecord,
)

NATIVE_FORK = "native_fork"


def open_session(record: TaskRecord, session_id: str) -> None:
    session = AgentSession(
        agent_type=record.agent_type,
        session_id=session_id,
        account_profile_id=record.account_id,
        model=record.model or record.resolved_model,
        origin="start",
        transplant=record.pending_history.transplant if record.pending_history else None,
    )
    last = record.sessions[-1] if record.sessions else None
    if last and (last.agent_type, last.account_profile_id) != (record.agent_type, record.account_id):
        session.origin = "switch"
    elif last:
        session.origin = "restart"
    if not last or session.origin == "switch" or last.session_id != session_id:
        record.sessions = [*record.sessions, session]
    record.session_id = session_id
    if record.interface.transplant or (record.pending_history and record.pending_history.forks):
        record.pending_history = None


def count_turn(record: TaskRecord) -> None:
    record.last_rewind = None
    if record.session_id and record.sessions:
        record.sessions[-1].turns += 1


def set_goal(record: TaskRecord, goal: Goal | None) -> None:
    record.goal = goal


def set_todos(record: TaskRecord, todos: list[Todo]) -> None:
    record.todos = todos


def set_context(record: TaskRecord, use: ContextUse | None) -> None:
    record.context = use


def set_pending_history(record: TaskRecord, history: PendingHistory | None) -> None:
    record.pending_history = history


def follow_account(record: TaskRecord) -> None:
    """The session has been copied into the folder of the task's account, or there is none to copy."""
    record.session_account_id = record.account_id


def fork(record: TaskRecord, session_id: str, account_id: str | None, source: str) -> None:
    """Have the task's agent go on in a copy of one of its own sessions."""
    record.session_id, record.session_account_id = session_id, account_id
    record.pending_history = PendingHistory(
        first=0, end=0, source=source, forks=True, transplant=Transplant(method=NATIVE_FORK)
    )


def forget(record: TaskRecord) -> None:
    record.session_id = record.goal = record.handoff_end = record.pending_history = None
    record.context = record.last_rewind = None
    record.earlier_sessions, record.todos = {}, []


def rewind(record: TaskRecord, position: int, history: PendingHistory | None, point: RewindPoint | None) -> None:
    """Have the next session know only what precedes `position`: as a copy of the one at `point`, or from `history`."""
    before = ConversationState(**{name: getattr(record, name) for name in ConversationState.model_fields})
    forget(record)
    record.last_rewind = Rewind(position=record.transcript_end, before=before)
    record.earlier_sessions = {name: left for name, left in before.earlier_sessions.items() if left.end <= position}
    record.handoff_end = before.handoff_end if (before.handoff_end or 0) <= position else None
    record.pending_history = history
    if point:
        fork(record, point.session_id, point.account_id, record.byline)
        assert record.pending_history
        record.pending_history.fork_before, record.pending_history.fallback = point.mark, history


def fall_back(record: TaskRecord) -> bool:
    """The session that a rewind was to copy is lost. Returns whether a new one can be given the history instead."""
    if not (record.pending_history and (history := record.pending_history.fallback)):
        return False
    record.session_id, record.pending_history = None, history
    return True


def summarise_for_next_session(record: TaskRecord) -> None:
    record.handoff_end = record.transcript_end


def hand_over(record: TaskRecord, agent_type: str, history: PendingHistory, session: EarlierSession | None) -> None:
    """Put the current session aside, and go on with another agent in its earlier session or a new one."""
    record.earlier_sessions = {name: other for name, other in record.earlier_sessions.items() if name != agent_type}
    if record.session_id and not (record.pending_history and record.pending_history.forks):
        end = record.pending_history.first if record.pending_history else record.transcript_end
        left = EarlierSession(session_id=record.session_id, account_id=record.session_account_id, end=end)
        record.earlier_sessions[record.agent_type] = left
    record.session_id, record.session_account_id = (session.session_id, session.account_id) if session else (None, None)
    record.pending_history, record.goal, record.context, record.todos = history, None, None, []


def restore(record: TaskRecord, before: ConversationState) -> None:
    for name in ConversationState.model_fields:
        setattr(record, name, getattr(before, name))
