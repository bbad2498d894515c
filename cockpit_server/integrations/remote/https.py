"""The link to a paired device. Its certificate is checked against the pinned fingerprint before anything is sent."""

import socket
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp
from yarl import URL

from cockpit_server.integrations.remote.link import CONNECT_SECONDS, Link, Request
from cockpit_server.protocol import limits
from cockpit_server.protocol.devices import host_unreachable
from cockpit_server.protocol.errors import CockpitError, Code

if sys.platform == "darwin":
    _IDLE_OPTION = socket.TCP_KEEPALIVE
else:
    _IDLE_OPTION = socket.TCP_KEEPIDLE


class HttpsLink(Link):
    def __init__(self, name: str, host: str, port: int, fingerprint: str, token: str) -> None:
        super().__init__(name)
        try:
            address = URL.build(scheme="https", host=host, port=port)
        except ValueError:
            raise CockpitError(Code.HOST_INVALID, f"{host!r} is no host name or address. Use --port.") from None
        self._http = aiohttp.ClientSession(
            address,
            connector=aiohttp.TCPConnector(
                ssl=aiohttp.Fingerprint(bytes.fromhex(fingerprint)), limit=0, socket_factory=_keepalive_socket
            ),
            headers={"Authorization": f"Bearer {token}"},
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )

    async def close(self) -> None:
        self.is_open = False
        await self._http.close()

    async def _exchange(self, request: Request) -> AsyncGenerator[bytes, None]:
        if not self.is_open:
            return
        with suppress(aiohttp.ClientError, OSError):
            async with await self._post(request) as response:
                yield b"%d" % response.status
                while line := await response.content.readline(max_line_length=limits.AGENT_LINE_BYTES):
                    yield line

    async def _post(self, request: Request) -> aiohttp.ClientResponse:
        try:
            return await self._http.post(
                request.path, json=request.fields, headers=request.headers, allow_redirects=False
            )
        except aiohttp.ServerFingerprintMismatch:
            raise CockpitError(
                Code.CERTIFICATE_CHANGED,
                f"{self.name} shows another certificate than the pinned one, so nothing was sent. "
                "If you have replaced it, pair again.",
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "strerror", None) or "no answer"
            raise host_unreachable(self.name, f"{cause}. Check the host, port and network") from None


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """A wait may be silent for hours, so only the kernel's probes can tell that a host has vanished."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((_IDLE_OPTION, 5), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3)):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
    return connection
