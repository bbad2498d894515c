"""The folder, worktree and port of a task. This is the only writer of a record's `WorkspaceState`."""

import os
import re
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Protocol

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.workspaces import CheckMark, Worktree
from cockpit_server.settings.environment import inheritable
from cockpit_server.tasks.environments import KeptEnvironments
from cockpit_server.tasks.mailbox import Mailbox
from cockpit_server.tasks.observers import TaskObservers
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry
from cockpit_server.tasks.turns import Turns
from cockpit_server.workspaces import managed_folders
from cockpit_server.workspaces.projects import Projects, SetupPlan
from cockpit_server.workspaces.start_points import StartPoint
from cockpit_server.workspaces.worktrees import Worktrees

PORTS = range(20_000, 32_768)  # below those that systems hand out by themselves


class Tasks(Protocol):
    """The parts of the task service that are needed here. The service itself imports this module, by its listener."""

    home: Home
    registry: Registry
    worktrees: Worktrees
    projects: Projects
    on: TaskObservers
    environments: KeptEnvironments
    mailbox: Mailbox
    turns: Turns


async def create(
    tasks: Tasks, record: TaskRecord, branch: str | None, environment: dict[str, str], start: StartPoint | str | None
) -> None:
    """With a `branch`, the task gets a worktree. An empty one is named after the task."""
    if record.temporary:
        _make_temporary_folder(tasks, record)
    elif record.has_managed_folder:
        _make_managed_folder(tasks.home, record)
    elif branch is not None:
        name = branch or _branch_for(record)
        source = Path(record.directory)
        beside = extra_folders(tasks.projects, tasks.worktrees, record)
        record.worktree, directory = await tasks.worktrees.create(record.id, source, name, environment, start, beside)
        record.directory = str(directory)
    record.untrusted_fork = tasks.worktrees.untrusted_fork(Path(record.directory))


def relocate(record: TaskRecord, directory: str) -> None:
    """The caller saves the record."""
    record.directory, record.temporary = directory, False


def give_worktree(tasks: Tasks, record: TaskRecord, worktree: Worktree, directory: str) -> None:
    record.worktree, record.directory = worktree, directory
    tasks.registry.save(record)


def mark_conflicts(tasks: Tasks, record: TaskRecord, with_tasks: list[str], with_target: bool) -> None:
    marks = {"conflicts_with": with_tasks, "conflicts_with_target": with_target}
    if record.worktree and (marked := record.worktree.model_copy(update=marks)) != record.worktree:
        record.worktree = marked
        tasks.registry.save(record)


def mark_check(tasks: Tasks, record: TaskRecord, mark: CheckMark | None) -> None:
    if record.worktree and record.worktree.check != mark:
        record.worktree = record.worktree.model_copy(update={"check": mark})
        tasks.registry.save(record)


async def remove_worktree(tasks: Tasks, record: TaskRecord) -> None:
    if record.worktree is None or record.worktree.state != "present":
        return
    places = (Path(each.path) for each in (record.worktree, *record.worktree.others))
    if user := next(filter(None, (_open_task_in(tasks, place) for place in places)), None):
        record.worktree = record.worktree.model_copy(update={"note": f"Kept, because {user.id} works in it."})
    else:
        warnings = [await step(record) for step in tasks.on.removing_worktree]
        if worktree := await tasks.worktrees.remove(record.id):
            worktree.note = " ".join(filter(None, [*warnings, worktree.note])) or None
        record.worktree = worktree
    tasks.registry.save(record)


def extra_folders(projects: Projects, worktrees: Worktrees, record: TaskRecord) -> tuple[Path, ...]:
    """The project's folders that the task gets beside its own. In a worktree, it gets their copies."""
    folders = projects.extra_folders(record.project_id, record.source_directory)
    return worktrees.stand_ins(Path(record.directory), folders) if folders else ()


def teardown_of(tasks: Tasks, record: TaskRecord) -> SetupPlan | None:
    """The set-up whose teardown command would run if the task's worktree were removed now."""
    is_present = record.worktree and record.worktree.state == "present"
    manifest = tasks.worktrees.manifest(record.id) if is_present else None
    if not manifest or manifest.untrusted_fork:
        return None
    setup = tasks.projects.setup_of(manifest, record.project_id)
    return setup if setup and setup.project.teardown_command and setup.folder.is_dir() else None


def remove_temporary_folder(tasks: Tasks, record: TaskRecord) -> None:
    if record.temporary and not _open_task_in(tasks, Path(record.directory)):
        with suppress(OSError):  # only an empty one: what the agent made there stays
            Path(record.directory).rmdir()


