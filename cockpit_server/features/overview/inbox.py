"""What needs a person, for clients that keep no state of their own."""

from typing import get_args

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.features.overview.service import Overview
from cockpit_server.protocol.attention import NeedKind, in_order, needs_of
from cockpit_server.protocol.operations.inbox import Counts, GetCounts, GetInbox, Inbox
from cockpit_server.protocol.tasks import Phase
from cockpit_server.tasks import phases

handlers = Handlers[Overview]()


@handlers.operation
async def get_inbox(overview: Overview, _: GetInbox, caller: Caller) -> Inbox:
    asks, tasks = overview.asks, overview.tasks
    concerned = {
        record.id: tasks.view(record)
        for record in tasks.by_id.values()
        if not record.completed_at and (record.has_pending_ask or phases.attention(record))
    }
    of_tasks = (need for task in concerned.values() for need in needs_of(task))
    items = in_order(of_tasks, [ask.model_copy() for ask in asks.open.values()], concerned)
    return Inbox(items=items, autoruns_off=len(overview.autoruns_needing_attention))


@handlers.operation
async def get_counts(overview: Overview, _: GetCounts, caller: Caller) -> Counts:
    """A status bar asks every few seconds, so this builds no views."""
    records, off = overview.tasks.by_id.values(), len(overview.autoruns_needing_attention)
    kinds: dict[NeedKind, int] = dict.fromkeys(get_args(NeedKind), 0)
    kinds["ask"] = len(overview.asks.open)
    for record in records:
        if attention := phases.attention(record):
            kinds[attention.kind] += len(record.requests) or 1
    running = sum(phases.phase(record) is Phase.WORKING for record in records)
    return Counts(running=running, needs=sum(kinds.values()), needs_by_kind=kinds, autoruns_off=off)
