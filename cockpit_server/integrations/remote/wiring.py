from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from cockpit_server.core.dispatch import Caller, keyed_id
from cockpit_server.integrations.remote import access, combined_inbox, devices
from cockpit_server.integrations.remote.hosts import Hosts
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations.devices import ChangeHost, SetAlias
from cockpit_server.protocol.operations.lifecycle import CreateTask, FindCreatedTask
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.permission_checks import Escalation, PlannedCommand


async def wire_remote(builder: ServerBuilder) -> None:
    tasks, dispatcher = builder.tasks, builder.dispatcher
    hosts, listener = Hosts(tasks.home), access.RemoteAccess(tasks.home, tasks.store, dispatcher, tasks.now)
    await listener.load()
    # The key must be scoped before any other policy looks it up.
    builder.add_policy(Stage.ARRIVED, _scope_create_key)
    builder.checks.escalation[ChangeHost] = _escalation_of_change
    builder.checks.escalation[SetAlias] = _escalation_of_alias
    builder.checks.commands[ChangeHost] = _planned_commands
    builder.mount(hosts, devices.handlers)
    builder.mount(combined_inbox.CombinedInbox(hosts, dispatcher), combined_inbox.handlers)
    builder.mount(listener, access.handlers)
    builder.services["remote access"] = lambda: listener.settings.enabled
    builder.run(_running(hosts, listener))


async def _scope_create_key(call: Call[Any], caller: Caller) -> None:
    """Make a create key unique to the machine and the task that sent it."""
    keyed = call.task if isinstance(call, Delegate) else call
    if caller.device and isinstance(keyed, CreateTask | FindCreatedTask) and keyed.create_key:
        keyed.create_key = keyed_id("key", caller.device, keyed.create_key)


def _escalation_of_change(change: ChangeHost, caller: Caller) -> Escalation:
    return Escalation(f"call {change.call} on {change.host}, with your rights there")


def _escalation_of_alias(alias: SetAlias, caller: Caller) -> Escalation:
    return Escalation(f"save {alias.host} as a device, which every task may then read")


def _planned_commands(change: ChangeHost, caller: Caller) -> list[PlannedCommand]:
    """The other machine treats the call as the owner's, so its commands must be checked here.

    Only the command of a task and that of a hook can be read from the call.
    """
    return [PlannedCommand("", str(change.fields[name])) for name in ("command", "run") if change.fields.get(name)]


@asynccontextmanager
async def _running(hosts: Hosts, listener: access.RemoteAccess) -> AsyncIterator[None]:
    try:
        async with listener.running():
            yield
    finally:
        await hosts.close()
