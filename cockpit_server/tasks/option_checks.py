"""Check an approval mode and the launch options against what an agent offers."""

import re
from collections.abc import Sequence

from cockpit_server.host.agents.runtime import Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import ApprovalMode, Capability, ModelChoice
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.settings.file import Settings
from cockpit_server.tasks.record import TaskRecord

STANDARD_TIER = "standard"
_OWN_CODES = {"effort": Code.INVALID_EFFORT, "service_tier": Code.INVALID_SERVICE_TIER}
# The codes with which `check_selection` refuses an option or its value.
REFUSAL_CODES = (Code.OPTION_UNSUPPORTED, Code.OPTION_VALUE_INVALID, *_OWN_CODES.values())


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
    if chosen.model and not record.can(Capability.MODELS):
        raise unsupported(record, "model")
    offered = offers(record, chosen.model, catalogue)
    for name, value in chosen:
        if name == "model" or value is None:
            continue
        what = name.replace("_", " ")
        if not record.interface.launch_options.get(name):
            raise unsupported(record, what)
        _one_of(value, offered[name], what, _OWN_CODES.get(name, Code.OPTION_VALUE_INVALID))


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
    """Keep the task's other options. An effort or a tier that the new model lacks gives way to its default."""
    assert chosen.model
    pattern = record.spec.unlisted_models
    if not (pattern and re.fullmatch(pattern, chosen.model)):
        _one_of(chosen.model, [model.id for model in catalogue], "model", Code.INVALID_MODEL)
    check_selection(record, chosen, catalogue)
    offered, listed = offers(record, chosen.model, catalogue), _find(chosen.model, catalogue)
    kept = {name: value or getattr(record, name) for name, value in chosen}
    kept["effort"] = kept["effort"] or record.resolved_effort
    if kept["effort"] not in (None, *offered["effort"]):
        kept["effort"] = listed.default_effort if listed else None
    if kept["service_tier"] not in (None, *offered["service_tier"]):
        kept["service_tier"] = STANDARD_TIER
    return Selection(**kept)


def offers(record: TaskRecord, model: str | None, catalogue: list[ModelChoice]) -> dict[str, Sequence[str]]:
    """The values of each launch option. A model in the catalogue has its own efforts and tiers."""
    offered: dict[str, Sequence[str]] = {name: record.interface.launch_options.get(name, ()) for name in LAUNCH_OPTIONS}
    if listed := _find(model, catalogue):
        offered["effort"] = listed.efforts
        offered["service_tier"] = list(dict.fromkeys([STANDARD_TIER, *listed.service_tiers]))
    return offered


def _find(model: str | None, catalogue: list[ModelChoice]) -> ModelChoice | None:
    return next((choice for choice in catalogue if choice.id == model), None)


def _one_of(value: str, choices: Sequence[str], what: str, code: Code) -> str:
    if value not in choices:
        advice = f"Choose from: {', '.join(choices)}." if choices else "This model has none."
        raise CockpitError(code, f"There is no {what} {value!r} here. {advice}", choices=list(choices))
    return value
