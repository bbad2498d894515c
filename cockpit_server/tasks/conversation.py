"""Which session of its agent a task continues. This is the only writer of a record's `ConversationState`."""

from cockpit_server.protocol.tasks import AgentSession, Goal
from cockpit_server.protocol.transcript import Transplant
from cockpit_server.tasks.record import ConversationState, EarlierSession, PendingHistory, TaskRecord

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
    if record.interface.transplant:
        record.pending_history = None


def count_turn(record: TaskRecord) -> None:
    if record.session_id and record.sessions:
        record.sessions[-1].turns += 1


def set_goal(record: TaskRecord, goal: Goal | None) -> None:
    record.goal = goal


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
    record.earlier_sessions = {}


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
    record.pending_history, record.goal = history, None


def restore(record: TaskRecord, before: TaskRecord) -> None:
    for name in ConversationState.model_fields:
        setattr(record, name, getattr(before, name))
