"""The rooms and their history. A message, its receipts and the wakes that it causes share one transaction."""

from collections.abc import Sequence

from cockpit_server.core.store.events import EventLog
from cockpit_server.core.store.feed import Changes
from cockpit_server.core.store.store import Store
from cockpit_server.features.talk import wakes
from cockpit_server.features.talk.record import ParticipantRecord, PendingWake, RoomRecord
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import RoomChanged, RoomMessageAdded, RoomReceiptsChanged
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.talk import NOTICE_AUTHOR, OWNER_NAME, Delivery, Reason, TalkMessage, TalkReceipt
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class History:
    def __init__(self, store: Store, events: EventLog) -> None:
        self._store = store
        self._events = events

    def append(self, room: RoomRecord, message: TalkMessage, send_key: str | None = None) -> None:
        room.latest_seq, room.updated_at = message.seq, message.created_at
        body = message.model_dump_json(exclude={"receipts"})
        self._store.write("INSERT INTO room_messages VALUES (?, ?, ?, ?)", room.id, message.seq, send_key, body)
        for receipt in message.receipts:
            self._store.write(
                "INSERT INTO room_receipts VALUES (?, ?, ?, ?, ?, ?, NULL)",
                *(room.id, message.seq, receipt.task_id, receipt.name, receipt.status, receipt.reason),
            )
        self._events.append(RoomMessageAdded(room_id=room.id, message=message))

    async def between(self, room: RoomRecord, after: int, last: int) -> list[TalkMessage]:
        span = (room.id, after, min(last, room.latest_seq))
        where = "WHERE room_id = ? AND seq > ? AND seq <= ? ORDER BY seq, rowid"
        read = self._store.read_parsed
        found = await read(TalkMessage.model_validate_json, f"SELECT body FROM room_messages {where}", *span)
        messages = {message.seq: message for message in found}
        sql = f"SELECT seq, task_id, name, status, reason FROM room_receipts {where}"
        for seq, receipt in await read(_numbered_receipt, sql, *span):
            if seq in messages:
                messages[seq].receipts.append(receipt)
        return list(messages.values())

    async def sent_with(self, room: RoomRecord, send_key: str) -> TalkMessage | None:
        sql = "SELECT seq FROM room_messages WHERE room_id = ? AND send_key = ?"
        for (seq,) in await self._store.read(sql, room.id, send_key):
            return (await self.between(room, seq - 1, seq))[0]
        return None

    def tie_to_wake(self, room: RoomRecord, task_id: str, first_seq: int, wake_id: str) -> None:
        """From now on the receipts of these messages follow that of the wake, and those of older ones do not."""
        self._store.write(
            "UPDATE room_receipts SET wake_id = NULL, status = 'not_notified', reason = 'omitted'"
            " WHERE wake_id = ? AND seq < ? AND status != 'received'",
            *(wake_id, first_seq),
        )
        self._store.write(
            "UPDATE room_receipts SET wake_id = ? WHERE room_id = ? AND seq >= ? AND task_id = ?",
            *(wake_id, room.id, first_seq, task_id),
        )

    def follow_wake(self, room: RoomRecord, wake_id: str, since: int, status: Delivery, reason: Reason | None) -> None:
        # A message that was included without waking the task is received with the wake, but does not take on its
        # failures.
        self._store.write(
            "UPDATE room_receipts SET status = ?, reason = ? WHERE wake_id = ? AND status != 'received'"
            " AND (status != 'not_notified' OR ? = 'received')",
            *(status, reason, wake_id, status),
        )
        self._events.append(RoomReceiptsChanged(room_id=room.id, first_seq=since))

    def mark_received(self, room: RoomRecord, task_id: str, first_seq: int, last_seq: int) -> None:
        self._store.write(
            "UPDATE room_receipts SET status = 'received', reason = NULL"
            " WHERE room_id = ? AND seq BETWEEN ? AND ? AND task_id = ?",
            *(room.id, first_seq, last_seq, task_id),
        )
        self._events.append(RoomReceiptsChanged(room_id=room.id, first_seq=first_seq))


