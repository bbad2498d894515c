"""A task's calls of Cockpit's own program, which need no approval since the server judges them itself."""

from collections.abc import Sequence

from cockpit_server.rules.deeds import Deed
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import Tasks


class OwnCommands:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    def is_own(self, record: TaskRecord, deed: Deed, line: Sequence[Deed]) -> bool:
        return False

    def notice(self, record: TaskRecord, own: Sequence[Deed]) -> None:
        """These have come to the gate."""
