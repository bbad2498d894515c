"""Times as a person writes them. Each function gives None for what is no such time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def exact_time(given: str) -> datetime | None:
    """ISO 8601. Without an offset it stays so, for the machine that acts on it."""
    with suppress(ValueError):
        return datetime.fromisoformat(given.strip().upper())
    return None


def past_time(given: str, now: datetime) -> datetime | None:
    """An age such as 2h, or an exact time."""
    with suppress(ValueError, OverflowError):
        if (age := _duration(given)) is not None:
            return now - age
        return _in_utc(exact_time(given))
    return None


def future_time(given: str, now: datetime) -> datetime | None:
    """A delay such as 90m, the next time that the local clock shows 14:30, or an exact time."""
    with suppress(ValueError, OverflowError):
        if (delay := _duration(given.removeprefix("+"))) is not None:
            return now + delay
        if clock := re.fullmatch("([0-9]{1,2}):([0-9]{2})", given):
            today = datetime.combine(now.astimezone().date(), time(int(clock[1]), int(clock[2])))
            return _in_utc(today if today.astimezone() > now else today + timedelta(days=1))
        return _in_utc(exact_time(given))
    return None


def _duration(given: str) -> timedelta | None:
    found = re.fullmatch("([0-9]+)([smhd])", given)
    return timedelta(**{_UNITS[found[2]]: int(found[1])}) if found else None


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC)
