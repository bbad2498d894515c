import gc
import os
import threading
import time
import zlib
from datetime import UTC, datetime
from functools import cache
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from cockpit_cli.in_server import command_line
from cockpit_server.core.observers import Observers
from cockpit_server.host.agents.spec import Interface
from cockpit_server.host.locator import installed_build
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.server import running_server
from tests.support import record_writers
from tests.support.cli import Cli
from tests.support.desk import open_desk
from tests.support.hosts import LocalHosts
from tests.support.machine import build_machine
from tests.support.puppet import Puppet, Puppets
from tests.support.scripted_model import ScriptedModel
from tests.support.served import Served
from tests.support.tmux import Tmux

# The same examples on every run, however slow the machine. `--hypothesis-profile thorough` looks for new ones.
_UNTIMED = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("thorough", _UNTIMED, max_examples=3_000)
settings.register_profile("repeatable", _UNTIMED, derandomize=True)
settings.load_profile("repeatable")

_installed_build = cache(installed_build)  # it looks at every source file


@pytest.fixture(scope="session")
def model_url():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def machine(tmp_path_factory, model_url, pytestconfig):
    """Every test runs on a made-up machine, so none can reach the real one's agents, keys or logins."""
    machine = build_machine(tmp_path_factory.mktemp("m"), model_url, pytestconfig.getoption("--cockpit"))
    with (
        mock.patch.dict(os.environ, machine.environment, clear=True),
        mock.patch("tempfile.tempdir", machine.environment["TMPDIR"]),
    ):
        time.tzset()
        yield machine


@pytest.fixture
def home(machine):
    return Home.from_environment()


@pytest.fixture
def now():
    """The server's clock. A test module may override it."""
    return lambda: datetime.now(UTC)


@pytest.fixture(scope="session")
def commands():
    return command_line()


@pytest.fixture
async def server(home, commands, now):
    """A server on the test's own event loop. An unexpected error in its log fails the test."""
    async with running_server(home, commands, now) as server:
        yield server
    assert "Traceback" not in home.log.read_text(), home.log.read_text()


@pytest.fixture
async def cockpit(server, home):
    async with Client(home) as client:
        yield client


@pytest.fixture
async def desk(home, commands, now, machine):
    async with open_desk(home, commands, now, machine.workspace) as desk:
        yield desk


@pytest.fixture
def cli(machine):
    return Cli(machine.workspace)


@pytest.fixture
async def served(cli, home):
    """Not started: the test, or the app under test, does that."""
    served = Served(cli, home)
    yield served
    await served.close()


@pytest.fixture
def tmux(machine, served):
    tmux = Tmux(machine.workspace)
    yield tmux
    tmux.close()


@pytest.fixture(autouse=True)
def lasting_patch():
    """Undone only after the test's server has stopped, in whichever order the test names its fixtures."""
    with pytest.MonkeyPatch.context() as patch:
        yield patch


@pytest.fixture(autouse=True)
def local_hosts(lasting_patch):
    lasting_patch.setattr("cockpit_server.tasks.hosts.installed_build", _installed_build)
    lasting_patch.setattr("cockpit_server.tasks.hosts.Locator", hosts := LocalHosts())
    return hosts


@pytest.fixture(autouse=True)
def observers_in_either_order(request, lasting_patch):
    """None may count on its place. So every other test, always the same ones, tells them last to first."""
    if zlib.crc32(request.node.nodeid.encode()) % 2:
        lasting_patch.setattr(Observers, "add", lambda self, observer: self._observers.insert(0, observer))


@pytest.fixture(autouse=True)
def one_writer_for_each_part_of_a_task(lasting_patch):
    with record_writers.watching(lasting_patch) as strangers:
        yield
    assert not strangers


@pytest.fixture
def puppets(lasting_patch):
    load = Interface.load
    lasting_patch.setattr(Interface, "load", lambda interface: Puppet if interface.approval_modes else load(interface))
    lasting_patch.setattr(Puppet, "troupe", Puppets(), raising=False)
    return Puppet.troupe


@pytest.fixture
def working(desk, puppets):
    """Creates a task, and returns it with its puppet in the first turn."""

    async def create(*args, **fields):
        task = await desk.create(*args, **fields)
        return task, await puppets.prompted(task.id)

    return create


@pytest.fixture
def resting(working):
    """The same, after the first turn."""

    async def create(*args, **fields):
        task, puppet = await working(*args, **fields)
        puppet.finish("Done.")
        return task, puppet

    return create


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report


def pytest_configure(config):
    # Pictures are named for their readers, not after their tests.
    config.addinivalue_line("filterwarnings", r"ignore:\s*Can not relate snapshot")
    if not config.getoption("--hypothesis-profile"):
        # Hypothesis also draws on the constants of all loaded modules, and those depend on which tests ran before.
        providers._get_local_constants = lambda: providers._local_constants
    gc.set_threshold(50_000)  # as in the program


def pytest_collection_finish():
    gc.freeze()  # what is loaded by now stays, so no collection need look at it again


def pytest_addoption(parser):
    parser.addoption("--cockpit", metavar="PATH", help="the installed program that the journeys should run")
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips, as for a missing program")
