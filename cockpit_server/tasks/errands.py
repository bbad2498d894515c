"""What a task's change would have Cockpit run where no agent shows it to the gate. The rules judge it beforehand."""

from dataclasses import dataclass

from cockpit_server.protocol.agents import Capability, UiMode
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import Tasks


@dataclass(frozen=True)
class Errand:
    directory: str  # empty for a temporary folder
    command: str | None = None  # None: whatever an agent in a terminal decides on, or a bare shell is given


def is_owners_terminal(record: TaskRecord) -> bool:
    """No rule holds there."""
    return record.approval_mode is None and record.creator_id is None


def of_start(record: TaskRecord, instruction: str) -> list[Errand]:
    is_bare_shell = record.can(Capability.COMMAND) and record.command is None
    own = [Errand(record.directory, record.command)] if is_bare_shell or record.command else []
    return list(dict.fromkeys([*own, *of_prompt(record, instruction)]))


def of_prompt(record: TaskRecord, text: str) -> list[Errand]:
    if record.can(Capability.COMMAND):
        return [Errand(record.directory, text)] if text.strip() else []
    return [Errand(record.directory)] if record.ui_mode is UiMode.TERMINAL else []


def of_setup(tasks: Tasks, project_id: str | None, directory: str) -> list[Errand]:
    """For a worktree that is made, or brought back."""
    project = tasks.projects.by_id.get(project_id or "")
    return [Errand(directory, project.setup_command)] if project and project.setup_command else []
