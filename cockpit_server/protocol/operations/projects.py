"""Projects: a name and ordered folders. `project` is always an id or a name."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Name, Query
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.rights import ForTask, InSupervised, Rights
from cockpit_server.protocol.workspaces import Project


class ListProjects(Query[list[Project]]):
    op = "project.list"
    rights = Rights(task=ForTask.ALLOWED)


class GetProject(Query[Project]):
    op = "project.get"
    rights = Rights(task=ForTask.ALLOWED)
    project: str


class ProjectChange(Change[Project]):
    """Its result is the project that it changed."""


class CreateProject(ProjectChange):
    op = "project.create"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    name: Name
    folders: Annotated[list[AbsolutePath], Field(min_length=1)]


class RenameProject(ProjectChange):
    op = "project.rename"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)
    project: str
    name: Name


class AddFolder(ProjectChange):
    op = "project.add-folder"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    project: str
    folder: AbsolutePath


class RemoveFolder(ProjectChange):
    op = "project.remove-folder"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    project: str
    folder: AbsolutePath


class ReorderFolders(ProjectChange):
    """Move these folders to the front, in this order. The first becomes the primary one."""

    op = "project.reorder"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    project: str
    folders: Annotated[list[AbsolutePath], Field(min_length=1)]


def _inside_folder(glob: str) -> str:
    path = PurePosixPath(glob)
    if path.is_absolute() or not path.parts or ".." in path.parts or glob.startswith("~"):
        raise ValueError("a file to copy is named by its path inside the project's folder")
    if any("**" in part and part != "**" for part in path.parts):
        raise ValueError("** must stand alone between slashes")
    return str(path)


Glob = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=1_000), AfterValidator(_inside_folder)]
Script = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=10_000)]


class SetProjectSetup(ProjectChange):
    """Say how a project's worktrees are made ready and checked. None leaves a part as it is; an empty one clears it."""

    op = "project.setup"
    rights = Rights()  # no task may set it, since the commands run outside any sandbox
    project: str
    folder: AbsolutePath | None = None  # meant if `project` names none. It becomes a project if it is not one yet
    copy_files: Annotated[list[Glob], Field(max_length=100)] | None = None
    command: Script | None = None
    check: Script | None = None
    teardown: Script | None = None


class DeleteProject(ProjectChange):
    """Drop the grouping. Its tasks and folders stay."""

    op = "project.delete"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    project: str


class TaskProject(Model):
    id: str
    project_id: str | None
    project: Project | None
    moved_task_ids: list[str] = []


class GetTaskProject(TaskQuery[TaskProject]):
    op = "task.project.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class MoveTask(TaskChange[TaskProject]):
    """Move a task and its descendants to a project."""

    op = "task.project.set"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    project: str
