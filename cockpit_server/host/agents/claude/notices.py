"""The `system` messages that a reader of the conversation should know of."""

from cockpit_server.host.agents.wire.process import Json


def notice(message: Json) -> str | None:
    match message:
        case {"subtype": "api_retry"}:
            cause = message.get("error_status") or message.get("error")
            return f"The model request failed ({cause}). Claude Code is trying again."
        case {"subtype": "model_refusal_fallback", "original_model": refusing, "fallback_model": fallback}:
            return f"{refusing} refused to answer, so Claude Code turned to {fallback}."
        case {"subtype": "status", "compact_result": "failed"}:
            return f"The conversation could not be compacted. {message.get('compact_error') or ''}".strip()
        case (
            {"subtype": "informational", "level": "warning", "content": str(text)}
            | {"subtype": "informational", "prevent_continuation": True, "content": str(text)}
            | {"subtype": "local_command_output", "content": str(text)}
        ):
            return text
    return None
