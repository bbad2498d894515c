"""List tasks, show one with its conversation, and wait for a report."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.messages import ReadText
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.operations.reading import (
    Answers,
    Export,
    ExportTask,
    GetTask,
    ListAnswers,
    ListTasks,
    ListTaskSummaries,
    PinAnswer,
    ReadTranscript,
    TaskFilter,
    WaitForReport,
    WaitResult,
    WatchTranscript,
)
from cockpit_server.protocol.tasks import FullTask, Report, TaskDetail, TaskSummary
from cockpit_server.protocol.text import plain
from cockpit_server.protocol.transcript import ConversationItem, Entry, EntryKind, TranscriptPage, TranscriptUpdate
from cockpit_server.tasks import phases, views
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()
_OLD_PIN_LINES = 5


@handlers.operation
async def list_tasks(tasks: TaskService, wanted: ListTasks, caller: Caller) -> list[FullTask]:
    return await tasks.full_views(FullTask, _select(tasks, wanted, caller))


@handlers.operation
async def list_summaries(tasks: TaskService, wanted: ListTaskSummaries, caller: Caller) -> list[TaskSummary]:
    return [views.summary(record) for record in _select(tasks, wanted, caller)]


@handlers.operation
async def get_task(tasks: TaskService, get: GetTask, caller: Caller) -> TaskDetail:
    record = tasks.registry.get(caller.acting_task(None) if get.task_id is None else get.task_id)
    # The state is taken first: a task shown at rest then has its whole last turn in the conversation.
    task = await tasks.full_view(
        TaskDetail, record, agent_sessions=record.sessions, conversation=[], terminal_output="", queue=[]
    )
    task.queue = await tasks.mailbox.unsettled(record)
    recent = await tasks.transcripts.last_turns(record, get.turns)
    first = recent[0].position if recent else record.transcript_end
    older_pins = [entry for entry in await tasks.transcripts.pinned(record) if entry.position < first]
    task.conversation = [
        *(_item(entry, _OLD_PIN_LINES) for entry in older_pins),
        *(_item(entry) for entry in recent if entry.kind is not EntryKind.THINKING),
    ]
    if record.ui_mode is UiMode.TERMINAL:
        text = task.terminal_output = await _terminal_output(tasks, record, get.max_lines)
        task.conversation.append(
            ConversationItem(id=None, role="assistant", text=text, kind="terminal_output", source="terminal")
        )
    return task


@handlers.operation
async def export_task(tasks: TaskService, export: ExportTask, caller: Caller) -> Export:
    record = tasks.registry.get(export.task_id)
    task = await tasks.full_view(FullTask, record)
    page = await tasks.transcripts.page(record, 0, record.transcript_end)
    output = await _terminal_output(tasks, record, limits.SCROLLBACK_LINES) if record.ui_mode is UiMode.TERMINAL else ""
    return Export(task=task, entries=page.entries, terminal_output=output)


@handlers.operation
async def read_transcript(tasks: TaskService, read: ReadTranscript, caller: Caller) -> TranscriptPage:
    return await tasks.transcripts.page(tasks.registry.get(read.task_id), read.start, read.count, with_rewound=True)


@handlers.subscription
async def watch_transcript(
    tasks: TaskService, watch: WatchTranscript, caller: Caller
) -> AsyncGenerator[TranscriptUpdate, None]:
    return tasks.transcripts.watch(tasks.registry.get(watch.task_id), watch.tail)


@handlers.operation
async def list_answers(tasks: TaskService, wanted: ListAnswers, caller: Caller) -> Answers:
    record = tasks.registry.get(wanted.task_id)
    entries = await (tasks.transcripts.answers(record) if wanted.all else tasks.transcripts.pinned(record))
    return Answers(task_id=record.id, answers=[_item(entry) for entry in entries])


@handlers.operation
async def pin_answer(tasks: TaskService, pin: PinAnswer, caller: Caller) -> Answers:
    answers = await tasks.transcripts.answers(tasks.registry.get(pin.task_id))
    record = tasks.registry.get(pin.task_id)
    answer = next((entry for entry in answers if entry.id == pin.answer_id), None)
    if answer is None:
        raise CockpitError(
            Code.ANSWER_NOT_FOUND,
            f"{pin.answer_id!r} is not the answer of a finished turn. "
            f"See `cockpit pinned-answers list {record.id} --all`.",
        )
    answer.pinned = pin.pinned
    tasks.transcripts.save(record, answer)
    return Answers(task_id=record.id, answers=[_item(entry) for entry in answers if entry.pinned])


async def _terminal_output(tasks: TaskService, record: TaskRecord, lines: int) -> str:
    return plain(await tasks.screens.ask(record, ReadText(lines)))


def _select(tasks: TaskService, wanted: TaskFilter, caller: Caller) -> list[TaskRecord]:
    registry = tasks.registry
    if wanted.parent is not None:
        parent = registry.get(wanted.parent)
        records = [parent, *(registry.descendants(parent) if wanted.recursive else registry.children(parent))]
    elif wanted.recursive:
        raise CockpitError(Code.OPTION_REQUIRED, "--recursive needs --parent.")
    else:
        records = list(registry.records.values())
    if caller.device:
        records = [record for record in records if not any(above.kept_by for above in registry.ancestors(record))]
    return [record for record in records if _matches(record, wanted) and not record.kept_by]


def _matches(record: TaskRecord, wanted: TaskFilter) -> bool:
    if wanted.pinned:
        in_state = record.pinned and not record.completed_at
    elif wanted.status and not wanted.all:
        in_state = phases.status(record) is wanted.status
    else:
        in_state = wanted.all or not record.completed_at
    return (
        in_state
        and (wanted.directory or "") in record.directory
        and (wanted.name or "").casefold() in record.name.casefold()
    )


def _item(entry: Entry, max_lines: int | None = None) -> ConversationItem:
    text = entry.text
    if tool := entry.tool:
        parts = [f"{tool.name} {tool.subject} [{tool.status}]", *(change.diff for change in tool.changes), tool.output]
        text = "\n".join(filter(None, parts))
    return ConversationItem(
        id=entry.id,
        role=entry.role,
        text="\n".join(plain(text).split("\n")[:max_lines]),
        kind=entry.kind,
        source="transcript",
        pinned=entry.pinned,
        agent_switch=entry.agent_switch,
    )


@handlers.operation
async def wait_for_report(tasks: TaskService, wait: WaitForReport, caller: Caller) -> WaitResult:
    """Each wait looks at the stored log, so none can miss a report."""
    record = tasks.registry.get(wait.task_id)
    since = await _since(tasks, record, wait)
    async for _ in tasks.registry.changes.each(record.id, wait.timeout):
        tasks.registry.get(record.id)  # it may have been removed
        message = None if wait.message_id is None else await tasks.mailbox.get(record, wait.message_id)
        report = await _report(tasks, record, since, message)
        is_settled = report is not None or (message is not None and message.receipt is Receipt.UNDELIVERABLE)
        if is_settled:
            break
    if report:
        with suppress(TimeoutError):
            await asyncio.wait_for(tasks.on.prepare_report(record), wait.timeout)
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
