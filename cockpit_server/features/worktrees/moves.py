"""Follows a folder that was moved or renamed, with the projects, tasks and worktrees that name it."""

import os
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.tasks.interface import Tasks, require_rest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import printable
from cockpit_server.workspaces.worktrees import FAILURES


def follow(tasks: Tasks, old: Path, new: Path) -> None:
    for project in list(tasks.projects.by_id.values()):
        gone = (folder for folder in map(Path, project.folders) if folder.is_relative_to(old) and not folder.exists())
        if moved := {str(folder): str(new / folder.relative_to(old)) for folder in gone}:
            tasks.projects.save(project, folders=list(dict.fromkeys(moved.get(it, it) for it in project.folders)))
    for record in tasks.by_id.values():
        known = [record.worktree, *record.worktree.others] if record.worktree else []
        is_affected = any(Path(each.source_directory).is_relative_to(old) for each in known)
        if is_affected and (worktree := tasks.worktrees.look_at(record.id)):
            tasks.give_worktree(record, worktree, record.directory)


async def set_folder(tasks: Tasks, record: TaskRecord, folder: Path) -> None:
    if record.worktree:
        try:
            await tasks.worktrees.repair(record.id, folder)
        except FAILURES as error:
            raise CockpitError(Code.WORKTREE_FAILED, printable(f"Could not use {folder}: {error}.")) from error
        return
    if record.has_managed_folder or record.kept_by or record.stands_for_run:
        raise CockpitError(Code.OPTION_UNSUPPORTED, "The Master, a Studio, a Crew and a Fleet keep their folders.")
    require_rest(record)
    if (old := Path(record.directory)) == folder:
        return
    if not os.path.lexists(old):
        follow(tasks, old, folder)
    tasks.move_to(record, folder)
