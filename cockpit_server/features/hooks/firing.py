"""What happened, as a hook's command is told of it."""

from typing import Any

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.fleets import RunSummary
from cockpit_server.protocol.hooks import HookEvent, HookRun
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.tasks import Task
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


class Firing(Model):
    event: HookEvent
    at: Timestamp
    depth: int = 0  # how many hook runs, one causing the next, led to it
    task: Task | None = None
    ask: Ask | None = None
    autorun: AutorunFacts | None = None
    fleet: RunSummary | None = None

    @property
    def subject(self) -> str:
        """What it is about. The debounce and the breaker count each subject by itself."""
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