DELIVERIES: dict[Receipt, tuple[Delivery, Reason | None]] = {
    Receipt.QUEUED: (Delivery.UNCONFIRMED, Reason.BUSY),
    Receipt.SENDING: (Delivery.SENDING, None),
    Receipt.RECEIVED: (Delivery.RECEIVED, None),
    Receipt.UNCONFIRMED: (Delivery.UNCONFIRMED, Reason.INTERRUPTED),
    Receipt.UNDELIVERABLE: (Delivery.UNDELIVERABLE, Reason.UNAVAILABLE),
}


class Rooms:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.by_id: dict[str, RoomRecord] = {}
        self.history = History(tasks.store, tasks.events)
        self.changes = Changes()
        tasks.on.receipt.add(self._on_receipt)
        tasks.on.removing.add(self._leave_all_rooms)

    async def load(self) -> None:
        rows = await self.tasks.store.read("SELECT id, body FROM rooms ORDER BY rowid")
        self.by_id = {room_id: RoomRecord.model_validate_json(body) for room_id, body in rows}

    def get(self, room_id: str) -> RoomRecord:
        if room := self.by_id.get(room_id):
            return room
        raise CockpitError(Code.ROOM_NOT_FOUND, f"There is no room {room_id!r}. See `cockpit talk list --all`.")

    def get_open(self, room_id: str) -> RoomRecord:
        room = self.get(room_id)
        if room.closed:
            raise CockpitError(Code.ROOM_CLOSED, f"{room.id} is closed. `cockpit talk reopen {room.id}` opens it.")
        return room

    def save(self, room: RoomRecord) -> None:
        self.by_id[room.id] = room
        self._write(room)
        self.tasks.events.append(RoomChanged(room=room.summary()))
        self.changes.announce(room.id)

    async def recent(self, room: RoomRecord) -> list[TalkMessage]:
        """Return the messages that a wake may need to include.

        Hold the room's lock from here until the wake is posted.
        """
        heard = min((participant.heard_seq for participant in room.present), default=room.latest_seq)
        return await self.history.between(room, max(heard, room.latest_seq - wakes.MAX_MESSAGES), room.latest_seq)

    def say(
        self,
        room: RoomRecord,
        speaker: ParticipantRecord | None,
        text: str,
        recent: Sequence[TalkMessage],
        send_key: str | None,
    ) -> TalkMessage:
        """Without a speaker, it is the owner who speaks."""
        message = self._next_message(room, speaker.name if speaker else OWNER_NAME, text)
        if speaker is None:
            room.agent_streak, room.paused, room.read_seq = 0, False, message.seq
        else:
            message.author_task_id = speaker.task_id
            room.agent_streak += 1
            speaker.heard_seq += speaker.heard_seq == room.latest_seq
        mentions = wakes.mentioned(text, [participant.name for participant in room.participants.values()])
        woken = []
        for participant in (participant for participant in room.present if participant is not speaker):
            task = self.tasks.get(participant.task_id)
            outcome: tuple[Delivery, Reason | None] | None = wakes.why_not_woken(
                room, participant, task, mentions, message.created_at
            )
            if outcome is None:
                woken.append(participant)
                if speaker is None:  # a person's message releases a held queue
                    self.tasks.mailbox.release(task)
                outcome = wakes.expected_delivery(participant, task)
            message.receipts.append(
                TalkReceipt(task_id=task.id, name=participant.name, status=outcome[0], reason=outcome[1])
            )
        self.history.append(room, message, send_key)
        for participant in woken:
            self.wake(room, participant, [*recent, message])
        self._pause_if_due(room)
        self.save(room)
        return message

    def wake(
        self, room: RoomRecord, participant: ParticipantRecord, recent: Sequence[TalkMessage], is_call: bool = False
    ) -> Message:
        """Queue a wake, or bring up to date the one that is still queued: a busy task catches up in one turn."""
        task, mailbox, pending = self.tasks.get(participant.task_id), self.tasks.mailbox, participant.wake
        is_call |= pending is not None and pending.is_call
        missed = wakes.missed(participant, recent)
        text = wakes.wake_text(room, participant, missed, is_call)
        if pending:
            message = mailbox.on_its_way(task, pending.message_id)
            message.text = text
            mailbox.mark(task, message, Receipt.QUEUED)
        else:
            # Not restorable: after a completion, the next wake catches up anyway.
            message = mailbox.post(task, text, Origin(kind=OriginKind.TALK, source_id=room.id), restorable=False)
        first_seq = pending.first_seq if pending else room.latest_seq
        participant.wake = PendingWake(
            message_id=message.id, first_seq=first_seq, last_seq=room.latest_seq, is_call=is_call
        )
        if missed:
            self.history.tie_to_wake(room, task.id, missed[0].seq, message.id)
        self.tasks.deliver(task)
        return message

    def mark_fetched(self, room: RoomRecord, task_id: str | None, messages: Sequence[TalkMessage]) -> None:
        """Record that a task has fetched these messages itself, and withdraw a wake that would only repeat them."""
        participant = room.participants.get(task_id or "")
        if participant is None or not messages:
            return
        first, last = messages[0].seq, messages[-1].seq
        self.history.mark_received(room, participant.task_id, first, last)
        for receipt in (receipt for message in messages for receipt in message.receipts):
            if receipt.task_id == participant.task_id:
                receipt.status, receipt.reason = Delivery.RECEIVED, None
        if first <= participant.heard_seq + 1:
            participant.heard_seq = max(participant.heard_seq, last)
        if participant.wake and first <= participant.wake.first_seq and participant.wake.last_seq <= last:
            self.withdraw_wake(participant, "already_read")
        self._write(room)

    def amend_wakes(self, room: RoomRecord, postscript: str) -> None:
        for participant in room.present:
            if participant.wake:
                task, mailbox = self.tasks.get(participant.task_id), self.tasks.mailbox
                message = mailbox.on_its_way(task, participant.wake.message_id)
                message.text = f"{message.text.removesuffix(postscript).rstrip()}\n\n{postscript}"
                mailbox.mark(task, message, Receipt.QUEUED)

    def withdraw_wake(self, participant: ParticipantRecord, reason: str) -> None:
        if participant.wake:
            task, mailbox = self.tasks.get(participant.task_id), self.tasks.mailbox
            mailbox.mark(task, mailbox.on_its_way(task, participant.wake.message_id), Receipt.UNDELIVERABLE, reason)

    def _next_message(self, room: RoomRecord, author: str, text: str) -> TalkMessage:
        return TalkMessage(seq=room.latest_seq + 1, author=author, text=text, created_at=self.tasks.now())

    def _pause_if_due(self, room: RoomRecord) -> None:
        limit = int(self.tasks.settings.read_last_good()["talk.agentMessageLimit"] or 0)
        if room.agent_streak >= limit and not room.paused:
            room.paused = True
            text = f"Agents have written {limit} messages in a row. Nobody is woken until a person writes here."
            self.history.append(
                room, self._next_message(room, NOTICE_AUTHOR, text).model_copy(update={"kind": "notice"})
            )

    def _on_receipt(self, message: Message) -> None:
        room = self.by_id.get(message.origin.source_id or "")
        if room is None or message.receipt is Receipt.QUEUED:
            return
        participant = room.participants[message.task_id]
        if participant.wake and participant.wake.message_id == message.id:
            if message.receipt is Receipt.SENDING:
                participant.heard_seq = max(participant.heard_seq, participant.wake.last_seq)
            participant.wake = None
            self._write(room)
        since = max(1, participant.heard_seq - wakes.MAX_MESSAGES)
        self.history.follow_wake(room, message.id, since, *DELIVERIES[message.receipt])

    def _leave_all_rooms(self, task: TaskRecord) -> None:
        for room in self.by_id.values():
            if participant := room.participants.get(task.id):
                participant.state = "left"
                self.save(room)

    def _write(self, room: RoomRecord) -> None:
        self.tasks.store.write(
            "INSERT INTO rooms VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(room.id, room.model_dump_json()),
        )


def _numbered_receipt(seq: int, *columns: str | None) -> tuple[int, TalkReceipt]:
    return seq, TalkReceipt.model_validate(dict(zip(("task_id", "name", "status", "reason"), columns, strict=True)))
