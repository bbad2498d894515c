"""What the benchmarks share."""

import os
import statistics
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from unittest import mock

from cockpit_cli.in_server import command_line
from cockpit_server.host.agents.spec import Interface
from cockpit_server.protocol.home import Home
from tests.support.desk import open_desk
from tests.support.hosts import LocalHosts
from tests.support.puppet import Puppet, Puppets


@dataclass
class Figure:
    name: str
    value: float
    target: float
    detail: str
    unit: str = "×"

    @property
    def holds(self):
        return self.value <= self.target

    def __str__(self):
        verdict = "ok    " if self.holds else "MISSED"
        return f"{verdict} {self.name}: {self.value:.3g}{self.unit} (at most {self.target}{self.unit}; {self.detail})"


class UnavailableError(Exception):
    """A benchmark cannot run on this machine."""


def ratio(name, measured, baseline, target):
    """Of the medians of two lists of seconds."""
    measured, baseline = statistics.median(measured), statistics.median(baseline)
    return Figure(name, measured / baseline, target, f"{measured * 1000:.1f} ms against {baseline * 1000:.1f} ms")


def seconds_of(*argv, **options):
    started = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


def in_turns(count, *measurements):
    """Alternate, so that a busy moment weighs on each alike."""
    return list(zip(*([measure() for measure in measurements] for _ in range(count)), strict=True))


@asynccontextmanager
async def puppet_desk(machine, home=None):
    with (
        mock.patch.object(Interface, "load", return_value=Puppet),
        mock.patch.object(Puppet, "troupe", Puppets(), create=True),
        mock.patch("cockpit_server.tasks.hosts.Locator", LocalHosts()),
    ):
        home = home or Home.from_environment()
        async with open_desk(home, command_line(), lambda: datetime.now(UTC), machine.workspace) as desk:
            yield desk, Puppet.troupe


@contextmanager
def detached_server(home):
    """Yields the environment in which `cockpit` reaches it."""
    environment = {**os.environ, "COCKPIT_HOME": str(home.path)}
    seconds_of("cockpit", "serve", "--detach", env=environment)
    try:
        yield environment
    finally:
        seconds_of("cockpit", "stop", env=environment)
