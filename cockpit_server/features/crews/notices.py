"""What a Crew is told about its children. Each is struck off in the transaction that posts it, so it arrives once."""

import asyncio

from cockpit_server.core.background import Background
from cockpit_server.features.crews.record import ChildRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.mailbox import Message, OriginKind
from cockpit_server.protocol.requests import RequestKind
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Report, Status
from cockpit_server.tasks.record import TaskRecord

GRACE_SECONDS = 3.0  # for a wait that is about to pick the report up
_OUTPUT_CHARACTERS = 8_000


class Notices:
    def __init__(self, crews: Crews, background: Background) -> None:
        self.is_on = False
        self._crews = crews
        self._background = background
        self._telling: set[str] = set()
        self._ended_by_crew: set[str] = set()
        tasks = crews.tasks
        tasks.on.changed.add(self._notice)
        tasks.on.removing.add(self._notice_removal)
        tasks.on.collected.add(self._notice_collected)
        tasks.on.receipt.add(self._wrap_talk)
        crews.asks.observers.add(self._notice_ask)

    def begin(self) -> None:
        self.is_on = True
        for crew in self._crews.roster.by_id.values():
            for task in self._crews.roster.children_of(crew):
                self._notice(task)

    def expect_end(self, task_id: str) -> None:
        """The Crew itself is completing or removing this task, and needs no word of that."""
        if self._child(task_id):
            self._ended_by_crew.add(task_id)

    def _child(self, task_id: str) -> ChildRecord | None:
        child = self._crews.roster.children.get(task_id)
        return child if child and not child.quiet else None

    def _notice(self, task: TaskRecord) -> None:
        self._crews.roster.enrol(task)
        if (child := self._child(task.id)) is None:
            return
        if task.id in self._ended_by_crew and task.completed_at:
            self._ended_by_crew.discard(task.id)
            child.told_report = task.report_seq
            self._crews.roster.save_child(child)
        self._tell_requests(child, task)
        if self.is_on and task.report_seq > child.told_report and task.id not in self._telling:
            self._telling.add(task.id)
            self._background.start(self._tell_reports(task))

    def _tell_requests(self, child: ChildRecord, task: TaskRecord) -> None:
        new = [request for request in task.requests if request.request_id not in child.told_requests]
        if not new:
            return
        child.told_requests = [request.request_id for request in task.requests]
        self._crews.roster.save_child(child)
        for request in new:
            if request.kind is RequestKind.QUESTION:
                questions = "\n".join(question.question for question in request.questions or [])
                self._tell(child, task, f"has a question ({request.request_id})", questions)
            elif self._crews.roster.of_session(task.parent_id) is None:  # a parent is told of approvals anyway
                self._tell(child, task, f"waits for approval ({request.request_id})")

    async def _tell_reports(self, task: TaskRecord) -> None:
        tasks = self._crews.tasks
        try:
            while (child := self._child(task.id)) and task.report_seq > child.told_report:
                if (report := await tasks.reports.first_after(task, child.told_report)) is None:
                    return
                age = (tasks.now() - report.created_at).total_seconds()
                await asyncio.sleep(min(GRACE_SECONDS - age, GRACE_SECONDS))
                if self._child(task.id) is child and report.seq > child.told_report:
                    if not (report.approval_event or report.seq in child.collected):
                        is_repeat = report.status is Status.COMPLETED and report.turn_id is None
                        self._tell(child, task, _news(report), "" if is_repeat else report.message)
                    child.told_report = report.seq
                    child.collected = [seq for seq in child.collected if seq > report.seq]
                    self._crews.roster.save_child(child)
        finally:
            self._telling.discard(task.id)

    def _notice_collected(self, report: Report, collector_id: str) -> None:
        """By the Crew, or by the child that asked for the work."""
        roster, child = self._crews.roster, self._child(report.task_id)
        if child and report.seq > child.told_report and report.seq not in child.collected:
            creator_id = self._crews.tasks.get(report.task_id).creator_id
            if collector_id in (roster.by_id[child.crew_id].task_id, creator_id):
                child.collected.append(report.seq)
                roster.save_child(child)

    def _notice_ask(self, ask: Ask) -> None:
        if ask.status is AskStatus.PENDING and (child := self._child(ask.task_id)):
            self._tell(child, self._crews.tasks.get(ask.task_id), f"has raised an Ask ({ask.id})", ask.summary)

    def _notice_removal(self, task: TaskRecord) -> None:
        self._ended_by_crew.discard(task.id)
        if (child := self._child(task.id)) and task.report_seq > child.told_report:
            self._tell(child, task, "was removed")
        self._crews.roster.forget(task)

    def _tell(self, child: ChildRecord, task: TaskRecord, news: str, output: str = "") -> None:
        if len(output) > _OUTPUT_CHARACTERS:
            output = f"{output[:_OUTPUT_CHARACTERS]}\n[cut; `cockpit task get {task.id}` has the rest]"
        about = wrap("task_output" if output else "task_info", output or None, task_id=task.id, task=task.name)
        crew = self._crews.roster.by_id[child.crew_id]
        self._crews.notify(crew, f"Child task {task.id} {news}.", about, task_id=task.id)

    def mark_foreign(self, message: Message) -> None:
        """Other features post to a Crew as to any task. What a task wrote in those must not pass for the owner's."""
        origin = message.origin
        if origin.speaker or self._crews.roster.of_session(message.task_id) is None:
            return
        author = self._crews.tasks.by_id.get(origin.task_id or "")
        about = {"task_id": origin.task_id, "task": author.name if author else None}
        if origin.kind is OriginKind.SPECIALIST:
            message.text = wrap("task_output", message.text, **about)
        elif origin.kind is OriginKind.ASK and origin.task_id:
            message.text = wrap("task_message", message.text, **about)
        elif origin.kind is OriginKind.NOTICE:
            named = [wrap("task_info", None, **about)] if author else []
            message.text, origin.speaker = "\n".join([wrap("cockpit_notice", message.text), *named]), Speaker.NOBODY

    def _wrap_talk(self, message: Message) -> None:
        """A room rewrites its message while that waits. Each line of a speaker's is quoted already."""
        is_bare = message.origin.kind is OriginKind.TALK and not message.text.startswith("<cockpit_notice>")
        if is_bare and self._crews.roster.of_session(message.task_id):
            message.text = wrap("cockpit_notice", message.text)


def _news(report: Report) -> str:
    if report.status is Status.COMPLETED:
        return "was completed"
    if report.error_reason is ErrorReason.USAGE_LIMIT:
        return "stopped at a usage limit"
    if report.error_reason:
        return f"stopped with an error ({report.error_reason})"
    return "was stopped" if report.outcome is Outcome.INTERRUPTED else "finished a turn"
