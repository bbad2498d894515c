"""The log of decisions. It keeps the latest ones, whatever becomes of their tasks and rules."""

import json

from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.host.rules.requests import changed_paths, tool_of
from cockpit_server.protocol import limits
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.operations.rules import Audit, ReadAudit
from cockpit_server.protocol.requests import RequestType, TurnRequest
from cockpit_server.protocol.rules import EDIT, GRANT_PREFIX, PLAN, RUN, AuditEntry, Decider
from cockpit_server.tasks.interface import Decision
from cockpit_server.tasks.record import TaskRecord

_KEPT_CHARACTERS = 2_000
_TOOLS = {
    RequestType.COMMAND_EXECUTION_APPROVAL: RUN,
    RequestType.FILE_CHANGE_APPROVAL: EDIT,
    RequestType.PLAN_APPROVAL: PLAN,
}


class AuditLog:
    def __init__(self, store: Store, now: Clock) -> None:
        self._store = store
        self._now = now
        self._seq = 0

    async def load(self) -> None:
        [(self._seq,)] = await self._store.read("SELECT coalesce(max(seq), 0) FROM decisions")

    def add(self, record: TaskRecord, request: TurnRequest, decision: Decision) -> None:
        """A question is logged without its answer, which may be a secret."""
        self._seq += 1
        detail = "\n".join(question.question for question in request.questions) or request.detail
        if request.changes or request.paths:
            detail = "\n".join(request.paths or changed_paths(request))
        is_tool = request.request_type is RequestType.TOOL_APPROVAL
        entry = AuditEntry(
            seq=self._seq,
            decided_at=self._now(),
            resolution=decision.resolution,
            decided_by=_decider(decision),
            decided_by_task_id=decision.by.task_id if decision.by else None,
            rule_ids=list(decision.rule_ids),
            reason=decision.reason[:_KEPT_CHARACTERS],
            task_id=record.id,
            task_name=record.name,
            agent_type=record.agent_type,
            request_id=request.request_id,
            request_type=request.request_type,
            opened_at=request.opened_at,
            action=request.action[:_KEPT_CHARACTERS],
            tool=tool_of(request)[:_KEPT_CHARACTERS] if is_tool else _TOOLS.get(request.request_type, ""),
            detail=detail[:_KEPT_CHARACTERS],
            detail_is_cut=len(detail) > _KEPT_CHARACTERS,
            directory=request.directory or record.directory,
        )
        self._store.write(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(entry.seq, format_time(entry.decided_at), entry.task_id, entry.resolution, entry.decided_by),
            *(json.dumps(entry.rule_ids), entry.model_dump_json()),
        )
        self._store.write("DELETE FROM decisions WHERE seq <= ?", entry.seq - limits.KEPT_DECISIONS)

    async def read(self, wanted: ReadAudit) -> Audit:
        conditions = {
            "task_id = ?": wanted.task_id,
            "decided_by = ?": wanted.decided_by,
            "resolution = ?": wanted.resolution,
            "? IN (SELECT value FROM json_each(rule_ids))": wanted.rule_id,
            "decided_at >= ?": wanted.since and format_time(wanted.since),
            "seq < ?": wanted.before,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        entries = await self._store.read_parsed(
            AuditEntry.model_validate_json,
            f"SELECT body FROM decisions WHERE {' AND '.join(given) or 'TRUE'} ORDER BY seq DESC LIMIT ?",
            *(*given.values(), wanted.limit + 1),
        )
        return Audit(decisions=entries[: wanted.limit], has_more=len(entries) > wanted.limit)


def _decider(decision: Decision) -> Decider:
    if decision.role:
        return Decider(decision.role)
    if not decision.rule_ids:
        return Decider.EXPIRY
    return Decider.ALWAYS if decision.rule_ids[0].startswith(GRANT_PREFIX) else Decider.RULE
