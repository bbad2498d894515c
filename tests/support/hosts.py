"""Hosts on the test's own event loop, so that a puppet is within the test's reach and no test pays for a process.

Every message is still encoded and decoded. It arrives at once, so the server has heard an event when `emit` returns.
A server that runs in a process of its own has a real host.
"""

import asyncio
import os
import secrets
from collections import deque

from cockpit_server.host.locator import HostAddress
from cockpit_server.host.messages import Packet
from cockpit_server.host.service import Host


def as_sent(event):
    """An adapter's event as the server gets it."""
    arrived = Packet.decode(Packet(event).encode()).message
    assert type(arrived) is type(event), (event, arrived)
    return arrived


class DirectLink:
    unsent_bytes = 0

    def __init__(self):
        self.peer = None
        self.is_cut = False  # what is sent from now on is lost, as in a process that has been killed
        self._inbox, self._arrived = deque(), asyncio.Event()
        self._hear, self._is_hearing, self._is_closed = None, False, False

    def send(self, packet, can_wait=False):
        if not (self.is_cut or self._is_closed):
            self.peer._inbox.append(packet)
            self.peer._deliver()

    async def drain(self):
        await (self.peer._keep_pace() if self.peer._hear else asyncio.sleep(0))

    async def receive(self, is_trusted=True):
        while not (self._inbox or self._is_closed):
            self._arrived.clear()
            await self._arrived.wait()
        return self._inbox.popleft() if self._inbox else None

    async def listen(self, hear, keep_pace):
        self._hear, self._keep_pace = hear, keep_pace
        self._deliver()
        try:
            while not self._is_closed:
                self._arrived.clear()
                await self._arrived.wait()
        finally:
            self._hear = None

    def close(self):
        for end in (self, self.peer):
            end._is_closed = True
            end._arrived.set()

    def _deliver(self):
        if self._hear is None:
            self._arrived.set()
        elif not self._is_hearing:
            self._is_hearing = True
            try:
                while self._inbox:
                    self._hear(self._inbox.popleft())
            finally:
                self._is_hearing = False


class LocalHosts:
    """Stands in for `Locator`."""

    def __init__(self):
        self.hosts, self.addresses = {}, {}
        self.links = []  # the servers' ends
        self._serving = {}

    def __call__(self, home):
        self.home = home
        return self

    def running(self):
        return list(self.addresses.values())

    def start(self, protocol, build):
        address = HostAddress(
            id=secrets.token_hex(6), pid=os.getpid(), port=0, token="t", protocol=protocol, build=build
        )
        self.hosts[address.id], self.addresses[address.id] = Host(self.home, address.id, lambda: "t"), address
        return address

    async def connect(self, address):
        ours, theirs = DirectLink(), DirectLink()
        ours.peer, theirs.peer = theirs, ours
        self.links.append(ours)
        self._serving.setdefault(address.id, []).append(asyncio.create_task(self.hosts[address.id].serve(theirs)))
        return ours

    async def end(self, address):
        self.addresses.pop(address.id, None)
        if host := self.hosts.pop(address.id, None):
            serving = self._serving.pop(address.id)
            for connection in serving:
                connection.cancel()
            await asyncio.wait(serving)
            await host.close()

    async def end_all(self):
        for address in self.running():
            await self.end(address)
