"""Validates what a create or update request chooses for a Crew, and resolves defaults. Nothing here has an effect."""

import re
from pathlib import Path

from cockpit_server.features.crews.ceilings import most_careful
from cockpit_server.features.crews.record import SessionConfig
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import Heartbeat, Hours
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS
from cockpit_server.protocol.operations.crews import Choices, UpdateCrew
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.projects import existing_folder

_INTERVALS = range(30, 241, 30)
_HOURS = re.compile(r"((?:[01][0-9]|2[0-3]):[0-5][0-9])-((?:[01][0-9]|2[0-3]):[0-5][0-9])")
_FIELDS: dict[str, str] = {Code.INVALID_EFFORT: "effort", Code.INVALID_SERVICE_TIER: "serviceTier"}


def resolve_name(given: str | None) -> str:
    if line := one_line(given or "", 200):
        return line
    raise CockpitError(Code.NAME_REQUIRED, "A Crew needs a name.")


def resolve_agent(tasks: Tasks, given: str | None, inherited: dict[str, str]) -> AgentSpec:
    eligible = {name: spec for name, spec in tasks.settings.agents().items() if spec.can_be_crew}
    if not given:
        installed = [spec.name for spec in environment.installed_agents(tasks.settings, inherited)]
        given = next(
            name for name in (tasks.settings.text("agents.default"), *installed, *eligible) if name in eligible
        )
    if given not in eligible:
        message = f"A Crew cannot run on {given!r}. Choose from: {', '.join(eligible)}."
        raise CockpitError(Code.AGENT_INVALID, message, agentType=given)
    return eligible[given]


def resolve_mode(spec: AgentSpec, given: ApprovalMode | None, current: ApprovalMode) -> ApprovalMode:
    offered = spec.interface.approval_modes
    if given and given not in offered:
        supported = ", ".join(offered)
        raise CockpitError(
            Code.APPROVAL_MODE_UNSUPPORTED,
            f"{spec.label} has no {given} mode. Choose from: {supported}.",
            approvalMode=given,
            agentType=spec.name,
            supported=supported,
        )
    return given or (current if current in offered else most_careful(*offered))


def resolve_session_config(
    tasks: Tasks, task: TaskRecord, old: SessionConfig, chosen: Choices, spec: AgentSpec, home: Path
) -> SessionConfig:
    """Launch options that are not given keep their values, unless the agent changes, which resets them."""
    new = old.model_copy(update={"agent_type": spec.name})
    for field in LAUNCH_OPTIONS:
        if (given := getattr(chosen, field)) is not None or spec.name != old.agent_type:
            setattr(new, field, given or None)
    if chosen.project:
        project = tasks.projects.find(chosen.project)
        new.project_id, new.directory = project.id, str(existing_folder(project.folders[0]))
    elif chosen.project is not None:
        new.project_id, new.directory = None, str(home)
    try:
        selection, catalogue = new.selection, tasks.catalogues.known
        option_checks.check_selection(task.model_copy(update=dict(new)), selection, catalogue.get(spec.name, []))
    except CockpitError as error:
        raise CockpitError(Code.INVALID_ARGUMENTS, error.message, field=_field_at_fault(error, new)) from None
    return new


def resolve_heartbeat(old: Heartbeat, update: UpdateCrew) -> Heartbeat:
    if update.heartbeat_interval not in (None, *_INTERVALS):
        raise CockpitError(Code.HEARTBEAT_INTERVAL_INVALID, "The interval is a multiple of 30 minutes, from 30 to 240.")
    return Heartbeat(
        enabled=old.enabled if update.heartbeat is None else update.heartbeat,
        interval_minutes=update.heartbeat_interval or old.interval_minutes,
        hours=old.hours if update.heartbeat_hours is None else _parse_hours(update.heartbeat_hours),
        skip_when_settled=old.skip_when_settled if update.heartbeat_skip is None else update.heartbeat_skip,
    )


def _field_at_fault(error: CockpitError, config: SessionConfig) -> str:
    """If the error code does not identify the field, blame the last option that was given."""
    given = [field for field, value in config.selection.model_dump().items() if value and field != "model"]
    return _FIELDS.get(error.code) or (given[-1] if given else "effort")


def _parse_hours(given: str) -> Hours | None:
    if given.strip().casefold() == "always":
        return None
    found = _HOURS.fullmatch(given.strip())
    if not found or found[1] == found[2]:
        raise CockpitError(Code.HEARTBEAT_HOURS_INVALID, "Give two different times, such as 08:00-23:00, or always.")
    return Hours(start=found[1], end=found[2])
