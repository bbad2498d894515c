"""An Autorun's stored state. A new field needs a default."""

from datetime import datetime

from pydantic import Field

from cockpit_server.features.autoruns import schedules
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.autoruns import AttentionReason, Run, RunStatus, Schedule, Target, TaskSettings
from cockpit_server.protocol.model import Model, Timestamp


class Author(Model):
    """The task that made an Autorun or last changed it, as it was then. The Autorun may outlive it."""

    task_id: str
    name: str
    crew_id: str | None


class Attention(Model):
    reason: AttentionReason
    detail: str


class AutorunRecord(Model):
    id: str
    name: str
    instruction: str
    created_at: Timestamp
    author: Author | None = None

    schedule: Schedule
    planned_at: Timestamp  # `due_at` is the first slot after this
    due_at: Timestamp | None = None  # None while it is off
    last_slot: Timestamp | None = Field(default=None, alias="hadSlot")  # the latest slot that it has dealt with
    is_paused: bool = False  # somebody turned it off, so no edit turns it on
    attention: Attention | None = None

    target: Target = Target.NEW_TASK
    target_id: str | None = None  # of the existing task, or of the Crew
    ceiling: ApprovalMode | None = None  # the highest mode of the target in which its author may direct it
    settings: TaskSettings = TaskSettings()
    complete_on_finish: bool = False

    last_run: Run | None = None
    last_task_id: str | None = None
    busy_task_ids: list[str] = []  # the tasks that it started and that were not at rest when it last ran

    # Never stored, as it holds secrets. None means the server's own environment.
    environment: dict[str, str] | None = Field(default=None, exclude=True, repr=False)

    @property
    def crew_id(self) -> str | None:
        """The Crew of its author. That Crew's limits apply to every run."""
        return self.author.crew_id if self.author else None

    @property
    def is_finished(self) -> bool:
        """Whether it was to run once, and that time has been dealt with."""
        return self.due_at is None and self.schedule.run_at is not None and self.last_slot == self.schedule.run_at

    @property
    def may_still_run(self) -> bool:
        """A single run that was missed may still happen, if the clock turns out to have been ahead."""
        was_missed = self.is_finished and self.last_run is not None and self.last_run.status is RunStatus.MISSED
        return self.due_at is not None or was_missed

    def schedule_next(self, now: datetime) -> None:
        """Set `due_at` to the first slot after now, unless the Autorun is off."""
        self.planned_at = now
        self.due_at = None if self.is_paused or self.attention else schedules.next_slot(self.schedule, now)

    def disable(self, reason: AttentionReason, detail: str) -> None:
        """Turn it off until somebody has dealt with the reason."""
        self.attention, self.due_at = Attention(reason=reason, detail=detail), None
