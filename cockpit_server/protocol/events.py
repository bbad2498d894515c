"""Facts, in the order in which they were committed. Load a snapshot, then follow from its cursor."""

from typing import Annotated, Literal

from pydantic import Field

from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.autoruns import Run
from cockpit_server.protocol.fleets import RunSummary
from cockpit_server.protocol.mailbox import Origin, Receipt
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.requests import Resolution, TurnRequest
from cockpit_server.protocol.talk import RoomSummary, TalkMessage
from cockpit_server.protocol.tasks import DailyUsage, Report, Task
from cockpit_server.protocol.workspaces import Project


class BaseEvent(Model):
    seq: int = 0  # the store fills in both
    at: Timestamp | None = None


class TaskEvent(BaseEvent):
    task_id: str


class TaskChanged(TaskEvent):
    """A task is new, or this is its whole new state."""

    type: Literal["task.changed"] = "task.changed"
    task: Task


class TaskRemoved(TaskEvent):
    type: Literal["task.removed"] = "task.removed"


class TaskSelected(TaskEvent):
    """Somebody asked the open apps to show this task."""

    type: Literal["task.selected"] = "task.selected"
    panel: str | None = None  # which of its panels, with `side-panel`
    subject: str | None = None  # what in that panel


class ReportAdded(TaskEvent):
    type: Literal["report.added"] = "report.added"
    report: Report


class RequestOpened(TaskEvent):
    type: Literal["request.opened"] = "request.opened"
    request: TurnRequest


class RequestResolved(TaskEvent):
    type: Literal["request.resolved"] = "request.resolved"
    request_id: str
    resolution: Resolution
    by: Origin | None


class MessageChanged(TaskEvent):
    """A message was queued or edited, or its receipt moved on."""

    type: Literal["message.changed"] = "message.changed"
    message_id: str
    receipt: Receipt
    reason: str | None


class UsageRecorded(TaskEvent):
    type: Literal["usage.recorded"] = "usage.recorded"
    today: DailyUsage


class AskCreated(TaskEvent):
    type: Literal["ask.created"] = "ask.created"
    ask: Ask


class AskResolved(TaskEvent):
    type: Literal["ask.resolved"] = "ask.resolved"
    ask_id: str
    status: AskStatus


class RoomChanged(BaseEvent):
    """A room is new, or this is its whole new state."""

    type: Literal["room.changed"] = "room.changed"
    room: RoomSummary


class RoomSelected(BaseEvent):
    type: Literal["room.selected"] = "room.selected"
    room_id: str


class RoomMessageAdded(BaseEvent):
    type: Literal["room.message"] = "room.message"
    room_id: str
    message: TalkMessage


class RoomReceiptsChanged(BaseEvent):
    """Receipts have moved on, of this message or of later ones. Read those again."""

    type: Literal["room.receipts"] = "room.receipts"
    room_id: str
    first_seq: int


class NoticeChanged(BaseEvent):
    """A notice has opened or closed. Read the list again."""

    type: Literal["display.changed"] = "display.changed"
    notice_id: str


class PagesChanged(TaskEvent):
    """The task has a new page, or one was seen. Read the list again."""

    type: Literal["html.changed"] = "html.changed"


class CrewChanged(BaseEvent):
    """A Crew is new, or its settings or its state have changed. Read it again."""

    type: Literal["crew.changed"] = "crew.changed"
    crew_id: str


class CrewRemoved(BaseEvent):
    type: Literal["crew.removed"] = "crew.removed"
    crew_id: str


class FleetRunStarted(BaseEvent):
    """A Run is new, or goes on after it had ended."""

    type: Literal["fleet.run.started"] = "fleet.run.started"
    run: RunSummary


class FleetRunChanged(BaseEvent):
    """A Run, or one of its nodes, has moved on."""

    type: Literal["fleet.run.changed"] = "fleet.run.changed"
    run: RunSummary


class FleetRunCompleted(BaseEvent):
    """A Run has ended: completed, failed or stopped."""

    type: Literal["fleet.run.completed"] = "fleet.run.completed"
    run: RunSummary


class HookTripped(BaseEvent):
    """The breaker has turned a hook off."""

    type: Literal["hook.tripped"] = "hook.tripped"
    hook_id: str
    name: str
    reason: str


class AutorunChanged(BaseEvent):
    """An Autorun is new, has changed or is gone. Read it again."""

    type: Literal["autorun.changed"] = "autorun.changed"
    autorun_id: str
    needs_attention: bool = False  # Cockpit has turned it off


class AutorunTriggered(BaseEvent):
    """Its time came, or somebody ran it. The run says how that went."""

    type: Literal["autorun.triggered"] = "autorun.triggered"
    autorun_id: str
    name: str
    run: Run


class ArtifactSelected(BaseEvent):
    """Somebody wants a Studio's artifact on screen."""

    type: Literal["artifact.selected"] = "artifact.selected"
    studio_id: str
    name: str
    version: int


class ProjectChanged(BaseEvent):
    type: Literal["project.changed"] = "project.changed"
    project: Project


class ProjectRemoved(BaseEvent):
    type: Literal["project.removed"] = "project.removed"
    project_id: str


class SettingChanged(BaseEvent):
    type: Literal["setting.changed"] = "setting.changed"
    key: str
    value: str | int | bool | None


class ServerOutdated(BaseEvent):
    """Another version has been installed. `cockpit restart` switches to it."""

    type: Literal["server.outdated"] = "server.outdated"


# What a caller wants on screen: in every open app, or in the next one to open.
Selection = TaskSelected | RoomSelected | ArtifactSelected

Event = Annotated[
    TaskChanged
    | TaskRemoved
    | TaskSelected
    | ReportAdded
    | RequestOpened
    | RequestResolved
    | MessageChanged
    | UsageRecorded
    | AskCreated
    | AskResolved
    | RoomChanged
    | RoomSelected
    | RoomMessageAdded
    | RoomReceiptsChanged
    | NoticeChanged
    | PagesChanged
    | CrewChanged
    | CrewRemoved
    | FleetRunStarted
    | FleetRunChanged
    | FleetRunCompleted
    | HookTripped
    | AutorunChanged
    | AutorunTriggered
    | ArtifactSelected
    | ProjectChanged
    | ProjectRemoved
    | ServerOutdated
    | SettingChanged,
    Field(discriminator="type"),
]
