"""Tells a server that does not answer from a call that takes long, by asking on another connection."""

import asyncio
from collections.abc import Awaitable
from contextlib import closing, suppress
from typing import TypeVar

from cockpit_server.protocol.errors import not_responding
from cockpit_server.protocol.home import Address
from cockpit_server.protocol.outage import SILENCE_SECONDS

Result = TypeVar("Result")
_PROBE_INTERVAL_SECONDS = 2
# It has no token, so the server refuses it without waiting for its disk or anything else.
_PROBE = b"POST / HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n\r\n"


class Liveness:
    """One probe at a time serves all of a client's calls."""

    def __init__(self) -> None:
        self._waits: dict[asyncio.Timeout, int] = {}  # with the port that each waits on
        self._probing: asyncio.Task[None] | None = None

    async def wait(self, address: Address, answer: Awaitable[Result]) -> Result:
        """Await `answer` for as long as the server is alive."""
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._keep_probing())
        try:
            async with asyncio.timeout(None) as timeout:
                self._waits[timeout] = address.port
                return await answer
        except TimeoutError:
            raise not_responding(address.pid) from None
        finally:
            self._waits.pop(timeout, None)

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.wait([self._probing])

    async def _keep_probing(self) -> None:
        while await asyncio.sleep(_PROBE_INTERVAL_SECONDS, self._waits):
            port = next(iter(self._waits.values()))
            if not await _answers(port):
                for timeout in [timeout for timeout, waited_on in self._waits.items() if waited_on == port]:
                    del self._waits[timeout]
                    timeout.reschedule(0)


async def _answers(port: int) -> bool:
    probe = asyncio.create_task(_probe(port))
    try:
        # Counted second by second, so that a pause of this process is not held against the server.
        for _ in range(SILENCE_SECONDS - _PROBE_INTERVAL_SECONDS):
            await asyncio.wait([probe], timeout=1)
        return probe.done()
    finally:
        probe.cancel()


async def _probe(port: int) -> None:
    with suppress(OSError):  # a server that has gone has cut its calls too
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            writer.write(_PROBE)
            await reader.read()
