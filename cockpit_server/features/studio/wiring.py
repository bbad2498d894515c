from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from cockpit_server.features.studio import wording
from cockpit_server.features.studio.service import Studios, handlers
from cockpit_server.protocol.events import ArtifactSelected
from cockpit_server.protocol.studio import StudioKind
from cockpit_server.settings.file import Settings
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import LaunchExtras
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import managed_folders


async def wire_studio(builder: ServerBuilder, show: Callable[[ArtifactSelected], None]) -> None:
    tasks = builder.tasks
    tasks.on.starting.append(partial(_instruct, tasks.settings))
    builder.mount(Studios(tasks, show), handlers)


async def _instruct(settings: Settings, record: TaskRecord, extras: LaunchExtras) -> None:
    if record.profile or record.fleet_run_id:  # it works there for somebody, and has its own brief
        return
    if record.is_master:
        _begin_memory(Path(record.directory))
        extras.instructions.append(wording.MASTER)
    elif record.studio_id:
        is_model = managed_folders.kind_of(record.studio_id) is StudioKind.MODEL
        extras.instructions.append(
            wording.model(managed_folders.modeller(settings)) if is_model else wording.picturebook()
        )


def _begin_memory(folder: Path) -> None:
    with suppress(OSError), (folder / wording.MEMORY_FILE).open("x") as memory:
        memory.write(wording.FIRST_MEMORY)
