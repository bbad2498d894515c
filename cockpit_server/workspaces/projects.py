"""Projects: a name and ordered folders. Names may repeat, and projects may share a folder."""

import os
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import ProjectChanged, ProjectRemoved
from cockpit_server.protocol.operations.projects import (
    AddFolder,
    CreateProject,
    GetProject,
    ListProjects,
    RemoveFolder,
    RenameProject,
    ReorderFolders,
    SetProjectSetup,
)
from cockpit_server.protocol.workspaces import Project
from cockpit_server.workspaces.manifests import Manifest


def existing_folder(path: str) -> Path:
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
        raise CockpitError(Code.DIRECTORY_NOT_FOUND, f"There is no folder {path!r}.", directory=path)
    return Path(path).resolve()


@dataclass(frozen=True)
class SetupPlan:
    """The project whose set-up holds for a worktree, and where its commands run."""

    project: Project
    manifest: Manifest
    source: Path  # the project's folder
    folder: Path  # the same folder in the worktree

    @property
    def subfolder(self) -> Path:
        return self.folder.relative_to(self.manifest.path)

    @property
    def source_top(self) -> Path:
        return (self.source / "_").parents[len(self.subfolder.parts)]


class Projects:
    def __init__(self, store: Store, events: EventLog, now: Clock) -> None:
        self.by_id: dict[str, Project] = {}
        self.now = now
        self._store = store
        self._events = events

    async def load(self) -> None:
        rows = await self._store.read("SELECT id, body FROM projects ORDER BY rowid")
        self.by_id = {project_id: Project.model_validate_json(body) for project_id, body in rows}

    def find(self, reference: str) -> Project:
        """By id, else by exact name, else by name in any letter case."""
        if reference in self.by_id:
            return self.by_id[reference]
        alike = [project for project in self.by_id.values() if project.name.casefold() == reference.strip().casefold()]
        match [project for project in alike if project.name == reference] or alike:
            case [project]:
                return project
            case []:
                raise CockpitError(
                    Code.PROJECT_NOT_FOUND, f"There is no project {reference!r}. See `cockpit project list`."
                )
            case several:
                ids = [project.id for project in several]
                raise CockpitError(
                    Code.AMBIGUOUS_PROJECT, f"Several projects are named {reference!r}: {', '.join(ids)}.", ids=ids
                )

    def containing(self, directory: Path, preferred_id: str | None = None) -> Project | None:
        """The preferred project if it holds the folder; else the one with the nearest folder, oldest first."""
        holders = [project for project in self.by_id.values() if nearness(project, directory)]
        return max(holders, key=lambda held: (held.id == preferred_id, nearness(held, directory)), default=None)

    def setup_of(self, manifest: Manifest, project_id: str | None) -> SetupPlan | None:
        """That of the nearest project that has one, since a task may be older than the project. Its own wins a tie."""
        known = [project for project in self.by_id.values() if project.has_setup or project.id == project_id]
        return _nearest_setup(known, manifest, project_id)

    def check_of(self, manifest: Manifest, project_id: str | None) -> SetupPlan | None:
        """That of the nearest project with a check, so that being in another project spares a task no check."""
        return _nearest_setup(
            [project for project in self.by_id.values() if project.check_command], manifest, project_id
        )

    def checks_in(self, manifest: Manifest, project_id: str | None) -> list[SetupPlan]:
        """Those of the whole worktree, wherever in it the task works."""
        folders = [Path(folder) for each in self.by_id.values() if each.check_command for folder in each.folders]
        tops = (manifest.source_top, manifest.repository.parent)
        inside = [folder.relative_to(top) for top in tops for folder in folders if folder.is_relative_to(top)]
        places = (manifest.model_copy(update={"subfolder": str(each)}) for each in dict.fromkeys([Path(), *inside]))
        return [replace(plan, manifest=manifest) for place in places if (plan := self.check_of(place, project_id))]

    def extra_folders(self, project_id: str | None, own: Path) -> tuple[Path, ...]:
        """The project's folders that an agent gets beside its own."""
        folders = map(Path, self.by_id[project_id].folders if project_id else [])
        return tuple(folder for folder in folders if not own.is_relative_to(folder) and folder.is_dir())

    def draft(self, name: str, folders: list[str]) -> Project:
        """A project that exists once it is saved."""
        return Project(id=f"project_{secrets.token_hex(4)}", name=name, folders=folders, created_at=self.now())

    def save(self, project: Project, **changes: object) -> Project:
        project = self.by_id[project.id] = project.model_copy(update=changes)
        self._store.write(
            "INSERT INTO projects VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            project.id,
            project.model_dump_json(),
        )
        self._events.append(ProjectChanged(project=project))
        return project

    def delete(self, project: Project) -> None:
        del self.by_id[project.id]
        self._store.write("DELETE FROM projects WHERE id = ?", project.id)
        self._events.append(ProjectRemoved(project_id=project.id))


