"""Arrange tasks as rows: groups of trees, oldest first."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from cockpit_server.protocol.tasks import Task
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.state.tasks import host_of


class Group(NamedTuple):
    key: str
    title: str


class TaskRow(NamedTuple):
    task_id: str
    branches: str  # the lines that tie it to its ancestors


Row = Group | TaskRow

PINNED = Group("pinned", "Pinned")
TEMPORARY = Group("temporary", "Temporary folders")
CREWS = Group("crews", "Crews")


def folder_of(task: Task) -> str:
    """Where a task belongs, which for one in a worktree is the checkout that it came from."""
    return task.worktree.source_directory if task.worktree else task.directory


def row_key_of(task: Task) -> tuple[object, ...]:
    """The fields of a task that decide where its row goes."""
    return task.name, task.is_pinned, task.project_id, task.parent_master_id, folder_of(task)


class TaskTree:
    """A group keeps its rank while the app runs, so that rows do not swap places as tasks come and go."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._ranks = {PINNED.key: 0}
        self._groups: dict[str, Group] = {}

    def rows(self, query: str = "", *, regroup: bool = True) -> list[Row]:
        """Without `regroup`, a task that was pinned or moved since the last call stays where it was."""
        tasks = sorted(self._state.tasks.values(), key=lambda task: task.created_at)
        settled = {} if regroup else self._groups
        self._groups = {task.id: settled.get(task.id) or self._group_of(task) for task in tasks}
        for group in self._groups.values():
            self._ranks.setdefault(group.key, len(self._ranks))
        shown = {task.id: task for task in tasks if not query or self._matches(task, query)}

        roots: defaultdict[Group, list[Task]] = defaultdict(list)
        children: defaultdict[str, list[Task]] = defaultdict(list)
        for task in shown.values():
            group = self._groups[task.id]
            if task.parent_master_id in shown and group != PINNED:
                children[task.parent_master_id].append(task)
            else:
                roots[group].append(task)

        rows: list[Row] = []
        for group in sorted(roots, key=lambda group: self._ranks[group.key]):
            rows.append(group)
            for root in roots[group]:
                rows.append(TaskRow(root.id, ""))
                if root.id in children:
                    rows += _descendants(root, children, "  ")
        return rows

    def _group_of(self, task: Task) -> Group:
        if task.is_pinned:
            return PINNED
        if project := self._state.projects.get(task.project_id or ""):
            return Group(project.id, project.name)
        if task.kept_by:
            return CREWS
        group = TEMPORARY if task.is_temporary else _folder_group(folder_of(task))
        return Group(f"{host}:{group.key}", f"{host}: {group.title}") if (host := host_of(task)) else group

    def _matches(self, task: Task, query: str) -> bool:
        described = f"{task.name} {task.agent_type} {self._groups[task.id].title}".casefold()
        return all(word in described for word in query.casefold().split())


@cache
def _folder_group(folder: str) -> Group:
    return Group(folder, PurePath(folder).name or folder)


def _descendants(parent: Task, children: defaultdict[str, list[Task]], indent: str) -> Iterator[TaskRow]:
    for child in children[parent.id]:
        is_last = child is children[parent.id][-1]
        yield TaskRow(child.id, indent + ("└ " if is_last else "├ "))
        yield from _descendants(child, children, indent + ("  " if is_last else "│ "))
