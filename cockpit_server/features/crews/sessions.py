"""Starts, stops, restarts and reconfigures a Crew's session. A synchronous function here is one transaction.

A restart is a message in the queue, so it keeps its place among the other messages, even across a crash. The old
session ends when that message reaches the front.
"""

from enum import StrEnum

from cockpit_server.features.crews import prompts
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import CrewRecord, SessionConfig
from cockpit_server.features.crews.service import Crews, LifecycleChange
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord

RESTART_ORIGIN = Origin(kind=OriginKind.RESTART, speaker=Speaker.NOBODY)
# How much history a new session is given. A Crew's conversation never ends, so every agent needs a limit.
_HISTORY_BYTES = 250_000


class PauseReason(StrEnum):
    STOPPED = "stopped"
    RESTARTING = "restarting"
    RETRYING = "retrying"


def start(crews: Crews, crew: CrewRecord) -> None:
    if not crew.running:
        crew.running = True
        end_backoff(crews, crew)
    crews.announce(crew, LifecycleChange.STARTED)


def stop(crews: Crews, crew: CrewRecord) -> None:
    crew.running = False
    crews.tasks.interrupt(crews.store.task(crew), keep_message=True)
    crews.save(crew)
    crews.announce(crew, LifecycleChange.STOPPED)


def restart(crews: Crews, crew: CrewRecord) -> None:
    mailbox, task = crews.tasks.mailbox, crews.store.task(crew)
    queued = mailbox.with_receipt(task, Receipt.QUEUED)
    message = next((each for each in queued if each.id == crew.restart_message_id), None)
    if message is None:
        message = crews.post(crew, wrap("cockpit_notice", prompts.RESTARTED), RESTART_ORIGIN)
    crew.restart_message_id, crew.is_restart_under_way, crew.restart_error = message.id, False, None
    if crew.retry or (task.last_failure and not task.has_process):
        mailbox.put_first(task, message)
    end_backoff(crews, crew)
    if not crew.running:
        start(crews, crew)


def end_backoff(crews: Crews, crew: CrewRecord) -> None:
    """Resume the queue. First replace the session or the process, if the same one would only fail again."""
    task = crews.store.task(crew)
    if phases.is_unrecoverable(task):
        _start_new_session(crews, crew, "New session, as the last one could not go on", history_from=task.byline)
    elif task.last_failure and task.last_failure.reason is ErrorReason.SIGNED_OUT and not phases.is_busy(task):
        crews.tasks.stop_agent(task)  # an agent reads its login as it starts
    crew.retry = None
    crews.save(crew)


async def set_mode(crews: Crews, crew: CrewRecord, chosen: ApprovalMode) -> None:
    """The running agent is switched first, so that nothing changes if it refuses."""
    try:
        await crews.tasks.change_approval_mode(crews.store.task(crew), chosen)
    except AgentError as error:
        raise CockpitError(Code.APPROVAL_MODE_NOT_APPLIED, error.message) from None
    crew.approval_mode = chosen
    crews.save(crew)


def pause_reason(crews: Crews, crew: CrewRecord) -> PauseReason | None:
    if not crew.running:
        return PauseReason.STOPPED
    if crew.next_config or _is_restart_due(crews, crew):
        return PauseReason.RESTARTING
    return PauseReason.RETRYING if crew.retry else None


def apply_pending_changes(crews: Crews, crew: CrewRecord) -> None:
    """Apply a new configuration or a restart that was waiting for the turn to end."""
    task = crews.store.task(crew)
    if phases.is_busy(task):
        return
    if config := crew.next_config:
        crew.next_config = None
        _apply_config(crews, crew, task, config)
        end_backoff(crews, crew)
    if crew.running and _is_restart_due(crews, crew):
        _start_new_session(crews, crew, "Restarted", history_from=None)
        crews.tasks.set_mode_for_next_start(task, crew.approval_mode)
        crew.is_restart_under_way = True
        end_backoff(crews, crew)
        crews.announce(crew, LifecycleChange.RESTARTED)


def _is_restart_due(crews: Crews, crew: CrewRecord) -> bool:
    if crew.restart_message_id is None or crew.is_restart_under_way:
        return False
    queued = crews.tasks.mailbox.with_receipt(crews.store.task(crew), Receipt.QUEUED)
    return bool(queued) and queued[0].id == crew.restart_message_id


def _apply_config(crews: Crews, crew: CrewRecord, task: TaskRecord, config: SessionConfig) -> None:
    tasks, before = crews.tasks, task.byline
    needs_new_session = (config.agent_type, config.directory) != (task.agent_type, task.directory)
    tasks.reconfigure(task, config.agent_type, config.selection, config.directory)
    tasks.set_mode_for_next_start(task, crew.approval_mode)
    tasks.relabel(task, project_id=config.project_in(tasks.projects.by_id))
    if needs_new_session:
        _start_new_session(crews, crew, f"New session with {task.byline}, in {task.directory}", history_from=before)


def _start_new_session(crews: Crews, crew: CrewRecord, divider: str, history_from: str | None) -> None:
    """`history_from` names the agent whose history the session is given, and None gives it none. The caller saves."""
    tasks, task = crews.tasks, crews.store.task(crew)
    history = range(max(crew.conversation_start, task.transcript_start), task.transcript_end)
    if history_from is None:
        history, crew.conversation_start = range(0), task.transcript_end + 1  # past the divider
    tasks.renew_session(task, divider, history, history_from or "", _HISTORY_BYTES)
