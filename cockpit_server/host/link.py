"""One connection between a server and a host: packets, each after its length, on a loopback socket."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cockpit_server.protocol import limits

_LENGTH_BYTES = 4
# Small, since an answer or a frame queues behind whatever a flooding agent has put there.
_SOCKET_BUFFER_BYTES = 128 * 1024
_GATHER_SECONDS = 1 / 15  # a frame of the conversation
_FIRST_PACKET_BYTES = limits.MIB  # from a stranger, who has yet to show the token


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._unsent: list[bytes] = []
        self._next_write: asyncio.TimerHandle | None = None
        self._written_at = 0.0
        with suppress(OSError):
            for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, option, _SOCKET_BUFFER_BYTES)

    def send(self, packet: bytes, can_wait: bool = False) -> None:
        """All that is sent in one pass of the event loop shares one write.

        Packets that can wait are gathered if they come in quick succession. Waking the server, and after it the app,
        costs more than handling one.
        """
        loop = asyncio.get_running_loop()
        due = self._written_at + _GATHER_SECONDS if can_wait else 0
        if self._next_write is None or due < self._next_write.when():
            if self._next_write:
                self._next_write.cancel()
            self._next_write = loop.call_at(due, self._flush)
        self._unsent += (len(packet).to_bytes(_LENGTH_BYTES), packet)

    @property
    def unsent_bytes(self) -> int:
        return self._writer.transport.get_write_buffer_size()

    async def drain(self) -> None:
        with suppress(OSError):
            await self._writer.drain()

    async def receive(self, is_trusted: bool = True) -> bytes | None:
        """None once the other side has gone."""
        with suppress(OSError, EOFError):
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            if is_trusted or length <= _FIRST_PACKET_BYTES:
                return await self._reader.readexactly(length)
        return None

    async def listen(self, hear: Callable[[bytes], None], keep_pace: Callable[[], Awaitable[None]]) -> None:
        while (packet := await self.receive()) is not None:
            hear(packet)
            await keep_pace()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        self._next_write, self._written_at = None, asyncio.get_running_loop().time()
        if unsent and not self._writer.is_closing():
            self._writer.write(b"".join(unsent))
