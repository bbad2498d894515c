"""Facts about tasks that the app derives: waiting requests, kinds of failure, and tasks on other machines."""

from typing import NamedTuple, Self

from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.protocol.requests import RequestType, TurnRequest
from cockpit_server.protocol.tasks import ErrorReason, Phase, Task


class PendingRequest(NamedTuple):
    task: Task
    request: TurnRequest

    @property
    def id(self) -> str:
        return self.request.request_id

    @property
    def is_plan(self) -> bool:
        return self.request.request_type is RequestType.PLAN_APPROVAL


def is_run_task(task: Task) -> bool:
    """Whether it is a Fleet Run's own task, which has no agent."""
    return task.fleet_run_id is not None and task.fleet_node is None


def can_rewind(task: Task) -> bool:
    return not (Capability.COMMAND in task.capabilities or is_run_task(task))


def was_cut_short(task: Task) -> bool:
    return task.error_reason is ErrorReason.SERVER_STOPPED and not task.start_failed


def is_signed_out(task: Task) -> bool:
    return task.error_reason is ErrorReason.SIGNED_OUT and not task.start_failed


def is_limited(task: Task) -> bool:
    return task.error_reason is ErrorReason.USAGE_LIMIT and not task.turn_id


def can_resume(task: Task) -> bool:
    """Whether resuming would do more than the task's next message does by itself."""
    if task.start_failed or task.session_unrecoverable or task.turn_id or is_signed_out(task):
        return False
    return task.error_reason is not None or (task.needs_resume and task.ui_mode is UiMode.TERMINAL)


class RemoteTask(Task):
    """A task on another machine."""

    host: str
    offline_because: str | None = None

    @staticmethod
    def of(task: Task, host: str) -> "RemoteTask":
        return RemoteTask.model_construct(**dict(task), host=host)

    def offline(self, cause: str) -> Self:
        """A copy for when the host is unreachable. It keeps its row, but drops all state that may be out of date."""
        unknown = dict.fromkeys(("turn_id", "error_reason", "error_message", "attention"))
        unasked = dict.fromkeys(("has_pending_ask", "is_unread", "needs_resume"), False)
        at_rest = {"phase": Phase.RESTING, "turn_requests": [], "offline_because": cause}
        return self.model_copy(update={**unknown, **unasked, **at_rest})


def host_of(task: Task | None) -> str | None:
    return task.host if isinstance(task, RemoteTask) else None


def why_offline(task: Task) -> str | None:
    return task.offline_because if isinstance(task, RemoteTask) else None
