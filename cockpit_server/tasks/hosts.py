"""The server's connections to its hosts.

New runs go to the current host. After an upgrade there are older ones too, each until it holds nothing.
"""

import asyncio
import itertools
import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from cockpit_server.core.background import Background
from cockpit_server.core.observers import Observers
from cockpit_server.core.store.store import Store
from cockpit_server.host import messages
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.link import Link
from cockpit_server.host.locator import HostAddress, Locator, installed_build
from cockpit_server.host.messages import Packet
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.tasks import ErrorReason

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_WELCOME_SECONDS = 15


class RunGoneError(AgentError):
    def __init__(self) -> None:
        super().__init__("The agent is no longer running.", ErrorReason.PROCESS_EXITED)


class HostConnection:
    def __init__(self, address: HostAddress, link: Link, store: Store, hear: Callable[[Packet], None]) -> None:
        self.id, self.address, self.link = address.id, address, link
        self.runs: set[str] = set()  # those that it held when this server came
        self.commands: dict[str, str] = {}  # the key of each that it holds, by id
        self.has_answered = False
        self.is_closed = False
        self.is_swept = asyncio.Event()  # it has ended, and so have its processes
        self._store, self._hear_event = store, hear
        self._queries: dict[int, asyncio.Future[Any]] = {}
        self._query_numbers = itertools.count(1)

    def send(self, message: object, run: str = messages.NO_RUN) -> None:
        self.link.send(Packet(message, run).encode())

    async def ask(self, run: str, query: messages.Query[Result]) -> Result:
        """By the time of the answer, every earlier event has been heard."""
        if self.is_closed:
            raise RunGoneError
        number = next(self._query_numbers)
        waiting = self._queries[number] = asyncio.get_running_loop().create_future()
        try:
            self.link.send(Packet(query, run, query=number).encode())
            async with asyncio.timeout(query.seconds):
                answer: Result | messages.Failed | messages.Gone = await waiting
        except TimeoutError:
            raise AgentError(f"The agent host (process {self.address.pid}) does not answer.") from None
        finally:
            del self._queries[number]
        if isinstance(answer, messages.Gone):
            raise RunGoneError
        if isinstance(answer, messages.Failed):
            raise answer.error()
        return answer

    def hear(self, data: bytes) -> None:
        packet, self.has_answered = Packet.decode(data), True
        if self.is_closed:
            return
        if packet.query:
            self._resolve(packet.query, packet.message)
            return
        try:
            self._hear_event(packet)
        except Exception:  # it would be the same after a restart, so the event counts as heard
            log.exception("%s: unexpected error in %s", packet.run, type(packet.message).__name__)
        if packet.number:
            self._store.before_commit(self, partial(self._commit, packet.number))

    def close(self) -> None:
        self.is_closed = True
        self.link.close()
        for number in self._queries:
            self._resolve(number, messages.Gone())

    def _resolve(self, query: int, answer: object) -> None:
        if (waiting := self._queries.get(query)) and not waiting.done():
            waiting.set_result(answer)

    def _commit(self, number: int) -> None:
        self._store.write("REPLACE INTO hosts VALUES (?, ?)", self.id, number)
        self._store.after_commit(partial(self.send, messages.Acknowledge(number)))


