"""Look at tasks, and wait for them."""

from typing import Annotated

from pydantic import Field

from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Count, Query, Seconds, Subscription
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.tasks import FullTask, Report, Status, TaskDetail, TaskSummary
from cockpit_server.protocol.transcript import ConversationItem, Entry, TranscriptPage, TranscriptUpdate


class TaskFilter(Model):
    """`pinned` overrides `all`, which overrides `status`. With none of them, completed tasks are left out."""

    status: Status | None = None
    all: bool = False
    pinned: bool = False
    directory: str | None = None
    name: str | None = None
    parent: str | None = None
    recursive: bool = False


class ListTasks(Query[list[FullTask]], TaskFilter):
    op = "task.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class ListTaskSummaries(Query[list[TaskSummary]], TaskFilter):
    op = "task.summaries"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class GetTask(Query[TaskDetail]):
    op = "task.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str | None = None  # None: the calling task
    turns: Count = 1
    max_lines: Count = 200


class WaitResult(Model):
    task_id: str
    task: FullTask
    report: Report | None
    timeout: bool
    since: int  # after a timeout, wait on from here
    message: Message | None = None  # the one that was waited for, with its receipt


class WaitForReport(TaskQuery[WaitResult]):
    """The first report after `since`, or of the turn that took `message_id`.

    With neither: the latest report of a task at rest, else its next one.
    """

    op = "task.wait"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    since: Count | None = None
    message_id: str | None = None
    timeout: Seconds = 110


class ReadTranscript(TaskQuery[TranscriptPage]):
    op = "transcript.read"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    start: Count
    count: Annotated[int, Field(ge=1, le=500)] = 100


class WatchTranscript(Subscription[Annotated[TranscriptUpdate, Field(discriminator="type")]]):
    """A page with the newest entries, then each change. Another page replaces all that came before."""

    op = "transcript.watch"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str
    tail: Annotated[int, Field(ge=1, le=500)] = 50


class Answers(Model):
    task_id: str
    answers: list[ConversationItem]


class ListAnswers(TaskQuery[Answers]):
    op = "answer.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    all: bool = False  # each turn's answer, not only the pinned ones


class PinAnswer(TaskChange[Answers]):
    op = "answer.pin"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP_OR_CLI,
        device=True,
    )
    answer_id: str
    pinned: bool = True


class Export(Model):
    task: FullTask
    entries: list[Entry]
    terminal_output: str


class ExportTask(TaskQuery[Export]):
    """The whole conversation, with each tool call's input, output and changes."""

    op = "task.export"
    rights = Rights(task=ForTask.ALLOWED, device=True)
