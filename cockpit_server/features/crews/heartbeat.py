"""A Crew's periodic check. A check that cannot run when it is due is skipped, never queued.

A Crew that has nothing to do declares itself *settled*. Its checks may then be skipped until something changes.
"""

import asyncio
import random
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial

from cockpit_server.core.timers import Timers
from cockpit_server.features.crews import homes, prompts
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.crews import Hours, Settled, Speaker
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import Outcome, Phase
from cockpit_server.tasks import phases

_LONGEST_SETTLED = timedelta(hours=6)


class SkipReason(StrEnum):
    STOPPED = "stopped"
    OUTSIDE_HOURS = "outside_hours"
    RESTARTING = "restarting"
    USAGE_LIMIT = "usage_limit"
    DELIVERY_RETRY = "delivery_retry"
    WAITING = "waiting"
    WORKING = "working"
    QUEUED = "queued"
    SETTLED = "settled"


def next_check(created_at: datetime, interval: timedelta, now: datetime) -> datetime:
    """Intervals are counted from the Crew's creation. A random delay keeps several Crews from checking at once."""
    return created_at + interval * ((now - created_at) // interval + 1 + random.uniform(0, 0.2))


def is_within(hours: Hours | None, moment: datetime) -> bool:
    if hours is None:
        return True
    time = moment.astimezone().strftime("%H:%M")
    return hours.start <= time < hours.end if hours.start < hours.end else not hours.end <= time < hours.start


class Heartbeats:
    def __init__(self, crews: Crews) -> None:
        self._crews = crews
        self.timers = Timers(crews.tasks.now)
        crews.tasks.on.receipt.add(self._on_receipt)

    async def start(self) -> None:
        """If checks were missed while the server was down, only one of them runs."""
        for crew in list(self._crews.store.by_id.values()):
            task = self._crews.store.task(crew)
            if crew.check_message_id and (check := await self._crews.tasks.mailbox.find(task, crew.check_message_id)):
                self.timers.after(check.id, 0, partial(self._follow_check, crew, check))
            self._set_timer(crew)

    def schedule(self, crew: CrewRecord) -> None:
        """The caller saves the Crew."""
        crews, interval = self._crews, timedelta(minutes=crew.heartbeat.interval_minutes)
        due = next_check(crews.store.task(crew).created_at, interval, crews.tasks.now())
        crew.heartbeat_status.next_run_at = due if crew.heartbeat.enabled else None
        self._set_timer(crew)

    async def declare_settled(self, crew: CrewRecord, until: datetime | None, note: str | None) -> None:
        crews, now = self._crews, self._crews.tasks.now()
        crew.settled_fingerprint = await asyncio.to_thread(homes.fingerprint, crews.home(crew))
        latest = now + _LONGEST_SETTLED
        crew.heartbeat_status.settled = Settled(at=now, next=until, note=note, expires_at=min(until or latest, latest))
        is_in_check = any(message.origin.kind is OriginKind.HEARTBEAT for message in crews.turns.messages(crew))
        crew.settled_allows_skip = is_in_check or crews.store.task(crew).turn is None
        crews.store.save(crew)

    async def expire_settled(self, crew: CrewRecord) -> None:
        """A Crew is no longer settled once its declaration has expired or a file in its home has changed."""
        if settled := crew.heartbeat_status.settled:
            home = await asyncio.to_thread(homes.fingerprint, self._crews.home(crew))
            is_stale = (
                not settled.at <= self._crews.tasks.now() < settled.expires_at or home != crew.settled_fingerprint
            )
            if is_stale and crew.heartbeat_status.settled is settled:
                self._clear_settled(crew)

    def _set_timer(self, crew: CrewRecord) -> None:
        furthest = 2 * timedelta(minutes=crew.heartbeat.interval_minutes)
        self.timers.at(crew.id, crew.heartbeat_status.next_run_at, partial(self._on_due, crew), furthest)

    async def _on_due(self, crew: CrewRecord) -> None:
        crews, status = self._crews, crew.heartbeat_status
        await self.expire_settled(crew)
        if crew.id not in crews.store.by_id:
            return
        if status.next_run_at is None or status.next_run_at > crews.tasks.now():
            # The heartbeat was edited meanwhile, or the clock was set back.
            self.schedule(crew)
            crews.store.save(crew)
            return
        is_settled = status.settled is not None and crew.settled_allows_skip
        reason = self._skip_reason(crew) or (
            SkipReason.SETTLED if is_settled and crew.heartbeat.skip_when_settled else None
        )
        status.last_run_at, status.last_skip_reason = crews.tasks.now(), reason
        status.last_result, status.could_have_skipped = "skipped" if reason else None, is_settled and not reason
        self.schedule(crew)
        crews.store.save(crew)
        if not reason:
            await self._run_check(crew)

    def _skip_reason(self, crew: CrewRecord) -> SkipReason | None:
        task = self._crews.store.task(crew)
        phase, resets_at = phases.phase(task), task.last_failure and task.last_failure.resets_at
        reasons = {
            SkipReason.STOPPED: not crew.running,
            SkipReason.OUTSIDE_HOURS: not is_within(crew.heartbeat.hours, self._crews.tasks.now()),
            SkipReason.RESTARTING: crew.restart_message_id or crew.next_config,
            SkipReason.USAGE_LIMIT: phase is Phase.LIMITED
            and (crew.retry or (resets_at and resets_at > self._crews.tasks.now())),
            SkipReason.DELIVERY_RETRY: crew.retry,
            SkipReason.WAITING: task.requests,
            SkipReason.WORKING: task.turn,
            SkipReason.QUEUED: task.queued,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    async def _run_check(self, crew: CrewRecord) -> None:
        text = wrap("heartbeat", prompts.PERIODIC_CHECK, time=format_time(self._crews.tasks.now()))
        message = self._crews.post(crew, text, Origin(kind=OriginKind.HEARTBEAT, speaker=Speaker.NOBODY))
        crew.check_message_id = message.id
        self._crews.store.save(crew)
        await self._follow_check(crew, message)

    async def _follow_check(self, crew: CrewRecord, message: Message) -> None:
        crews, tasks, task = self._crews, self._crews.tasks, self._crews.store.task(crew)

        def is_over() -> bool:
            if message.receipt is Receipt.QUEUED:
                return task.paused is not None and task.turn is None
            return message.turn_id is None or task.turn_id != message.turn_id

        await tasks.until(task, is_over)
        if message.receipt is Receipt.QUEUED:
            tasks.mailbox.mark(task, message, Receipt.UNDELIVERABLE, "skipped")
        report = await tasks.reports.last_result(task)
        crew.check_message_id = None
        if report and message.turn_id and report.turn_id == message.turn_id and report.outcome is Outcome.COMPLETED:
            crew.heartbeat_status.last_result = "ok" if report.message.strip() == prompts.HEARTBEAT_OK else "acted"
            crew.unanswered = []  # the check has shown them to the Crew
        else:
            crew.heartbeat_status.last_result = "failed"
        crews.store.save(crew)

    def _on_receipt(self, message: Message) -> None:
        crew = self._crews.store.of_session(message.task_id)
        is_news = message.origin.kind is not OriginKind.HEARTBEAT and message.receipt in (
            Receipt.QUEUED,
            Receipt.SENDING,
        )
        if crew and crew.heartbeat_status.settled and is_news:
            self._clear_settled(crew)

    def _clear_settled(self, crew: CrewRecord) -> None:
        crew.heartbeat_status.settled = crew.settled_fingerprint = None
        self._crews.store.save(crew)
