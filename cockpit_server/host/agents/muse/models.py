"""Muse Code's catalogue, and the choice from it."""

from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.known.muse import CONTRIBUTOR
from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.agents import ModelChoice


def catalogue(listed: list[Json]) -> list[ModelChoice]:
    """A contributor model is never the default while there is another: only a person may choose one."""
    ordinary = [model["modelId"] for model in listed if not model["modelId"].endswith(CONTRIBUTOR)]
    own = next((model["modelId"].removesuffix(CONTRIBUTOR) for model in listed if model.get("isDefault")), None)
    default = own if own in ordinary else next(iter(ordinary), None)
    return [
        ModelChoice(
            id=model["modelId"],
            label=model.get("displayLabel") or model["modelId"],
            description=model.get("description") or "",
            is_default=model["modelId"] == default,
            efforts=model["variants"] if isinstance(model.get("variants"), list) else [],
            context_tokens=model.get("contextLimit"),
        )
        for model in listed
    ]


def resolve(selection: Selection, models: list[ModelChoice]) -> ModelResolved:
    """An effort that the model is not known to have is left to Muse Code."""
    name = selection.model or next((model.id for model in models if model.is_default), None)
    is_offered = any(model.id == name and selection.effort in model.efforts for model in models)
    return ModelResolved(name, selection.effort if is_offered else None)


def remark(name: str, models: list[ModelChoice]) -> str | None:
    """What a person should know when a conversation takes up this model."""
    if name.endswith(CONTRIBUTOR):
        return f"{name} is a contributor model. See Meta's terms for how it may use this conversation."
    if all(model.id != name for model in models):
        return f"Muse Code does not list the model {name}. It is asked for as it was entered."
    return None
