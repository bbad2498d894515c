"""Schedule work."""

from datetime import datetime
from typing import Annotated, Generic

from pydantic import Field

from cockpit_server.protocol import limits
from cockpit_server.protocol.autoruns import Autorun, Run, ScheduleType, Target
from cockpit_server.protocol.launch_options import TaskOptions
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Environment,
    IdempotencyKey,
    Name,
    PromptText,
    Query,
    Result,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, Rights
from cockpit_server.protocol.studio import MasterWord

Word = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
_YEAR_MINUTES = 366 * 24 * 60


class Draft(TaskOptions):
    """None leaves a field as it is. An empty text returns a setting of the new task to its default."""

    name: Name | None = None
    instruction: PromptText | None = None

    type: ScheduleType | None = None  # by default, the one that fits the next three
    run_at: datetime | None = None  # without an offset, in the server's time zone
    minutes: Annotated[int, Field(ge=1, le=_YEAR_MINUTES)] | None = None  # with `once`: from now
    expression: Word | None = None

    execution_target: Target | None = None  # by default, the one that fits the next two
    target_task_id: Name | None = None
    target_crew: Name | None = None

    directory: AbsolutePath | MasterWord | Annotated[str, Field(max_length=0)] | None = None
    # An Autorun limits the length of these inherited options.
    agent_type: Word | None = None
    approval_mode: Word | None = None
    model: Word | None = None
    effort: Word | None = None
    service_tier: Word | None = None
    system_prompt: Word | None = None
    account: Word | None = None
    browser_identity: Word | None = None

    complete_on_finish: bool | None = None
    environment: Environment | None = None


class AutorunChange(Change[Result], Generic[Result]):
    autorun_id: str


class CreateAutorun(Change[Autorun], Draft):
    op = "autorun.create"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.ALWAYS, device=True)
    create_key: IdempotencyKey | None = None


class UpdateAutorun(AutorunChange[Autorun], Draft):
    op = "autorun.update"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.ALWAYS, device=True)


class ToggleAutorun(AutorunChange[Autorun]):
    op = "autorun.toggle"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.ALWAYS, device=True)
    enabled: bool | None = None  # None: the other state
    environment: Environment | None = None


class TriggeredRun(Run):
    autorun_id: str


class RunAutorun(AutorunChange[TriggeredRun]):
    """Run it now, even if it is off. Its schedule stays as it is."""

    op = "autorun.run"
    rights = Rights(task=ForTask.CHECKED, runs_commands=True, crew=ForCrew.ALWAYS, device=True)
    environment: Environment | None = None


class DeletedAutoruns(Model):
    deleted: list[str]


class DeleteAutoruns(Change[DeletedAutoruns]):
    """One Autorun, or those of the type `once` whose time has passed."""

    op = "autorun.delete"
    rights = Rights(task=ForTask.CHECKED, crew=ForCrew.ALWAYS, device=True)
    autorun_id: str | None = None
    finished_once: bool = False
    target_crew: Name | None = None
    confirm: bool = False


class AutorunList(Model):
    autoruns: list[Autorun]
    cursor: int  # follow the events from here


class ListAutoruns(Query[AutorunList]):
    op = "autorun.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class GetAutorun(Query[Autorun]):
    op = "autorun.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    autorun_id: str


class RunList(Model):
    runs: list[Run]


class ListRuns(Query[RunList]):
    """The newest first."""

    op = "autorun.history"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    autorun_id: str
