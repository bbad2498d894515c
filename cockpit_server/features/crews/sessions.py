"""Start, stop and restart a Crew, and give it another seat. Each is synchronous, and so one transaction.

A restart is a message in the queue. So it keeps its place among the others, also across a crash, and the old session
ends when that message comes first.
"""

from cockpit_server.features.crews import wording
from cockpit_server.features.crews.record import CrewRecord, Seat
from cockpit_server.features.crews.service import Crews, Happening
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.mailbox import Origin, Receipt
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import phases
from cockpit_server.tasks.moving import accounts, debts
from cockpit_server.tasks.record import TaskRecord

RESTART = Origin(kind="restart", speaker=Speaker.NOBODY)  # of that message
_CARRIED_BYTES = 250_000  # a Crew's conversation never ends, so even an agent that could import any gets a limit


def start(crews: Crews, crew: CrewRecord) -> None:
    if not crew.running:
        crew.running = True
        end_backoff(crews, crew)
    crews.announce(crew, Happening.STARTED)


def stop(crews: Crews, crew: CrewRecord) -> None:
    tasks, task = crews.tasks, crews.roster.task(crew)
    crew.running = False
    tasks.runs.stop(task)
    if task.turn and task.turn.under_way:
        tasks.courier.abort(task, task.turn)
    else:  # its message has not left the queue, and stays there
        tasks.turns.expire_waits(task)
        tasks.turns.drop(task)
    crews.save(crew)
    crews.announce(crew, Happening.STOPPED)


def restart(crews: Crews, crew: CrewRecord) -> None:
    mailbox, task = crews.tasks.mailbox, crews.roster.task(crew)
    queued = mailbox.with_receipt(task, Receipt.QUEUED)
    message = next((each for each in queued if each.id == crew.restart_message_id), None)
    if message is None:
        message = crews.post(crew, wrap("cockpit_notice", wording.RESTARTED), RESTART)
    crew.restart_message_id, crew.is_renewed, crew.restart_error = message.id, False, None
    if crew.retry or (task.trouble and not task.has_process):
        mailbox.put_first(task, message)
    end_backoff(crews, crew)
    if not crew.running:
        start(crews, crew)


def end_backoff(crews: Crews, crew: CrewRecord) -> None:
    """Let the queue go on, with a process or a session that has a chance of doing better."""
    task = crews.roster.task(crew)
    if phases.is_unrecoverable(task):
        _renew(crews, crew, "New session, as the last one could not go on", carried_from=task.byline)
    elif task.trouble and task.trouble.reason is ErrorReason.SIGNED_OUT and not phases.is_busy(task):
        crews.tasks.runs.stop(task)  # an agent reads its login as it starts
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
        task.approval_mode, crew.is_renewed = crew.approval_mode, True
        end_backoff(crews, crew)
        crews.announce(crew, Happening.RESTARTED)


def _is_restart_due(crews: Crews, crew: CrewRecord) -> bool:
    if crew.restart_message_id is None or crew.is_renewed:
        return False
    queued = crews.tasks.mailbox.with_receipt(crews.roster.task(crew), Receipt.QUEUED)
    return bool(queued) and queued[0].id == crew.restart_message_id


def _move(crews: Crews, crew: CrewRecord, task: TaskRecord, seat: Seat) -> None:
    tasks, before = crews.tasks, task.byline
    is_other_agent, is_elsewhere = seat.agent_type != task.agent_type, seat.directory != task.directory
    tasks.runs.stop(task)
    seat.give_to(task, tasks.projects.by_id)
    task.approval_mode = crew.approval_mode
    task.resolved_model = task.resolved_effort = task.resolved_service_tier = None
    if is_other_agent:
        task.pins_account, task.session_account_id, task.commands = False, None, []
        accounts.assign(tasks, task, None)
    if is_other_agent or is_elsewhere:
        _renew(crews, crew, f"New session with {task.byline}, in {task.directory}", carried_from=before)


def _renew(crews: Crews, crew: CrewRecord, divider: str, carried_from: str | None) -> None:
    """The caller saves the Crew."""
    tasks, task = crews.tasks, crews.roster.task(crew)
    tasks.runs.stop(task)
    tasks.registry.forget_conversation(task)
    task.trouble = None
    first, end = max(crew.conversation_start, task.transcript_start), task.transcript_end
    if carried_from is None:
        crew.conversation_start = end + 1  # past the divider
    elif first < end and task.can(Capability.IMAGES):
        owed = task.owed = debts.plan(tasks, [], carried_from, task.spec, task.model)  # it is read when it is needed
        owed.first, owed.end, owed.budget = first, end, owed.budget or _CARRIED_BYTES
    elif first < end:  # the conversation may hold images, and this summary holds none
        task.handoff_end = end
    tasks.transcripts.note(task, divider, EntryKind.DIVIDER)
