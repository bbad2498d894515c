"""The digest of what has finished, failed or is waiting, and the report of what was spent.

The digest is computed from the tasks as they are now, so it keeps no state.
"""

from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.asks import Asks
from cockpit_server.protocol.operations.tracking import Digest, DigestItem, GetDigest, GetUsage, UsageReport
from cockpit_server.protocol.tasks import Outcome
from cockpit_server.protocol.text import one_line, visible
from cockpit_server.tasks import phases
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.record import TaskRecord

_SUMMARY_CHARACTERS = 200
_OLDEST_FIRST = attrgetter("at")


async def _digest(asks: Asks, since: datetime | None) -> Digest:
    records = asks.tasks.by_id.values()
    waiting = [item for record in records for item in _waiting_items(record)]
    waiting += [
        _item(asks.tasks.get(ask.task_id), ask.created_at, ask.summary, ask_id=ask.id) for ask in asks.open.values()
    ]
    recent = [(record, record.rest.since) for record in records if record.rest and _is_new(record, since)]
    failed = [_item(record, at, record.last_failure.message) for record, at in recent if record.last_failure]
    # A turn that ended on an Ask is listed as that Ask.
    done = [(record, at) for record, at in recent if not (record.last_failure or record.has_pending_ask)]
    finished = []
    for record, at in done:
        report = await asks.tasks.reports.last_result(record)
        if report and report.outcome is Outcome.COMPLETED:
            finished.append(_item(record, at, report.message))
    return Digest(
        waiting=sorted(waiting, key=_OLDEST_FIRST),
        failed=sorted(failed, key=_OLDEST_FIRST),
        finished=sorted(finished, key=_OLDEST_FIRST),
    )


def _is_new(record: TaskRecord, since: datetime | None) -> bool:
    if phases.is_busy(record) or not record.rest:
        return False
    if since:
        return record.rest.since >= since
    # A child's finished turn is its parent's business.
    return record.unread and not record.completed_at and bool(record.last_failure or not record.parent_id)


def _waiting_items(record: TaskRecord) -> Iterator[DigestItem]:
    for request in record.requests:
        wanted = f"wants to {request.action}" + ("" if request.changes else f": {visible(request.detail[:1_000])}")
        summary = request.questions[0].question if request.questions else wanted
        yield _item(record, request.opened_at, summary, request_id=request.request_id)
    if record.menu:
        yield _item(record, record.menu.since, "waits for a key in its terminal")


def _item(record: TaskRecord, at: datetime, summary: str, **ids: str) -> DigestItem:
    return DigestItem(task_id=record.id, name=record.name, at=at, summary=one_line(summary, _SUMMARY_CHARACTERS), **ids)


handlers = Handlers[Asks]()


@handlers.operation
async def get_digest(asks: Asks, get: GetDigest, caller: Caller) -> Digest:
    return await _digest(asks, get.since)


@handlers.operation
async def get_usage(asks: Asks, get: GetUsage, caller: Caller) -> UsageReport:
    return await asks.tasks.usage.report(get)


async def wire_digest(builder: ServerBuilder, asks: Asks) -> None:
    builder.mount(asks, handlers)