@asynccontextmanager
async def revived(tasks: Tasks, task_id: str) -> AsyncIterator[TaskRecord]:
    """Undo the task's completion, if there was one. It cannot be completed or removed while the context lasts."""
    async with tasks.registry.finishing(task_id):
        record = tasks.registry.get(task_id)
        await tasks.environments.read_values(record)
        if record.completed_at:
            dropped = await tasks.mailbox.dropped_by_completion(record)
            await _restore_worktree(tasks, record)
            tasks.turns.reopen(record)
            for message in dropped:
                tasks.mailbox.mark(record, message, Receipt.QUEUED)
        elif lacks_worktree(record):
            await _rebuild_worktree(tasks, record)
        yield record


def lacks_worktree(record: TaskRecord) -> bool:
    return record.worktree is not None and record.worktree.state == "removed"


async def catch_up_with_worktrees(tasks: Tasks) -> None:
    """A restored store is older than the worktrees. A task that is open in it gets its worktree back."""
    for record in list(tasks.registry.records.values()):
        if (known := record.worktree) is None:
            continue
        is_there = os.path.lexists(known.path)
        has_gone = known.state == "present" and not is_there and tasks.worktrees.is_put_away(record.id)
        if has_gone or (is_there and lacks_worktree(record)):
            record.worktree = tasks.worktrees.look_at(record.id) or known
            tasks.registry.save(record)
        if lacks_worktree(record) and not record.completed_at:
            try:
                await _rebuild_worktree(tasks, record)
            except CockpitError as error:
                note = f"{error.message} `cockpit task restore {record.id}` tries again."
                record.worktree = known.model_copy(update={"state": "removed", "note": note})
                tasks.registry.save(record)


async def _rebuild_worktree(tasks: Tasks, record: TaskRecord) -> None:
    await _restore_worktree(tasks, record)
    tasks.registry.save(record)


async def _restore_worktree(tasks: Tasks, record: TaskRecord) -> None:
    """One that was pruned held no work, so a new one does as well."""
    worktree = await tasks.worktrees.restore(record.id)
    if worktree is None and record.worktree and not os.path.lexists(record.worktree.path):
        worktree, directory = await tasks.worktrees.make_again(
            record.id, record.worktree, inheritable(record.environment)
        )
        record.directory = str(directory)
    record.worktree = worktree


def _make_managed_folder(home: Home, record: TaskRecord) -> None:
    folder = (
        managed_folders.workspace(home, record.studio_id) if record.studio_id else managed_folders.master_folder(home)
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CockpitError(Code.DIRECTORY_NOT_FOUND, f"Cannot make the folder {folder}: {error.strerror}.") from None
    record.directory = str(folder)


def _make_temporary_folder(tasks: Tasks, record: TaskRecord) -> None:
    routed = record.smart_routing.workspace if record.smart_routing else None
    if routed and routed.kind == "persistent":
        folder, record.temporary = tasks.home.path / "workspaces" / record.id, False
        folder.mkdir(parents=True)
    else:
        folder = Path(tempfile.mkdtemp(prefix="cockpit-"))
    record.directory = str(folder.resolve())
    if routed:
        routed.name, routed.directory = folder.name, record.directory


def _branch_for(record: TaskRecord) -> str:
    words = re.findall(r"[a-z0-9]+", record.name.lower())[:5]
    return "cockpit/" + "-".join([*words, record.id[-4:]])


def _open_task_in(tasks: Tasks, folder: Path) -> TaskRecord | None:
    still_open = (record for record in tasks.registry.records.values() if not record.completed_at)
    return next((record for record in still_open if Path(record.directory).is_relative_to(folder)), None)


class Ports:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._holders = {record.port: record for record in registry.records.values() if record.port}

    def assign(self, record: TaskRecord) -> None:
        """A completed task keeps its port too, until there is no other left. The caller saves the record."""
        if record.port is not None:
            return
        # Each task looks from another place, so that the servers of two homes seldom arrive at the same port.
        first = int.from_bytes(record.id.encode()) % len(PORTS)
        unheld = (port for port in chain(PORTS[first:], PORTS[:first]) if port not in self._holders)
        record.port = next(filter(_is_free, unheld), None)
        completed = (other for other in self._holders.values() if other.completed_at)
        if record.port is None and (former := next(completed, None)):
            record.port, former.port = former.port, None
            self._registry.save(former)
        if record.port:
            self._holders[record.port] = record


def _is_free(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
