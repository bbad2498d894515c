"""Delivers the results of background specialists to their parents.

A pending result is deleted in the transaction that posts it, so it arrives exactly once.
"""

import secrets
from collections.abc import Awaitable

from cockpit_server.core.background import Background
from cockpit_server.features.specialists import prompts
from cockpit_server.features.specialists.store import SpecialistStore
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.specialists import DeliveryMode, Specialist
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class PendingResult(Model):
    id: str
    parent_id: str
    task_ids: list[str]
    mode: DeliveryMode
    text: str | None = None  # set when the specialists have finished


class Deliveries:
    def __init__(self, tasks: Tasks, store: SpecialistStore, background: Background) -> None:
        self._tasks = tasks
        self._store = store
        self._background = background
        self._pending: dict[str, PendingResult] = {}  # oldest first
        self._collecting: set[str] = set()
        tasks.on.clearing.add(self._on_task_clearing)
        tasks.on.removing.add(self._on_task_removing)
        tasks.on.prompting.add(self._add_results_to_prompt)

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT id, body FROM owed_results ORDER BY rowid")
        self._pending = {pending_id: PendingResult.model_validate_json(body) for pending_id, body in rows}

    def expect_result(self, parent: TaskRecord, task_ids: list[str], mode: DeliveryMode) -> None:
        """If the parent is already waiting for these specialists, it still gets only one result."""
        if not any(
            pending.task_ids == task_ids and self._awaits_specialists(pending) for pending in self._pending_for(parent)
        ):
            self._save(PendingResult(id=secrets.token_hex(8), parent_id=parent.id, task_ids=task_ids, mode=mode))

    def mode_for(self, task_id: str) -> DeliveryMode | None:
        return next((pending.mode for pending in self._pending.values() if task_id in pending.task_ids), None)

    def on_task_changed(self, task: TaskRecord) -> None:
        if any(task.id in (pending.parent_id, *pending.task_ids) for pending in self._pending.values()):
            self.deliver_ready()

    def deliver_ready(self) -> None:
        """Collect the results of specialists that have finished, and deliver those that can be delivered now."""
        for pending in list(self._pending.values()):
            specialists = [self._store.by_id[each] for each in pending.task_ids if each in self._store.by_id]
            if pending.text is not None:
                self._deliver(pending)
            elif self._awaits_specialists(pending) and all(map(self._store.has_finished, specialists)):
                self._collecting.add(pending.id)
                self._background.start(self._collect(pending, self._store.views(specialists)))

    async def _collect(self, pending: PendingResult, reading: Awaitable[list[Specialist]]) -> None:
        views = await reading
        self._collecting.discard(pending.id)
        if pending.id in self._pending:
            found = [view.task_id for view in views]
            pending.text = prompts.result(views, removed=[each for each in pending.task_ids if each not in found])
            self._save(pending)
            self._deliver(pending)

    def _deliver(self, pending: PendingResult) -> None:
        parent = self._tasks.get(pending.parent_id)
        if parent.completed_at or pending.mode is DeliveryMode.NEXT_TURN:
            return  # the result waits until the parent is restored or prompted
        message = self._post(parent, pending)
        if (
            pending.mode is DeliveryMode.STEER
            and parent.can(Capability.STEER)
            and parent.turn
            and parent.turn.under_way
        ):
            self._background.start(self._steer(parent, message))

    async def _steer(self, parent: TaskRecord, message: Message) -> None:
        if message.receipt is Receipt.QUEUED:  # otherwise the turn just ended and the next one took it
            await self._tasks.steer(parent, message)

    def _add_results_to_prompt(self, parent: TaskRecord, prompt: list[Message]) -> None:
        waiting = [
            pending for pending in self._pending_for(parent) if pending.mode is DeliveryMode.NEXT_TURN and pending.text
        ]
        prompt += [self._post(parent, pending) for pending in waiting]

    def _post(self, parent: TaskRecord, pending: PendingResult) -> Message:
        assert pending.text
        self._delete(pending)
        return self._tasks.mailbox.tell_parent(parent, pending.task_ids[0], pending.text, OriginKind.SPECIALIST)

    def _on_task_clearing(self, parent: TaskRecord) -> None:
        """Drop the parent's results, because the conversation that asked for them is ending."""
        withheld = []
        for pending in self._pending_for(parent):
            self._delete(pending)
            withheld += pending.task_ids
        for message in self._tasks.mailbox.with_receipt(parent, Receipt.QUEUED):
            if message.origin.kind is OriginKind.SPECIALIST:
                self._tasks.mailbox.mark(parent, message, Receipt.UNDELIVERABLE, "conversation_changed")
                withheld.append(message.origin.task_id or "")
        for task in filter(None, map(self._tasks.by_id.get, withheld)):
            self._tasks.transcripts.note(
                task, f"{parent.name} has begun a new conversation, and is not sent this result."
            )

    def _on_task_removing(self, removed: TaskRecord) -> None:
        for pending in self._pending_for(removed):
            self._delete(pending)
        self._store.forget(removed)
        self.on_task_changed(removed)

    def _pending_for(self, parent: TaskRecord) -> list[PendingResult]:
        return [pending for pending in self._pending.values() if pending.parent_id == parent.id]

    def _awaits_specialists(self, pending: PendingResult) -> bool:
        return pending.text is None and pending.id not in self._collecting

    def _save(self, pending: PendingResult) -> None:
        self._pending[pending.id] = pending
        self._tasks.store.write(
            "INSERT INTO owed_results VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(pending.id, pending.parent_id, pending.model_dump_json()),
        )

    def _delete(self, pending: PendingResult) -> None:
        del self._pending[pending.id]
        self._tasks.store.write("DELETE FROM owed_results WHERE id = ?", pending.id)
