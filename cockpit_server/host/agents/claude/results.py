"""What a `result` says about usage and failure. Only its fields count, never the wording of a reply."""

from datetime import UTC, datetime

from cockpit_server.host.agents.events import Failure
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.tasks import ErrorReason, Usage

SIGNED_OUT_ERRORS = ("authentication_failed", "oauth_org_not_allowed")
_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_WINDOWS = {"five_hour": "5h", "seven_day": "7d", "overage": "credits"}
_CONTEXT_FULL = ("prompt_too_long", "blocking_limit")


def token_usage(result: Json) -> Usage | None:
    """Its other totals run on across results, and across a resume."""
    models = (result.get("model_usage_since_last_result") or {}).values()
    if not models:
        return None
    return Usage(
        input_tokens=sum(model.get(name, 0) for model in models for name in _INPUT_TOKENS),
        output_tokens=sum(model.get("outputTokens", 0) for model in models),
        cost_usd=sum(model.get("costUSD", 0) for model in models),
    )


def was_aborted(result: Json) -> bool:
    return str(result.get("terminal_reason")).startswith("aborted")


def turn_failure(result: Json, error_kind: str | None, rate_limit: Json) -> Failure | None:
    """`error_kind` and `rate_limit` come from the messages before the result."""
    if not result.get("is_error") or was_aborted(result):
        return None
    message = result.get("result") or "\n".join(result.get("errors") or ()) or "Claude Code reported an error."
    api_error = result.get("api_error")
    if result.get("startup_failure_reason") == "resume_target_not_found":
        return Failure(ErrorReason.SESSION_LOST, message)
    if error_kind in SIGNED_OUT_ERRORS or api_error == "no_credential":
        return Failure(ErrorReason.SIGNED_OUT, message)
    if error_kind == "billing_error":
        return Failure(ErrorReason.USAGE_LIMIT, message, window="credits")
    if api_error == "usage_limit_reached":
        kind, resets_at = rate_limit.get("rateLimitType") or "", rate_limit.get("resetsAt")
        window = next((window for prefix, window in _WINDOWS.items() if kind.startswith(prefix)), "unknown")
        moment = datetime.fromtimestamp(resets_at, UTC) if resets_at else None
        return Failure(ErrorReason.USAGE_LIMIT, message, moment, window)
    if result.get("terminal_reason") in _CONTEXT_FULL:
        return Failure(ErrorReason.CONTEXT_FULL, message)
    return Failure(ErrorReason.PROVIDER_ERROR, message)
