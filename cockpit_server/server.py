"""Assembles a server for one home."""

import asyncio
import logging
import os
import shlex
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from filelock import FileLock, Timeout

from cockpit_server import __version__, assembly, permissions
from cockpit_server.core import stop_reason
from cockpit_server.core.dispatch import Dispatcher
from cockpit_server.core.log import logging_to
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.files import naming_disk_errors, write_whole
from cockpit_server.core.store.store import open_store
from cockpit_server.core.tokens import Tokens
from cockpit_server.features.overview import Stopping
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import SERVE_DETACHED, Address, Home, Lifetime
from cockpit_server.tasks.recovery import Recovery
from cockpit_server.tasks.service import TaskService
from cockpit_server.transports.address import keeping_address
from cockpit_server.transports.command_line import CommandLine
from cockpit_server.transports.http import HttpTransport
from cockpit_server.transports.pipes import PipeTransport

log = logging.getLogger(__name__)


_RESTART_SECONDS = 120  # for which agents wait during a restart, whatever the setting says
_END_SECONDS = 10  # for the changes under way before a restart, or for the hosts to end their runs before a stop


@dataclass(frozen=True)
class Server:
    address: Address
    dispatcher: Dispatcher
    stopping: Stopping


@asynccontextmanager
async def running_server(
    home: Home,
    command_line: CommandLine,
    now: Clock = lambda: datetime.now(UTC),
    lifetime: Lifetime = Lifetime.FOREGROUND,
) -> AsyncIterator[Server]:
    """Leaving the context ends every agent, unless that is for a restart or an error."""
    # A change is whole only if the work that it starts waits for it to finish. From Python 3.12 on, an app that
    # shares this loop would have such work begin at once.
    asyncio.get_running_loop().set_task_factory(None)
    stopping, tokens = Stopping(lifetime), Tokens()
    async with AsyncExitStack() as stack:
        stack.enter_context(_owning(home))
        stack.enter_context(_noting_failure(home))
        stack.enter_context(naming_disk_errors(Code.STORE_UNAVAILABLE))
        stack.enter_context(logging_to(home.log))
        stack.callback(log.info, "Stopped")
        store = await stack.enter_async_context(open_store(home.database, stopping.set))
        events = EventLog(store, now)
        await events.load()
        write_whole(home.bin / "cockpit", f'#!/bin/sh\nexec {shlex.join(command_line.program)} "$@"\n', mode=0o700)

        dispatcher = Dispatcher(store, permissions.check_caller)
        pipes = PipeTransport(home.ipc, dispatcher, command_line)
        tasks = TaskService(home, store, events, tokens, pipes, now)
        recovery = Recovery(tasks)
        stack.push_async_callback(tasks.close)
        stack.push_async_callback(dispatcher.close)
        stack.push_async_callback(pipes.close)
        activities = await assembly.assemble(dispatcher, tasks, stopping, command_line.commands)
        recovery.take_over(stop_reason.read(home))

        listeners = await stack.enter_async_context(AsyncExitStack())
        listeners.push_async_callback(pipes.close)
        port = await listeners.enter_async_context(HttpTransport(dispatcher, tokens, command_line).listening())
        features = await stack.enter_async_context(AsyncExitStack())
        for activity in activities:
            await features.enter_async_context(activity)
        plan_for_crash = partial(_tell_hosts, tasks, command_line, lifetime)
        plan_for_crash()
        tasks.settings.observers.add(plan_for_crash)
        pipes.open()
        address = Address(pid=os.getpid(), port=port, token=tokens.owner, ipc_dir=str(home.ipc))
        stop_reason.clear(home)
        write_whole(home.address_file, address.model_dump_json())
        log.info("Cockpit %s serves %s on port %d, as process %d", __version__, home.path, port, address.pid)
        recovery.carry_on()

        async with keeping_address(home, address):
            yield Server(address, dispatcher, stopping)

        if stopping.is_restart:
            successor = Lifetime.DETACHED if lifetime is Lifetime.IN_PROCESS else lifetime
            _tell_hosts(tasks, command_line, successor, is_planned=True)
        if stopping.is_restart or store.failure:
            await _leave_agents(tasks, dispatcher, listeners)
        else:
            home.address_file.unlink(missing_ok=True)
            tasks.hosts.if_server_ends(0, ())
            await features.aclose()
            await _end_agents(tasks, recovery, dispatcher, listeners)


async def _leave_agents(tasks: TaskService, dispatcher: Dispatcher, listeners: AsyncExitStack) -> None:
    """In this order, nothing takes the loss of its caller, or of its feature, for the end of its work."""
    with suppress(CockpitError):
        await tasks.store.settled()  # whoever asked for the restart is answered then
    await tasks.consents.close()
    await listeners.aclose()
    with suppress(TimeoutError):
        await asyncio.wait_for(dispatcher.finish_changes(), 0 if tasks.store.failure else _END_SECONDS)
    await tasks.commands.leave()
    await dispatcher.close()
    await tasks.close()


async def _end_agents(
    tasks: TaskService, recovery: Recovery, dispatcher: Dispatcher, listeners: AsyncExitStack
) -> None:
    await recovery.stop_everything()  # while calls are still served, so that each waiter gets its report
    await tasks.store.settled()
    await listeners.aclose()
    await dispatcher.close()
    await recovery.stop_everything()  # what those last calls began
    with suppress(TimeoutError):
        async with asyncio.timeout(_END_SECONDS):
            await tasks.runs.all_stopped()
    await tasks.hosts.end()


def _tell_hosts(tasks: TaskService, command_line: CommandLine, lifetime: Lifetime, is_planned: bool = False) -> None:
    wait_seconds = int(tasks.settings.read_last_good()["agents.unclaimedSeconds"] or 0)
    if is_planned:
        wait_seconds = max(wait_seconds, _RESTART_SECONDS)
    command = (*command_line.program, *SERVE_DETACHED) if lifetime is Lifetime.DETACHED else ()
    tasks.hosts.if_server_ends(0 if lifetime is Lifetime.IN_PROCESS else wait_seconds, command, is_planned)


@contextmanager
def _noting_failure(home: Home) -> Iterator[None]:
    try:
        yield
    except CockpitError as error:
        stop_reason.write(home, error.message)
        raise


@contextmanager
def _owning(home: Home) -> Iterator[None]:
    """The kernel drops the lock with its process, so a crash leaves nothing to clear up."""
    lock = FileLock(home.lock, timeout=0.2)  # `cockpit stop` takes it for a moment
    try:
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.path.chmod(0o700)
        lock.acquire()
    except Timeout:
        raise CockpitError(Code.SERVER_ALREADY_RUNNING, f"A server is already running for {home.path}.") from None
    except OSError as error:
        raise CockpitError(Code.STORE_UNAVAILABLE, f"Cannot use {home.path}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
