"""SIGKILL for the server, agents and apps. It looks only at processes that have the made-up machine's home."""

import asyncio
import os
from contextlib import suppress

import psutil
from ptyprocess import PtyProcess

from cockpit_server.host.processes.sweep import MARKER_VARIABLE
from tests.support.served import is_running
from tests.support.waiting import until

# Each is a method of `Killer`.
ROUND = [
    *(
        "the_server",
        "the_server_and_its_watchdog",
        "the_server_in_mid_delivery",
        "the_server_and_the_next_as_it_starts",
    ),
    *("the_app", "an_agent_in_mid_delivery", *["an_agent"] * 9),
]


def choose_victims(random, count):
    return [victim for _ in range(0, count, len(ROUND)) for victim in random.sample(ROUND, len(ROUND))][:count]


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
    """The processes that the server has started for tasks, hooks and gates, each with its family's name."""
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

    def kill(self):
        asyncio.get_running_loop().remove_reader(self.process.fd)
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self.process.pid).kill()
        self.process.wait()
        self.process.close()


class Killer:
    def __init__(self, served, ledger, random):
        self.served, self.ledger, self.random = served, ledger, random
        self.app = None

    async def kill(self, victims):
        try:
            for index, victim in enumerate(victims):
                if "the_app" in victims[index : index + len(ROUND)]:
                    self.app = self.app or App()
                await asyncio.sleep(self.random.uniform(0, 0.5))
                await getattr(self, victim)()
                self.ledger.write("killed", victim=victim.replace("_", " "))
        finally:
            if self.app:
                self.app.kill()

    async def the_server(self):
        started = families()
        await self.served.kill_with_hosts()
        await self._see_off(set(started.values()))  # the watchdog's work
        await self.served.start()

    async def the_server_and_its_watchdog(self):
        started = families()
        for watchdog in processes("cockpit_server.host.processes.watchdog"):
            with suppress(psutil.NoSuchProcess):
                watchdog.kill()
        await self.served.kill_with_hosts()
        await self.served.start()
        await self._see_off(set(started.values()))  # the next server's

    async def the_server_in_mid_delivery(self):
        await self._lose_a_prompt()
        await self.the_server()

    async def the_server_and_the_next_as_it_starts(self):
        started, launcher = families(), self.served.home.bin / "cockpit"
        launcher.unlink()  # a server writes it after it has opened the store, and before it recovers from the crash
        await self.served.kill_with_hosts()
        starting = await self.served.cli.start("serve")
        await until(lambda: launcher.exists() or starting.returncode is not None)
        await asyncio.sleep(self.random.uniform(0, 0.2))
        with suppress(ProcessLookupError):
            starting.kill()
        await starting.communicate()
        await self.served.start()
        await self._see_off(set(started.values()))

    async def an_agent_in_mid_delivery(self):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(await self._lose_a_prompt()).kill()

    async def an_agent(self):
        def kill_one():
            with suppress(psutil.Error, IndexError, KeyError):
                agent = self.random.choice(processes("agent.py", str(self.ledger.path)))
                family = agent.environ()[MARKER_VARIABLE]
                agent.kill()
                return family

        await self._see_off({await until(kill_one, "an agent runs")})

    async def the_app(self):
        app = self.app
        await until(lambda: app.has_painted or not is_running(app.process.pid), lambda: f"a task in {app.output}")
        if not is_running(app.process.pid):
            self.ledger.write("crashed", output=app.output[-4000:].decode(errors="replace"))
        self.app = None
        app.kill()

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
