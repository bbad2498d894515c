"""The notifications that a reader of the conversation should know of."""

from cockpit_server.host.agents.codex import hook
from cockpit_server.host.agents.wire.process import Json

_REVIEWS = {"denied": "Codex's reviewer refused an action.", "timedOut": "Codex's reviewer did not decide in time."}


def notice(method: str, params: Json, is_from_sub_agent: bool) -> str | None:
    match method, params:
        case "item/autoApprovalReview/completed", {"review": review} if review["status"] in _REVIEWS:
            return _joined(_REVIEWS[review["status"]], review.get("rationale"))
        case "hook/completed", {"run": run} if hook.is_ours(run):
            return None
        case _ if is_from_sub_agent:
            return None
        case "error", {"willRetry": True, "error": error}:
            return f"Codex is trying again: {error['message']}"
        case "model/rerouted", _:
            return f"Codex moved this turn from {params['fromModel']} to {params['toModel']}."
        case "warning", {"message": str(text)}:
            return text
        case "configWarning", {"path": str(path)}:  # the others are advice about the machine, given at each start
            return _joined(f"{path}:", params["summary"], params.get("details"))
        case "mcpServer/startupStatus/updated", {"status": "failed"}:
            return f"Codex could not start the MCP server {params['name']}."
        case "hook/completed", {"run": {"status": "blocked" | "stopped" | "failed" as status} as run}:
            said = (entry["text"] for entry in run["entries"] if entry["kind"] != "context")
            return _joined(f"Codex's {run['eventName']} hook {status}.", *said)
    return None


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))
