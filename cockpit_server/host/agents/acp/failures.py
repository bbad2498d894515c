"""Explains why a call failed. The protocol has few error codes, so the text of an error is examined too."""

import json
from http import HTTPStatus

from cockpit_server.host.agents.acp.schema import StopReason
from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.wire.process import Json, classify_error
from cockpit_server.protocol.tasks import ErrorReason

AUTHENTICATION_REQUIRED = -32000
RESOURCE_NOT_FOUND = -32002

_STOP_NOTES: dict[StopReason, str] = {
    "max_tokens": "The reply stopped at the model's limit of tokens.",
    "max_turn_requests": "The agent stopped at its limit of requests in one turn.",
    "refusal": "The model refused to go on.",
}


def failure(error: Json) -> Failure:
    reason = classify_error(json.dumps([error.get("message"), error.get("data")]))
    if not reason and error.get("code") in (AUTHENTICATION_REQUIRED, HTTPStatus.UNAUTHORIZED):
        reason = ErrorReason.SIGNED_OUT
    return Failure(reason or ErrorReason.PROVIDER_ERROR, _error_message(error))


def _error_message(error: Json) -> str:
    """Often the message is only "Internal error", and the cause is in the data."""
    cause = error.get("data")
    if isinstance(cause, dict):
        cause = cause.get("details") or cause.get("detail") or cause.get("message")
    message = str(error.get("message") or "").removeprefix("Internal error").removeprefix(": ")
    return ": ".join(filter(None, (message, str(cause or "")))) or "The agent reported an internal error."


def stop_note(stop_reason: StopReason | None) -> str | None:
    """A note for the user if the agent stopped before it had finished."""
    return _STOP_NOTES.get(stop_reason) if isinstance(stop_reason, str) else None
