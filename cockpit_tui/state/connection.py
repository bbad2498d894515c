"""Find or start the server, load its state, and do so again whenever the connection breaks."""

import asyncio
from contextlib import suppress
from enum import Enum, auto
from typing import Protocol

from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.server import FollowEvents, GetSnapshot
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.state.signal import Signal

FIRST_RETRY_SECONDS = 0.02
LONGEST_RETRY_SECONDS = 2.0


class ServerHost(Protocol):
    """How the app gets a server. The CLI supplies this, because the app may import only the protocol."""

    @property
    def in_process(self) -> bool:
        """Whether a server that `start` starts ends with the app."""

    async def start(self) -> bool:
        """Make sure that a server runs. True if this call started it. Raises `CockpitError` with advice."""


class ConnectionState(Enum):
    CONNECTING = auto()
    CONNECTED = auto()
    LOST = auto()  # the server crashed, and is being started again
    STOPPED = auto()  # somebody stopped it, so it stays down until somebody starts it
    FAILED = auto()  # see `problem`


class Connection:
    def __init__(self, client: Client, host: ServerHost, server_state: ServerState) -> None:
        self.state = ConnectionState.CONNECTING
        self.problem = ""
        self.started_server = False
        self.changed = Signal[[]]()
        self._client = client
        self._host = host
        self._server_state = server_state
        self._backoff = Backoff.doubling(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._start_requested = asyncio.Event()

    @property
    def server_ends_with_app(self) -> bool:
        return self.started_server and self._host.in_process

    def request_start(self) -> None:
        self._move_to(ConnectionState.CONNECTING)
        self._backoff.reset()
        self._start_requested.set()

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except CockpitError as error:
                if error.code == Code.TASK_SERVER_UNREACHABLE:
                    await self._restart_server()
                elif error.code != Code.EVENTS_EXPIRED:
                    self._move_to(ConnectionState.FAILED, error.message)
            await self._wait_to_retry()

    async def _follow(self) -> None:
        snapshot = await self._client.call(GetSnapshot())
        self._server_state.load(snapshot)
        self._move_to(ConnectionState.CONNECTED)
        self._backoff.reset()
        async for event in self._client.follow(FollowEvents(since=snapshot.cursor)):
            self._server_state.apply(event)

    async def _restart_server(self) -> None:
        if self.state is ConnectionState.CONNECTING:
            await self._start()
        elif self.state is ConnectionState.FAILED:
            return  # another attempt would fail the same way, so the person must ask for it
        elif self._client.home.address_file.exists():  # only a crash leaves this file behind
            self._move_to(ConnectionState.LOST)
            await self._start()
        else:
            self.started_server = False
            self._move_to(ConnectionState.STOPPED)

    async def _start(self) -> None:
        try:
            self.started_server |= await self._host.start()
        except CockpitError as error:
            self._move_to(ConnectionState.FAILED, error.message)

    async def _wait_to_retry(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._backoff.next_delay()):
                await self._start_requested.wait()
        self._start_requested.clear()

    def _move_to(self, state: ConnectionState, problem: str = "") -> None:
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self.changed.emit()
