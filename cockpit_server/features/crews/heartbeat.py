"""The periodic check. One that cannot run when it is due is skipped, never queued."""

import asyncio
import random
from datetime import datetime, timedelta
from functools import partial

from cockpit_server.core.timers import Timers
from cockpit_server.features.crews import homes, prompts
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.crews import Hours, Settled, Speaker
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import Outcome, Phase
from cockpit_server.tasks import phases

_LONGEST_SETTLED = timedelta(hours=6)


def next_check(created_at: datetime, interval: timedelta, now: datetime) -> datetime:
    """A Crew's own minute is that of its making. A random delay keeps the checks of several apart."""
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
        crews.tasks.on.receipt.add(self._notice)

    def begin(self) -> None:
        """Of the checks that were missed meanwhile, one runs."""
        for crew in self._crews.roster.by_id.values():
            self._set_timer(crew)

    def schedule(self, crew: CrewRecord) -> None:
        """The caller saves the Crew."""
        crews, interval = self._crews, timedelta(minutes=crew.heartbeat.interval_minutes)
        due = next_check(crews.roster.task(crew).created_at, interval, crews.tasks.now())
        crew.pulse.next_run_at = due if crew.heartbeat.enabled else None
        self._set_timer(crew)

    async def declare_settled(self, crew: CrewRecord, until: datetime | None, note: str | None) -> None:
        crews, now = self._crews, self._crews.tasks.now()
        crew.settled_home = await asyncio.to_thread(homes.fingerprint, crews.home(crew))
        latest = now + _LONGEST_SETTLED
        crew.pulse.settled = Settled(at=now, next=until, note=note, expires_at=min(until or latest, latest))
        is_in_check = any(message.origin.kind is OriginKind.HEARTBEAT for message in crews.turns.messages(crew))
        crew.settled_counts = is_in_check or crews.roster.task(crew).turn is None
        crews.roster.save(crew)

    async def review_settled(self, crew: CrewRecord) -> None:
        """Clear a declaration that time, or a change in the home, has overtaken."""
        if settled := crew.pulse.settled:
            home = await asyncio.to_thread(homes.fingerprint, self._crews.home(crew))
            is_stale = not settled.at <= self._crews.tasks.now() < settled.expires_at or home != crew.settled_home
            if is_stale and crew.pulse.settled is settled:
                self._unsettle(crew)

    def _set_timer(self, crew: CrewRecord) -> None:
        furthest = 2 * timedelta(minutes=crew.heartbeat.interval_minutes)
        self.timers.at(crew.id, crew.pulse.next_run_at, partial(self._beat, crew), furthest)

    async def _beat(self, crew: CrewRecord) -> None:
        crews, pulse = self._crews, crew.pulse
        await self.review_settled(crew)
        if crew.id not in crews.roster.by_id:
            return
        if pulse.next_run_at is None or pulse.next_run_at > crews.tasks.now():  # an edit meanwhile, or a clock set back
            self.schedule(crew)
            crews.roster.save(crew)
            return
        is_settled = pulse.settled is not None and crew.settled_counts
        reason = self._obstacle(crew) or ("settled" if is_settled and crew.heartbeat.skip_when_settled else None)
        pulse.last_run_at, pulse.last_skip_reason = crews.tasks.now(), reason
        pulse.last_result, pulse.could_have_skipped = "skipped" if reason else None, is_settled and not reason
        self.schedule(crew)
        crews.roster.save(crew)
        if not reason:
            await self._check(crew)

    def _obstacle(self, crew: CrewRecord) -> str | None:
        task = self._crews.roster.task(crew)
        phase, resets_at = phases.phase(task), task.last_failure and task.last_failure.resets_at
        obstacles = {
            "stopped": not crew.running,
            "outside_hours": not is_within(crew.heartbeat.hours, self._crews.tasks.now()),
            "restarting": crew.restart_message_id or crew.next_seat,
            "usage_limit": phase is Phase.LIMITED
            and (crew.retry or (resets_at and resets_at > self._crews.tasks.now())),
            "delivery_retry": crew.retry,
            "waiting": task.requests,
            "working": task.turn,
            "queued": task.queued,
        }
        return next((reason for reason, holds in obstacles.items() if holds), None)

    async def _check(self, crew: CrewRecord) -> None:
        crews, tasks, task = self._crews, self._crews.tasks, self._crews.roster.task(crew)
        text, since = wrap("heartbeat", prompts.PERIODIC_CHECK, time=format_time(tasks.now())), task.report_seq
        message = crews.post(crew, text, Origin(kind=OriginKind.HEARTBEAT, speaker=Speaker.NOBODY))

        def is_over() -> bool:
            if message.receipt is Receipt.QUEUED:
                return task.paused is not None and task.turn is None
            return message.turn_id is None or task.turn_id != message.turn_id

        await tasks.until(task, is_over)
        if message.receipt is Receipt.QUEUED:
            tasks.mailbox.mark(task, message, Receipt.UNDELIVERABLE, "skipped")
        report = await tasks.reports.last_result(task)
        if report and report.seq > since and report.outcome is Outcome.COMPLETED:
            crew.pulse.last_result = "ok" if report.message.strip() == prompts.HEARTBEAT_OK else "acted"
            crew.unanswered = []  # it has been shown them
        else:
            crew.pulse.last_result = "failed"
        crews.roster.save(crew)

    def _notice(self, message: Message) -> None:
        crew = self._crews.roster.of_session(message.task_id)
        is_news = message.origin.kind is not OriginKind.HEARTBEAT and message.receipt in (
            Receipt.QUEUED,
            Receipt.SENDING,
        )
        if crew and crew.pulse.settled and is_news:
            self._unsettle(crew)

    def _unsettle(self, crew: CrewRecord) -> None:
        crew.pulse.settled = crew.settled_home = None
        self._crews.roster.save(crew)
