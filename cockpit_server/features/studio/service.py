"""The operations on Studios, and the step that gives a Master or Studio task its instructions.

A Studio is only a folder, so it outlives its tasks and needs no row in the store.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.studio import book_export, instructions, manifests
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import ArtifactSelected
from cockpit_server.protocol.operations import studio as operations
from cockpit_server.protocol.studio import Artifact, Studio, StudioKind
from cockpit_server.settings.file import Settings
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import managed_folders


@dataclass
class Studios:
    tasks: Tasks
    show: Callable[[ArtifactSelected], None]


handlers = Handlers[Studios]()


@handlers.operation
async def list_studios(studios: Studios, _: operations.ListStudios, caller: Caller) -> operations.Studios:
    tasks = studios.tasks
    return operations.Studios(studios=[await _view(tasks, workspace) for workspace in _workspaces(tasks)])


@handlers.operation
async def get_studio(studios: Studios, get: operations.GetStudio, caller: Caller) -> Studio:
    return await _find(studios.tasks, get.studio, caller)


@handlers.operation
async def select_artifact(studios: Studios, select: operations.SelectArtifact, caller: Caller) -> Artifact:
    artifact = _artifact(await _find(studios.tasks, select.studio, caller), select)
    studios.show(ArtifactSelected(studio_id=artifact.studio_id, name=artifact.name, version=artifact.version))
    return artifact


@handlers.operation
async def export_book(studios: Studios, export: operations.ExportBook, caller: Caller) -> Artifact:
    studio = await _find(studios.tasks, export.studio, caller)
    if studio.kind is not StudioKind.PICTUREBOOK:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"{studio.id} is not a picture book Studio.")
    book, workspace = _artifact(studio, export), Path(studio.directory)
    language, targets = manifests.read(workspace).language, manifests.exports(workspace, book.name, book.version)
    async with studios.tasks.lock("picturebook"):  # large pages take much memory
        await asyncio.to_thread(book_export.export, book, language, studios.tasks.now(), *targets)
    exported = operations.ExportBook(artifact=book.name, version=book.version)
    return _artifact(await _find(studios.tasks, studio.id, caller), exported)


def _changed_at(workspace: Path) -> datetime:
    for path in (workspace / instructions.MANIFEST_FILE, workspace):
        with suppress(OSError, ValueError):
            return datetime.fromtimestamp(path.lstat().st_mtime, UTC)
    return datetime.fromtimestamp(0, UTC)


def _workspaces(tasks: Tasks) -> list[Path]:
    found = managed_folders.studios_folder(tasks.home).glob("*/*")
    return sorted(
        (one for one in found if managed_folders.is_workspace(tasks.home, one)), key=_changed_at, reverse=True
    )


async def _find(tasks: Tasks, reference: str | None, caller: Caller) -> Studio:
    record = tasks.by_id.get(reference or caller.task_id or "")
    wanted = (record.studio_id if record else None) or reference
    for workspace in _workspaces(tasks):
        if wanted in (None, workspace.parent.name):
            studio = await _view(tasks, workspace)
            if studio.problem:
                raise CockpitError(Code.STUDIO_MANIFEST_INVALID, studio.problem, directory=studio.directory)
            return studio
    if wanted:
        raise CockpitError(Code.STUDIO_NOT_FOUND, f"There is no Studio for {wanted!r}. See `cockpit studio list`.")
    raise CockpitError(Code.STUDIO_NOT_FOUND, "There is no Studio yet. Start one with `cockpit task create --studio`.")


async def _view(tasks: Tasks, workspace: Path) -> Studio:
    studio_id = workspace.parent.name
    records = [record for record in tasks.by_id.values() if record.studio_id == studio_id]
    studio = Studio(
        id=studio_id,
        kind=managed_folders.kind_of(studio_id),
        title=records[0].name if records else studio_id,
        directory=str(workspace),
        task_ids=[record.id for record in records],
        updated_at=_changed_at(workspace),
        artifacts=[],
    )
    try:
        manifest = await asyncio.to_thread(manifests.read, workspace)
        studio.title = manifest.title or studio.title
        studio.artifacts = await asyncio.to_thread(manifests.artifacts, workspace, manifest)
    except CockpitError as error:
        studio.problem = error.message
    return studio


def _artifact(studio: Studio, wanted: operations.ArtifactChange) -> Artifact:
    for artifact in reversed(studio.artifacts):
        if wanted.artifact in (operations.LATEST, artifact.name) and wanted.version in (None, artifact.version):
            return artifact
    which = "such artifact" if studio.artifacts else "artifact yet"
    raise CockpitError(Code.ARTIFACT_NOT_FOUND, f"{studio.id} has no {which}. See `cockpit studio get {studio.id}`.")


async def wire_studio(builder: ServerBuilder, show: Callable[[ArtifactSelected], None]) -> None:
    tasks = builder.tasks
    tasks.on.starting.append(partial(_add_instructions, tasks.settings))
    builder.mount(Studios(tasks, show), handlers)


async def _add_instructions(settings: Settings, record: TaskRecord, extras: LaunchExtras) -> None:
    if record.profile or record.fleet_run_id:  # a specialist or Fleet task has instructions of its own
        return
    if record.is_master:
        _create_memory(Path(record.directory))
        extras.instructions.append(instructions.MASTER)
    elif record.studio_id:
        is_model = managed_folders.kind_of(record.studio_id) is StudioKind.MODEL
        extras.instructions.append(
            instructions.model(managed_folders.modeller(settings)) if is_model else instructions.picturebook()
        )


def _create_memory(folder: Path) -> None:
    with suppress(OSError), (folder / instructions.MEMORY_FILE).open("x") as memory:
        memory.write(instructions.FIRST_MEMORY)
