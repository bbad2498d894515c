"""SIGKILL for the server, its host, agents and apps, and only for processes that have the made-up machine's home."""

import asyncio
import os
import time
from contextlib import asynccontextmanager, suppress

import psutil
from ptyprocess import PtyProcess

from cockpit_server.host.processes.sweep import MARKER_VARIABLE
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.server import GetSnapshot
from tests.support.served import is_running
from tests.support.waiting import until

# Each is a method of `Killer`. A host gives up at its tenth crash in a row, and delays a server from the fourth on. So
# each round has few crashes, and a restart or a new host, which ends the row.
_AGENTS = ["an_agent"] * 7  # they cost little time, and a start of the server much
ROUNDS = [
    ["a_restart", "the_server", "the_server", "the_server_amid_all_work", *_AGENTS],
    ["the_host", "the_server", "the_server_and_the_next_as_it_starts", "the_app", *_AGENTS],
    ["the_server_and_the_host", "the_server", "the_server", "an_agent_in_mid_delivery", *_AGENTS],
    ["the_host_in_mid_delivery", "the_server", "the_server_as_all_work_ends", "the_app", *_AGENTS],
    ["both_and_the_next_server_as_it_starts", "the_server", "the_server_and_an_agent", *_AGENTS],
]
_ALL_WORK = {"delivery", "tool", "text", "approval", "terminal", "gate", "hook"}
_KILLS_FOR_AN_APP_TO_START = 5
_TASK_VARIABLE = "AGI_COCKPIT_TASK_ID"


def choose_victims(random, count):
    victims = []
    while len(victims) < count:
        victims += [victim for each in random.sample(ROUNDS, len(ROUNDS)) for victim in random.sample(each, len(each))]
    return victims[:count]


def processes(*words):
    """The machine's processes that have these words in their command line."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process.environ().get("HOME") == os.environ["HOME"] and process.pid != os.getpid()
            if is_ours and all(word in " ".join(process.cmdline()) for word in words):
                found.append(process)
    return found


def families():
    """The processes that Cockpit has started for tasks, hooks and gates, each with its family's name."""
    found = {}
    for process in processes():
        with suppress(psutil.Error, KeyError):
            found[process] = process.environ()[MARKER_VARIABLE]
    return found


class App:
    """The real app in a pseudo-terminal."""

    def __init__(self):
        self.process, self.output = PtyProcess.spawn(["cockpit"], dimensions=(42, 150)), b""
        self.has_painted = False
        asyncio.get_running_loop().add_reader(self.process.fd, self._read)

    def _read(self):
        try:
            self.output = self.output[-4000:] + os.read(self.process.fd, 2**16)
        except OSError:
            asyncio.get_running_loop().remove_reader(self.process.fd)
        self.has_painted |= b"Resident" in self.output

    async def opened(self):
        await until(lambda: self.has_painted or not is_running(self.process.pid), lambda: f"a task in {self.output}")

    def kill(self):
        asyncio.get_running_loop().remove_reader(self.process.fd)
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self.process.pid).kill()
        self.process.wait()
        self.process.close()


