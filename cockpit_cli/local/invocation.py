"""The invocation of a command that runs in the caller's own process."""

import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, NoReturn

from cockpit_cli.commands.invocation import Invocation, Json, invocation
from cockpit_cli.remote_host import RemoteInvocation
from cockpit_cli.thin_client import new_envelope, read_input, show
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import unreachable
from cockpit_server.protocol.home import TASK_ID_VARIABLE, Home, task_identity
from cockpit_server.protocol.operation import Call, Operation, Result, Role, Subscription
from cockpit_server.protocol.outage import stop_reason

if TYPE_CHECKING:
    from cockpit_server.integrations.remote.hosts import Hosts


class LocalInvocation(Invocation):
    """Refuses most operations, because a command that needs a server comes here only if none is running.

    Other machines can still be reached, over connections that end with the command.
    """

    is_local = True

    def __init__(self, argv: list[str]) -> None:
        super().__init__(new_envelope(argv), in_task=bool(os.environ.get(TASK_ID_VARIABLE)))
        self._hosts: Hosts | None = None
        self._inputs: dict[str, Json] = {}

    async def call(self, operation: Operation[Result]) -> Result:
        result: Result = await self._serve(operation)
        return result

    async def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]:
        async with aclosing(await self._serve(subscription)) as items:
            async for item in items:
                yield item

    async def send(self, line: Json) -> None:
        show(line)

    async def aclose(self) -> None:
        if self._hosts:
            await self._hosts.close()

    def _input(self, need: Json) -> Json:
        is_for_host = isinstance(invocation(), RemoteInvocation) or self.argv[0] == "devices"
        if need["kind"] != "environment" and not is_for_host:
            _refuse()  # input would be read only to be lost
        if need["name"] not in self._inputs:
            self._inputs[need["name"]] = read_input(need)
        return self._inputs[need["name"]]

    async def _serve(self, call: Call[Any]) -> Any:
        if not call.op.startswith("devices.") or task_identity():  # only its server can judge a task's call
            _refuse()
        from cockpit_server.core.dispatch import Caller
        from cockpit_server.integrations.remote.devices import handlers
        from cockpit_server.integrations.remote.hosts import Hosts

        self._hosts = self._hosts or Hosts(Home.from_environment())
        return await handlers.by_call[type(call)](self._hosts, call, Caller(Role.CLI))


def client_for_command() -> Client:
    """A client of this machine's server. With `--host`, that server relays all of its calls."""
    client = Client(Home.from_environment())
    if isinstance(current := invocation(), RemoteInvocation):
        client.route = lambda _: current.host_options()
    return client


def _refuse() -> NoReturn:
    task_identity()  # an incomplete one is why the launcher sent nothing
    raise unreachable(stop_reason(Home.from_environment().path))
