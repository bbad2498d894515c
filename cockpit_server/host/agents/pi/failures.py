"""Why a turn failed. Pi gives no code, only the provider's error as text; a reply or a tool's output never counts."""

import re
from datetime import UTC, datetime, timedelta

from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.tasks import ErrorReason

_SIGNED_OUT = re.compile(r"^401\b|\(401\)|authentication_error|^No API key|^Authentication failed|^No model selected")
_CREDITS = re.compile(r"^402\b|\(402\)|insufficient_quota|credit balance is too low")
_USAGE_LIMIT = re.compile(r"usage[ _]?limit", re.IGNORECASE)
_CONTEXT_FULL = re.compile(
    r"context[ _](length|window|size)|prompt (is )?too long|input is too long|input token count", re.IGNORECASE
)
_RESETS_AT = re.compile(r'"resets_at": ?(\d{10})\b')
_RESETS_IN = re.compile(r"Try again in ~(\d{1,6}) min")


def turn_failure(message: str) -> Failure:
    if _SIGNED_OUT.search(message):
        return Failure(ErrorReason.SIGNED_OUT, message)
    if _CREDITS.search(message):
        return Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
    if _USAGE_LIMIT.search(message):
        return Failure(ErrorReason.USAGE_LIMIT, message, _reset_time(message))
    if _CONTEXT_FULL.search(message):
        return Failure(ErrorReason.CONTEXT_FULL, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)


def _reset_time(message: str) -> datetime | None:
    if found := _RESETS_AT.search(message):
        return datetime.fromtimestamp(int(found[1]), UTC)
    if found := _RESETS_IN.search(message):
        return datetime.now(UTC) + timedelta(minutes=int(found[1]))
    return None
