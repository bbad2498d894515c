"""Wait for a report. Each wait looks at the stored log, so none can miss one."""

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.operations.reading import WaitForReport, WaitResult
from cockpit_server.protocol.tasks import FullTask, Report
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def wait_for_report(tasks: TaskService, wait: WaitForReport, caller: Caller) -> WaitResult:
    record = tasks.registry.get(wait.task_id)
    since = await _since(tasks, record, wait)
    async for _ in tasks.registry.changes.each(record.id, wait.timeout):
        tasks.registry.get(record.id)  # it may have been removed
        message = None if wait.message_id is None else await tasks.mailbox.get(record, wait.message_id)
        report = await _report(tasks, record, since, message)
        is_settled = report is not None or (message is not None and message.receipt is Receipt.UNDELIVERABLE)
        if is_settled:
            break
    if report and caller.task_id:
        tasks.on.collected.notify(report, caller.task_id)
    task = await tasks.full_view(FullTask, record)
    return WaitResult(task_id=record.id, task=task, report=report, timeout=not is_settled, since=since, message=message)


async def _since(tasks: TaskService, record: TaskRecord, wait: WaitForReport) -> int:
    if wait.since is not None or wait.message_id is not None:
        return wait.since or 0
    newest = record.report_seq
    if phases.awaits_approval(record) or record.completed_at:
        return newest - 1
    result = await tasks.reports.last_result(record) if phases.is_at_rest(record) else None
    return result.seq - 1 if result else newest


async def _report(tasks: TaskService, record: TaskRecord, since: int, message: Message | None) -> Report | None:
    if message is None:
        return await tasks.reports.first_after(record, since) if record.report_seq > since else None
    if message.receipt is Receipt.QUEUED:
        # Behind a failure it will not move until somebody acts, so that failure is the answer.
        return await tasks.reports.last_result(record) if record.queue_held else None
    if message.receipt is Receipt.UNDELIVERABLE and message.turn_id is None:
        return await tasks.reports.first_after(record, record.report_seq - 1) if record.completed_at else None
    # Without a turn, the message was a key pressed in a menu, and whatever comes next follows from it.
    return await tasks.reports.first_after(record, max(since, message.after_report_seq), message.turn_id)
