"""Notifies a Crew about its children. A notice is posted and recorded in one transaction, so it arrives once."""

import asyncio

from cockpit_server.core.background import Background
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import ChildRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.mailbox import Message, OriginKind
from cockpit_server.protocol.requests import RequestKind
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Report, Status
from cockpit_server.tasks.record import TaskRecord

GRACE_SECONDS = 3.0  # a wait may be about to collect the report, which makes the notice unnecessary
_OUTPUT_CHARACTERS = 8_000


class Notices:
    def __init__(self, crews: Crews, background: Background) -> None:
        self.is_running = False
        self._crews = crews
        self._background = background
        self._notifying: set[str] = set()
        self._ended_by_crew: set[str] = set()
        tasks = crews.tasks
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._on_task_removing)
        tasks.on.collected.add(self._on_report_collected)
        tasks.on.receipt.add(self._wrap_talk_message)
        crews.asks.observers.add(self._on_ask_changed)

    def start(self) -> None:
        self.is_running = True
        for crew in self._crews.store.by_id.values():
            for task in self._crews.store.children_of(crew):
                self._on_task_changed(task)

    def expect_end(self, task_id: str) -> None:
        """The Crew itself is completing or removing this task, so it needs no notice of that."""
        if self._child(task_id):
            self._ended_by_crew.add(task_id)

    def _child(self, task_id: str) -> ChildRecord | None:
        child = self._crews.store.children.get(task_id)
        return child if child and not child.quiet else None

    def _on_task_changed(self, task: TaskRecord) -> None:
        self._crews.store.adopt_if_child(task)
        if (child := self._child(task.id)) is None:
            return
        if task.id in self._ended_by_crew and task.completed_at:
            self._ended_by_crew.discard(task.id)
            child.notified_report = task.report_seq
            self._crews.store.save_child(child)
        self._notify_of_requests(child, task)
        if self.is_running and task.report_seq > child.notified_report and task.id not in self._notifying:
            self._notifying.add(task.id)
            self._background.start(self._notify_of_reports(task))

    def _notify_of_requests(self, child: ChildRecord, task: TaskRecord) -> None:
        new = [request for request in task.requests if request.request_id not in child.notified_requests]
        if not new:
            return
        child.notified_requests = [request.request_id for request in task.requests]
        self._crews.store.save_child(child)
        for request in new:
            if request.kind is RequestKind.QUESTION:
                questions = "\n".join(question.question for question in request.questions or [])
                self._notify(child, task, f"has a question ({request.request_id})", questions)
            elif self._crews.store.of_session(task.parent_id) is None:  # a parent is told of approvals anyway
                self._notify(child, task, f"waits for approval ({request.request_id})")

    async def _notify_of_reports(self, task: TaskRecord) -> None:
        tasks = self._crews.tasks
        try:
            while (child := self._child(task.id)) and task.report_seq > child.notified_report:
                if (report := await tasks.reports.first_after(task, child.notified_report)) is None:
                    return
                age = (tasks.now() - report.created_at).total_seconds()
                await asyncio.sleep(min(GRACE_SECONDS - age, GRACE_SECONDS))
                if self._child(task.id) is child and report.seq > child.notified_report:
                    if not (report.approval_event or report.seq in child.collected):
                        is_repeat = report.status is Status.COMPLETED and report.turn_id is None
                        self._notify(child, task, _describe(report), "" if is_repeat else report.message)
                    child.notified_report = report.seq
                    child.collected = [seq for seq in child.collected if seq > report.seq]
                    self._crews.store.save_child(child)
        finally:
            self._notifying.discard(task.id)

    def _on_report_collected(self, report: Report, collector_id: str) -> None:
        """No notice is needed if the Crew, or the child that asked for the work, has collected the report."""
        store, child = self._crews.store, self._child(report.task_id)
        if child and report.seq > child.notified_report and report.seq not in child.collected:
            creator_id = self._crews.tasks.get(report.task_id).creator_id
            if collector_id in (store.by_id[child.crew_id].task_id, creator_id):
                child.collected.append(report.seq)
                store.save_child(child)

    def _on_ask_changed(self, ask: Ask) -> None:
        if ask.status is AskStatus.PENDING and (child := self._child(ask.task_id)):
            self._notify(child, self._crews.tasks.get(ask.task_id), f"has raised an Ask ({ask.id})", ask.summary)

    def _on_task_removing(self, task: TaskRecord) -> None:
        self._ended_by_crew.discard(task.id)
        if (child := self._child(task.id)) and task.report_seq > child.notified_report:
            self._notify(child, task, "was removed")
        self._crews.store.forget_child(task)

    def _notify(self, child: ChildRecord, task: TaskRecord, event: str, output: str = "") -> None:
        if len(output) > _OUTPUT_CHARACTERS:
            output = f"{output[:_OUTPUT_CHARACTERS]}\n[cut; `cockpit task get {task.id}` has the rest]"
        about = wrap("task_output" if output else "task_info", output or None, task_id=task.id, task=task.name)
        crew = self._crews.store.by_id[child.crew_id]
        self._crews.notify(crew, f"Child task {task.id} {event}.", about, task_id=task.id)

    def wrap_untrusted(self, message: Message) -> None:
        """Other features post to a Crew as to any task. Wrap what a task wrote, so it cannot pass for the owner's."""
        origin = message.origin
        if origin.speaker or self._crews.store.of_session(message.task_id) is None:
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

    def _wrap_talk_message(self, message: Message) -> None:
        """A room rewrites its queued message, so wrap it again. The room has already quoted the speakers' lines."""
        is_bare = message.origin.kind is OriginKind.TALK and not message.text.startswith("<cockpit_notice>")
        if is_bare and self._crews.store.of_session(message.task_id):
            message.text = wrap("cockpit_notice", message.text)


def _describe(report: Report) -> str:
    if report.status is Status.COMPLETED:
        return "was completed"
    if report.error_reason is ErrorReason.USAGE_LIMIT:
        return "stopped at a usage limit"
    if report.error_reason:
        return f"stopped with an error ({report.error_reason})"
    return "was stopped" if report.outcome is Outcome.INTERRUPTED else "finished a turn"
