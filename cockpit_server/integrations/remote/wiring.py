from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.integrations.remote import access, devices, rights, roundup
from cockpit_server.integrations.remote.hosts import Hosts
from cockpit_server.protocol.operations.devices import ChangeHost, SetAlias
from cockpit_server.tasks.builder import Assembly, Stage
from cockpit_server.tasks.errands import Errand


async def wire_remote(assembly: Assembly) -> None:
    tasks, dispatcher, guard = assembly.tasks, assembly.dispatcher, assembly.guard
    hosts, door = Hosts(tasks.home), access.Access(tasks.home, tasks.store, dispatcher, tasks.now)
    await door.load()
    # Before all others, which must neither ask the owner in vain nor look up a key that is about to change.
    assembly.check(Stage.ARRIVED, partial(rights.check_outgoing, dispatcher, tasks))
    assembly.check(Stage.ARRIVED, rights.scope_create_key)
    dispatcher.open_to_devices = rights.is_open_to_devices
    guard.judges(ChangeHost, lambda change, _: (f"call {change.call} on {change.host}, with your rights there", ""))
    guard.judges(SetAlias, lambda alias, _: (f"save {alias.host} as a device, which every task may then read", ""))
    guard.runs(ChangeHost, _errands)
    assembly.mount(hosts, devices.handlers)
    assembly.mount(roundup.Roundup(hosts, dispatcher), roundup.handlers)
    assembly.mount(door, access.handlers)
    assembly.run(_running(hosts, door))


def _errands(change: ChangeHost, caller: Caller) -> list[Errand]:
    """The other machine takes the call for the owner's. Only a task's command and a hook's can be told from here."""
    return [Errand("", str(change.fields[name])) for name in ("command", "run") if change.fields.get(name)]


@asynccontextmanager
async def _running(hosts: Hosts, door: access.Access) -> AsyncIterator[None]:
    try:
        async with door.running():
            yield
    finally:
        await hosts.close()
