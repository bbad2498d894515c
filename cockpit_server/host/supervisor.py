"""What a host does while it has no server: it starts one or waits for one, and in the end it gives up."""

import asyncio
import logging
import os
import shutil
import signal
import time
from contextlib import suppress

from cockpit_server.core import stop_reason
from cockpit_server.host.processes.spawner import Detached, start_detached
from cockpit_server.host.service import Host
from cockpit_server.protocol import limits
from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.outage import has_server

log = logging.getLogger(__name__)

CRASHES_IN_A_ROW = 10
STEADY_SECONDS = 60  # a server that has run for this long ends a row of crashes
_DELAYS = (0, 0, 0, 0.25, 0.5, 1, 2)
_FIRST_SERVER_SECONDS = 30
_PLANNED_RESTART_SECONDS = 20  # for `cockpit restart` to start the next server, in case it is interrupted
_RECHECK_SECONDS = 0.1


class Supervisor:
    def __init__(self, home: Home, host: Host) -> None:
        self._home, self._host = home, host
        self._crashes = Backoff(_DELAYS)
        self._child: Detached | None = None
        self.is_replaced = False  # a server, which may be this host's own child, is ending it

    async def run(self) -> None:
        """Returns when the host should end, with whatever it holds."""
        try:
            await self._supervise()
        finally:
            # One that is still loading would otherwise come up after a `cockpit stop`.
            child = None if self.is_replaced else self._child
            if child and not child.exited.is_set() and child.pid not in self._host.server_pids:
                with suppress(ProcessLookupError):
                    os.kill(child.pid, signal.SIGKILL)

    async def _supervise(self) -> None:
        if not await self._server_comes_within(_FIRST_SERVER_SECONDS):
            return
        while True:
            attached_at = time.monotonic()
            await self._host.is_alone.wait()
            plan = self._host.if_server_ends
            if not (plan.wait_seconds and (plan.command or plan.is_planned or self._host.holds_work)):
                return
            if plan.is_planned or time.monotonic() - attached_at > STEADY_SECONDS:
                self._crashes.reset()
            if reason := await self._wait_for_server():
                self._give_up(reason)
                return

    async def _wait_for_server(self) -> str | None:
        """Returns why none has come."""
        plan = self._host.if_server_ends
        jobs: list[asyncio.Task[object]] = [asyncio.create_task(self._host.has_server.wait())]
        jobs += [asyncio.create_task(self._start_servers())] if plan.command else []
        try:
            done, _ = await asyncio.wait(jobs, timeout=plan.wait_seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for job in jobs:
                job.cancel()
        if jobs[0] in done:
            return None
        if done:
            return f"The server crashed {CRASHES_IN_A_ROW} times in a row"
        return f"No server came back within {plan.wait_seconds:g} s (`agents.unclaimedSeconds`)"

    async def _start_servers(self) -> None:
        """One after another, until one has attached and this is cancelled, or too many have crashed."""
        plan = self._host.if_server_ends
        if plan.is_planned:
            await asyncio.sleep(_PLANNED_RESTART_SECONDS)
        while self._home.hosts.exists():  # else the home has been removed, and must not be made anew
            delay = self._crashes.next_delay()
            if self._crashes.failures >= CRASHES_IN_A_ROW:
                return
            await asyncio.sleep(delay)
            while self._start_would_fail():  # noqa: ASYNC110 - nothing announces the end of that
                await asyncio.sleep(_RECHECK_SECONDS)
            log.warning("The server has gone. Starting another.")
            try:
                self._child = start_detached(plan.command, plan.environment, self._home.host_log)
                await self._child.exited.wait()
            except OSError as error:
                log.error("Could not start a server: %s", error)

    def _start_would_fail(self) -> bool:
        """Neither another server that is slow to start, nor a full disk, is a reason to end the agents."""
        return has_server(self._home.path) or shutil.disk_usage(self._home.path).free < limits.MIB

    async def _server_comes_within(self, seconds: float) -> bool:
        # It may have come and gone before this looks.
        signs = [asyncio.create_task(event.wait()) for event in (self._host.has_server, self._host.is_alone)]
        done, waiting = await asyncio.wait(signs, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for sign in waiting:
            sign.cancel()
        return bool(done)

    def _give_up(self, reason: str) -> None:
        cause = stop_reason.read(self._home) or f"See {self._home.log} and {self._home.host_log}."
        sentence = cause if cause.startswith(reason) else f"{reason}, so Cockpit ended its agents. {cause}"
        log.critical("%s", sentence)
        stop_reason.write(self._home, sentence)
        self._home.address_file.unlink(missing_ok=True)  # so that no client waits for a server any longer
