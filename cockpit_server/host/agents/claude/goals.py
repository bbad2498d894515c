"""A goal that was met and one that was given up look alike on the stream. The session's file tells them apart."""

from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.tasks import Goal


def parse_goal(status: Json) -> Goal | None:
    """None for a goal that was cleared."""
    if status.get("met") and status.get("sentinel"):
        return None
    duration = status.get("durationMs")
    return Goal(
        objective=status["condition"],
        state="complete" if status.get("met") else "blocked" if status.get("failed") else "active",
        tokens_used=status.get("tokens"),
        time_used_seconds=None if duration is None else round(duration / 1000),
    )