class Hosts:
    def __init__(self, home: Home, store: Store, spawner: Spawner) -> None:
        self.by_id: dict[str, HostConnection] = {}
        self.memory: dict[str, str] = {}  # what outlives a server but is never stored. Write it with `remember`.
        self.hear: Callable[[Packet], None] = lambda _: None
        self.lost = Observers[[HostConnection]]()  # it has died, and its processes are being ended
        self.swept = Observers[[HostConnection]]()  # they have ended
        self._home, self._store, self._spawner = home, store, spawner
        self._locator, self._build = Locator(home), installed_build()
        self._current: HostConnection | None = None
        self._rules: messages.SetRules | None = None
        self._plan = messages.IfServerEnds()
        self._starting = asyncio.Lock()
        self._is_listening = False
        self._readers, self._endings = Background(), Background()

    async def connect(self) -> None:
        """Attach to the hosts that have outlived the last server, and end whatever has no host."""
        committed = dict(await self._store.read("SELECT id, committed FROM hosts"))
        for address in self._locator.running():
            # A host that this store does not know belongs to another one, as after a restore.
            is_ours = address.id in committed and address.protocol == messages.PROTOCOL
            if not (is_ours and await self._rejoin(address, committed[address.id])):
                log.warning("Ending the host with process %d, which this server cannot use.", address.pid)
                await self._locator.end(address)
        for host_id in committed.keys() - self.by_id.keys():
            self._store.write("DELETE FROM hosts WHERE id = ?", host_id)
        await self._spawner.end_all_but(self.by_id)
        for folder in self._home.scratch.glob("*"):
            if folder.name not in self.by_id:
                shutil.rmtree(folder, ignore_errors=True)
        self._home.scratch.mkdir(exist_ok=True)
        self._current = next((host for host in self.by_id.values() if host.address.build == self._build), None)
        await self.current()

    def listen(self) -> None:
        self._is_listening = True
        for host in self.by_id.values():
            self._readers.start(self._read(host))

    async def current(self) -> HostConnection:
        async with self._starting:
            if self._current is None:
                address = self._locator.start(messages.PROTOCOL, self._build)
                self._store.write("INSERT INTO hosts VALUES (?, 0)", address.id)
                host = self._current = self.by_id[address.id] = await self._attach(address, 0)
                for key, value in self.memory.items():
                    host.send(messages.Remember(key, value))
                host.send(self._plan)
                if self._rules:
                    host.send(self._rules)
                if self._is_listening:
                    self._readers.start(self._read(host))
            return self._current

    def is_outdated(self, host: HostConnection) -> bool:
        return host.address.build != self._build

    def remember(self, key: str, value: str | None) -> None:
        if self.memory.get(key) == value:
            return
        if value is None:
            del self.memory[key]
        else:
            self.memory[key] = value
        self._tell_all(messages.Remember(key, value))

    def set_rules(self, rules: messages.SetRules) -> None:
        self._rules = rules
        self._tell_all(rules)

    def if_server_ends(self, wait_seconds: float, command: tuple[str, ...], is_planned: bool = False) -> None:
        """Only the current host starts another server."""
        self._plan = messages.IfServerEnds(wait_seconds, command, dict(os.environ), is_planned)
        for host in self.by_id.values():
            host.send(self._plan if host is self._current else replace(self._plan, command=(), environment={}))

    def retire(self, host: HostConnection) -> None:
        if self.by_id.pop(host.id, None):
            host.close()
            self._endings.start(self._end(host))

    async def leave(self) -> None:
        """The hosts go on without this server."""
        self._is_listening = False
        for host in self.by_id.values():
            host.close()
        await self._readers.cancel()
        await self._endings.join()

    async def end(self) -> None:
        self._is_listening = False
        for host in list(self.by_id.values()):
            self.retire(host)
        await self.leave()

    async def _attach(self, address: HostAddress, committed: int) -> HostConnection:
        host = HostConnection(address, await self._locator.connect(address), self._store, lambda it: self.hear(it))
        host.send(messages.Attach(address.token, self._spawner.id, os.getpid(), committed))
        return host

    async def _rejoin(self, address: HostAddress, committed: int) -> bool:
        with suppress(OSError):
            host = await self._attach(address, committed)
            with suppress(TimeoutError):
                async with asyncio.timeout(_WELCOME_SECONDS):
                    first = await host.link.receive()
                if first and isinstance(welcome := Packet.decode(first).message, messages.Welcome):
                    self.by_id[host.id], host.runs, host.has_answered = host, set(welcome.runs), True
                    host.commands = welcome.commands
                    self.memory |= welcome.memory
                    return True
            host.close()
        return False

    async def _read(self, host: HostConnection) -> None:
        await host.link.listen(host.hear, self._store.keep_pace)
        if host.is_closed:
            return
        log.error("The host with process %d has died. See %s.", host.address.pid, self._home.host_log)
        if self._current is host:
            self._current = None
        self.retire(host)
        self.lost.notify(host)
        # Without a host nothing would bring the server back. But one that cannot start is not tried for ever.
        if host.has_answered:
            with suppress(OSError):
                await self.current()

    async def _end(self, host: HostConnection) -> None:
        await self._locator.end(host.address)
        await self._spawner.end_groups_of(host.id)
        shutil.rmtree(self._home.scratch / host.id, ignore_errors=True)
        host.is_swept.set()
        self.swept.notify(host)

    def _tell_all(self, message: object) -> None:
        for host in self.by_id.values():
            host.send(message)
