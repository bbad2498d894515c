"""Complete, restore and remove a task, and start its process again.

Resume is for a task that stopped, retry for one that never ran, and reconnect for one that is running.
"""

import asyncio
import shutil

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.operations.lifecycle import (
    CompleteTask,
    KeptWorktree,
    ListWorktrees,
    ReconnectTask,
    RemovedTask,
    RemoveTask,
    RestoredTask,
    RestoreTask,
    ResumedTask,
    ResumeTask,
    RetryStart,
)
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Task
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import conversation, options, phases, planning, views, workspace
from cockpit_server.tasks.checks import require_rest, require_started
from cockpit_server.tasks.moving import branches
from cockpit_server.tasks.moving.usage_limits import CARRY_ON
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService
from cockpit_server.tasks.workspace import lacks_worktree, revived
from cockpit_server.workspaces.projects import existing_folder

handlers = Handlers[TaskService]()


@handlers.operation
async def complete_task(tasks: TaskService, complete: CompleteTask, caller: Caller) -> Task:
    async with tasks.registry.finishing(complete.task_id):
        record = tasks.registry.get(complete.task_id)
        await _complete(tasks, record, complete.keep_worktree, complete.only_at_rest)
    return tasks.registry.view(record)


@handlers.operation
async def remove_task(tasks: TaskService, remove: RemoveTask, caller: Caller) -> RemovedTask:
    async with tasks.registry.finishing(remove.task_id):
        record = tasks.registry.get(remove.task_id)
        await _complete(tasks, record, keep_worktree=False)
        tasks.transcripts.forget(record)
        tasks.registry.remove(record)
    shutil.rmtree(tasks.media_folder(record), ignore_errors=True)
    shutil.rmtree(tasks.home.conversations / record.id, ignore_errors=True)
    workspace.remove_temporary_folder(tasks, record)
    return RemovedTask(id=record.id, worktree=record.worktree)


@handlers.operation
async def restore_task(tasks: TaskService, restore: RestoreTask, caller: Caller) -> RestoredTask:
    if restore.task_id not in tasks.registry.records:
        async with tasks.registry.finishing(restore.task_id):
            if worktree := await tasks.worktrees.restore(restore.task_id):
                return RestoredTask(task_id=restore.task_id, task=None, worktree=worktree)
    known = tasks.registry.get(restore.task_id)
    if not (known.completed_at or lacks_worktree(known)):
        raise CockpitError(Code.TASK_NOT_COMPLETED, f"{restore.task_id} is not completed.")
    async with revived(tasks, restore.task_id) as record:
        return RestoredTask(task_id=record.id, task=tasks.registry.view(record), worktree=record.worktree)


@handlers.operation
async def list_worktrees(tasks: TaskService, _: ListWorktrees, caller: Caller) -> list[KeptWorktree]:
    found, records = await asyncio.to_thread(tasks.worktrees.on_disk), tasks.registry.records
    return [
        KeptWorktree(task_id=task_id, name=records[task_id].name if task_id in records else None, worktree=worktree)
        for task_id, worktree in found.items()
    ]


async def _complete(tasks: TaskService, record: TaskRecord, keep_worktree: bool, only_at_rest: bool = False) -> None:
    if not record.completed_at:
        last = await tasks.reports.last_result(record)
        if only_at_rest:
            require_rest(record)
        tasks.runs.stop(record)
        tasks.turns.complete(record, last.message if last else "")
    await tasks.runs.stopped(record)
    if not keep_worktree:
        await workspace.remove_worktree(tasks, record)


@handlers.operation
async def resume_task(tasks: TaskService, resume: ResumeTask, caller: Caller) -> ResumedTask:
    record = tasks.registry.get_open(resume.task_id)
    require_started(record)
    is_command = record.can(Capability.COMMAND)
    if resume.fresh_session and is_command:
        raise CockpitError(Code.OPTION_UNSUPPORTED, "A terminal task has no conversation to start afresh.")
    _give_variables(tasks, record, resume.extra_environment, caller)
    if resume.fresh_session:
        require_rest(record)
        tasks.forget_conversation(record)
        conversation.summarise_for_next_session(record)
        tasks.transcripts.note(record, "Fresh session", EntryKind.DIVIDER)
    was_running = not phases.needs_resume(record)
    if record.stands_for_run:
        await tasks.environments.save(record)
    elif phases.is_at_rest(record):
        tasks.lend_environment(record, caller, resume.environment)
        was_cut_short = record.last_failure is not None and record.last_failure.reason is ErrorReason.SERVER_STOPPED
        is_unfinished = was_cut_short or (record.last_outcome is Outcome.FAILED and not record.queued)
        if resume.carry_on and is_unfinished and not is_command:
            tasks.mailbox.put_first(record, tasks.mailbox.post(record, CARRY_ON, Origin(kind=OriginKind.NOTICE)))
        if record.queued or not was_running:
            await _restart(tasks, record, Code.AGENT_ERROR)
    tasks.registry.flush()
    return views.view(ResumedTask, record, tasks.now(), already_resumed=was_running)


