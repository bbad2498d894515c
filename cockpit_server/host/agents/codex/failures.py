"""Why a turn failed. Only the error's code counts, never its wording."""

from datetime import UTC, datetime
from http import HTTPStatus

from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.accounts import UsageWindow
from cockpit_server.protocol.tasks import ErrorReason

_MINUTES_PER_DAY = 24 * 60
_WINDOWS = ("primary", "secondary")


class RateLimits:
    """Codex reports several limits, each under its id, and an update may leave out a window that still holds."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, Json] = {}
        self.latest: Json = {}

    def update(self, limit: Json) -> None:
        before, now = self._by_id.get(limit.get("limitId"), {}), datetime.now(UTC).timestamp()
        kept = {
            name: window
            for name in _WINDOWS
            if not limit.get(name) and (window := before.get(name)) and (window.get("resetsAt") or 0) > now
        }
        self.latest = self._by_id[limit.get("limitId")] = limit | kept


def turn_failure(error: Json, rate_limits: Json) -> Failure:
    """`rate_limits` is the latest state that Codex reported."""
    message = "\n".join(filter(None, map(error.get, ("message", "additionalDetails")))) or "Codex reported an error."
    match error.get("codexErrorInfo"):
        case "usageLimitExceeded":
            return _usage_limit(message, rate_limits)
        case "contextWindowExceeded":
            return Failure(ErrorReason.CONTEXT_FULL, message)
        case "unauthorized":
            return Failure(ErrorReason.SIGNED_OUT, message)
        case dict(causes) if {"httpStatusCode": HTTPStatus.UNAUTHORIZED} in causes.values():
            return Failure(ErrorReason.SIGNED_OUT, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)


def usage_windows(rate_limits: Json) -> list[UsageWindow]:
    return [
        UsageWindow(
            window=_window_length(window.get("windowDurationMins")),
            used_percent=window["usedPercent"],
            resets_at=datetime.fromtimestamp(window["resetsAt"], UTC) if window.get("resetsAt") else None,
        )
        for window in filter(None, map(rate_limits.get, _WINDOWS))
    ]


def _usage_limit(message: str, rate_limits: Json) -> Failure:
    windows = usage_windows(rate_limits)
    spent = [(window.resets_at, window.window) for window in windows if window.used_percent >= 100 and window.resets_at]
    if not spent:
        is_credits = "credits" in (rate_limits.get("rateLimitReachedType") or "")
        return Failure(ErrorReason.USAGE_LIMIT, message, window="credits" if is_credits else "unknown")
    return Failure(ErrorReason.USAGE_LIMIT, message, *max(spent))


def _window_length(minutes: int | None) -> str:
    if not minutes:
        return "unknown"
    return f"{round(minutes / _MINUTES_PER_DAY)}d" if minutes >= _MINUTES_PER_DAY else f"{minutes / 60:g}h"
