"""What a task's row and its banner say of its check."""

from rich.text import Text

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.workspaces import CheckMark
from cockpit_tui.rendering.labels import hints
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.state.session import Session

_NAMES_CHARACTERS = 200


def mark_of(task: Task) -> CheckMark | None:
    return task.worktree.check if task.worktree else None


def agents_to_tell(task: Task, state: ServerState) -> list[Task]:
    """A shell is not told of a failure."""
    mark = mark_of(task)
    guilty = [task, *filter(None, map(state.tasks.get, mark.with_task_ids if mark else []))]
    return [each for each in guilty if Capability.COMMAND not in each.capabilities]


def check_remark(task: Task, state: ServerState) -> str:
    """What follows the word in its badge."""
    if not (task.worktree and (mark := task.worktree.check)):
        return ""
    if mark.with_task_ids:
        return one_line(f"with {', '.join(map(state.name_of, mark.with_task_ids))}", _NAMES_CHARACTERS)
    if mark.is_merging:
        return "to merge"
    return "together" if mark.state == "checking" else mark.reason


def check_hint(task: Task, session: Session) -> Text:
    mark = mark_of(task)
    return hints((session.keys["check.show"], "why" if mark and mark.has_failed else "watch")) if mark else Text()
