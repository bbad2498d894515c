"""Drives a runtime as the task core does, and checks the rules that hold for every run."""

import os
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from cockpit_server.host.agents import events
from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.host.agents.runtime import AgentError, Launch, Prompt, new_turn_id
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.host.processes.sweep import MARKER_VARIABLE
from cockpit_server.host.rules.gate import RuleGate
from cockpit_server.host.rules.verdicts import Situation
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from tests.support.hosts import as_sent
from tests.support.rules import rule
from tests.support.waiting import until


def command_line(spec, machine):
    return [str(machine.bin / spec.program), *spec.arguments] if spec.program else []


def files_in(folder):
    """Their paths from there. Empty ones with hidden names do not count: Codex's sandbox makes such placeholders."""
    found = []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                if not path.name.startswith(".") or path.stat().st_size:
                    found.append(str(path.relative_to(folder)))
    return sorted(found)


class Run:
    """One run of an agent, and all that it has emitted."""

    def __init__(
        self,
        name,
        machine,
        *,
        mode=ApprovalMode.SUPERVISED,
        rules=(),
        environment=None,
        program=None,
        directory=None,
        **launch,
    ):
        folder = Path(tempfile.mkdtemp(dir=machine.root))
        variables = {name: value for name, value in (machine.environment | (environment or {})).items() if value}
        self.process_group = Spawner(folder).process_group(directory or machine.workspace, variables)
        self.spec = AGENTS[name]
        self.interface = self.spec.interfaces[UiMode.VISUAL]
        self.machine, self.workspace = machine, self.process_group.directory
        launch.setdefault("storage", folder / "storage")
        self.mode, self.rules = mode, [rule(**terms) for terms in rules]
        self.is_planning = launch.get("is_planning", False)
        gate = RuleGate(lambda: self.rules, self._situation, self.interface.coverage)
        self.launch = Launch(
            program=program or command_line(self.spec, machine),
            process_group=self.process_group,
            scratch=folder,
            approval_mode=mode,
            gate=gate,
            **launch,
        )
        self.events = []
        self.runtime = self.interface.load()(self.launch, self._hear)
        self.turn = None
        self._asked_for = []
        self._seen_requests = self._forgotten = 0

    async def set_mode(self, mode):
        before, self.mode = self.mode, mode
        try:
            await self.runtime.set_approval_mode(mode)
        except AgentError:
            self.mode = before
            raise

    async def set_planning(self, is_on):
        self.is_planning = is_on
        await self.runtime.set_planning(is_on)

    async def accept_plan(self, request, mode):
        self.mode, self.is_planning = mode, False
        await self.runtime.accept_plan(request.key, mode)

    def _hear(self, event):
        self.events.append(as_sent(event))
        if isinstance(event, events.PlanningChanged):
            self.is_planning = event.is_on

    def _situation(self):
        folders = tuple(folder.resolve() for folder in (self.workspace, *self.launch.extra_folders))
        return Situation(self.mode, folders, is_planning=self.is_planning)

    def all(self, kind, turn=None):
        recent = self.events[self._forgotten :]
        return [event for event in recent if isinstance(event, kind) and (not turn or event.turn == turn)]

    def latest(self, kind):
        """Even one that is forgotten."""
        return [event for event in self.events if isinstance(event, kind)][-1]

    def forget(self):
        """Look only at the events from now on."""
        self._seen_requests, self._forgotten = 0, len(self.events)

    async def nth(self, kind, index=0, turn=None):
        await until(lambda: len(self.all(kind, turn)) > index, lambda: f"{kind.__name__} in {self._story()}")
        return self.all(kind, turn)[index]

    def begin(self):
        self.turn = new_turn_id()
        self._asked_for.append(self.turn)
        return self.turn

    async def send(self, text, selection=None, images=()):
        await self.runtime.send(self.begin(), Prompt(text, images), selection or self.launch.selection)
        return self.turn

    async def ended(self, turn=None):
        return await self.nth(events.TurnEnded, turn=turn or self.turn)

    async def reply(self, turn=None):
        """The last message of a turn, once that has completed."""
        ended = await self.ended(turn)
        assert ended.outcome == "completed", ended
        return self.texts(ended.turn)[-1]

    async def ask(self, text, **options):
        return await self.reply(await self.send(text, **options))

    async def next_request(self):
        self._seen_requests += 1
        return await self.nth(events.RequestRaised, self._seen_requests - 1)

    async def allow_next(self):
        request = await self.next_request()
        await self.runtime.allow(request.key)
        return request

    def texts(self, turn=None):
        return [event.text for event in self.all(events.TextFinished, turn) if not event.thinking]

    @property
    def session_id(self):
        return self.latest(events.SessionOpened).session_id

    def processes(self, name=None):
        """Those of this run that are alive, oldest first."""
        marker = self.process_group.environment[MARKER_VARIABLE]
        return [
            process
            for process in psutil.process_iter(["name", "environ", "cmdline"])
            if (process.info["environ"] or {}).get(MARKER_VARIABLE) == marker and name in (None, process.info["name"])
        ]

    async def stop(self):
        await self.process_group.end()
        await self.runtime.close()

    def check_turns(self):
        begun = self._asked_for + [event.turn for event in self.all(events.TurnStarted)]
        endings = Counter(event.turn for event in self.all(events.TurnEnded))
        assert len(begun) == len(set(begun))
        assert set(endings.values()) <= {1}
        assert {getattr(event, "turn", None) for event in self.events} <= {*begun, None}

    def _story(self):
        told = [event for event in self.events if not isinstance(event, events.Heartbeat | events.ModelsListed)]
        return "".join(f"\n  {str(event)[:400]}" for event in told[-25:])
