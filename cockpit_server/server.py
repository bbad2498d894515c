"""Assembles a server for one home."""

import asyncio
import logging
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from cockpit_server import __version__, assembly, permissions
from cockpit_server.core.dispatch import Dispatcher
from cockpit_server.core.log import logging_to
from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.files import naming_disk_errors, write_whole
from cockpit_server.core.store.store import open_store
from cockpit_server.core.tokens import Tokens
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Address, Home
from cockpit_server.tasks.service import TaskService
from cockpit_server.transports.command_line import CommandLine
from cockpit_server.transports.http import HttpTransport
from cockpit_server.transports.pipes import PipeTransport

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Server:
    address: Address
    dispatcher: Dispatcher
    stopping: asyncio.Event  # once it is set, whoever holds the server should leave its context


@asynccontextmanager
async def running_server(
    home: Home, command_line: CommandLine, now: Clock = lambda: datetime.now(UTC)
) -> AsyncIterator[Server]:
    # A change is whole only if the work that it starts waits for it to finish. From Python 3.12 on, an app that
    # shares this loop would have such work begin at once.
    asyncio.get_running_loop().set_task_factory(None)
    stopping, tokens = asyncio.Event(), Tokens()
    async with AsyncExitStack() as stack:
        stack.enter_context(naming_disk_errors(Code.STORE_UNAVAILABLE))
        stack.enter_context(_owning(home))
        stack.enter_context(logging_to(home.log))
        stack.callback(log.info, "Stopped")
        store = await stack.enter_async_context(open_store(home.database, stopping.set))
        events = EventLog(store, now)
        await events.load()
        _prepare_folders(home, command_line)

        dispatcher = Dispatcher(store, command_line.verb_of, permissions.check_caller)
        pipes = PipeTransport(home.ipc, dispatcher, command_line)
        tasks = TaskService(home, store, events, tokens, pipes.folder, now)
        activities = await assembly.assemble(dispatcher, tasks, stopping)

        await stack.enter_async_context(tasks.running())
        stack.push_async_callback(dispatcher.close)
        stack.push_async_callback(pipes.close)
        port = await stack.enter_async_context(HttpTransport(dispatcher, tokens, command_line).listening())
        stack.push_async_callback(tasks.halt)  # while HTTP is still served, so that each waiter gets its report
        for activity in activities:
            await stack.enter_async_context(activity)
        address = Address(pid=os.getpid(), port=port, token=tokens.owner, ipc_dir=str(home.ipc))
        write_whole(home.address_file, address.model_dump_json())
        stack.callback(home.address_file.unlink, missing_ok=True)
        log.info("Cockpit %s serves %s on port %d, as process %d", __version__, home.path, port, address.pid)
        tasks.deliver_waiting_mail()
        yield Server(address, dispatcher, stopping)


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


def _prepare_folders(home: Home, command_line: CommandLine) -> None:
    for folder in (home.scratch, home.ipc):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    write_whole(home.bin / "cockpit", f'#!/bin/sh\nexec {shlex.join(command_line.program)} "$@"\n', mode=0o700)
