"""Check a choice of mode, model, effort or tier against what an agent offers."""

import re
from collections.abc import Sequence

from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import ApprovalMode, Capability, ModelChoice
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.settings.file import Settings
from cockpit_server.tasks.record import TaskRecord

STANDARD_TIER = "standard"


def unsupported(record: TaskRecord, what: str) -> CockpitError:
    return CockpitError(Code.OPTION_UNSUPPORTED, f"{record.spec.label} takes no {what} in {record.ui_mode} UI mode.")


def default_mode(settings: Settings, spec: AgentSpec) -> ApprovalMode | None:
    mode = settings.text(f"agents.approvalMode.{spec.name}")
    return ApprovalMode(mode) if mode else next(iter(spec.interface.approval_modes), None)


def approval_mode(record: TaskRecord, mode: str) -> ApprovalMode:
    if not record.interface.approval_modes:
        raise unsupported(record, "approval mode")
    return ApprovalMode(
        _one_of(mode, record.interface.approval_modes, "approval mode", Code.TASK_APPROVAL_MODE_INVALID)
    )


def check_selection(record: TaskRecord, chosen: Selection, catalogue: list[ModelChoice]) -> None:
    """A model that the catalogue lacks may be newer than it, and is held only to the agent's own lists."""
    efforts, tiers = offers(record, chosen.model, catalogue)
    if chosen.model and not record.can(Capability.MODELS):
        raise unsupported(record, "model")
    if chosen.effort is not None:
        if not record.interface.efforts:
            raise unsupported(record, "effort")
        _one_of(chosen.effort, efforts, "effort", Code.INVALID_EFFORT)
    if chosen.service_tier is not None:
        if not record.interface.service_tiers:
            raise unsupported(record, "service tier")
        _one_of(chosen.service_tier, tiers, "service tier", Code.INVALID_SERVICE_TIER)


def check_equipment(record: TaskRecord) -> None:
    """A restriction must not be dropped in silence. Cockpit itself refuses a specialist's delegation."""
    equipment = record.equipment
    needs = {
        Capability.TOOL_LISTS: equipment.tools is not None or set(equipment.denied_tools) - {"task"},
        Capability.SKILLS: equipment.skills,
    }
    for capability, is_needed in needs.items():
        if is_needed and not record.can(capability):
            raise cannot_enforce(record, capability.replace("_", " "))
    if record.max_turns and not (record.can(Capability.STEPS) and record.can(Capability.STEER)):
        raise cannot_enforce(record, "a limit on turns")


def cannot_enforce(record: TaskRecord, what: str) -> CockpitError:
    return CockpitError(
        Code.RESTRICTION_UNSUPPORTED,
        f"The profile {record.profile} needs {what}, which {record.spec.label} lacks. Choose another agent.",
    )


def switch_model(record: TaskRecord, chosen: Selection, catalogue: list[ModelChoice]) -> Selection:
    """Keep the task's effort and tier where the new model has them, else take that model's defaults."""
    assert chosen.model
    pattern = record.spec.unlisted_models
    if not (pattern and re.fullmatch(pattern, chosen.model)):
        _one_of(chosen.model, [model.id for model in catalogue], "model", Code.INVALID_MODEL)
    check_selection(record, chosen, catalogue)
    efforts, tiers = offers(record, chosen.model, catalogue)
    listed = _find(chosen.model, catalogue)
    effort = chosen.effort or record.effort or record.resolved_effort
    if effort is not None and effort not in efforts:
        effort = listed.default_effort if listed else None
    tier = chosen.service_tier or record.service_tier
    return Selection(chosen.model, effort, tier if tier is None or tier in tiers else STANDARD_TIER)


def offers(record: TaskRecord, model: str | None, catalogue: list[ModelChoice]) -> tuple[Sequence[str], Sequence[str]]:
    if listed := _find(model, catalogue):
        return listed.efforts, list(dict.fromkeys([STANDARD_TIER, *listed.service_tiers]))
    return record.interface.efforts, record.interface.service_tiers


def _find(model: str | None, catalogue: list[ModelChoice]) -> ModelChoice | None:
    return next((choice for choice in catalogue if choice.id == model), None)


def _one_of(value: str, choices: Sequence[str], what: str, code: Code) -> str:
    if value not in choices:
        advice = f"Choose from: {', '.join(choices)}." if choices else "This model has none."
        raise CockpitError(code, f"There is no {what} {value!r} here. {advice}", choices=list(choices))
    return value
