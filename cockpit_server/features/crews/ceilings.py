"""Limits the approval mode of the tasks that a Crew or its children start or change.

The highest mode that such a task may have is its *ceiling*. That is the Crew's own mode, or `supervised` in a folder
that neither the Crew nor the caller works in.
"""

from collections.abc import Callable
from pathlib import Path

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.store import CrewStore
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.turns import ApproveRequest, SetApprovalMode
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class Ceilings:
    def __init__(self, tasks: Tasks, store: CrewStore, home: Callable[[CrewRecord], Path]) -> None:
        self._tasks = tasks
        self._store = store
        self._home = home

    def limit_new_task(self, create: CreateTask, crew: CrewRecord, caller: Caller) -> None:
        """Lower the mode of a task that is about to be created for this Crew, or refuse it."""
        tasks = self._tasks
        if self._store.of_task(create.parent_task_id) not in (None, crew):
            raise CockpitError(Code.FORBIDDEN_FROM_CREW, "A Crew cannot create a task under another Crew's task.")
        if not (create.directory or create.project or create.branch_from or create.studio):
            create.project = self._store.task(crew).project_id
        ceiling = self._ceiling(crew, caller, create.branch_from)
        if ceiling is ApprovalMode.FULL_ACCESS:
            return
        if create.command is not None or create.ui_mode is UiMode.TERMINAL:
            raise _exceeds("A terminal or a command runs outside any approval mode", ceiling)
        child = tasks.plan(create, caller)
        if child.approval_mode is None or child.can(Capability.COMMAND):
            raise _exceeds("A terminal or a command runs outside any approval mode", ceiling)
        if create.extra_environment.items() - tasks.environment_of(caller, None).items():
            raise _exceeds("Variables can act before any approval is asked for", ceiling)
        own = tasks.get(caller.task_id or crew.task_id).browser_identity_ids
        if not set(child.browser_identity_ids) <= {DEFAULT_IDENTITY, *own}:
            raise CockpitError(
                Code.FORBIDDEN_FROM_CREW, "It cannot give a task a browser identity that it lacks itself."
            )
        if not child.spec.keeps_to_modes and child.agent_type != self._store.task(crew).agent_type:
            raise _exceeds(f"{child.spec.label} may act without asking", ceiling)
        if create.worktree is not None and not self._is_owners_repository(Path(child.directory), crew):
            raise _exceeds(
                "Git runs a repository's filters unconfined, so a worktree needs a project's folder", ceiling
            )
        if self._is_in_other_folder(child, crew, caller):
            ceiling = ApprovalMode.SUPERVISED
        if child.approval_mode.exceeds(ceiling):
            modes = child.interface.approval_modes
            create.approval_mode = ceiling if ceiling in modes else most_careful(*modes)
            if create.approval_mode.exceeds(ceiling):
                raise _exceeds(f"{child.spec.label} never asks before an edit", ceiling)

    def check_mode(self, change: SetApprovalMode, crew: CrewRecord, caller: Caller) -> None:
        target = self._tasks.get(change.task_id)
        mode, ceiling = (
            option_checks.approval_mode(target, change.approval_mode),
            self._ceiling(crew, caller, target.id),
        )
        if ceiling is not ApprovalMode.FULL_ACCESS and self._is_in_other_folder(target, crew, caller):
            ceiling = ApprovalMode.SUPERVISED
        if mode.exceeds(ceiling) and mode.exceeds(target.approval_mode or ceiling):
            raise _exceeds(f"{target.name} cannot be raised to {mode}", ceiling)

    def check_approval(self, approve: ApproveRequest, crew: CrewRecord, caller: Caller) -> None:
        if self._ceiling(crew, caller, approve.task_id) is not ApprovalMode.FULL_ACCESS:
            raise CockpitError(
                Code.APPROVAL_REQUIRES_OWNER, "Only the owner can approve this. You can deny it, or wait for them."
            )

    def _ceiling(self, crew: CrewRecord, caller: Caller, other_task_id: str | None) -> ApprovalMode:
        """The most careful of the modes of the Crew, the other task's Crew, and the caller if it is a child."""
        other = self._store.of_task(other_task_id) or crew
        is_child = caller.task_id in self._store.children
        own = self._tasks.get(caller.task_id).approval_mode if caller.task_id and is_child else None
        return most_careful(crew.approval_mode, other.approval_mode, own or crew.approval_mode)

    def _is_in_other_folder(self, task: TaskRecord, crew: CrewRecord, caller: Caller) -> bool:
        """Whether it works in a folder that neither the Crew nor the caller has."""
        if not self._tasks.settings.read_last_good()["trust.confirmEscalation"]:
            return False
        asker = self._tasks.get(caller.task_id or crew.task_id)
        own = [self._home(crew), *self._folders(self._store.task(crew)), *self._folders(asker)]
        is_private = task.temporary and task.creator_id == asker.id
        return not is_private and not all(any(map(folder.is_relative_to, own)) for folder in self._folders(task))

    def _folders(self, task: TaskRecord) -> list[Path]:
        extra = self._tasks.projects.extra_folders(task.project_id, task.source_directory)
        return [Path(task.directory), *extra] if task.directory else []

    def _is_owners_repository(self, folder: Path, crew: CrewRecord) -> bool:
        """The Crew may have created any other repository, and written its git configuration."""
        projects = self._tasks.projects.by_id.values()
        return folder == self._home(crew) or any(str(folder) in project.folders for project in projects)


def most_careful(*modes: ApprovalMode) -> ApprovalMode:
    return min(modes, key=list(ApprovalMode).index)


def _exceeds(what: str, ceiling: ApprovalMode) -> CockpitError:
    return CockpitError(Code.EXCEEDS_CREW_APPROVAL_MODE, f"{what}, and this task may go no further than {ceiling}.")
