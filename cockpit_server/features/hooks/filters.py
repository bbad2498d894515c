"""Which firings a hook takes."""

from pathlib import Path

from cockpit_server.features.hooks.firing import Firing
from cockpit_server.protocol import autoruns, fleets
from cockpit_server.protocol.asks import AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.hooks import Filters, HookEvent
from cockpit_server.protocol.tasks import Status

# By the first word of an event.
_APPLICABLE = {"app": set(), "fleet": {"directory", "caller_task", "match_name", "status"}}
_STATUSES = {"ask": AskStatus, "autorun": autoruns.RunStatus, "fleet": fleets.RunStatus}


def check(filters: Filters, event: HookEvent) -> None:
    """Refuse a filter that could never match."""
    family = event.partition(".")[0]
    for name, value in filters:
        if value is not None and name not in _APPLICABLE.get(family, Filters.model_fields):
            raise CockpitError(Code.HOOK_INVALID, f"{event} cannot be filtered by {name.replace('_', ' ')}.")
    statuses = list(map(str, _STATUSES.get(family, Status)))
    if filters.status not in (None, *statuses):
        raise CockpitError(Code.HOOK_INVALID, f"For {event}, a status is one of {', '.join(statuses)}.")


def match(filters: Filters, firing: Firing) -> bool:
    task, fleet = firing.task, firing.fleet
    about = fleet or firing.autorun or firing.ask or task
    facts = {
        "child": task and task.parent_master_id is not None,
        "agent_type": task and task.agent_type,
        "waiting_reason": task and task.waiting_reason,
        "caller_task": fleet.caller_task_id if fleet else task and task.created_by_task_id,
        "status": about and about.status,
    }
    return (
        all(getattr(filters, name) in (None, fact) for name, fact in facts.items())
        and (filters.match_name or "").casefold() in _name(firing).casefold()
        and (not filters.directory or any(Path(it).is_relative_to(filters.directory) for it in _folders(firing)))
    )


def _name(firing: Firing) -> str:
    named = firing.autorun or firing.task
    return firing.fleet.fleet_name if firing.fleet else named.name if named else ""


def _folders(firing: Firing) -> list[str]:
    if firing.task and firing.task.worktree:
        return [firing.task.directory, firing.task.worktree.source_directory]
    return [place.directory for place in (firing.task, firing.fleet) if place]
