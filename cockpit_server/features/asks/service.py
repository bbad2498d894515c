"""The Asks. Open ones are in memory, and each is settled in one transaction with the message that it sends."""

import json
from functools import partial
from typing import Any

from cockpit_server.core import attachments
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.observers import Observers
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import AskCreated, AskResolved
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.operation import Role
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class Asks:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.open: dict[str, Ask] = {}  # oldest first
        self.observers = Observers[[Ask]]()  # told when one is raised, and when it is settled
        tasks.on.removing.add(self._close_all_of)

    async def load(self) -> None:
        rows = await self.tasks.store.read("SELECT id, body FROM asks WHERE status = 'pending' ORDER BY rowid")
        self.open = {ask_id: Ask.model_validate_json(body) for ask_id, body in rows}

    def open_for(self, task_id: str | None) -> list[Ask]:
        return [ask for ask in self.open.values() if task_id in (None, ask.task_id)]

    def get_open(self, ask_id: str) -> Ask:
        if ask := self.open.get(ask_id):
            return ask
        raise CockpitError(Code.ASK_NOT_FOUND, f"Ask not found: {ask_id}. It may have been answered or closed.")

    async def find(self, ask_id: str) -> Ask | None:
        """Open or finished."""
        rows = await self.tasks.store.read("SELECT body FROM asks WHERE id = ?", ask_id)
        return Ask.model_validate_json(rows[0][0]) if rows else None

    def add(self, ask: Ask) -> None:
        self.open[ask.id] = ask
        self._save(ask)
        self.tasks.events.append(AskCreated(task_id=ask.task_id, ask=ask.model_copy()))
        self._announce(ask)

    def answer(self, ask: Ask, answers: list[dict[str, Any]], caller: Caller) -> None:
        record = self.tasks.get(ask.task_id)
        ask.answers = answers
        is_at_screen = caller.role in (Role.APP, Role.DEVICE) and not caller.is_command
        ask.answered_by = caller.task_id or ("user" if is_at_screen else "cli")
        if ask.owner_only or ask.fleet_run_id:
            self.settle(ask, AskStatus.ANSWERED)
            return
        event = {
            "event": "cockpit.ask.resolved",
            "version": 1,
            "ask_id": ask.id,
            "outcome": "answered",
            "answered_by": ask.answered_by,
            "answers": answers,
        }
        text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        message = self.tasks.send(record, text, Origin(kind=OriginKind.ASK, task_id=caller.task_id, source_id=ask.id))
        ask.message_id, ask.delivery = message.id, message.receipt
        self.settle(ask, AskStatus.ANSWERED)

    def settle(self, ask: Ask, status: AskStatus) -> None:
        del self.open[ask.id]
        ask.status, ask.resolved_at = status, self.tasks.now()
        self._save(ask)
        self.tasks.events.append(AskResolved(task_id=ask.task_id, ask_id=ask.id, status=status))
        self.tasks.store.after_commit(partial(attachments.discard, ask.media))  # up to 1 GiB that nobody will view
        self._announce(ask)

    def _save(self, ask: Ask) -> None:
        self.tasks.store.write(
            "INSERT INTO asks VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET status = excluded.status, body = excluded.body",
            *(ask.id, ask.task_id, ask.status, ask.model_dump_json()),
        )

    def _announce(self, ask: Ask) -> None:
        record = self.tasks.get(ask.task_id)
        self.tasks.relabel(record, has_pending_ask=bool(self.open_for(record.id)))
        self.tasks.save(record)  # one of several Asks is news too
        self.observers.notify(ask)

    def _close_all_of(self, record: TaskRecord) -> None:
        for ask in self.open_for(record.id):
            self.settle(ask, AskStatus.CLOSED)
