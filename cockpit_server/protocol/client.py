"""Call a Cockpit server from Python.

async with Client(Home.from_environment()) as cockpit:
    for task in await cockpit.call(ListTasks()):
        print(task.name, task.status)
"""

import asyncio
import json
import math
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from copy import copy
from typing import Any, Self, TypeVar

from cockpit_server.protocol.answers import read_result, reading_item
from cockpit_server.protocol.errors import CockpitError, not_responding, unreachable
from cockpit_server.protocol.home import Home, task_identity
from cockpit_server.protocol.liveness import Liveness
from cockpit_server.protocol.operation import Call, Operation, Result, Role, Subscription, result_adapter
from cockpit_server.protocol.operations.devices import FollowHost, relayed
from cockpit_server.protocol.operations.reading import WaitForReport
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from cockpit_server.protocol.operations.talk import ReadRoom, WaitInRoom
from cockpit_server.protocol.outage import POLL_SECONDS, Outage, stop_reason

_Call = TypeVar("_Call", bound=Call[Any])
_ABOUT_THIS_SERVER = ("server.info", "server.stop", "server.restart")  # so the next one must not answer them


class _NotSentError(Exception):
    pass


class _CutError(Exception):
    pass


class Client:
    """Finds the server anew for each call, and waits for the next one after a crash or during a restart.

    Inside a task it calls as that task.
    """

    def __init__(self, home: Home, role: Role = Role.CLI) -> None:
        self.home = home
        self.route: Callable[[Call[Any]], dict[str, Any] | None] = lambda _: None  # as for `on_host`; None: here
        self.expects_server: Callable[[], bool] = lambda: False  # true while its owner is starting one
        self._role = role
        self._retries = True
        self._liveness = Liveness()
        import httpx  # here, since a server loads this module with the commands but makes no client

        # Loopback needs neither proxies nor certificates, and loading those is slow.
        self._http = httpx.AsyncClient(timeout=None, trust_env=False, verify=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._liveness.close()
        await self._http.aclose()

    async def call(self, operation: Operation[Result], request_id: str | None = None) -> Result:
        """Run one operation. Repeating a change with the same `request_id` gives its first result."""
        attempts = _Attempts(self, operation)
        return await self._send(await self._with_start(operation, attempts), attempts, request_id)

    async def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]:
        """Yield a subscription's items. It ends if the server is stopped or this client falls too far behind.

        After a crash or a restart, events go on where they were, and any other subscription begins anew.
        """
        adapter, attempts = result_adapter(type(subscription)), _Attempts(self, subscription)
        subscription = await self._with_start(subscription.model_copy(), attempts)
        while True:
            where = self.route(subscription)
            sent = FollowHost.of(subscription, **where) if where else subscription
            try:
                async with aclosing(self._post("subscriptions", sent, uuid.uuid4().hex)) as chunks:
                    async for line in _lines(chunks):
                        with reading_item():
                            item = adapter.validate_json(line)
                            if isinstance(subscription, FollowEvents):
                                subscription.since = item.seq
                            yield item
                return
            except (_NotSentError, _CutError) as failure:
                await attempts.pause(failure)

    def on_host(self, **where: Any) -> Self:
        """The same client, for another machine. `where` has the fields of `Relayed`, such as `host`."""
        other = copy(self)
        other.route = lambda _: where
        return other

    def without_retries(self) -> Self:
        """The same client, for a caller that shows an outage and reconnects by itself."""
        other = copy(self)
        other._retries = False
        return other

    async def _send(self, operation: Operation[Result], attempts: "_Attempts", request_id: str | None = None) -> Result:
        request_id = request_id or uuid.uuid4().hex
        while True:
            timed, where = attempts.with_time_left(operation), self.route(operation)
            sent = relayed(timed, request_id, **where) if where else timed
            try:
                answer = [chunk async for chunk in self._post("operations", sent, request_id, attempts.first_sent_at)]
                return read_result(operation, _parse(b"".join(answer))["data"])
            except (_NotSentError, _CutError) as failure:
                await attempts.pause(failure)

    async def _with_start(self, call: _Call, attempts: "_Attempts") -> _Call:
        """Turn "from now on" into a number, so that nothing is skipped if the call must be sent again."""
        if not self._retries or getattr(call, "since", 0) is not None:
            return call
        if isinstance(call, WaitForReport) and call.message_id is None and call.timeout:
            since = (await self._send(WaitForReport(task_id=call.task_id, timeout=0), attempts)).since
        elif isinstance(call, WaitInRoom):
            since = (await self._send(ReadRoom(room_id=call.room_id, limit=1), attempts)).latest_seq
        elif isinstance(call, FollowEvents):
            since = (await self._send(GetServerInfo(), attempts)).cursor
        else:
            return call
        return call.model_copy(update={"since": since})

    async def _post(
        self, route: str, call: Call[Any], request_id: str, first_sent_at: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The answer, in chunks."""
        import httpx

        address = self.home.read_address()
        if address is None:
            raise _NotSentError
        url = f"http://127.0.0.1:{address.port}/v1/{route}/{call.op}"
        headers = {"Content-Type": "application/json", "Cockpit-Request": request_id, **self._identity(address.token)}
        if first_sent_at:
            headers["Cockpit-First-Sent"] = str(first_sent_at)
        body = call.model_dump_json(exclude_defaults=True)
        request = self._http.build_request("POST", url, content=body, headers=headers)
        try:
            async with aclosing(await self._liveness.wait(address, self._http.send(request, stream=True))) as response:
                if response.is_error:
                    raise CockpitError.from_json(_parse(await self._liveness.wait(address, response.aread())))
                chunks = response.aiter_bytes()
                while chunk := await self._liveness.wait(address, anext(chunks, b"")):
                    yield chunk
        except httpx.ConnectError as error:
            raise _NotSentError from error
        except httpx.TransportError as error:
            raise _CutError from error

    def _identity(self, owner_token: str) -> dict[str, str]:
        if identity := task_identity():
            return {"Authorization": f"Bearer {identity[1]}", "Cockpit-Task": identity[0]}
        return {"Authorization": f"Bearer {owner_token}", "Cockpit-Role": self._role}


class _Attempts:
    """The attempts to get one call answered."""

    def __init__(self, client: Client, call: Call[Any]) -> None:
        self.first_sent_at: float | None = None  # set once an attempt has been cut
        self._client = client
        self._call = call
        self._began = time.time()
        self._outage: Outage | None = None
        timeout = getattr(call, "timeout", None if isinstance(call, Subscription) else 0)
        self._deadline = self._began + (math.inf if timeout is None else timeout)

    def with_time_left(self, operation: Operation[Result]) -> Operation[Result]:
        """A wait that is sent again keeps its first deadline."""
        if self._outage is None or not getattr(operation, "timeout", None):
            return operation
        return operation.model_copy(update={"timeout": max(self._deadline - time.time(), 0.0)})

    async def pause(self, failure: Exception) -> None:
        """Return when it is time for the next attempt. Raise if there should be none."""
        client, home = self._client, self._client.home.path
        if isinstance(failure, _CutError):
            self.first_sent_at, self._outage = self._began, None
        outage = self._outage = self._outage or Outage(home, self._deadline)
        was_cut = self.first_sent_at is not None
        if not client._retries:
            is_worth_it = False
        elif self._call.op in _ABOUT_THIS_SERVER:
            is_worth_it = not was_cut and outage.awaits_start()
        else:
            is_worth_it = outage.awaits_server(was_cut or client.expects_server())
        if is_worth_it:
            return await asyncio.sleep(POLL_SECONDS)
        if outage.is_silent:
            raise not_responding(None)
        raise unreachable(stop_reason(home)) from failure.__cause__


def _parse(answer: bytes) -> Any:
    try:
        return json.loads(answer)
    except ValueError as error:  # another program has taken a dead server's port
        raise _NotSentError from error


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    # httpx's own aiter_lines also splits on Unicode separators, which JSON strings may hold.
    pending = b""
    async for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            yield line
