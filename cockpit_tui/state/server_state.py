"""The app's copy of the server's state: a snapshot, updated by every event since."""

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.attention import Need, in_order, needs_of
from cockpit_server.protocol.events import (
    AskCreated,
    AskResolved,
    AutorunChanged,
    Event,
    ProjectChanged,
    ProjectRemoved,
    RoomChanged,
    ServerOutdated,
    SettingChanged,
    TaskChanged,
    TaskRemoved,
    UsageRecorded,
)
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.settings import SettingValue
from cockpit_server.protocol.talk import Participant, RoomSummary
from cockpit_server.protocol.tasks import DailyUsage, Phase, Task
from cockpit_server.protocol.workspaces import Project
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import is_run_task, was_cut_short

Change = Event | Snapshot


class ServerState:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}  # all but the completed ones
        self.projects: dict[str, Project] = {}
        self.asks: dict[str, Ask] = {}  # the open ones, oldest first
        self.rooms: dict[str, RoomSummary] = {}
        self.autoruns_needing_attention: set[str] = set()
        self.settings: dict[str, SettingValue] = {}
        self.setting_problems: dict[str, str] = {}
        self.today: DailyUsage | None = None
        self.is_server_outdated = False  # another version has been installed since it started
        self.changed = Signal[[Change]]()
        # These are maintained on each event, so that an event's cost does not grow with the number of idle tasks.
        self.running: set[str] = set()
        self.cut_short: set[str] = set()
        self._needs_by_task: dict[str, list[Need]] = {}
        self._needs: list[Need] | None = None

    @property
    def needs(self) -> list[Need]:
        """What needs a person, with the most pressing first."""
        if self._needs is None:
            of_tasks = (need for needs in self._needs_by_task.values() for need in needs)
            self._needs = in_order(of_tasks, self.asks.values(), self.tasks)
        return self._needs

    def name_of(self, task_id: str) -> str:
        return task.name if (task := self.tasks.get(task_id)) else task_id

    def load(self, snapshot: Snapshot) -> None:
        for task_id in list(self.tasks):
            self._drop(task_id)
        for task in snapshot.tasks:
            self._keep(task)
        self.projects = {project.id: project for project in snapshot.projects}
        self.asks, self._needs = {ask.id: ask for ask in snapshot.asks}, None
        self.rooms = {room.id: room for room in snapshot.rooms}
        self.autoruns_needing_attention = set(snapshot.autoruns_needing_attention)
        self.settings = dict(snapshot.settings)
        self.setting_problems = dict(snapshot.setting_problems)
        self.today = snapshot.today
        self.is_server_outdated = snapshot.is_outdated
        self.changed.emit(snapshot)

    def apply(self, event: Event) -> None:
        match event:
            case TaskChanged(task=task) if task.phase is not Phase.COMPLETED:
                self._keep(task)
            case TaskChanged() | TaskRemoved():
                self._drop(event.task_id)
            case AskCreated(ask=ask):
                self.asks[ask.id], self._needs = ask, None
            case AskResolved():
                self.asks.pop(event.ask_id, None)
                self._needs = None
            case AutorunChanged(needs_attention=True):
                self.autoruns_needing_attention.add(event.autorun_id)
            case AutorunChanged():
                self.autoruns_needing_attention.discard(event.autorun_id)
            case RoomChanged(room=room):
                self.rooms[room.id] = room
            case ProjectChanged(project=project):
                self.projects[project.id] = project
            case ProjectRemoved():
                self.projects.pop(event.project_id, None)
            case SettingChanged():
                self.settings[event.key] = event.value
                self.setting_problems.pop(event.key, None)
            case ServerOutdated():
                self.is_server_outdated = True
            case UsageRecorded():
                self.today = event.today
        self.changed.emit(event)

    def take_settings(self, settings: dict[str, SettingValue]) -> None:
        """Take in settings that were just read. Editing the file by hand causes no event, so changes show only here."""
        for key in {**self.settings, **settings}:
            if self.settings.get(key) != settings.get(key):
                self.apply(SettingChanged(key=key, value=settings.get(key)))

    def _keep(self, task: Task) -> None:
        self.tasks[task.id] = task
        is_running = task.phase is Phase.WORKING and not is_run_task(task)
        for ids, belongs in ((self.running, is_running), (self.cut_short, was_cut_short(task))):
            (ids.add if belongs else ids.discard)(task.id)
        self._set_needs(task.id, needs_of(task))

    def _drop(self, task_id: str) -> None:
        self.tasks.pop(task_id, None)
        self.running.discard(task_id)
        self.cut_short.discard(task_id)
        self._set_needs(task_id, [])

    def _set_needs(self, task_id: str, needs: list[Need]) -> None:
        if self._needs_by_task.pop(task_id, None) or needs or any(ask.task_id == task_id for ask in self.asks.values()):
            self._needs = None
        if needs:
            self._needs_by_task[task_id] = needs


def active_participants(room: RoomSummary) -> list[Participant]:
    return [participant for participant in room.participants if participant.state == "active"]
