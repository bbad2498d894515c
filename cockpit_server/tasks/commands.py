"""The commands that Cockpit runs for the user. A host runs them, so a server can go without ending or repeating one.

A feature names each with a key that follows from what it stores, and takes these steps:

1. `prepare` the command, and then store that it has begun.
2. `wait` for it. It starts once that is on disk.
3. Store what came of it, and `end` it in the same transaction.

While a server starts, the feature must `claim` each command that it finds begun, and then goes on with step 2. One that
cannot be claimed has died with its host. One that is not claimed is ended.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from cockpit_server.core.background import Background
from cockpit_server.core.store.store import Store
from cockpit_server.host import messages
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.messages import Command, CommandState
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks.hosts import HostConnection, Hosts, RunGoneError

Result = TypeVar("Result")


class CommandLostError(AgentError):
    """The command's processes have ended. It may have had an effect."""

    def __init__(self) -> None:
        super().__init__("The agent host died while it ran the command.", ErrorReason.SERVER_STOPPED)


class _Held(NamedTuple):
    host: HostConnection
    id: str


class Commands:
    def __init__(self, store: Store, hosts: Hosts, on_ended: Callable[[HostConnection], None]) -> None:
        self.is_leaving = False  # if so, a wait that is cancelled has left its command running
        self.before_leaving: list[Callable[[], Awaitable[None]]] = []  # the last chance to start one
        self._store, self._hosts, self._on_ended = store, hosts, on_ended
        self._held: dict[str, _Held] = {}  # by key
        self._endings = Background()

    def claim(self, key: str) -> bool:
        for host in self._hosts.by_id.values():
            for command_id, held_key in host.commands.items():
                if held_key == key:
                    self._held[key] = _Held(host, command_id)  # any earlier one under this key is over
        return key in self._held

    def end_unclaimed(self) -> None:
        claimed = set(self._held.values())
        for host in self._hosts.by_id.values():
            for command_id in host.commands:
                if (held := _Held(host, command_id)) not in claimed:
                    self._end_soon(held)

    async def prepare(self, key: str, command: Command) -> None:
        """This and `wait` raise OSError if the command cannot be started."""
        self.end(key)
        await self._stay_if_leaving()
        held = self._held[key] = _Held(await self._hosts.current(), f"command_{secrets.token_hex(6)}")
        held.host.commands[held.id] = key
        try:
            await self._ask(held, messages.HoldCommand(key, command))
        except BaseException as error:
            self.end(key)
            if isinstance(error, ValueError):
                raise OSError("its folder or text is not valid UTF-8") from None
            raise

    async def wait(self, key: str, show: Callable[[CommandState], None] | None = None) -> CommandState:
        """`show` is given the output as it grows. A wait that is cancelled ends the command, and shows its last."""
        held, state = self._held[key], CommandState()
        try:
            await self._store.settled()
            while not state.is_over:
                state = await self._ask(held, messages.AwaitCommand(state.total_bytes if show else None))
                if show:
                    show(state)
        except asyncio.CancelledError:
            self._held.pop(key, None)
            if not self.is_leaving and (last := await asyncio.shield(self._end_soon(held))) and show:
                show(last)
            raise
        if state.start_error:
            raise OSError(state.start_error)
        return state

    def end(self, key: str) -> None:
        """Once the present transaction is on disk, end the command if it still runs, and forget its result."""
        if held := self._held.pop(key, None):
            self._end_soon(held)

    async def leave(self) -> None:
        """The commands go on for the next server."""
        for step in self.before_leaving:
            await step()
        self.is_leaving = True

    async def close(self) -> None:
        self.is_leaving = True
        await self._endings.cancel()

    async def _ask(self, held: _Held, query: messages.CommandQuery[Result]) -> Result:
        try:
            return await held.host.ask(held.id, query)
        except RunGoneError:
            await self._stay_if_leaving()
            if held.host.is_closed:
                await held.host.is_swept.wait()
            raise CommandLostError from None

    async def _stay_if_leaving(self) -> None:
        """The caller is about to be cancelled, and must not take the loss of the connection for a result."""
        if self.is_leaving:
            await asyncio.Event().wait()

    def _end_soon(self, held: _Held) -> asyncio.Task[CommandState | None]:
        return self._endings.start(self._end(held))

    async def _end(self, held: _Held) -> CommandState | None:
        with suppress(CockpitError):  # the store or the host has gone
            await self._store.settled()
            last = await held.host.ask(held.id, messages.EndCommand())
            held.host.commands.pop(held.id, None)
            self._on_ended(held.host)
            return last
        return None
