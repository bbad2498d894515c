import time
from datetime import UTC, datetime

import pytest

from cockpit_server.features.autoruns import runner
from cockpit_server.protocol.operations.autoruns import CreateAutorun, GetAutorun, ListRuns
from tests.support.clock import Clock
from tests.support.desk import OWNER
from tests.support.waiting import until


class Planner:
    def __init__(self, desk, looks):
        self._desk, self._looks = desk, looks

    async def create(self, caller=OWNER, **fields):
        if not {"run_at", "expression"} & fields.keys():
            fields.setdefault("minutes", 60)
        return await self._desk.call(CreateAutorun(**{"instruction": "Triage", **fields}), caller)

    async def get(self, autorun):
        return await self._desk.call(GetAutorun(autorun_id=autorun.id))

    async def runs(self, autorun):
        """Oldest first, once the timer has seen the present time and has nothing left to do."""
        self._looks.clear()
        await until(lambda: True in self._looks)
        return (await self._desk.call(ListRuns(autorun_id=autorun.id))).runs[::-1]

    async def outcomes(self, autorun):
        return [run.status for run in await self.runs(autorun)]


@pytest.fixture
def now():
    return Clock(datetime(2026, 1, 30, 8, 0, tzinfo=UTC))


@pytest.fixture(autouse=True)
def zone(machine):
    """Sets the machine's time zone, which is UTC until then."""
    with pytest.MonkeyPatch.context() as patch:

        def zone(name):
            patch.setenv("TZ", name)
            time.tzset()

        zone("UTC")
        yield zone
    time.tzset()


@pytest.fixture
def looks(monkeypatch):
    """The timer wakes all the time, and so always too early. For each look: whether it was left idle."""
    looks, start_due = [], runner.Timer._start_due

    def look(self):
        start_due(self)
        looks.append(not self._launching)
        return 0.01

    monkeypatch.setattr(runner.Timer, "_start_due", look)
    return looks


@pytest.fixture
def planner(looks, puppets, desk):
    return Planner(desk, looks)
