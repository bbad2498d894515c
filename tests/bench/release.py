"""What the host costs: this checkout side by side with the last release, whose server held the agents itself."""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from unittest import mock

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.terminals import ResizeScreen
from tests.bench import terminals, toad
from tests.bench.measuring import Figure, UnavailableError, ratio, seconds_of
from tests.bench.running import calmed, megabytes, running
from tests.support.installs import ROOT, Install, copy_of_source
from tests.support.waiting import until

RELEASE = "1a77d4e"
LONG_WORD = "Z" + "z" * 60  # many keys, since each may or may not meet a redraw of the stream
ROUNDS, RESTARTS, LIVE_AGENTS, RESTING_TASKS = 3, 5, 200, 5


def both_installed(machine):
    """The release and this checkout, installed alike."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=False)
    if archive.returncode:
        raise UnavailableError(f"this clone lacks the commit {RELEASE}")
    (released := machine.root / "released").mkdir()
    subprocess.run(["tar", "x", "-C", released], input=archive.stdout, check=True)
    installs = [Install(machine.root / name) for name in ("old", "new")]
    for install, source in zip(installs, (released, copy_of_source(machine.root / "source")), strict=True):
        install.install(source)
        subprocess.run([install.bin / "python", "-m", "compileall", "-q", install.bin.parent / "lib"], check=True)
    return installs


@contextmanager
def using(machine, install, number):
    home = Home(install.bin.parent / f"home-{number}")
    with mock.patch.dict(os.environ, PATH=f"{install.bin}:{os.environ['PATH']}"), running(machine, home) as cockpit:
        yield cockpit


async def alternating(machine, measure):
    """The figures that `measure` returns, each as a list for the release and one for this checkout."""
    installs, results = both_installed(machine), ([], [])
    for number in range(ROUNDS):
        for install, found in zip(installs, results, strict=True):
            with using(machine, install, number) as cockpit:
                found.append(await measure(cockpit))
    return [(new, old) for old, new in zip(*(zip(*found, strict=True) for found in results), strict=True)]


async def streaming_since_release(machine):
    async def measure(cockpit):
        with cockpit.app() as window:
            await cockpit.show(window, await cockpit.feeder("feeding"), "ECHO")
            cpu, _, keys = await toad.stream_and_type(window, cockpit.own_processes(window), LONG_WORD)
        return cpu, statistics.median(keys)

    cpu, keys = await alternating(machine, measure)
    return [
        ratio("CPU for 500 streamed messages, to the last release's", *cpu, 1.2),
        ratio("key to paint while streaming, to the last release's", *keys, 1.2),
    ]


async def terminal_since_release(machine):
    command, gate = terminals.printing_command(machine)

    async def measure(cockpit):
        with cockpit.app() as window:
            await cockpit.show(window, task := await cockpit.terminal("printing", command), "WAITING")
            await calmed(cockpit.own_processes(window))
            # Each line costs by the terminal's width, and the release's layout leaves less of it.
            async with Client(cockpit.home) as client:
                await client.call(ResizeScreen(task_id=task["taskId"], columns=69, rows=33))
            await calmed(cockpit.own_processes(window))
            seconds = await terminals.flood(window, gate, 0)
            await cockpit.show(window, await cockpit.terminal("typing", "echo READY; cat"), "READY")
            await calmed(cockpit.own_processes(window))
            return seconds, statistics.median(await window.seconds_from_key_to_paint(toad.WORD))

    printing, keys = await alternating(machine, measure)
    return [
        ratio("printing 100 MB, to the last release", *printing, 1.2),
        ratio("key to paint in a terminal task, to the last release's", *keys, 1.2),
    ]


async def memory_since_release(machine):
    async def measure(cockpit):
        async def at_rest():
            await calmed(processes := cockpit.background_processes())
            return megabytes(processes)

        empty = await at_rest()
        for number in range(RESTING_TASKS):
            await cockpit.cli("task", "run", "--agent-type", "feed", "--instruction", f"hello {number}")
        return empty, await at_rest()

    figures = []
    for name, (new, old) in zip(("no", RESTING_TASKS), await alternating(machine, measure), strict=True):
        new, old = statistics.median(new), statistics.median(old)
        what = (
            f"memory of server and host with {name} agents at rest, to that of the last release's server and watchdog"
        )
        figures.append(Figure(what, new / old, 1.2, f"{new:.0f} MB against {old:.0f} MB"))
    return figures


async def restarting_under_agents(machine):
    """From the command until a list of the tasks has been answered."""

    def seconds_until_answering(environment, *command):
        started = time.perf_counter()
        seconds_of("cockpit", *command, env=environment)
        seconds_of("cockpit", "task", "list", "--summary", env=environment)
        return time.perf_counter() - started

    home, restarts, starts = Home.from_environment(), [], []
    with running(machine, home) as cockpit:
        async with Client(home) as client:
            for _ in range(LIVE_AGENTS):
                create = CreateTask(agent_type="feed", instruction="chunks 100000 1", environment=dict(os.environ))
                await client.call(create)

            async def working():
                tasks = await client.call(ListTasks())
                return sum(task.status == "running" and not task.queued_messages for task in tasks) == LIVE_AGENTS

            await until(working)
            for number in range(RESTARTS):
                empty = {**os.environ, "COCKPIT_HOME": str(machine.root / f"empty-{number}")}
                starts.append(seconds_until_answering(empty, "serve", "--detach"))
                seconds_of("cockpit", "stop", env=empty)
                restarts.append(seconds_until_answering(cockpit.environment, "restart"))
                assert await working()
    return [ratio(f"a restart under {LIVE_AGENTS} streaming agents, to an empty start", restarts, starts, 2)]
