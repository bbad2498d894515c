"""An Autorun gives an instruction on a schedule: to a new task, to an existing task or to a Crew."""

from enum import StrEnum, auto

from cockpit_server.protocol.launch_options import TaskOptions
from cockpit_server.protocol.model import Model, Timestamp


class ScheduleType(StrEnum):
    ONCE = auto()
    INTERVAL = auto()
    CRON = auto()


class Target(StrEnum):
    NEW_TASK = "new-task"
    EXISTING_TASK = "existing-task"
    CREW = "crew"


class RunStatus(StrEnum):
    CREATED = "created"
    QUEUED = "queued"  # in an existing task's queue. It becomes `delivered` or `failed`.
    DELIVERED = "delivered"  # the task's agent has it, or it is in the Crew's queue
    SKIPPED_LOCK = "skipped-lock"  # another run was still being launched
    SKIPPED_PERIOD = "skipped-period"  # the clock was set back, and this slot has had its run
    SKIPPED_OVERLAP = "skipped-overlap"  # too many earlier runs were still unfinished
    MISSED = "missed"
    FAILED = "failed"


class AttentionReason(StrEnum):
    """Why Cockpit turned an Autorun off."""

    TARGET_TASK_UNAVAILABLE = "target-task-unavailable"
    TARGET_CREW_UNAVAILABLE = "target-crew-unavailable"
    CREATOR_CREW_UNAVAILABLE = "creator-crew-unavailable"
    SETTINGS_UNAVAILABLE = "settings-unavailable"
    APPROVAL_LIMIT = "approval-limit"
    CREW_APPROVAL_LIMIT = "crew-approval-limit"


class Schedule(Model):
    """Its type says which one of the other fields it has."""

    type: ScheduleType
    run_at: Timestamp | None = None
    minutes: int | None = None
    expression: str | None = None  # in the server's time zone

    def in_words(self) -> str:
        if self.run_at:
            return f"once, {self.run_at.astimezone():%Y-%m-%d %H:%M}"
        if self.minutes is None:
            return f"cron {self.expression}"
        size, unit = next(unit for unit in ((1440, "day"), (60, "hour"), (1, "minute")) if not self.minutes % unit[0])
        return f"every {unit}" if self.minutes == size else f"every {self.minutes // size} {unit}s"


class TaskSettings(TaskOptions):
    """How each new task is started. These are fields of `CreateTask`, with its defaults settled at the save."""

    directory: str | None = None  # None: a new temporary folder for each run


class Run(Model):
    id: str
    status: RunStatus
    at: Timestamp
    scheduled_at: Timestamp | None = None  # the slot that it stands for. None: somebody asked for it.
    detail: str | None = None
    task_id: str | None = None
    message_id: str | None = None


class Autorun(TaskSettings, Schedule):
    id: str
    name: str
    instruction: str
    enabled: bool
    attention_reason: AttentionReason | None
    attention_detail: str | None

    execution_target: Target
    target_task_id: str | None
    target_crew_id: str | None
    target_name: str | None
    complete_on_finish: bool

    next_run_at: Timestamp | None
    next_run_scheduled_at: Timestamp | None  # earlier than `next_run_at` only while a run is overdue
    last_run_at: Timestamp | None
    last_run_status: RunStatus | None
    last_run_scheduled_at: Timestamp | None
    last_run_detail: str | None
    last_task_id: str | None

    creator_task_id: str | None  # the task that made it or last changed it
    creator_crew_id: str | None
    created_at: Timestamp
