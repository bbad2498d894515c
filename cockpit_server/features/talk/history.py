"""The messages of all rooms, and their receipts."""

from cockpit_server.core.store.events import EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.features.talk.record import RoomRecord
from cockpit_server.protocol.events import RoomMessageAdded, RoomReceiptsChanged
from cockpit_server.protocol.talk import Delivery, Reason, TalkMessage, TalkReceipt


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
        rows = await self._store.read(f"SELECT seq, body FROM room_messages {where}", *span)
        messages = {seq: TalkMessage.model_validate_json(body) for seq, body in rows}
        for seq, task_id, name, status, reason in await self._store.read(
            f"SELECT seq, task_id, name, status, reason FROM room_receipts {where}", *span
        ):
            messages[seq].receipts.append(TalkReceipt(task_id=task_id, name=name, status=status, reason=reason))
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
        # A message that only rode along is received with the wake, but does not share its troubles.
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
