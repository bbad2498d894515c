"""Which task or room is open. Only a person changes that, in the app or with a command that asks to show one."""

from collections.abc import Callable

from cockpit_server.protocol.events import RoomChanged, RoomSelected, TaskChanged, TaskSelected
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.saved import SavedState
from cockpit_tui.state.server_state import Change, ServerState
from cockpit_tui.state.signal import Signal

TaskOrRoom = Task | RoomSummary


class Navigation:
    def __init__(self, state: ServerState) -> None:
        # It stays open, with its draft, even if it is completed or removed.
        self.current: TaskOrRoom | None = None
        self.is_unlisted = False
        self.can_go_back = False
        self.switched = Signal[[]]()  # emitted when another task or room opens, or none
        self.changed = Signal[[]]()  # emitted on a switch, and when the open one changes
        self._state = state
        self._origin_id: str | None = None
        state.changed.subscribe(self._follow)

    @property
    def current_id(self) -> str | None:
        return self.current.id if self.current else None

    @property
    def task(self) -> Task | None:
        return self.current if isinstance(self.current, Task) else None

    @property
    def task_id(self) -> str | None:
        return self.task.id if self.task else None

    @property
    def room(self) -> RoomSummary | None:
        return self.current if isinstance(self.current, RoomSummary) else None

    def open(self, target: TaskOrRoom | None) -> None:
        self.can_go_back = False
        self._show(target)

    def visit(self, task: Task) -> None:
        """Open a task temporarily. Going back returns to what was open before the first of consecutive visits."""
        if task.id != self.current_id and not self.can_go_back:
            self.can_go_back, self._origin_id = True, self.current_id
        self._show(task)

    def go_back(self) -> None:
        if self.can_go_back:
            self.open(self._find(self._origin_id or ""))

    def go_back_if_listed(self) -> None:
        """Go back, unless that would replace the task with the empty screen."""
        if self._find(self._origin_id or ""):
            self.go_back()

    def bookmark(self) -> Callable[[], None]:
        """Return a function that undoes all later moves."""
        target, detour = self.current, (self.can_go_back, self._origin_id)

        def restore() -> None:
            if self.current_id != (target.id if target else None):
                self.can_go_back, self._origin_id = detour
                self._show(target)

        return restore

    def stay(self) -> None:
        self.can_go_back = False

    def _find(self, target_id: str) -> TaskOrRoom | None:
        return self._state.tasks.get(target_id) or self._state.rooms.get(target_id)

    def _show(self, target: TaskOrRoom | None) -> None:
        previous_id = self.current_id
        # An operation's result can be older or newer than the app's state. Prefer the state, which events update.
        self.current = target and (self._find(target.id) or target)
        self.is_unlisted = False
        if self.current_id != previous_id:
            self.switched.emit()
        self.changed.emit()

    def _follow(self, change: Change) -> None:
        # The notice bar opens a panel, once that would not interrupt the person.
        if isinstance(change, TaskSelected) and change.panel:
            return
        if isinstance(change, TaskSelected | RoomSelected):
            if target := self._find(change.task_id if isinstance(change, TaskSelected) else change.room_id):
                self.open(target)
        elif self.current and (isinstance(change, Snapshot) or _subject_of(change) == self.current.id):
            self.current = (
                change.task if isinstance(change, TaskChanged) else self._find(self.current.id) or self.current
            )
            self.is_unlisted = self._find(self.current.id) is None
            self.changed.emit()


class _OpenTarget(Model):
    id: str


class LastOpen:
    """Saves which task or room is open, and opens the one that an earlier app left, as soon as it is listed."""

    def __init__(self, navigation: Navigation, state: ServerState, saved: SavedState, subject: str) -> None:
        self._navigation, self._state = navigation, state
        self._left = next(reversed(saved.take(subject, "open", _OpenTarget)), None)
        navigation.switched.subscribe(self.give_up)
        navigation.switched.subscribe(lambda: saved.put(subject, "open", self._current))
        state.changed.subscribe(self._reopen)

    def give_up(self) -> None:
        """Once a person has begun, what they type must go where they see it going."""
        self._left = None

    def _current(self) -> _OpenTarget | None:
        return _OpenTarget(id=current_id) if (current_id := self._navigation.current_id) else None

    def _reopen(self, _: Change) -> None:
        if self._left and (target := self._state.tasks.get(self._left.id) or self._state.rooms.get(self._left.id)):
            self._navigation.open(target)


def _subject_of(change: Change) -> str | None:
    return change.room.id if isinstance(change, RoomChanged) else getattr(change, "task_id", None)
