"""Loopback HTTP. Every route needs a token. Beside those of `routes`, POST /v1/cli takes the launcher's envelope."""

import json
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from cockpit_server.core.dispatch.callers import Tokens
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.transports.command_line import ENVELOPE_BYTES, CommandLine
from cockpit_server.transports.routes import CALLER, Routes, bearer_token, begin_lines, read_body, serving

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class HttpDoor:
    def __init__(self, dispatcher: Dispatcher, tokens: Tokens, command_line: CommandLine) -> None:
        self._dispatcher = dispatcher
        self._tokens = tokens
        self._command_line = command_line

    def listening(self) -> AbstractAsyncContextManager[int]:
        """Yields the port."""
        app = Routes(self._dispatcher).application(self._admit)
        app.router.add_post("/v1/cli", self._cli)
        return serving(app, "127.0.0.1", 0)

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # A web page can reach loopback too, through a name that it has rebound.
        if request.host.partition(":")[0] not in _LOOPBACK_NAMES:
            raise CockpitError(Code.FORBIDDEN, "Cockpit takes no requests for another host.")
        claims = (request.headers.get(f"Cockpit-{name}") for name in ("Task", "Role", "Device"))
        request[CALLER] = self._tokens.verify(bearer_token(request), *claims)
        return await handler(request)

    async def _cli(self, request: web.Request) -> web.StreamResponse:
        envelope = await read_body(request, ENVELOPE_BYTES)
        response = await begin_lines(request)

        async def send(line: dict[str, Any]) -> None:
            await response.write(json.dumps(line).encode() + b"\n")

        with suppress(ConnectionError):
            await self._command_line.run(envelope, self._dispatcher, request[CALLER], send)
        return response