@handlers.operation
async def retry_start(tasks: TaskService, retry: RetryStart, caller: Caller) -> Task:
    record = tasks.registry.get_open(retry.task_id)
    if phases.start_failed(record) and not retry.directory:
        await branches.make_way_for_retry(tasks, record, retry.confirm_stop)
        tasks.registry.get_open(record.id)  # it may have been completed meanwhile
    if phases.needs_resume(record):
        raise CockpitError(
            Code.TASK_NOT_LAUNCH_FAILED, f"{record.id} has run before. Use `cockpit task resume {record.id}`."
        )
    if not phases.start_failed(record):
        raise CockpitError(Code.TASK_START_RETRY_UNAVAILABLE, f"{record.id} did not fail to start.")
    if retry.directory and (record.parent_id or record.worktree or record.branch_origin):
        raise CockpitError(Code.OPTION_UNSUPPORTED, "A child, a branch or a task in a worktree keeps its folder.")
    if retry.directory and record.has_managed_folder:
        raise CockpitError(Code.OPTION_UNSUPPORTED, "A Master or Studio task keeps its folder.")
    directory = existing_folder(retry.directory) if retry.directory else None
    _give_variables(tasks, record, retry.extra_environment, caller)
    if retry.instruction is not None:
        _replace_instruction(tasks, record, retry.instruction, caller)
    if directory:
        project = tasks.projects.containing(directory)
        workspace.relocate(record, str(directory))
        tasks.registry.relabel(record, project_id=project.id if project else None)
    tasks.lend_environment(record, caller, retry.environment)
    await _restart(tasks, record, Code.TASK_START_FAILED)
    return tasks.registry.view(record)


@handlers.operation
async def reconnect_task(tasks: TaskService, reconnect: ReconnectTask, caller: Caller) -> Task:
    record = tasks.registry.get_open(reconnect.task_id)
    if record.ui_mode is not UiMode.VISUAL:
        raise CockpitError(Code.TASK_RECONNECT_UNSUPPORTED, "Only a task in visual UI mode can be reconnected.")
    require_started(record)
    require_rest(record)
    tasks.lend_environment(record, caller, reconnect.environment)
    tasks.runs.stop(record)
    await _restart(tasks, record, Code.AGENT_ERROR)
    return tasks.registry.view(record)


async def _restart(tasks: TaskService, record: TaskRecord, failure_code: Code) -> None:
    tasks.turns.recover(record)
    if record.has_process:
        tasks.delivery.deliver(record)
        return
    await tasks.delivery.start(record)
    if record.last_failure and not record.has_process:
        raise CockpitError(failure_code, record.last_failure.message, retryable=True)


def _give_variables(tasks: TaskService, record: TaskRecord, variables: dict[str, str], caller: Caller) -> None:
    if not variables:
        return
    if caller.task_id:
        raise CockpitError(Code.FORBIDDEN, "Only the owner may change the variables of a task.")
    if record.has_process or not phases.is_at_rest(record):
        raise CockpitError(Code.OPTION_CONFLICT, f"{record.id} is running, so its variables cannot change.")
    options.keep_variables(record, record.kept.plus(planning.checked_variables(variables)))
    tasks.registry.save(record)


def _replace_instruction(tasks: TaskService, record: TaskRecord, text: str, caller: Caller) -> None:
    if record.command is not None:
        options.set_command(record, planning.checked_command(text))
    elif not text.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "The new instruction is empty.")
    elif queued := tasks.mailbox.with_receipt(record, Receipt.QUEUED):
        queued[0].text = text
        if queued[0].origin.kind in (OriginKind.USER, OriginKind.AGENT):  # a task's words must not pass for the owner's
            queued[0].origin = caller.origin
        tasks.mailbox.mark(record, queued[0], Receipt.QUEUED)
    else:
        tasks.mailbox.post(record, text, caller.origin)
    tasks.registry.set_instruction(record, text)