def _nearest_setup(known: list[Project], manifest: Manifest, project_id: str | None) -> SetupPlan | None:
    # A worktree that was made from another one has the project's folder in the main checkout.
    for top in (manifest.source_top, manifest.repository.parent):
        directory = top / manifest.subfolder
        if holders := [project for project in known if nearness(project, directory)]:
            project = max(holders, key=lambda held: (nearness(held, directory), held.id == project_id))
            folders = [Path(path) for path in project.folders if directory.is_relative_to(path)]
            source = max(top, *folders, key=lambda path: len(path.parts))
            return SetupPlan(project, manifest, source, manifest.path / source.relative_to(top))
    return None


def nearness(project: Project, directory: Path) -> int:
    """The depth of the project's deepest folder that holds `directory`; 0 if none does."""
    return max((len(Path(folder).parts) for folder in project.folders if directory.is_relative_to(folder)), default=0)


def not_in_project(project: Project, folder: object) -> CockpitError:
    return CockpitError(
        Code.FOLDER_NOT_IN_PROJECT, f"{folder} is not in the project {project.name!r}.", folders=project.folders
    )


handlers = Handlers[Projects]()


@handlers.operation
async def list_projects(projects: Projects, _: ListProjects, caller: Caller) -> list[Project]:
    return list(projects.by_id.values())


@handlers.operation
async def get_project(projects: Projects, get: GetProject, caller: Caller) -> Project:
    return projects.find(get.project)


@handlers.operation
async def create_project(projects: Projects, create: CreateProject, caller: Caller) -> Project:
    folders = _without_repeats([str(existing_folder(folder)) for folder in create.folders])
    return projects.save(projects.draft(create.name, folders))


@handlers.operation
async def rename_project(projects: Projects, rename: RenameProject, caller: Caller) -> Project:
    return projects.save(projects.find(rename.project), name=rename.name)


@handlers.operation
async def add_folder(projects: Projects, add: AddFolder, caller: Caller) -> Project:
    project = projects.find(add.project)
    return projects.save(project, folders=_without_repeats([*project.folders, str(existing_folder(add.folder))]))


@handlers.operation
async def remove_folder(projects: Projects, remove: RemoveFolder, caller: Caller) -> Project:
    project = projects.find(remove.project)
    removed = _member(project, remove.folder)
    if project.folders == [removed]:
        raise CockpitError(Code.PROJECT_NEEDS_FOLDER, "That is the project's only folder. Delete the project instead.")
    return projects.save(project, folders=[folder for folder in project.folders if folder != removed])


@handlers.operation
async def reorder_folders(projects: Projects, reorder: ReorderFolders, caller: Caller) -> Project:
    project = projects.find(reorder.project)
    first = [_member(project, folder) for folder in reorder.folders]
    return projects.save(project, folders=_without_repeats([*first, *project.folders]))


@handlers.operation
async def set_project_setup(projects: Projects, setup: SetProjectSetup, caller: Caller) -> Project:
    project = _named_or_at(projects, setup.project, setup.folder)
    return projects.save(
        project,
        copy_files=project.copy_files if setup.copy_files is None else _without_repeats(setup.copy_files),
        setup_command=_edited(project.setup_command, setup.command),
        check_command=_edited(project.check_command, setup.check),
        teardown_command=_edited(project.teardown_command, setup.teardown),
    )


def _named_or_at(projects: Projects, reference: str, folder: str | None) -> Project:
    try:
        return projects.find(reference)
    except CockpitError as error:
        if error.code != Code.PROJECT_NOT_FOUND or not (folder and os.path.isdir(folder)):  # noqa: PTH112
            raise
    path = existing_folder(folder)
    match [project for project in projects.by_id.values() if str(path) in project.folders]:
        case []:
            return projects.draft((path.name or str(path))[: limits.NAME_CHARACTERS], [str(path)])
        case [project]:
            return project
        case several:
            ids = [project.id for project in several]
            raise CockpitError(Code.AMBIGUOUS_PROJECT, f"Several projects have {path}: {', '.join(ids)}.", ids=ids)


def _edited(script: str | None, given: str | None) -> str | None:
    return script if given is None else given.strip() or None


def _member(project: Project, folder: str) -> str:
    resolved = os.path.realpath(folder)
    if resolved not in project.folders:
        raise not_in_project(project, folder)
    return resolved


def _without_repeats(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(paths))
