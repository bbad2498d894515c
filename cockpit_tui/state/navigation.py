"""Which task or room is open. Nothing but a person changes that, here or by a command that asks to show one."""

from collections.abc import Callable

from cockpit_server.protocol.events import RoomChanged, RoomSelected, TaskChanged, TaskSelected
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.board import Change, ServerState
from cockpit_tui.state.signal import Signal

TaskOrRoom = Task | RoomSummary


class Navigation:
    def __init__(self, state: ServerState) -> None:
        self.current: TaskOrRoom | None = None  # stays open when it leaves the board, and so does its draft
        self.is_unlisted = False
        self.can_go_back = False
        self.switched = Signal[[]]()  # to another place, or to none
        self.changed = Signal[[]]()  # switched, or the open place has a new state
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
        """Open a task, remembering where the first of a row of visits came from."""
        if task.id != self.current_id and not self.can_go_back:
            self.can_go_back, self._origin_id = True, self.current_id
        self._show(task)

    def go_back(self) -> None:
        if self.can_go_back:
            self.open(self._find(self._origin_id or ""))

    def go_back_if_listed(self) -> None:
        """The same, except that a task is not put away for the empty screen."""
        if self._find(self._origin_id or ""):
            self.go_back()

    def bookmark(self) -> Callable[[], None]:
        """A way to undo the moves that follow."""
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
        # An operation's result can be older or newer than the board, whose events will catch up.
        self.current = target and (self._find(target.id) or target)
        self.is_unlisted = False
        if self.current_id != previous_id:
            self.switched.emit()
        self.changed.emit()

    def _follow(self, change: Change) -> None:
        if isinstance(change, TaskSelected) and change.panel:  # the screen shows it, once that disturbs nobody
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


def _subject_of(change: Change) -> str | None:
    return change.room.id if isinstance(change, RoomChanged) else getattr(change, "task_id", None)
