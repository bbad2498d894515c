"""At a usage limit a task moves to another account if it may, and else can carry on after the reset."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cockpit_server.core.background import Background
from cockpit_server.core.timers import Timers
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Phase
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.moving import agent_switch
from cockpit_server.tasks.record import LastFailure, TaskRecord
from cockpit_server.tasks.service import TaskService

CARRY_ON = "Your last turn was cut short. Check how far you got with the last request, then carry on from there."


def carry_on(tasks: TaskService, record: TaskRecord) -> None:
    """What waits in the queue is as good a reason to go on."""
    if not record.queued:
        tasks.mailbox.post(record, CARRY_ON, Origin(kind=OriginKind.NOTICE))
    tasks.turns.recover(record)


class LimitWatch:
    def __init__(self, tasks: TaskService) -> None:
        self._tasks = tasks
        self._seen_reports: dict[str, int] = {}
        self._searches: dict[str, asyncio.Task[None]] = {}
        self._background = Background()
        self._resets = Timers(tasks.now)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        registry = self._tasks.registry
        for record in registry.records.values():
            self._seen_reports[record.id] = record.report_seq
            self._watch_limit(record)
        try:
            with registry.concluding.added(self._after_turn):
                yield
        finally:
            await self._resets.close()
            await self._background.cancel()

    def _after_turn(self, record: TaskRecord) -> None:
        if record.completed_at or record.turn or self._seen_reports.get(record.id, 0) == record.report_seq:
            return
        self._seen_reports[record.id] = record.report_seq
        quota = self._tasks.logins.quota(record.spec, record.account_id)
        if record.last_outcome is Outcome.COMPLETED:
            quota.served()
        elif record.last_failure and record.last_failure.reason is ErrorReason.SIGNED_OUT:
            quota.was_refused = True
        self._resets.cancel(record.id)
        if search := self._searches.pop(record.id, None):
            search.cancel()
            self._tasks.logins.seeking.discard(record.id)
        self._watch_limit(record)

    def _watch_limit(self, record: TaskRecord) -> None:
        if phases.phase(record) is Phase.LIMITED and (limit := record.last_failure):
            quota = self._tasks.logins.quota(record.spec, record.account_id)
            quota.hit_limit(limit.window, limit.resets_at, record.last_activity_at)
            if not record.pins_account and len(self._tasks.accounts.ids(record.spec)) > 1:
                self._tasks.logins.seeking.add(record.id)
            self._searches[record.id] = self._background.start(self._get_past(record, limit))

    async def _get_past(self, record: TaskRecord, limit: LastFailure) -> None:
        seeking = self._tasks.logins.seeking
        if record.id in seeking:
            try:
                await self._fail_over(record, limit)
            except (CockpitError, OSError) as error:  # as when the agent has been uninstalled
                self._tasks.transcripts.note(record, f"No other account could be tried. {error}")
            seeking.discard(record.id)
            self._tasks.registry.save(record)
        # A reset that was already past would have it try without end.
        # A specialist's failure has been reported by then, and its work may have been given to another.
        if limit.resets_at and limit.resets_at > record.last_activity_at and not record.profile:
            self._resets.at(record.id, limit.resets_at, partial(self._carry_on_after_reset, record, limit))

    async def _fail_over(self, record: TaskRecord, limit: LastFailure) -> None:
        tasks = self._tasks
        usable = await tasks.logins.with_room(record.spec, environment.inheritable(record.environment))
        others = [account_id for account_id in usable if account_id != record.account_id]
        # Not for a limit whose time has come: whether to go on then is the setting's to say.
        if others and self._is_still_at(record, limit) and not (limit.resets_at and limit.resets_at <= tasks.now()):
            agent_switch.to_account(tasks, record, others[0])
            carry_on(tasks, record)

    def _carry_on_after_reset(self, record: TaskRecord, limit: LastFailure) -> None:
        tasks = self._tasks
        if self._is_still_at(record, limit) and tasks.settings.read_last_good()["agents.resumeAfterLimit"]:
            tasks.transcripts.note(record, "The usage limit has reset.")
            carry_on(tasks, record)

    def _is_still_at(self, record: TaskRecord, limit: LastFailure) -> bool:
        is_as_it_was = record.last_failure is limit and phases.phase(record) is Phase.LIMITED
        return is_as_it_was and not record.pending_switch and record.id in self._tasks.registry.records
