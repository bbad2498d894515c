"""Ends a server, alone or with all its agents, whatever state it is in."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code, unreachable
from cockpit_server.protocol.home import Home, task_identity
from cockpit_server.protocol.operations.server import RestartServer, StopServer
from cockpit_server.protocol.outage import has_server

_END_SECONDS = 40
_RECHECK_SECONDS = 0.05


class Stopped(NamedTuple):
    pid: int | None = None  # None if only agents were left
    tasks_cut_short: int | None = None  # None if no server could say
    comes_back: bool = False  # in the same process


async def stop_everything(client: Client, only_if_idle: bool = False) -> Stopped:
    """Returns once every process has ended. Raises if there was none."""
    from cockpit_server.host.locator import Locator  # few commands need it
    from cockpit_server.host.processes.spawner import Spawner

    home, locator = client.home, Locator(client.home)
    stopped = await _end_server(client, StopServer(only_if_idle=only_if_idle))
    # With the lock, no host can bring a server back meanwhile.
    with _holding(home) as is_held:
        hosts = locator.running() if is_held else []
        await asyncio.gather(*(locator.end(host, signal.SIGTERM) for host in hosts))
        if is_held:
            await Spawner(home.processes).end_all_but(())
            home.address_file.unlink(missing_ok=True)
    if not is_held and home.lock.exists() and (stopped is None or stopped.tasks_cut_short is None):
        return await stop_everything(client, only_if_idle)  # a host has been quicker
    if not (stopped or hosts):
        raise unreachable()
    return stopped or Stopped()


async def stop_for_restart(client: Client) -> int:
    """End the server alone. Returns how many tasks that has cut short."""
    from cockpit_server.host.locator import Locator

    address = client.home.read_address()
    try:
        stopped = await _end_server(client, RestartServer())
    except CockpitError as error:
        if error.code != Code.UNKNOWN_OPERATION:  # the first release cannot leave its agents running
            raise
        return (await stop_everything(client)).tasks_cut_short or 0
    if not (stopped or Locator(client.home).running()):
        raise unreachable()
    while stopped and stopped.comes_back and _is_alive(stopped.pid) and client.home.read_address() == address:  # noqa: ASYNC110
        await asyncio.sleep(_RECHECK_SECONDS)
    return 0


@contextmanager
def _holding(home: Home) -> Iterator[bool]:
    """Take the home's lock, unless a server has it or none has ever run there."""
    from filelock import FileLock, Timeout

    lock = FileLock(home.lock, timeout=0.2)  # a waiting client takes it for a moment
    with suppress(Timeout):
        if home.path.exists():
            lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


async def _end_server(client: Client, request: StopServer | RestartServer) -> Stopped | None:
    """None if there is none. One that does not answer is killed."""
    if task_identity():  # whom the server refuses, and who must not go round it
        await client.call(request)
    home, stopped = client.home, None
    with suppress(TimeoutError):
        async with asyncio.timeout(_END_SECONDS):
            # It may still be starting. After its answer, a new one may take its place at once.
            while has_server(home.path) and (stopped is None or (_is_alive(stopped.pid) and not stopped.comes_back)):
                stopped = stopped or await _ask_to_end(client, request)
                await asyncio.sleep(_RECHECK_SECONDS)
            return stopped
    return Stopped(_kill_server(home), stopped.tasks_cut_short if stopped else None)


async def _ask_to_end(client: Client, request: StopServer | RestartServer) -> Stopped | None:
    try:
        info = await client.call(request)
    except CockpitError as error:
        if error.code == Code.SERVER_NOT_RESPONDING:
            return Stopped(_kill_server(client.home))
        if error.code not in (Code.TASK_SERVER_UNREACHABLE, Code.AUTHENTICATION_FAILED):
            raise
        return None
    return Stopped(info.pid, info.live_tasks, info.is_foreground and isinstance(request, RestartServer))


def _kill_server(home: Home) -> int:
    """It is found by its lock, since its address may be missing, or that of an earlier server."""
    import psutil

    lock = str(home.lock.resolve())
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_server = not {"serve", "--in-process", "demo"}.isdisjoint(process.cmdline())
            if is_server and any(file.path == lock for file in process.open_files()):
                process.kill()
                return process.pid
    raise CockpitError(Code.SERVER_NOT_RESPONDING, f"A process holds {home.lock}, and does not answer.", pid=None)


def _is_alive(pid: int | None) -> bool:
    import psutil

    with suppress(psutil.Error):
        return pid is not None and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
