"""Queue merges, and check open work together. A check runs agents' code as the owner, outside any sandbox."""

from typing import Annotated, Self

from pydantic import Field

from cockpit_server.protocol.checks import CancelledChecks, CheckedConflicts, QueuedMerges, TaskCheck, ToldAgents
from cockpit_server.protocol.operation import Change, Environment, Query, Retry
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.operations.landing import Committing, Words
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.review import Strategy
from cockpit_server.protocol.rights import ForTask, Rights

MOST_MERGES = 200


class QueueMerges(Change[QueuedMerges], Committing):
    """Have tasks merged in this order, each with the files that it has now. One that is refused is set aside."""

    op = "task.queue-merges"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    retry = Retry.TRANSACTIONAL
    task_ids: Annotated[list[str], Field(min_length=1, max_length=MOST_MERGES)]
    into: Words | None = None
    strategy: Strategy = "merge"

    @classmethod
    def of(cls, merge: MergeTask, *later_task_ids: str) -> Self:
        return cls(task_ids=[merge.task_id, *later_task_ids], **merge.model_dump(exclude={"task_id"}))

    def merge_of(self, task_id: str) -> MergeTask:
        return MergeTask(task_id=task_id, **self.model_dump(exclude={"task_ids"}))


class AwaitMerges(Query[QueuedMerges]):
    """Wait until the latest queued merge of each of these tasks has landed or been set aside."""

    op = "task.await-merges"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_ids: Annotated[list[str], Field(min_length=1, max_length=MOST_MERGES)]


class CheckTogether(Change[CheckedConflicts]):
    """Run the check on all open work together, and narrow each failure to the tasks that cause it."""

    op = "task.check-together"
    rights = Rights(task=ForTask.WITH_APPROVAL, has_refusal_check=True, device=True)
    retry = Retry.HARMLESS
    task_id: str | None = None  # only the work that shares this task's target, and only what concerns this task
    environment: Environment | None = Field(default=None, repr=False)  # a task may give none


class GetCheck(TaskQuery[TaskCheck]):
    """The check that runs on a task's work, and the failures that still stand."""

    op = "task.check"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class CancelChecks(Change[CancelledChecks]):
    """End a task's commit or merge, queued or running, and the checks of its work. Without a task, do so for all."""

    op = "task.cancel-checks"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    retry = Retry.HARMLESS
    task_id: str | None = None


class TellCheckFailure(TaskChange[ToldAgents]):
    """Send a failed check's output to the agent of each task that causes it."""

    op = "task.tell-check-failure"
    rights = Rights(device=True)
    environment: Environment | None = None  # used only by a task that lost its own in a restart
