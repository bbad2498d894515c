"""Serves the operations."""

from functools import partial
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.review.setup import copy_offer
from cockpit_server.features.worktrees import moves
from cockpit_server.features.worktrees.prune import prune
from cockpit_server.protocol.operations.worktrees import (
    PreviewPrune,
    PreviewWorktree,
    Prune,
    Pruned,
    SetTaskFolder,
    WorktreePreview,
)
from cockpit_server.protocol.tasks import Task
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.workspaces import isolated_git, start_points
from cockpit_server.workspaces.git import open_git
from cockpit_server.workspaces.projects import existing_folder

handlers = Handlers[Tasks]()


@handlers.operation
async def preview_worktree(tasks: Tasks, wanted: PreviewWorktree, caller: Caller) -> WorktreePreview:
    project = None if wanted.project is None else tasks.projects.find(wanted.project)
    if not (directory := wanted.directory or (project and project.folders[0])):
        return WorktreePreview()
    folder = Path(directory).resolve()
    try:
        async with open_git(tasks.spawner, tasks.home.scratch, environment.inheritable(None)) as git:
            checkout, git = await isolated_git.locate(git, folder), git.in_folder(folder)
            preview = WorktreePreview(branch=await git.current_branch())
            preview.remotes, preview.branches = await start_points.offered(git)
            if tasks.worktrees.is_first_of(checkout.repository) and not caller.device:  # which may not set it up
                holder = project or tasks.projects.containing(folder)
                preview.lacking, preview.copying = await copy_offer(git, holder, checkout.top, folder)
            return preview
    except isolated_git.FAILURES:  # making the worktree says what is wrong
        return WorktreePreview()


@handlers.operation
async def preview_prune(tasks: Tasks, wanted: PreviewPrune, caller: Caller) -> Pruned:
    return await prune(tasks, Prune(ignored=wanted.ignored), dry_run=True)


@handlers.operation
async def prune_worktrees(tasks: Tasks, wanted: Prune, caller: Caller) -> Pruned:
    return await prune(tasks, wanted)


@handlers.operation
async def set_task_folder(tasks: Tasks, wanted: SetTaskFolder, caller: Caller) -> Task:
    async with tasks.sending(wanted.task_id), tasks.finishing(wanted.task_id):
        record = tasks.get(wanted.task_id)
        await moves.set_folder(tasks, record, existing_folder(wanted.directory))
    return tasks.view(record)


def wire_worktrees(builder: ServerBuilder) -> None:
    builder.tasks.worktrees.on_moved.add(partial(moves.follow, builder.tasks))
    builder.mount(builder.tasks, handlers)
