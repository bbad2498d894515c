"""Start, stop and restart a Crew, and give it another seat. Each is synchronous, and so one transaction.

A restart is a message in the queue. So it keeps its place among the others, also across a crash, and the old session
ends when that message comes first.
"""

from cockpit_server.features.crews import prompts
from cockpit_server.features.crews.record import CrewRecord, Seat
from cockpit_server.features.crews.service import Crews, Happening
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord

RESTART = Origin(kind=OriginKind.RESTART, speaker=Speaker.NOBODY)  # of that message
_CARRIED_BYTES = 250_000  # a Crew's conversation never ends, so even an agent that could import any gets a limit


def start(crews: Crews, crew: CrewRecord) -> None:
    if not crew.running:
        crew.running = True
        end_backoff(crews, crew)
    crews.announce(crew, Happening.STARTED)


def stop(crews: Crews, crew: CrewRecord) -> None:
    crew.running = False
    crews.tasks.interrupt(crews.roster.task(crew), keep_message=True)
    crews.save(crew)
    crews.announce(crew, Happening.STOPPED)


def restart(crews: Crews, crew: CrewRecord) -> None:
    mailbox, task = crews.tasks.mailbox, crews.roster.task(crew)
    queued = mailbox.with_receipt(task, Receipt.QUEUED)
    message = next((each for each in queued if each.id == crew.restart_message_id), None)
    if message is None:
        message = crews.post(crew, wrap("cockpit_notice", prompts.RESTARTED), RESTART)
    crew.restart_message_id, crew.is_renewed, crew.restart_error = message.id, False, None
    if crew.retry or (task.last_failure and not task.has_process):
        mailbox.put_first(task, message)
    end_backoff(crews, crew)
    if not crew.running:
        start(crews, crew)


def end_backoff(crews: Crews, crew: CrewRecord) -> None:
    """Let the queue go on, with a process or a session that has a chance of doing better."""
    task = crews.roster.task(crew)
    if phases.is_unrecoverable(task):
        _renew(crews, crew, "New session, as the last one could not go on", carried_from=task.byline)
    elif task.last_failure and task.last_failure.reason is ErrorReason.SIGNED_OUT and not phases.is_busy(task):
        crews.tasks.stop_agent(task)  # an agent reads its login as it starts
    crew.retry = None
    crews.save(crew)


def why_paused(crews: Crews, crew: CrewRecord) -> str | None:
    if not crew.running:
        return "stopped"
    if crew.next_seat or _is_restart_due(crews, crew):
        return "restarting"
    return "retrying" if crew.retry else None


def settle(crews: Crews, crew: CrewRecord) -> None:
    """Make the changes that waited for a turn to end."""
    task = crews.roster.task(crew)
    if phases.is_busy(task):
        return
    if seat := crew.next_seat:
        crew.next_seat = None
        _move(crews, crew, task, seat)
        end_backoff(crews, crew)
    if crew.running and _is_restart_due(crews, crew):
        _renew(crews, crew, "Restarted", carried_from=None)
        crews.tasks.set_mode_for_next_start(task, crew.approval_mode)
        crew.is_renewed = True
        end_backoff(crews, crew)
        crews.announce(crew, Happening.RESTARTED)


def _is_restart_due(crews: Crews, crew: CrewRecord) -> bool:
    if crew.restart_message_id is None or crew.is_renewed:
        return False
    queued = crews.tasks.mailbox.with_receipt(crews.roster.task(crew), Receipt.QUEUED)
    return bool(queued) and queued[0].id == crew.restart_message_id


def _move(crews: Crews, crew: CrewRecord, task: TaskRecord, seat: Seat) -> None:
    tasks, before = crews.tasks, task.byline
    needs_new_session = (seat.agent_type, seat.directory) != (task.agent_type, task.directory)
    tasks.reconfigure(task, seat.agent_type, seat.selection, seat.directory)
    tasks.set_mode_for_next_start(task, crew.approval_mode)
    tasks.relabel(task, project_id=seat.project_in(tasks.projects.by_id))
    if needs_new_session:
        _renew(crews, crew, f"New session with {task.byline}, in {task.directory}", carried_from=before)


def _renew(crews: Crews, crew: CrewRecord, divider: str, carried_from: str | None) -> None:
    """The caller saves the Crew."""
    tasks, task = crews.tasks, crews.roster.task(crew)
    history = range(max(crew.conversation_start, task.transcript_start), task.transcript_end)
    if carried_from is None:
        history, crew.conversation_start = range(0), task.transcript_end + 1  # past the divider
    tasks.renew_session(task, divider, history, carried_from or "", _CARRIED_BYTES)
