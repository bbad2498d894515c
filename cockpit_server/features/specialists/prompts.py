"""The texts that a specialist and its parent are sent."""

from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.protocol.specialists import Profile, Specialist, SpecialistState

_ROLE = """\
You are a specialist: this work was delegated to you, and you cannot delegate it further. Whoever asked sees only your \
last message, so make that complete: what you found or did, the evidence for it, and what remains open."""
_ENDINGS = {
    SpecialistState.DONE: "has finished",
    SpecialistState.FAILED: "has failed",
    SpecialistState.CANCELLED: "was cancelled",
}


def role(profile: Profile) -> str:
    return f"{_ROLE}\n\n{profile.instructions or ''}".strip()


def prompt(call: Delegate) -> str:
    changes = "\n".join(f"- {change.strip()}" for change in call.proposed_changes)
    sections = {"Context from whoever delegates": call.parent_context.strip(), "Proposed changes": changes}
    return "\n\n".join([call.task.instruction, *(f"## {title}\n{text}" for title, text in sections.items() if text)])


def wrap_up(limit: int, grace: int) -> str:
    return (
        f"You have used your {limit} steps. Begin nothing new: report now what you have, and what remains open."
        f" After {grace} more steps you will be stopped."
    )


def result(specialists: list[Specialist], removed: list[str]) -> str:
    """The result of one specialist, or of two that were compared."""
    parts = [*map(_result, specialists), *(f"The specialist {task_id} was removed." for task_id in removed)]
    heading = ["A comparison of two models on one prompt."] if len(parts) > 1 else []
    return "\n\n".join([*heading, *parts])


def _result(specialist: Specialist) -> str:
    on_model = f" on {specialist.task.model}" if specialist.compared_with else ""
    ending = _ENDINGS.get(specialist.state, "has reported")
    resuming = "." if specialist.compared_with else " — pass as task_id (or --resume) to go on with this specialist."
    parts = [
        f"The specialist {specialist.profile}{on_model} {ending}: {specialist.name}",
        specialist.report.message.strip() if specialist.report else "",
        f"Task ID: {specialist.task_id}{resuming}",
    ]
    return "\n\n".join(filter(None, parts))
