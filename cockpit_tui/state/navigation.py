"""Which task or room is open. Nothing but a person changes that, here or by a command that asks to show one."""

from collections.abc import Callable

from cockpit_server.protocol.events import RoomChanged, RoomSelected, TaskChanged, TaskSelected
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.board import Board, Change
from cockpit_tui.state.signal import Signal

Place = Task | RoomSummary


class Navigation:
    def __init__(self, board: Board) -> None:
        self.place: Place | None = None  # stays open when it leaves the board, and so does its draft
        self.has_left_board = False
        self.is_on_detour = False
        self.switched = Signal[[]]()  # to another place, or to none
        self.changed = Signal[[]]()  # switched, or the open place has a new state
        self._board = board
        self._origin_id: str | None = None
        board.changed.subscribe(self._follow)

    @property
    def place_id(self) -> str | None:
        return self.place.id if self.place else None

    @property
    def task(self) -> Task | None:
        return self.place if isinstance(self.place, Task) else None

    @property
    def task_id(self) -> str | None:
        return self.task.id if self.task else None

    @property
    def room(self) -> RoomSummary | None:
        return self.place if isinstance(self.place, RoomSummary) else None

    def open(self, place: Place | None) -> None:
        self.is_on_detour = False
        self._show(place)

    def visit(self, task: Task) -> None:
        """Open a task, remembering where the first of a row of visits came from."""
        if task.id != self.place_id and not self.is_on_detour:
            self.is_on_detour, self._origin_id = True, self.place_id
        self._show(task)

    def go_back(self) -> None:
        if self.is_on_detour:
            self.open(self._find(self._origin_id or ""))

    def come_back(self) -> None:
        """The same, except that a task is not put away for the empty screen."""
        if self._find(self._origin_id or ""):
            self.go_back()

    def bookmark(self) -> Callable[[], None]:
        """A way to undo the moves that follow."""
        place, detour = self.place, (self.is_on_detour, self._origin_id)

        def restore() -> None:
            if self.place_id != (place.id if place else None):
                self.is_on_detour, self._origin_id = detour
                self._show(place)

        return restore

    def stay(self) -> None:
        self.is_on_detour = False

    def _find(self, place_id: str) -> Place | None:
        return self._board.tasks.get(place_id) or self._board.rooms.get(place_id)

    def _show(self, place: Place | None) -> None:
        previous_id = self.place_id
        # An operation's result can be older or newer than the board, whose events will catch up.
        self.place = place and (self._find(place.id) or place)
        self.has_left_board = False
        if self.place_id != previous_id:
            self.switched.emit()
        self.changed.emit()

    def _follow(self, change: Change) -> None:
        if isinstance(change, TaskSelected) and change.panel:  # the screen shows it, once that disturbs nobody
            return
        if isinstance(change, TaskSelected | RoomSelected):
            if place := self._find(change.task_id if isinstance(change, TaskSelected) else change.room_id):
                self.open(place)
        elif self.place and (isinstance(change, Snapshot) or _subject_of(change) == self.place.id):
            self.place = change.task if isinstance(change, TaskChanged) else self._find(self.place.id) or self.place
            self.has_left_board = self._find(self.place.id) is None
            self.changed.emit()


def _subject_of(change: Change) -> str | None:
    return change.room.id if isinstance(change, RoomChanged) else getattr(change, "task_id", None)