class Killer:
    """It writes down when each server and each host was out, and whose agent it killed."""

    def __init__(self, served, user, random):
        self.served, self.user, self.ledger, self.random = served, user, user.ledger, random
        self.app = None

    async def kill(self, victims):
        try:
            for index, victim in enumerate(victims):
                if "the_app" in victims[index : index + _KILLS_FOR_AN_APP_TO_START]:
                    self.app = self.app or App()
                since = time.time()
                await asyncio.sleep(self.random.uniform(0, 0.4))
                await getattr(self, victim)()
                self.ledger.write("killed", victim=victim.replace("_", " "), since=since)
        finally:
            self.ledger.hold.unlink(missing_ok=True)
            if self.app:
                self.app.kill()

    # The server alone

    async def the_server(self):
        async with self._server_out():
            await self.served.kill()

    async def a_restart(self):
        async with self._server_out():
            await self.served.cli("restart")

    async def the_server_amid_all_work(self):
        await self._hold_all_work()
        await self.the_server()
        self.ledger.hold.unlink()

    async def the_server_as_all_work_ends(self):
        await self._hold_all_work()
        async with self._server_out():
            await self.served.kill()
            self.ledger.hold.unlink()

    async def the_server_and_the_next_as_it_starts(self):
        await self._watch_for_start()
        async with self._server_out():
            await self.served.kill()
            await self._kill_starting_server()

    # The host

    async def the_host(self):
        [pid] = self.served.host_pids()
        async with self._host_out():
            psutil.Process(pid).kill()
            await until(lambda: set(self.served.host_pids()) - {pid})

    async def the_host_in_mid_delivery(self):
        await self._lose_a_prompt()
        await self.the_host()

    async def the_server_and_the_host(self):
        async with self._host_out():
            await self.served.kill_with_hosts()
            await self.served.start()

    async def both_and_the_next_server_as_it_starts(self):
        await self._watch_for_start()
        async with self._host_out():
            await self.served.kill_with_hosts()
            starting = await self.served.cli.start("serve")
            await self._kill_starting_server()
            await starting.communicate()
            await self.served.start()

    # Agents and apps

    async def an_agent(self):
        def kill_one():
            agents = processes("agent.py", str(self.ledger.path)) + self._real_agents()
            return agents and self._kill_agent(self.random.choice(agents))

        await self._see_off({await until(kill_one, "an agent runs")})

    async def an_agent_in_mid_delivery(self):
        with suppress(psutil.NoSuchProcess):
            self._kill_agent(psutil.Process(await self._lose_a_prompt()))

    async def the_server_and_an_agent(self):
        async with self._server_out():
            await self.served.kill()
            await self.an_agent()

    async def the_app(self):
        app = self.app
        await app.opened()
        if not is_running(app.process.pid):
            self.ledger.write("crashed", output=app.output[-4000:].decode(errors="replace"))
        self.app = None
        app.kill()

    @asynccontextmanager
    async def _server_out(self):
        """The next server must come by itself."""
        since, pid = time.time(), self.served.home.read_address().pid
        yield
        await self.served.replaced(pid)
        await until(self._is_answered)
        self.ledger.write("server out", since=since)
        await self.user.read_unfinished_turns()

    @asynccontextmanager
    async def _host_out(self):
        since, started = time.time(), families()
        yield
        await until(self._is_answered)
        self.ledger.write("host out", since=since)
        await self._see_off(set(started.values()))

    async def _is_answered(self):
        """A server answers only with what it has stored, so by then it has settled what the kill cut short."""
        with suppress(CockpitError):
            return await self.user.client.without_retries().call(GetSnapshot())

    @property
    def _launcher(self):
        """A server writes this after it has opened the store, and before it takes over from the last one."""
        return self.served.home.bin / "cockpit"

    async def _watch_for_start(self):
        if self.app:
            await self.app.opened()  # one that is opening rightly gives up if the server that it starts is killed
        self._launcher.unlink()

    async def _kill_starting_server(self):
        await until(self._launcher.exists)
        await asyncio.sleep(self.random.uniform(0, 0.2))
        servers = set(processes(" serve")) - families().keys()
        assert servers
        for server in servers:
            with suppress(psutil.NoSuchProcess):
                server.kill()
        await until(lambda: not any(is_running(server.pid) for server in servers))

    def _real_agents(self):
        found = []
        for pid in self.served.host_pids() if self.user.real_residents else ():
            for child in psutil.Process(pid).children():
                with suppress(psutil.Error):
                    found += [child] if child.environ().get(_TASK_VARIABLE) in self.user.real_residents else []
        return found

    def _kill_agent(self, agent):
        """Returns its family, unless it has gone already or works for no task."""
        with suppress(psutil.Error, KeyError):
            environment = agent.environ()
            self.ledger.write("agent out", task=environment[_TASK_VARIABLE])
            agent.kill()
            return environment[MARKER_VARIABLE]

    async def _hold_all_work(self):
        """Left to chance, a short soak would seldom kill a server with each kind of work in flight."""

        def missing():
            return _ALL_WORK - {line["kind"] for line in self.ledger.read(start) if line["what"] == "held"}

        start = self.ledger.path.stat().st_size
        self.ledger.hold.touch()
        await self.user.begin_one_of_each()
        await until(lambda: not missing(), lambda: f"{missing()} in flight")

    async def _lose_a_prompt(self):
        """Left to chance, a message in doubt has nearly always arrived, and a false `received` would happen to be true.

        Returns the id of the agent's process.
        """
        start = self.ledger.path.stat().st_size
        self.ledger.trap.touch()
        [dropped] = await until(lambda: [line for line in self.ledger.read(start) if line["what"] == "dropped"])
        return dropped["pid"]

    async def _see_off(self, names):
        def left():
            return [process for process, family in families().items() if family in names]

        try:
            await until(lambda: not left())
        except AssertionError:
            self.ledger.write("outlived", processes=[str(process) for process in left()])
