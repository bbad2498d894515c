"""Which models and commands each agent offers, as it last told Cockpit."""

import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from cockpit_server.host.agents.events import AgentEvent, CommandsListed, ModelsListed
from cockpit_server.host.agents.runtime import Launch, Runtime
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.agents import AgentCommand, Capability, ModelChoice
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings


class Catalogues:
    def __init__(self, spawner: Spawner, settings: Settings, scratch: Path) -> None:
        self.known: dict[str, list[ModelChoice]] = {}
        self.commands: dict[str, list[AgentCommand]] = {}  # those that it has in any folder
        self._spawner = spawner
        self._settings = settings
        self._scratch = scratch

    async def fetch(self, spec: AgentSpec, inherited: Mapping[str, str]) -> list[ModelChoice]:
        if spec.name not in self.known and Capability.MODELS in spec.interface.capabilities:
            async with self.probing(spec, inherited):
                pass  # it lists them as it starts
        models = self.known.get(spec.name, [])
        if spec.opt_in_models and not self._settings.read_last_good()[spec.opt_in_models[1]]:
            return [model for model in models if not model.id.endswith(spec.opt_in_models[0])]
        return models

    @asynccontextmanager
    async def probing(self, spec: AgentSpec, inherited: Mapping[str, str]) -> AsyncIterator[Runtime]:
        """The agent, started in an empty folder just to be asked something."""

        def hear(event: AgentEvent) -> None:
            if isinstance(event, ModelsListed):
                self.known[spec.name] = event.models
            elif isinstance(event, CommandsListed):
                self.commands[spec.name] = event.commands

        program = environment.require_program(spec, self._settings, inherited)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            process_group = self._spawner.process_group(Path(folder), inherited)
            launch = Launch(
                program=program,
                process_group=process_group,
                scratch=Path(folder),
                approval_mode=spec.interface.approval_modes[0],
                storage=Path(folder),
            )
            runtime = spec.interface.load()(launch, hear)
            try:
                await runtime.start()
                yield runtime
            finally:
                await process_group.end()
                await runtime.close()
