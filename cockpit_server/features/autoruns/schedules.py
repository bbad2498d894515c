"""When an Autorun is due. A *slot* is one of the times at which its schedule calls for a run."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import takewhile

from cronsim import CronSim, CronSimError

from cockpit_server.protocol.autoruns import Schedule, ScheduleType
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.autoruns import Draft

CATCH_UP = timedelta(hours=24)
_CRON_FIELDS = 5


class _LocalTime(tzinfo):
    """The system's time zone with its changes of offset, for which the standard library has no object."""

    def utcoffset(self, moment: datetime | None) -> timedelta:
        assert moment
        return timedelta(seconds=moment.replace(tzinfo=UTC).timestamp() - moment.replace(tzinfo=None).timestamp())

    def fromutc(self, moment: datetime) -> datetime:
        return datetime.fromtimestamp(moment.replace(tzinfo=UTC).timestamp()).replace(tzinfo=self)  # noqa: DTZ006

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> None:
        return None


def from_draft(draft: Draft, current: Schedule | None, now: datetime) -> Schedule:
    """The schedule that the draft asks for, or else the current one. A new one must have a slot after `now`."""
    given = {
        ScheduleType.ONCE: draft.run_at,
        ScheduleType.INTERVAL: draft.minutes,
        ScheduleType.CRON: draft.expression,
    }
    fitting = [kind for kind, value in given.items() if value is not None]
    if not fitting and current and draft.type in (None, current.type):
        return current
    if not fitting:
        raise CockpitError(Code.OPTION_REQUIRED, "Say when it runs: with --at, --minutes or --expression.")
    is_delay = draft.type is ScheduleType.ONCE and draft.minutes is not None
    if len(fitting) > 1 or not (is_delay or draft.type in (None, *fitting)):
        message = "A schedule takes one of --at (once), --minutes (once or interval) and --expression (cron)."
        raise CockpitError(Code.OPTION_CONFLICT, message)
    try:
        schedule = _schedule(draft, draft.type or fitting[0], now)
        if schedule != current:
            require_slot(schedule, now)
    except (CronSimError, ValueError, OverflowError) as error:
        raise CockpitError(Code.SCHEDULE_INVALID, f"That is no schedule: {str(error).lower()}.") from None
    return schedule


def require_slot(schedule: Schedule, now: datetime) -> None:
    if next_slot(schedule, now) is None:
        raise CockpitError(Code.SCHEDULE_INVALID, f"The schedule ({schedule.in_words()}) has no time left to come.")


def next_slot(schedule: Schedule, after: datetime) -> datetime | None:
    if schedule.run_at:
        return schedule.run_at if schedule.run_at > after else None
    if schedule.minutes:
        return after + timedelta(minutes=schedule.minutes)
    return next(_cron_slots(schedule, after), None)


def latest_slot(schedule: Schedule, due: datetime, now: datetime) -> datetime:
    """The last slot between `due` and now. However many were missed, only this one is run."""
    if schedule.run_at:
        return due
    if schedule.minutes:
        return now - (now - due) % timedelta(minutes=schedule.minutes)
    return max(takewhile(lambda slot: slot <= now, _cron_slots(schedule, max(due, now - CATCH_UP))), default=due)


def _schedule(draft: Draft, kind: ScheduleType, now: datetime) -> Schedule:
    if kind is ScheduleType.ONCE:
        moment = draft.run_at or now + timedelta(minutes=draft.minutes or 0)
        return Schedule(type=kind, run_at=moment.astimezone(UTC))
    if draft.expression is None:
        return Schedule(type=kind, minutes=draft.minutes)
    fields = draft.expression.split()
    if len(fields) != _CRON_FIELDS:
        raise ValueError("cron takes five fields, which are minute, hour, day of month, month and day of week")
    return Schedule(type=kind, expression=" ".join(fields))


def _cron_slots(schedule: Schedule, after: datetime) -> Iterator[datetime]:
    assert schedule.expression
    slots = (slot.astimezone(UTC) for slot in CronSim(schedule.expression, after.astimezone(_LocalTime())))
    # In an hour that repeats, cronsim offers a fixed time's first occurrence again.
    return (slot for slot in slots if slot > after)
