"""A server in a process of its own, which a test can really kill."""

import asyncio
import os
import threading
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT, Popen

import psutil

from cockpit_cli.local.stopping import stop_everything
from cockpit_server.host.locator import Locator
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import SERVE_DETACHED
from tests.support.waiting import PATIENCE_SECONDS, until


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _spawn_server(variables):
    """Whether it came to serve."""
    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT}
    server = Popen(["cockpit", *SERVE_DETACHED], env=os.environ | variables, cwd="/", start_new_session=True, **streams)
    threading.Thread(target=server.wait, daemon=True).start()
    with server.stdout as output:
        return any(line.startswith(b'{"ok":true') for line in output)


class Served:
    def __init__(self, cli, home):
        self.cli, self.home = cli, home

    async def start(self, **variables):
        """As `serve --detach` would, which costs as much again. That is left to settle who owns a home in use."""
        cli = self.cli.with_environment(**variables)
        if self.home.read_address() or not await asyncio.to_thread(_spawn_server, cli.environment):
            await cli("serve", "--detach")

    async def kill(self):
        """The server alone. If it was detached, its host starts another."""
        pid = self.home.read_address().pid
        psutil.Process(pid).kill()
        await until(lambda: not is_running(pid))
        return pid

    async def kill_with_hosts(self):
        """As when the machine dies, except that the agents are left for the next server to end."""
        processes = [psutil.Process(pid) for pid in (self.home.read_address().pid, *self.host_pids())]
        for act in (psutil.Process.suspend, psutil.Process.kill):  # so that neither sees the other go
            for process in processes:
                act(process)
        await until(lambda: not any(is_running(process.pid) for process in processes))

    async def replaced(self, pid):
        await until(lambda: (address := self.home.read_address()) and address.pid != pid)

    def host_pids(self):
        return [address.pid for address in Locator(self.home).running()]

    async def close(self):
        """Stop whatever the test has left, and check the logs."""
        if (address := self.home.read_address()) and address.pid != os.getpid() and is_running(address.pid):
            with suppress(psutil.NoSuchProcess):  # it may be leaving with its app
                psutil.Process(address.pid).terminate()
            await until(lambda: not is_running(address.pid))
        if self.host_pids():
            async with Client(self.home) as client:
                with suppress(CockpitError):
                    await stop_everything(client)
        for log in (self.home.log, self.home.host_log):
            assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()

    async def task(self, task_id, **expected):
        """The task as `task get` gives it, once its fields have these values."""
        seen = {}

        async def matches():
            seen.update(await self.cli("task", "get", task_id, "--turns", 100))
            return all(seen[name] == value for name, value in expected.items())

        await until(matches, lambda: f"{expected} in {seen}")
        return seen

    async def result(self, task_id, since=0):
        """The first report after `since` that is no approval notice."""
        while True:
            waited = await self.cli("task", "wait", task_id, "--since", since, "--timeout", PATIENCE_SECONDS)
            assert waited["report"], waited
            if not waited["report"]["approvalEvent"]:
                return waited["report"]
            since = waited["report"]["seq"]
