import time
from datetime import UTC, datetime

import pytest

from cockpit_server.features.autoruns import runner
from cockpit_server.protocol.operations.autoruns import CreateAutorun, GetAutorun, ListRuns
from tests.support.clock import Clock
from tests.support.desk import OWNER
from tests.support.waiting import until


class AutorunDriver:
    def __init__(self, desk, scheduler_checks):
        self._desk, self._scheduler_checks = desk, scheduler_checks

    async def create(self, caller=OWNER, **fields):
        if not {"run_at", "expression"} & fields.keys():
            fields.setdefault("minutes", 60)
        return await self._desk.call(CreateAutorun(**{"instruction": "Triage", **fields}), caller)

    async def get(self, autorun):
        return await self._desk.call(GetAutorun(autorun_id=autorun.id))

    async def runs(self, autorun):
        """Oldest first, once the scheduler has seen the present time and has nothing left to do."""
        self._scheduler_checks.clear()
        await until(lambda: True in self._scheduler_checks)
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
def scheduler_checks(monkeypatch):
    """Makes the scheduler check all the time, and so mostly too early. Records whether each check left it idle."""
    scheduler_checks, start_due = [], runner.Scheduler._start_due

    def check(self):
        start_due(self)
        scheduler_checks.append(not self._launching)
        return 0.01

    monkeypatch.setattr(runner.Scheduler, "_start_due", check)
    return scheduler_checks


@pytest.fixture
def planner(scheduler_checks, puppets, desk):
    return AutorunDriver(desk, scheduler_checks)
