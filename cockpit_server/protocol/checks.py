"""A project's check: what it found, and the merges that wait for it."""

from typing import Any

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.review import Conflicts, Merged

FLAKY_CHECK = "The check is flaky: it failed, and then passed on the same files. So this result may be wrong."


class CheckFailure(Model):
    task_ids: list[str]  # whose work fails together. Empty if the branch fails without any
    into: str  # the branch that the work was merged with
    command: str  # the one that failed: the check, or the set-up before it
    is_setup: bool = False  # it was the set-up
    exit_status: int | None  # None if the time ran out
    reason: str  # as in "exited with status 1"
    output: str  # the end of it


class CheckedConflicts(Conflicts):
    check_failures: list[CheckFailure] = []
    task_names: dict[str, str] = {}  # of the tasks in those
    checked_task_ids: list[str] = []
    check_runs: int = 0  # without those that an earlier pass has saved
    is_check_flaky: bool = False  # it failed, and then passed on the same files


class TaskCheck(Model):
    task_id: str
    command: str | None  # None if no check can apply to its work
    running: str | None = None  # the command that runs on its work now
    output: str = ""  # of that command, so far
    failures: list[CheckFailure] = []


class Refusal(Model):
    code: str
    message: str
    details: dict[str, Any] = {}

    def as_error(self) -> CockpitError:
        return CockpitError(self.code, self.message, **self.details)


class QueuedMerge(Model):
    task_id: str
    name: str = ""  # the task's
    merged: Merged | None = None
    refusal: Refusal | None = None  # why it was set aside

    @property
    def is_over(self) -> bool:
        return bool(self.merged or self.refusal)


class QueuedMerges(Model):
    merges: list[QueuedMerge]


class CancelledChecks(Model):
    task_ids: list[str]


class ToldAgents(Model):
    task_ids: list[str]
