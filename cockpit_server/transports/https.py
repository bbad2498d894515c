"""HTTPS, for clients that have paired. Beside those of `routes`, POST /api/pair trades a code for a token."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from ssl import SSLContext
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import Field

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.protocol.devices import PAIRING_PATH
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Role, refusing_invalid
from cockpit_server.transports.routes import CALLER, Routes, bearer_token, serving

IDLE_SECONDS = 120  # then a connection without a call is closed, and so is a stranger's that sends too slowly
_PAIRING_BYTES = 1024


class _PairingRequest(Model):
    code: str
    name: str = Field(min_length=1)


class HttpsDoor:
    def __init__(
        self,
        dispatcher: Dispatcher,
        verify: Callable[[str], Caller],
        redeem: Callable[[str, str], Awaitable[dict[str, str]]],
    ) -> None:
        self._routes = Routes(dispatcher)
        self._verify = verify
        self._redeem = redeem
        self._serving: dict[asyncio.Task[Any], Caller] = {}

    @asynccontextmanager
    async def listening(self, address: str, port: int, tls: SSLContext) -> AsyncIterator[None]:
        app = self._routes.application(self._admit, "/api/task-cli")
        app.router.add_post(PAIRING_PATH, self._pair)
        async with serving(app, address, port, tls, idle_seconds=IDLE_SECONDS):
            yield

    def hang_up_on(self, device: str) -> None:
        """Ends the streams and waits that it has open."""
        for job, caller in self._serving.items():
            if caller.device == device:
                job.cancel()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == PAIRING_PATH:
            async with asyncio.timeout(IDLE_SECONDS):
                return await handler(request)
        job = asyncio.current_task()
        assert job
        is_command = request.headers.get("Cockpit-Role") in (Role.CLI, Role.TASK)
        self._serving[job] = request[CALLER] = replace(self._verify(bearer_token(request)), is_command=is_command)
        try:
            return await handler(request)
        finally:
            del self._serving[job]

    async def _pair(self, request: web.Request) -> web.Response:
        if not 0 < (request.content_length or 0) <= _PAIRING_BYTES:
            raise CockpitError(Code.INVALID_REQUEST, f"Send `code` and `name` in at most {_PAIRING_BYTES} bytes.")
        with refusing_invalid(Code.INVALID_REQUEST):
            asked = _PairingRequest.model_validate_json(await request.read())
        return web.json_response({"ok": True, "data": await self._redeem(asked.code, asked.name)})
