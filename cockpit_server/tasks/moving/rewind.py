"""Take a task's conversation back to before a turn.

The agent's own session is never cut. The next one is a copy that ends there, or else a new one that is given the
history. So a rewind is undone by going back to the old session.
"""

from dataclasses import dataclass

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.codes import Code
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks import conversation, pending_history
from cockpit_server.tasks.checks import require_rest
from cockpit_server.tasks.record import PendingHistory, RewindPoint, TaskRecord
from cockpit_server.tasks.service import TaskService


@dataclass(frozen=True)
class PlannedRewind:
    position: int
    history: PendingHistory | None
    point: RewindPoint | None


async def plan(tasks: TaskService, record: TaskRecord, opening: Entry) -> PlannedRewind:
    """Raises if the conversation cannot go back to before the turn that `opening` begins. This has no effect."""
    if record.ui_mode is UiMode.TERMINAL:
        message = f"{record.id} runs in a terminal, where Cockpit can rewind only the files. Add --only files."
        raise CockpitError(Code.REWIND_UNSUPPORTED, message)
    start = record.handoff_end if (record.handoff_end or 0) <= opening.position else None
    entries = (await tasks.transcripts.page(record, start or 0, opening.position - (start or 0))).entries
    if all(entry.role == "system" for entry in entries):
        return PlannedRewind(opening.position, None, None)
    point = await tasks.transcripts.rewind_point(record, opening.turn_id or "")
    if point and point.agent_type != record.agent_type:
        point = None
    try:
        history = pending_history.plan(tasks.catalogues, entries, record.byline, record.spec, record.model)
    except CockpitError:
        if point is None:
            raise
        history = None  # it would only have been the fallback
    return PlannedRewind(opening.position, history, point)


def apply(tasks: TaskService, record: TaskRecord, planned: PlannedRewind, note: str) -> None:
    _put_to_sleep(tasks, record)
    conversation.rewind(record, planned.position, planned.history, planned.point)
    tasks.transcripts.rewind(record, planned.position, note)


def undo(tasks: TaskService, record: TaskRecord, note: str) -> None:
    if (last := record.last_rewind) is None:
        raise CockpitError(Code.NOTHING_TO_UNDO, f"The conversation of {record.id} has no rewind since its last turn.")
    _put_to_sleep(tasks, record)
    conversation.restore(record, last.before)
    tasks.transcripts.undo_rewind(record, last.position, note)


def _put_to_sleep(tasks: TaskService, record: TaskRecord) -> None:
    """The next message starts the agent again, with whatever session the task has by then."""
    require_rest(record)
    tasks.runs.stop(record)
    tasks.runs.set_asleep(record)
    tasks.turns.forget_failure(record)
