"""The agents and workspaces that a routed task may get."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.agents import Capability, ModelChoice, UiMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.routing import RoutedWorkspace
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks
from cockpit_server.workspaces import managed_folders

DISCOVERY_SECONDS = 20
_MAX_MODELS_PER_AGENT = 40
_MAX_FOLDERS = 40

Agents = dict[str, list[ModelChoice]]  # empty for an agent that chooses its own model


async def _candidate_agents(tasks: Tasks, create: CreateTask, inherited: Mapping[str, str]) -> Agents:
    """One that is signed out, at its limit, broken or slow to list its models is left out."""

    policy = (tasks.settings.text("smartRouting.policy") or "").casefold()

    def rank(model: ModelChoice) -> tuple[bool, bool]:
        """A long list is cut, which must not cost it a model that the policy names."""
        return not model.is_default, model.id.rpartition("/")[2].casefold() not in policy

    async def models(spec: AgentSpec) -> list[ModelChoice] | None:
        try:
            async with asyncio.timeout(DISCOVERY_SECONDS):
                if not await tasks.logins.with_room(spec, inherited):
                    return None
                listed = await tasks.catalogues.fetch(spec, inherited)
        except (CockpitError, TimeoutError):
            return None
        return sorted(listed, key=rank)[:_MAX_MODELS_PER_AGENT]

    specs = [spec for spec in environment.installed_agents(tasks.settings, inherited) if _is_suitable(spec, create)]
    found = await asyncio.gather(*map(models, specs))
    return {spec.name: listed for spec, listed in zip(specs, found, strict=True) if listed is not None}


def _candidate_workspaces(tasks: Tasks) -> list[RoutedWorkspace]:
    """The projects' folders, then those of recent tasks that the owner began, then the Master's and two new ones."""
    names = {folder: project.name for project in tasks.projects.by_id.values() for folder in project.folders}
    for record in reversed(list(tasks.by_id.values())):
        if not (record.temporary or record.has_managed_folder or record.parent_id or record.creator_id):
            names.setdefault(str(record.source_directory), record.source_directory.name)
    folders = [folder for folder in names if Path(folder).is_dir()][:_MAX_FOLDERS]
    return [
        *(RoutedWorkspace(kind="project", name=names[folder], directory=folder) for folder in folders),
        RoutedWorkspace(
            kind="master",
            name="the Master, who runs other tasks",
            directory=str(managed_folders.master_folder(tasks.home)),
        ),
        RoutedWorkspace(kind="temporary", name="a new empty folder that is thrown away"),
        RoutedWorkspace(kind="persistent", name="a new empty folder that is kept"),
    ]


def _is_suitable(spec: AgentSpec, create: CreateTask) -> bool:
    if spec.default_ui_mode is not UiMode.VISUAL:
        return False
    interface = spec.interface
    takes_media = not create.media or Capability.IMAGES in interface.capabilities
    return takes_media and create.approval_mode in (None, *interface.approval_modes)
