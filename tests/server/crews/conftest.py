from datetime import UTC, datetime

import pytest

from cockpit_server.core import timers
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews import notices
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.mailbox import Origin
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.crews import CreateCrew, GetCrew, SendToCrew
from tests.support.clock import Clock
from tests.support.desk import OWNER
from tests.support.waiting import until


@pytest.fixture
def now(monkeypatch):
    monkeypatch.setattr(timers, "CLOCK_CHECK_SECONDS", 0.02)
    monkeypatch.setattr(notices, "GRACE_SECONDS", 0)
    return Clock(datetime(2026, 3, 2, 9, 30).astimezone().astimezone(UTC))


@pytest.fixture(autouse=True)
def services(monkeypatch):
    """The Crews of each server so far, for posting as a chat would."""
    made, init = [], Crews.__init__
    monkeypatch.setattr(Crews, "__init__", lambda crews, *parts: (made.append(crews), init(crews, *parts))[1])
    return made


class CrewDriver:
    """A Crew, run by a puppet."""

    def __init__(self, desk, puppets, services, crew):
        self._desk, self._puppets, self._services = desk, puppets, services
        self.crew, self.id, self.home = crew.id, crew.task_id, crew.home
        self.itself = Caller(Role.TASK, crew.task_id)

    @property
    def prompts(self):
        return self._puppets.prompts(self.id)

    async def send(self, text, caller=OWNER):
        return (await self._desk.call(SendToCrew(crew=self.crew, text=text), caller)).message

    def post_from_chat(self, text, speaker):
        crews = self._services[-1]
        return crews.post(crews.store.by_id[self.crew], text, Origin(kind="chat", speaker=speaker, label="Ann"))

    async def turn(self, speaker="owner"):
        """Its puppet, in a turn that this speaker started."""
        self.post_from_chat("Hello", speaker)
        return await self.prompted()

    async def prompted(self):
        return await self._puppets.prompted(self.id)

    async def answer(self, text="Done."):
        """Finish the next turn, and return its prompt."""
        puppet = await self.prompted()
        puppet.finish(text)
        return puppet.prompts[-1]

    async def get(self):
        return await self._desk.call(GetCrew(crew=self.crew))

    async def status(self, condition=lambda status: True):
        async def matches():
            status = (await self.get()).status
            return condition(status) and status

        return await until(matches)


@pytest.fixture
def make_crew(desk, puppets, services):
    async def make_crew(name="Scout", **fields):
        made = await desk.call(CreateCrew(name=name, **{"agent_type": "claude", **fields}))
        return CrewDriver(desk, puppets, services, made.crew)

    return make_crew


@pytest.fixture
async def scout(make_crew):
    return await make_crew()
