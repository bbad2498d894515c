"""Each task's report log."""

from typing import Any

from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.events import ReportAdded
from cockpit_server.protocol.tasks import Report
from cockpit_server.protocol.text import plain
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.transcripts import clip


class Reports:
    def __init__(self, store: Store, events: EventLog, now: Clock) -> None:
        self._store = store
        self._events = events
        self._now = now

    def append(self, record: TaskRecord, turn_id: str | None, message: str, **more: Any) -> Report:
        """Report the task as it stands now, unless `more` says otherwise."""
        record.report_seq += 1
        report = Report(
            seq=record.report_seq,
            task_id=record.id,
            turn_id=turn_id,
            message=clip(plain(message)),
            created_at=self._now(),
            **{"status": phases.status(record), "waiting_reason": phases.waiting(record)[0], **more},
        )
        self._store.write(
            "INSERT INTO reports VALUES (?, ?, ?, ?)", record.id, report.seq, turn_id, report.model_dump_json()
        )
        self._events.append(ReportAdded(task_id=record.id, report=report))
        return report

    async def last_result(self, record: TaskRecord) -> Report | None:
        """The report of the latest turn that ran to an end."""
        found = await self._store.read_parsed(
            Report.model_validate_json,
            "SELECT body FROM reports WHERE task_id = ? AND json_extract(body, '$.approvalEvent') IS NULL"
            " AND json_extract(body, '$.status') != 'completed' ORDER BY seq DESC LIMIT 1",
            record.id,
        )
        return found[0] if found else None

    async def first_after(self, record: TaskRecord, seq: int, turn_id: str | None = None) -> Report | None:
        found = await self._store.read_parsed(
            Report.model_validate_json,
            "SELECT body FROM reports WHERE task_id = ? AND seq > ? AND turn_id IS coalesce(?, turn_id)"
            " ORDER BY seq LIMIT 1",
            *(record.id, seq, turn_id),
        )
        return found[0] if found else None
