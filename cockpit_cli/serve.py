"""Start and stop servers: in the foreground, detached, or on the app's own event loop."""

import asyncio
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from cockpit_cli.thin_client import PROGRAM
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE, SERVE_DETACHED, Address, Home, Lifetime
from cockpit_server.protocol.operations.server import GetServerInfo

if TYPE_CHECKING:
    from cockpit_server.server import Server

_TIMEOUT_SECONDS = 20
_READY = '{"ok":true}'
_OPEN_FILES = 8192  # each live task holds a few; the usual limit on macOS is 256


@asynccontextmanager
async def open_server(home: Home, lifetime: Lifetime) -> AsyncIterator["Server"]:
    # Imported here, so that an app whose server is a child never loads it.
    from cockpit_cli.in_server import command_line
    from cockpit_server.server import running_server

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _OPEN_FILES), hard))
    async with running_server(home, command_line(), lifetime=lifetime) as server:
        yield server


async def serve(home: Home, announce: Callable[[Address], Awaitable[None]], lifetime: Lifetime) -> None:
    async with open_server(home, lifetime) as server:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, server.stopping.set)
        await announce(server.address)
        await server.stopping.wait()
    if server.stopping.is_restart and lifetime is Lifetime.FOREGROUND:
        os.execv(PROGRAM[0], [*PROGRAM, *sys.argv[1:]])  # the same process, so that its supervisor keeps it


def serve_detached() -> int:
    """Its output is one line for `_spawn_server`."""

    async def announce(_: Address) -> None:
        print(_READY, flush=True)

    try:
        asyncio.run(serve(Home.from_environment(), announce, Lifetime.DETACHED))
    except CockpitError as error:
        print(json.dumps(error.to_json(), separators=(",", ":")), flush=True)
        return error.exit_status
    return 0


class DetachedStarter:
    """The server is a child in a session of its own, so a closed terminal does not end it."""

    in_process = False

    def __init__(self, client: Client) -> None:
        self.client = client

    async def start(self) -> bool:
        deadline = asyncio.get_running_loop().time() + _TIMEOUT_SECONDS
        while not await self.is_up():
            try:
                await self._launch()
            except CockpitError as error:
                # Another server holds the home. In a moment it will answer, or will have gone.
                if error.code != Code.SERVER_ALREADY_RUNNING or asyncio.get_running_loop().time() > deadline:
                    raise
            else:
                return True
        return False

    async def close(self) -> None:
        """Called when the app has closed. A child server keeps running."""

    async def is_up(self) -> bool:
        try:
            await self.client.call(GetServerInfo())
        except CockpitError as error:
            if error.code in (Code.INSTANCE_MISMATCH, Code.SERVER_NOT_RESPONDING):
                raise
            return False
        return True

    async def _launch(self) -> None:
        await asyncio.to_thread(_spawn_server, self.client.home)


class InProcessStarter(DetachedStarter):
    """The server shares the app's event loop, and ends with it."""

    in_process = True
    _serving: asyncio.Task[None] | None = None
    _server: "Server | None" = None

    async def close(self) -> None:
        if self._server and self._serving:
            self._server.stopping.set()
            await self._serving

    async def _launch(self) -> None:
        await self.close()
        ready = asyncio.get_running_loop().create_future()
        self._server = None
        self._serving = asyncio.create_task(self._serve(ready))
        await asyncio.wait([ready, self._serving], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            await self._serving  # raises why it could not start

    async def _serve(self, ready: asyncio.Future[None]) -> None:
        async with open_server(self.client.home, Lifetime.IN_PROCESS) as self._server:
            ready.set_result(None)
            await self._server.stopping.wait()


def _spawn_server(home: Home) -> None:
    child = subprocess.Popen(
        [*PROGRAM, *SERVE_DETACHED],
        env={**os.environ, HOME_VARIABLE: str(home.path)},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # else a stopped server lingers as a zombie
    assert child.stdout
    noise = []
    with child.stdout as output:
        for line in output:
            if line.startswith(_READY.encode()):
                return
            if line.startswith(b'{"ok":false'):
                raise CockpitError.from_json(json.loads(line))
            noise.append(line.decode(errors="replace"))
    raise CockpitError(Code.SERVER_START_FAILED, f"The server did not start.\n{''.join(noise[-10:])}".strip())
