"""Find or start the server, load its state, and do so again whenever the connection breaks."""

import asyncio
from contextlib import suppress
from enum import Enum, auto
from typing import Protocol

from cockpit_server.protocol.backoff import Backoff
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.server import FollowEvents, GetSnapshot
from cockpit_server.protocol.outage import POLL_SECONDS, Outage, has_host, has_server
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.state.signal import Signal

FIRST_RETRY_SECONDS = 0.02
LONGEST_RETRY_SECONDS = 2.0


class ServerStarter(Protocol):
    """How the app gets a server. The CLI supplies this, because the app may import only the protocol."""

    @property
    def in_process(self) -> bool:
        """Whether a server that `start` starts ends with the app."""

    async def start(self) -> bool:
        """Make sure that a server runs. True if this call started it. Raises `CockpitError` with advice."""


class ConnectionState(Enum):
    CONNECTING = auto()
    CONNECTED = auto()
    LOST = auto()  # the server crashed or is restarting, and the next one is expected
    SILENT = auto()  # it does not answer
    STOPPED = auto()  # it stays down until somebody starts it
    FAILED = auto()  # see `problem`


_WORDS = {
    ConnectionState.CONNECTED: "",
    ConnectionState.CONNECTING: "connecting…",
    ConnectionState.LOST: "reconnecting…",
}


class Connection:
    def __init__(self, client: Client, starter: ServerStarter, server_state: ServerState) -> None:
        self.state = ConnectionState.CONNECTING
        self.problem = ""
        self.started_server = False
        self.changed = Signal[[]]()
        self._client = client.without_retries()
        self._starter = starter
        self._server_state = server_state
        self._backoff = Backoff.doubling(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._start_requested = asyncio.Event()
        self._outage: Outage | None = None
        # What a person does meanwhile waits for the next server. A call may notice the loss before this class does.
        client.expects_server = lambda: self.state in (ConnectionState.CONNECTED, ConnectionState.LOST)

    @property
    def server_ends_with_app(self) -> bool:
        return self.started_server and self._starter.in_process

    @property
    def word(self) -> str:
        """What to show in place of anything that only a server could say. It is empty while one is connected."""
        return _WORDS.get(self.state, "offline")

    async def until_started(self) -> None:
        """Wait while the app is still finding or starting its server, whatever comes of that."""
        await self.changed.until(lambda: self.state is not ConnectionState.CONNECTING)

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
                    await self._recover(error.details.get("reason", ""))
                elif error.code == Code.SERVER_NOT_RESPONDING:
                    self._move_to(ConnectionState.SILENT, error.message)
                elif error.code != Code.EVENTS_EXPIRED:
                    self._move_to(ConnectionState.FAILED, error.message)
            await self._wait_to_retry()

    async def _follow(self) -> None:
        snapshot = await self._client.call(GetSnapshot())
        self._server_state.load(snapshot)
        self._move_to(ConnectionState.CONNECTED)
        self._backoff.reset()
        self._outage = None
        async for event in self._client.follow(FollowEvents(since=snapshot.cursor)):
            self._server_state.apply(event)

    async def _recover(self, reason: str) -> None:
        """`reason` says why the server ended, if it cannot go on until a person has acted."""
        home = self._client.home
        if self.state is ConnectionState.CONNECTING:
            await self._start()
        elif self.state is ConnectionState.FAILED:
            return  # another attempt would fail the same way, so the person must ask for it
        elif reason or not home.address_file.exists():  # a crash or a restart leaves this file behind
            self.started_server = False
            self._move_to(ConnectionState.STOPPED, reason)
        elif has_host(home.path) or has_server(home.path):
            # The host starts the next one, or else whoever supervises a server in the foreground.
            self._outage = self._outage or Outage(home.path)
            if self._outage.awaits_server(is_expected=True):
                self._move_to(ConnectionState.LOST)
            else:
                self._move_to(ConnectionState.STOPPED, "The server has not come back.")
        else:
            self._move_to(ConnectionState.LOST)
            await self._start()

    async def _start(self) -> None:
        try:
            self.started_server |= await self._starter.start()
        except CockpitError as error:
            self._move_to(ConnectionState.FAILED, error.message)

    async def _wait_to_retry(self) -> None:
        is_near = self.state is ConnectionState.LOST and self._outage
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS if is_near else self._backoff.next_delay()):
                await self._start_requested.wait()
        self._start_requested.clear()

    def _move_to(self, state: ConnectionState, problem: str = "") -> None:
        if (state, problem) != (self.state, self.problem):
            self.state, self.problem = state, problem
            self.changed.emit()
