import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.server import ListAgents
from cockpit_tui import keyboard
from cockpit_tui.app import CockpitApp
from cockpit_tui.panes import status_bars
from cockpit_tui.state.connection import ConnectionState
from tests.tui.driver import WIDE, Clock, Host, Person
from tests.tui.settling import Rest, WatchedClient


@pytest.fixture
def now():
    """One clock for the server and the app."""
    return Clock()


@pytest.fixture
async def host(home, commands, now):
    host = Host(home, commands, now)
    yield host
    await host.stop()
    assert not home.log.exists() or "Traceback" not in home.log.read_text(), home.log.read_text()


@pytest.fixture
async def server(host):
    """The host's server, so that a test can stop it under the app."""
    await host.start()
    return host.server


@pytest.fixture
async def open_app(machine, home, host, now):
    closing, apps = asyncio.Event(), []

    async def run(kind, size, opened):
        async with WatchedClient(home, host) as client:
            app = kind(client, host, machine.workspace, dict(os.environ), now)
            async with app.run_test(size=size) as pilot:
                opened.set_result(Person(pilot, now, Rest(app, now)))
                await closing.wait()

    async def open_app(size=WIDE, *, connects=True, kind=CockpitApp):
        opened = asyncio.get_running_loop().create_future()
        apps.append(asyncio.create_task(run(kind, size, opened)))
        await asyncio.wait([opened, apps[-1]], return_when=asyncio.FIRST_COMPLETED)
        person = opened.result() if opened.done() else apps[-1].result()
        connection = person.app.session.connection
        await person.waits_until(lambda: not connects or connection.state is ConnectionState.CONNECTED, "a connection")
        return person

    yield open_app
    closing.set()
    await asyncio.gather(*apps)


@pytest.fixture
async def person(server, open_app):
    return await open_app()


@pytest.fixture
def start_task(cockpit, puppets, machine, now):
    """Gives a task in its first turn, and its puppet."""

    async def start_task(name="fix-login", instruction="Fix the flaky login test", **more):
        now.advance(milliseconds=1)
        options = {"agent_type": "claude", "directory": str(machine.workspace), **more}
        task = await cockpit.call(CreateTask(name=name, instruction=instruction, **options))
        return task, await puppets.prompted(task.id)

    return start_task


@pytest.fixture(autouse=True)
def same_agents(monkeypatch):
    """Thirteen agents, of which nine are missing, whichever are registered and installed."""
    call = Client.call

    async def call_with_same_agents(client, operation):
        result = await call(client, operation)
        if not isinstance(operation, ListAgents):
            return result
        known = {agent.agent_type: agent for agent in result}
        missing = [known["codex"].model_copy(update={"agent_type": f"agent-{n}", "installed": False}) for n in range(9)]
        return [known["claude"], known["codex"], *missing, known["cockpit"], known["terminal"]]

    monkeypatch.setattr(Client, "call", call_with_same_agents)


@pytest.fixture(autouse=True)
def lasting_notices_and_pauses(monkeypatch):
    """Like the clock, they wait for the test, however slow the machine is."""
    monkeypatch.setattr(status_bars, "NOTICE_SECONDS", 3_600)
    monkeypatch.setattr(keyboard, "PAUSE_SECONDS", 3_600)
    monkeypatch.setattr(keyboard, "PREVIEW_SECONDS", 3_600)


class Pictures(SingleFileSnapshotExtension):
    file_extension = "svg"
    _write_mode = WriteMode.TEXT

    @classmethod
    def dirname(cls, *, test_location):
        return str(Path(__file__).parents[2] / "snapshots")

    @classmethod
    def get_snapshot_name(cls, *, test_location, index=0):
        return index


def picture_of(person):
    with person.app._context():
        svg = person.app.export_screenshot()
    # Without its web font and its hashed class names, a picture needs no network and differs only where it must.
    svg = re.sub(r"terminal-\d+", "terminal", re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL))
    svg = svg.replace("font-variant-east-asian: full-width", "font-variant-ligatures: none")
    return re.sub(r"task_[0-9a-f]{10}", "task_5f3a9c1e07", svg)


@pytest.fixture
def looks_like(snapshot, pytestconfig):
    async def looks_like(person, name, *sizes):
        """At each of the sizes, or else at its own."""
        own_size = person.app.size
        for size in sizes or [own_size]:
            await (person.settle() if size == person.app.size else person.resize(size))
            await compare(person, "{}-{}x{}".format(name, *size))
        if person.app.size != own_size:
            await person.resize(own_size)

    async def compare(person, name):
        stored, picture = pytestconfig.rootpath / "snapshots" / f"{name}.svg", picture_of(person)
        wanted = stored.read_text("utf-8") if stored.exists() and not pytestconfig.option.update_snapshots else picture
        if picture != wanted:
            with suppress(AssertionError):  # something may still be loading; if not, the comparison below says more
                await person.waits_until(lambda: picture_of(person) == wanted, name)
            picture = picture_of(person)
        assert picture == snapshot(name=name, extension_class=Pictures)

    return looks_like
