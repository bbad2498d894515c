"""The host's events, which it numbers and keeps until a server has committed them.

They are kept in memory only, so a full disk loses none and no conversation is written to a second place. To bound that
memory, an agent that has much waiting here is no longer read. It then blocks on its own output until a server is back.
"""

import asyncio
from collections import Counter, deque
from typing import NamedTuple

from cockpit_server.host.agents import events
from cockpit_server.host.link import Link
from cockpit_server.host.messages import Packet
from cockpit_server.protocol import limits

LIMIT_BYTES = 16 * limits.MIB
_SHARE_BYTES = 64 * 1024  # which a run may always have here, so that one agent's flood stops no other
_EVENT_BYTES = 150  # what holding even the smallest event costs
# Events that are only shown, so that nothing waits for them.
_PROGRESS = (events.TextStreamed, events.TextFinished, events.ToolStarted, events.ToolProgressed, events.ToolFinished)


class _Event(NamedTuple):
    number: int
    run: str
    packet: bytes


class Backlog:
    def __init__(self) -> None:
        self.link: Link | None = None
        self._events: deque[_Event] = deque()
        self._last_number = 0
        self._bytes = 0
        self._bytes_by_run = Counter[str]()
        self._shrunk = asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._events)

    def add(self, run: str, message: object) -> None:
        packet = Packet(message, run, self._last_number + 1).encode()
        self._last_number += 1
        self._events.append(_Event(self._last_number, run, packet))
        self._count(run, len(packet) + _EVENT_BYTES)
        if self.link:
            self.link.send(packet, can_wait=isinstance(message, _PROGRESS) and not self._has_much_of(run))

    def send_once(self, packet: Packet) -> None:
        """For what only the present server needs. It follows every earlier event."""
        if self.link:
            self.link.send(packet.encode(), can_wait=isinstance(packet.message, events.Heartbeat))

    def is_congested(self) -> bool:
        """Whether the server is there but not reading, as when it is suspended."""
        return self.link is not None and self.link.unsent_bytes > LIMIT_BYTES // 4

    def acknowledge(self, committed: int) -> None:
        while self._events and self._events[0].number <= committed:
            event = self._events.popleft()
            self._count(event.run, -len(event.packet) - _EVENT_BYTES)
        self._shrunk.set()

    def replay(self, link: Link) -> None:
        self.link = link
        for event in list(self._events):
            link.send(event.packet)

    async def keep_pace(self, run: str) -> None:
        await asyncio.sleep(0)
        if self.link and self._has_much_of(run):
            await self.link.drain()
        while self._bytes > LIMIT_BYTES and self._has_much_of(run):
            self._shrunk.clear()
            await self._shrunk.wait()

    def _has_much_of(self, run: str) -> bool:
        return self._bytes_by_run[run] > _SHARE_BYTES

    def _count(self, run: str, size: int) -> None:
        self._bytes += size
        self._bytes_by_run[run] += size
        if not self._bytes_by_run[run]:
            del self._bytes_by_run[run]
