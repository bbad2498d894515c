"""A trigger is one occurrence of an event that hooks can run on. This is its data, and the filters that select it."""

from pathlib import Path
from typing import Any

from cockpit_server.protocol import autoruns, fleets
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import RunSummary
from cockpit_server.protocol.hooks import Filters, HookEvent, HookRun
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.tasks import Status, Task
from cockpit_server.protocol.text import plain

DEPTH_VARIABLE = "COCKPIT_HOOK_DEPTH"
# Each variable is a field of the JSON. All are always set, so that none is left over from an outer hook.
_VARIABLES = {
    "COCKPIT_EVENT": "event",
    "COCKPIT_HOOK_ID": "hook.id",
    "COCKPIT_HOOK_NAME": "hook.name",
    "COCKPIT_HOOK_IS_TEST": "isTest",
    DEPTH_VARIABLE: "depth",
    "COCKPIT_TASK_ID": "task.id",
    "COCKPIT_TASK_NAME": "task.name",
    "COCKPIT_TASK_IS_CHILD": "task.isChild",
    "COCKPIT_TASK_STATUS": "task.status",
    "COCKPIT_TASK_WAITING_REASON": "task.waitingReason",
    "COCKPIT_TASK_AGENT_TYPE": "task.agentType",
    "COCKPIT_TASK_DIRECTORY": "task.directory",
    "COCKPIT_ASK_ID": "ask.id",
    "COCKPIT_AUTORUN_ID": "autorun.id",
    "COCKPIT_AUTORUN_NAME": "autorun.name",
    "COCKPIT_FLEET_NAME": "fleet.fleetName",
    "COCKPIT_FLEET_RUN_ID": "fleet.runId",
    "COCKPIT_FLEET_RUN_STATUS": "fleet.status",
    "COCKPIT_FLEET_CALLER_TASK_ID": "fleet.callerTaskId",
}


class AutorunFacts(Model):
    id: str
    name: str
    status: str


class Trigger(Model):
    event: HookEvent
    at: Timestamp
    depth: int = 0  # how many hook runs, one causing the next, led to it
    task: Task | None = None
    ask: Ask | None = None
    autorun: AutorunFacts | None = None
    fleet: RunSummary | None = None

    @property
    def subject(self) -> str:
        """The task, Autorun or Fleet that it is about.

        The debounce and the rate limit count each subject separately.
        """
        if self.fleet:
            return self.fleet.fleet_name
        about = self.autorun or self.task
        return about.id if about else ""

    def document(self, run: HookRun) -> dict[str, Any]:
        document = self.model_dump(mode="json")
        if self.task:
            document["task"]["isChild"] = self.task.parent_master_id is not None
        hook = {"id": run.hook_id, "name": run.hook_name}
        return document | {"hook": hook, "runId": run.id, "isTest": run.is_test, "depth": run.depth}


def variables(document: dict[str, Any]) -> dict[str, str]:
    return {name: _text(document, path) for name, path in _VARIABLES.items()}


def _text(value: Any, path: str) -> str:
    for key in path.split("."):
        value = value and value[key]
    return "" if value is None else str(value).lower() if isinstance(value, bool) else plain(str(value))


# By the first word of an event.
_APPLICABLE = {"app": set(), "fleet": {"directory", "caller_task", "match_name", "status"}}
_STATUSES = {"ask": AskStatus, "autorun": autoruns.RunStatus, "fleet": fleets.RunStatus}


def check_filters(filters: Filters, event: HookEvent) -> None:
    """Refuse a filter that could never match."""
    family = event.partition(".")[0]
    for name, value in filters:
        if value is not None and name not in _APPLICABLE.get(family, Filters.model_fields):
            raise CockpitError(Code.HOOK_INVALID, f"{event} cannot be filtered by {name.replace('_', ' ')}.")
    statuses = list(map(str, _STATUSES.get(family, Status)))
    if filters.status not in (None, *statuses):
        raise CockpitError(Code.HOOK_INVALID, f"For {event}, a status is one of {', '.join(statuses)}.")


def matches(filters: Filters, trigger: Trigger) -> bool:
    task, fleet = trigger.task, trigger.fleet
    about = fleet or trigger.autorun or trigger.ask or task
    facts = {
        "child": task and task.parent_master_id is not None,
        "agent_type": task and task.agent_type,
        "waiting_reason": task and task.waiting_reason,
        "caller_task": fleet.caller_task_id if fleet else task and task.created_by_task_id,
        "status": about and about.status,
    }
    return (
        all(getattr(filters, name) in (None, fact) for name, fact in facts.items())
        and (filters.match_name or "").casefold() in _name(trigger).casefold()
        and (not filters.directory or any(Path(it).is_relative_to(filters.directory) for it in _folders(trigger)))
    )


def _name(trigger: Trigger) -> str:
    named = trigger.autorun or trigger.task
    return trigger.fleet.fleet_name if trigger.fleet else named.name if named else ""


def _folders(trigger: Trigger) -> list[str]:
    if trigger.task and trigger.task.worktree:
        return [trigger.task.directory, trigger.task.worktree.source_directory]
    return [place.directory for place in (trigger.task, trigger.fleet) if place]
