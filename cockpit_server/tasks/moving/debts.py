"""Work out what an agent must be given, before anything changes."""

from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks import pending_history
from cockpit_server.tasks.record import Owed, TaskRecord
from cockpit_server.tasks.service import TaskService

_USUAL_CONTEXT_TOKENS = 128_000
_BYTES_PER_TOKEN = 3  # fewer than is usual, to be safe
_HISTORY_SHARE = 0.7  # the rest is for instructions and the new turn


async def conversation(tasks: TaskService, record: TaskRecord) -> list[Entry]:
    """Since it last began afresh."""
    return (await tasks.transcripts.page(record, record.handoff_end or 0, record.transcript_end)).entries


def plan(
    tasks: TaskService, entries: list[Entry], source: str, target: AgentSpec, model: str | None, known_until: int = 0
) -> Owed:
    """`known_until` is how far the session that takes it has followed the conversation."""
    method, budget = target.interface.transplant, None
    new = [entry for entry in entries if entry.position >= known_until]
    if method is None:
        known = pending_history.carry(entries[: len(entries) - len(new)], source, "")
        method, budget = "embedded_resource", _budget(tasks, target, model) - known.size
    carried = pending_history.carry(new, source, method, budget)
    if budget is not None and carried.size > budget:
        raise CockpitError(
            Code.AGENT_SWITCH_FAILED, f"Even the first and the latest request are too long for {target.label}."
        )
    if carried.images and Capability.IMAGES not in target.interface.capabilities:
        raise CockpitError(Code.AGENT_SWITCH_FAILED, f"The conversation has images, and {target.label} takes none.")
    first, end = (new[0].position, new[-1].position + 1) if new else (known_until, known_until)
    return Owed(first=first, end=end, source=source, budget=budget, transplant=carried.counts)


def _budget(tasks: TaskService, spec: AgentSpec, model: str | None) -> int:
    catalogue = tasks.catalogues.known.get(spec.name, [])
    chosen = (choice for choice in catalogue if (choice.id == model if model else choice.is_default))
    tokens = next((choice.context_tokens for choice in chosen), None) or _USUAL_CONTEXT_TOKENS
    return int(tokens * _BYTES_PER_TOKEN * _HISTORY_SHARE)
