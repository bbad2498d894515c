"""Results that are owed to a parent. Each is struck off in the transaction that posts it, so it arrives once."""

import secrets
from collections.abc import Awaitable

from cockpit_server.core.background import Background
from cockpit_server.features.specialists import prompts
from cockpit_server.features.specialists.store import Roster
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.mailbox import Message, OriginKind, Receipt
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.specialists import DeliveryMode, Specialist
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class OwedResult(Model):
    id: str
    parent_id: str
    task_ids: list[str]
    mode: DeliveryMode
    text: str | None = None  # once they have finished


class Deliveries:
    def __init__(self, tasks: Tasks, roster: Roster, background: Background) -> None:
        self._tasks = tasks
        self._roster = roster
        self._background = background
        self._owed: dict[str, OwedResult] = {}  # oldest first
        self._collecting: set[str] = set()
        tasks.on.clearing.add(self._withhold)
        tasks.on.removing.add(self._write_off)
        tasks.on.prompting.add(self._post_riders)

    async def load(self) -> None:
        rows = await self._tasks.store.read("SELECT id, body FROM owed_results ORDER BY rowid")
        self._owed = {owed_id: OwedResult.model_validate_json(body) for owed_id, body in rows}

    def owe(self, parent: TaskRecord, task_ids: list[str], mode: DeliveryMode) -> None:
        """More work for a specialist that the parent still waits for adds no second result."""
        if not any(owed.task_ids == task_ids and self._is_open(owed) for owed in self._to(parent)):
            self._save(OwedResult(id=secrets.token_hex(8), parent_id=parent.id, task_ids=task_ids, mode=mode))

    def mode_for(self, task_id: str) -> DeliveryMode | None:
        return next((owed.mode for owed in self._owed.values() if task_id in owed.task_ids), None)

    def notice(self, task: TaskRecord) -> None:
        if any(task.id in (owed.parent_id, *owed.task_ids) for owed in self._owed.values()):
            self.review()

    def review(self) -> None:
        for owed in list(self._owed.values()):
            specialists = [self._roster.by_id[each] for each in owed.task_ids if each in self._roster.by_id]
            if owed.text is not None:
                self._deliver(owed)
            elif self._is_open(owed) and all(map(self._roster.has_finished, specialists)):
                self._collecting.add(owed.id)
                self._background.start(self._collect(owed, self._roster.views(specialists)))

    async def _collect(self, owed: OwedResult, reading: Awaitable[list[Specialist]]) -> None:
        views = await reading
        self._collecting.discard(owed.id)
        if owed.id in self._owed:
            found = [view.task_id for view in views]
            owed.text = prompts.result(views, removed=[each for each in owed.task_ids if each not in found])
            self._save(owed)
            self._deliver(owed)

    def _deliver(self, owed: OwedResult) -> None:
        parent = self._tasks.get(owed.parent_id)
        if parent.completed_at or owed.mode is DeliveryMode.NEXT_TURN:
            return  # it waits for the parent to be restored, or prompted
        message = self._post(parent, owed)
        if owed.mode is DeliveryMode.STEER and parent.can(Capability.STEER) and parent.turn and parent.turn.under_way:
            self._background.start(self._steer(parent, message))

    async def _steer(self, parent: TaskRecord, message: Message) -> None:
        if message.receipt is Receipt.QUEUED:  # else the turn has just ended, and the next one has taken it
            await self._tasks.steer(parent, message)

    def _post_riders(self, parent: TaskRecord, prompt: list[Message]) -> None:
        waiting = [owed for owed in self._to(parent) if owed.mode is DeliveryMode.NEXT_TURN and owed.text]
        prompt += [self._post(parent, owed) for owed in waiting]

    def _post(self, parent: TaskRecord, owed: OwedResult) -> Message:
        assert owed.text
        self._strike(owed)
        return self._tasks.mailbox.tell_parent(parent, owed.task_ids[0], owed.text, OriginKind.SPECIALIST)

    def _withhold(self, parent: TaskRecord) -> None:
        """The conversation that asked for these is ending."""
        withheld = []
        for owed in self._to(parent):
            self._strike(owed)
            withheld += owed.task_ids
        for message in self._tasks.mailbox.with_receipt(parent, Receipt.QUEUED):
            if message.origin.kind is OriginKind.SPECIALIST:
                self._tasks.mailbox.mark(parent, message, Receipt.UNDELIVERABLE, "conversation_changed")
                withheld.append(message.origin.task_id or "")
        for task in filter(None, map(self._tasks.by_id.get, withheld)):
            self._tasks.transcripts.note(
                task, f"{parent.name} has begun a new conversation, and is not sent this result."
            )

    def _write_off(self, removed: TaskRecord) -> None:
        for owed in self._to(removed):
            self._strike(owed)
        self._roster.forget(removed)
        self.notice(removed)

    def _to(self, parent: TaskRecord) -> list[OwedResult]:
        return [owed for owed in self._owed.values() if owed.parent_id == parent.id]

    def _is_open(self, owed: OwedResult) -> bool:
        return owed.text is None and owed.id not in self._collecting

    def _save(self, owed: OwedResult) -> None:
        self._owed[owed.id] = owed
        self._tasks.store.write(
            "INSERT INTO owed_results VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(owed.id, owed.parent_id, owed.model_dump_json()),
        )

    def _strike(self, owed: OwedResult) -> None:
        del self._owed[owed.id]
        self._tasks.store.write("DELETE FROM owed_results WHERE id = ?", owed.id)
