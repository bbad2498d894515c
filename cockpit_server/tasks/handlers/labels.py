"""Name, pin, group and point at tasks."""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.lifecycle import MarkRead, PinTask, RenameTask
from cockpit_server.protocol.operations.projects import DeleteProject, GetTaskProject, MoveTask, TaskProject
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.workspaces import Project
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def rename_task(tasks: TaskService, rename: RenameTask, caller: Caller) -> Task:
    record = tasks.registry.get(rename.task_id)
    tasks.registry.relabel(record, name=rename.name)
    return tasks.registry.view(record)


@handlers.operation
async def pin_task(tasks: TaskService, pin: PinTask, caller: Caller) -> Task:
    record = tasks.registry.get(pin.task_id)
    tasks.registry.relabel(record, pinned=pin.pinned)
    return tasks.registry.view(record)


@handlers.operation
async def mark_read(tasks: TaskService, read: MarkRead, caller: Caller) -> Task:
    record = tasks.registry.get(read.task_id)
    if read.report_seq >= record.report_seq:
        tasks.turns.mark_read(record)
    return tasks.registry.view(record)


@handlers.operation
async def get_task_project(tasks: TaskService, get: GetTaskProject, caller: Caller) -> TaskProject:
    record = tasks.registry.get(get.task_id)
    project = tasks.projects.by_id.get(record.project_id or "")
    return TaskProject(id=record.id, project_id=record.project_id, project=project)


@handlers.operation
async def move_task(tasks: TaskService, move: MoveTask, caller: Caller) -> TaskProject:
    record, project = tasks.registry.get(move.task_id), tasks.projects.find(move.project)
    if record.has_managed_folder:
        raise CockpitError(Code.TASK_NOT_MOVABLE, "A Master or Studio task belongs to no project.")
    moved = [task for task in (record, *tasks.registry.descendants(record)) if not task.has_managed_folder]
    for member in moved:
        tasks.registry.relabel(member, project_id=project.id)
    return TaskProject(id=record.id, project_id=project.id, project=project, moved_task_ids=[task.id for task in moved])


@handlers.operation
async def delete_project(tasks: TaskService, delete: DeleteProject, caller: Caller) -> Project:
    project = tasks.projects.find(delete.project)
    for record in tasks.registry.records.values():
        if record.project_id == project.id:
            tasks.registry.relabel(record, project_id=None)
    tasks.projects.delete(project)
    return project
