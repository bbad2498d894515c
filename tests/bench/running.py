"""Cockpit as a person runs it: a server, and the app in a window."""

import asyncio
from contextlib import closing, contextmanager

import psutil

from cockpit_server.protocol.home import Home
from tests.bench.measuring import detached_server, seconds_of
from tests.bench.window import Window
from tests.support import feed_agent
from tests.support.cli import Cli


class Running:
    def __init__(self, machine, home, environment):
        self.home, self.environment = home, environment
        self.cli = Cli(machine.workspace, environment)
        self.server = psutil.Process(home.read_address().pid)
        self._directory = machine.workspace

    def app(self):
        return closing(Window("cockpit", directory=self._directory, environment=self.environment))

    async def feeder(self, name, prompt="hello"):
        return await self.cli("task", "create", "--agent-type", "feed", "--name", name, "--instruction", prompt)

    async def terminal(self, name, command):
        return await self.cli("task", "create", "--agent-type", "terminal", "--name", name, "--command", command)

    async def show(self, app, created, text):
        await self.cli("task", "goto", created["taskId"])
        await app.shows(text)

    def own_processes(self, app):
        """Without the agents."""
        return [app.process, *self.background_processes()]

    def background_processes(self):
        """The server and its host, or in the last release its watchdog."""
        return [
            self.server,
            *(child for child in self.server.children() if "cockpit_server." in " ".join(child.cmdline())),
        ]


@contextmanager
def running(machine, home=None):
    """With the feed agent as the agent type `feed`."""
    home = home or Home.from_environment()
    with detached_server(home) as environment:
        seconds_of("cockpit", "settings", "set", "agents.command.feed", feed_agent.COMMAND, env=environment)
        yield Running(machine, home, environment)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def megabytes(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6


async def calmed(processes):
    """Returns once they have used under a tenth of a core for a second."""
    before = -1
    while (now := cpu_seconds(processes)) - before > 0.1:
        before = now
        await asyncio.sleep(1)


async def percent_of_a_core(processes, seconds):
    before = cpu_seconds(processes)
    await asyncio.sleep(seconds)
    return (cpu_seconds(processes) - before) / seconds * 100
