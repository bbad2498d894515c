"""Run a terminal runtime as the server would, and watch its screen and events."""

import asyncio
import json
import tempfile
from pathlib import Path

from cockpit_server.host.agents.events import Heartbeat
from cockpit_server.host.agents.runtime import Launch, Prompt, Selection, new_turn_id
from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.host.processes.spawner import Spawner
from tests.support.hosts import as_sent
from tests.support.waiting import PATIENCE_SECONDS, until


class TerminalRun:
    def __init__(self, machine, runtime_class, program, screen=None, **options):
        folder = Path(tempfile.mkdtemp(dir=machine.root))
        (folder / "scratch").mkdir()
        self.screen = screen or Screen(lambda: None)
        self.process_group = Spawner(folder).process_group(machine.workspace, machine.environment)
        self.events = []
        self.heartbeats = 0
        launch = Launch(
            program=program, process_group=self.process_group, scratch=folder / "scratch", screen=self.screen, **options
        )
        self.runtime = runtime_class(launch, self._record)

    def _record(self, event):
        if isinstance(event, Heartbeat):
            self.heartbeats += 1
        else:
            self.events.append(as_sent(event))

    @property
    def text(self):
        return self.screen.text(500)

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def until(self, condition):
        return await until(condition, self._state)

    def _state(self):
        return f"{self.events}\n{self.screen.text(60)}"

    async def event(self, kind, number=1):
        await self.until(lambda: len(self.all(kind)) >= number)
        return self.all(kind)[number - 1]

    async def shows(self, text):
        await self.until(lambda: text in self.text)

    async def send(self, text, turn=None):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self.runtime.send(turn or new_turn_id(), Prompt(text), Selection())
        except TimeoutError:
            raise AssertionError(f"Never sent: {self._state()}") from None

    async def steer(self, text, turn=""):
        return await self.runtime.steer(turn, Prompt(text))

    async def press(self, keys):
        await self.runtime.type_keys(keys, paste=False)

    async def end(self):
        await self.process_group.end()
        await self.runtime.close()


def finish_onboarding(machine, trust_workspace=True):
    """Leave each agent's configuration as a person would who has used it in this home before."""
    workspace = str(machine.workspace)
    claude = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [machine.environment["ANTHROPIC_API_KEY"]], "rejected": []},
        "projects": {workspace: {"hasTrustDialogAccepted": trust_workspace}},
    }
    (machine.home / ".claude.json").write_text(json.dumps(claude))
    if trust_workspace:
        with (machine.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects.{json.dumps(workspace)}]\ntrust_level = "trusted"\n')
