"""One durable first-in, first-out queue for each task. `delivery` takes messages out."""

import secrets
from collections import defaultdict
from collections.abc import Sequence

from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import MessageChanged
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry

_ON_ITS_WAY = (Receipt.QUEUED, Receipt.SENDING)


class Mailbox:
    def __init__(self, store: Store, events: EventLog, registry: Registry, now: Clock) -> None:
        self._store = store
        self._events = events
        self._registry = registry
        self._now = now
        self._on_their_way: dict[str, dict[str, Message]] = {}
        self._queued_ids: dict[str, set[str]] = defaultdict(set)  # so that a burst is not counted anew each time

    async def load(self) -> None:
        for message in await self._select("receipt IN ('queued', 'sending')"):
            self._on_their_way.setdefault(message.task_id, {})[message.id] = message
            if message.receipt is Receipt.QUEUED:
                self._queued_ids[message.task_id].add(message.id)

    def with_receipt(self, record: TaskRecord, receipt: Receipt) -> list[Message]:
        """The task's queued or sending messages, oldest first."""
        return [message for message in self._on_their_way.get(record.id, {}).values() if message.receipt is receipt]

    def on_its_way(self, record: TaskRecord, message_id: str) -> Message:
        return self._on_their_way[record.id][message_id]

    def check_room(self, record: TaskRecord) -> None:
        if record.queued >= limits.QUEUED_MESSAGES:
            raise CockpitError(Code.TASK_QUEUE_FULL, f"A task's queue holds {limits.QUEUED_MESSAGES:,} messages.")

    def post(
        self,
        record: TaskRecord,
        text: str,
        origin: Origin,
        media: Sequence[str] = (),
        message_id: str | None = None,
        restorable: bool = True,
    ) -> Message:
        message = Message(
            id=message_id or f"msg_{secrets.token_hex(6)}",
            task_id=record.id,
            text=text,
            media=list(media),
            origin=origin,
            restorable=restorable,
            created_at=self._now(),
        )
        if record.kept_by and (supervisor := self._registry.on.supervisor):
            supervisor.reword(message)
        self.mark(record, message, Receipt.QUEUED)
        return message

    def tell_parent(
        self,
        parent: TaskRecord,
        child_id: str | None,
        text: str,
        kind: OriginKind = OriginKind.NOTICE,
        speaker: str | None = None,
        restorable: bool = True,
    ) -> Message:
        """Queue news of a child. It is Cockpit's word and nobody's request, so it ends no hold on the queue."""
        return self.post(parent, text, Origin(kind=kind, task_id=child_id, speaker=speaker), restorable=restorable)

    def hold(self, record: TaskRecord, is_held: bool = True) -> None:
        if record.queue_held != is_held:
            record.queue_held = is_held
            self._registry.save(record)

    def release(self, record: TaskRecord) -> None:
        self.hold(record, is_held=False)

    def pause(self, record: TaskRecord, reason: str | None) -> None:
        """A supervisor's hold, which takes the place of any other. None ends it."""
        self.release(record)
        if record.paused != reason:
            record.paused = reason
            self._registry.save(record)

    def put_first(self, record: TaskRecord, message: Message) -> None:
        """Queue it, or queue it again, ahead of all that waits."""
        others = [other for other in self.with_receipt(record, Receipt.QUEUED) if other.id != message.id]
        waiting = self._on_their_way.setdefault(record.id, {})
        waiting[message.id], message.turn_id = message, None
        for other in others:
            waiting[other.id] = waiting.pop(other.id)
            self._store.write("UPDATE messages SET seq = (SELECT max(seq) + 1 FROM messages) WHERE id = ?", other.id)
        self.mark(record, message, Receipt.QUEUED)

    def mark(self, record: TaskRecord, message: Message, receipt: Receipt, reason: str | None = None) -> None:
        """Store the message as it is now, under this receipt."""
        self._mark(record, [message], receipt, reason)

    def mark_all(self, record: TaskRecord, old: Receipt, new: Receipt, reason: str) -> None:
        self._mark(record, self.with_receipt(record, old), new, reason)

    def _mark(self, record: TaskRecord, messages: list[Message], receipt: Receipt, reason: str | None) -> None:
        if not messages or record.id not in self._registry.records:  # it may be removed while its agent reads
            return
        waiting, queued = self._on_their_way.setdefault(record.id, {}), self._queued_ids[record.id]
        for message in messages:
            message.receipt, message.reason = receipt, reason
            (queued.add if receipt is Receipt.QUEUED else queued.discard)(message.id)
            if receipt in _ON_ITS_WAY:
                waiting[message.id] = message
            else:
                waiting.pop(message.id, None)
            self._store.write(
                "INSERT INTO messages (id, task_id, receipt, body) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET receipt = excluded.receipt, body = excluded.body",
                *(message.id, record.id, receipt, message.model_dump_json()),
            )
            self._announce(message)
        record.queued = len(queued)
        self._registry.save(record)
        for message in messages:
            self._registry.on.receipt.notify(message)

    def dismiss(self, message: Message) -> None:
        self._store.write("UPDATE messages SET dismissed = 1 WHERE id = ?", message.id)
        self._announce(message)

    async def find(self, record: TaskRecord, message_id: str) -> Message | None:
        stored = await self._select("task_id = ? AND id = ?", record.id, message_id)
        if current := self._on_their_way.get(record.id, {}).get(message_id):
            return current
        if stored and stored[0].receipt in _ON_ITS_WAY:
            return await self.find(record, message_id)  # it moved on during the read
        return stored[0] if stored else None

    async def get(self, record: TaskRecord, message_id: str) -> Message:
        if message := await self.find(record, message_id):
            return message
        raise CockpitError(Code.MESSAGE_NOT_FOUND, f"{record.id} has no message {message_id!r}.")

    async def history(self, record: TaskRecord) -> list[Message]:
        return await self._select("task_id = ?", record.id)

    async def unsettled(self, record: TaskRecord) -> list[Message]:
        """What still waits, and what may not have arrived."""
        return await self._select("task_id = ? AND receipt IN ('queued', 'unconfirmed') AND NOT dismissed", record.id)

    async def in_doubt(self, record: TaskRecord) -> list[Message]:
        return await self._select("task_id = ? AND receipt = 'unconfirmed' AND NOT dismissed", record.id)

    async def dropped_by_completion(self, record: TaskRecord) -> list[Message]:
        undeliverable = await self._select("task_id = ? AND receipt = 'undeliverable'", record.id)
        return [message for message in undeliverable if message.reason == Code.TASK_COMPLETED and message.restorable]

    def _announce(self, message: Message) -> None:
        self._events.append(
            MessageChanged(
                task_id=message.task_id, message_id=message.id, receipt=message.receipt, reason=message.reason
            )
        )

    async def _select(self, condition: str, *parameters: object) -> list[Message]:
        sql = f"SELECT body FROM messages WHERE {condition} ORDER BY seq"
        return await self._store.read_parsed(Message.model_validate_json, sql, *parameters)
