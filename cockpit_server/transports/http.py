"""Loopback HTTP, and HTTPS for paired devices. Every route but the one for pairing needs a token.

POST /v1/operations/NAME      an operation's fields; the answer is one JSON object
POST /v1/subscriptions/NAME   the same; the answer is a line of JSON for each item
GET  PREFIX/tasks/created     the task that a create key made
POST /v1/cli                  on loopback only: a command line that the launcher forwards
POST /api/pair                over HTTPS only: trades a pairing code for a token
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from ssl import SSLContext
from typing import Any, cast

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import Field, TypeAdapter

from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.core.tokens import Tokens
from cockpit_server.protocol import limits
from cockpit_server.protocol.devices import PAIRING_PATH
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Call, Operation, Role, Subscription, refusing_invalid, result_adapter
from cockpit_server.protocol.operations.lifecycle import FindCreatedTask
from cockpit_server.transports.command_line import ENVELOPE_BYTES, CommandLine

IDLE_SECONDS = 120  # over HTTPS, an idle connection is closed after this, and so is a pairing that is sent too slowly
_PAIRING_BYTES = 1024
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_MOMENT = TypeAdapter[float | None](float | None)
CALLER = web.RequestKey("caller", Caller)
_STATUS: dict[str, int] = {
    Code.AUTHENTICATION_FAILED: 401,
    Code.PAIRING_CODE_INVALID: 401,
    Code.FORBIDDEN: 403,
    Code.OWNER_DENIED: 403,
    Code.UNKNOWN_OPERATION: 404,
    Code.INPUT_TOO_LARGE: 413,
    Code.PAIRING_LOCKED: 429,
    Code.INTERNAL_ERROR: 500,
    Code.STORE_UNAVAILABLE: 503,
}


class _PairingRequest(Model):
    code: str
    name: str = Field(min_length=1)


class HttpsTransport:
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

    def disconnect(self, device: str) -> None:
        """End the streams and waits that the device has open."""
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


class Routes:
    """The routes that both transports serve."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def application(self, admit: Middleware, prefix: str = "") -> web.Application:
        """`admit` refuses a request, or sets its `CALLER`."""
        app = web.Application(middlewares=[_refusals_as_json, admit], client_max_size=ENVELOPE_BYTES)
        app.router.add_post("/v1/operations/{name}", self._operation)
        app.router.add_post("/v1/subscriptions/{name}", self._subscription)
        app.router.add_get(f"{prefix}/tasks/created", self._created_task)
        return app

    async def _operation(self, request: web.Request) -> web.Response:
        return await self._answer(request, cast(Operation[Any], await self._parse(request, Operation)))

    async def _created_task(self, request: web.Request) -> web.Response:
        with refusing_invalid(Code.INVALID_REQUEST):
            return await self._answer(request, FindCreatedTask.model_validate(dict(request.query)))

    async def _answer(self, request: web.Request, operation: Operation[Any]) -> web.Response:
        with refusing_invalid(Code.INVALID_REQUEST):
            first_sent_at = _MOMENT.validate_python(request.headers.get("Cockpit-First-Sent"))
        request_id = request.headers.get("Cockpit-Request")
        result = await self._dispatcher.call(operation, request[CALLER], request_id, first_sent_at)
        data = result_adapter(type(operation)).dump_json(result)
        return web.Response(body=b'{"ok":true,"data":%b}' % data, content_type="application/json")

    async def _subscription(self, request: web.Request) -> web.StreamResponse:
        subscription = cast(Subscription[Any], await self._parse(request, Subscription))
        adapter = result_adapter(type(subscription))
        async with aclosing(await self._dispatcher.follow(subscription, request[CALLER])) as items:
            response = await begin_lines(request)
            with suppress(ConnectionError, CockpitError):
                async for item in items:
                    await response.write(adapter.dump_json(item) + b"\n")
        return response

    async def _parse(self, request: web.Request, kind: type) -> Call[Any]:
        name = request.match_info["name"]
        call = self._dispatcher.calls.get(name)
        if call is None or not issubclass(call, kind):
            raise CockpitError(Code.UNKNOWN_OPERATION, f"There is no {kind.__name__.lower()} {name!r}.")
        self._dispatcher.check_caller(call, request[CALLER])  # before a byte of the body is read
        with refusing_invalid(Code.INVALID_REQUEST):
            return call.model_validate_json(await read_body(request, limits.REQUEST_BYTES) or b"{}")


@asynccontextmanager
async def serving(
    app: web.Application, address: str, port: int, tls: SSLContext | None = None, idle_seconds: float = 3600
) -> AsyncIterator[int]:
    """Yields the port."""
    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,  # so that a request is no larger than it looks
        shutdown_timeout=0.25,
        keepalive_timeout=idle_seconds,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, address, port, ssl_context=tls, backlog=1024).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@web.middleware
async def _refusals_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if "Origin" in request.headers:
            raise CockpitError(Code.FORBIDDEN, "Cockpit takes no requests from a browser.")
        return await handler(request)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        response = _refusal(CockpitError(Code.UNKNOWN_OPERATION, f"There is no {request.method} {request.path}."))
    except CockpitError as error:
        response = _refusal(error)
    except (ConnectionError, TimeoutError):
        response = web.Response(status=408)  # the client left before its stream began, or never finished its request
    if CALLER not in request:
        response.force_close()  # so that a client without a token cannot keep a connection by asking again and again
    return response


def bearer_token(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def read_body(request: web.Request, limit: int) -> bytes:
    with suppress(web.HTTPRequestEntityTooLarge):
        if (request.content_length or 0) <= limit and len(body := await request.read()) <= limit:
            return body
    raise too_large(limit)


def too_large(limit: int) -> CockpitError:
    message = f"The request is over the limit of {limit // limits.MIB} MiB."
    return CockpitError(Code.INPUT_TOO_LARGE, message, limitBytes=limit)


def refusal_line(error: CockpitError) -> str:
    return json.dumps(error.to_json(), separators=(",", ":")) + "\n"


async def begin_lines(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    return response


def _refusal(error: CockpitError) -> web.Response:
    usual = 409 if error.exit_status == 3 else 404 if error.code.endswith("_not_found") else 400
    return web.Response(
        text=refusal_line(error), status=_STATUS.get(error.code, usual), content_type="application/json"
    )


class HttpTransport:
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
