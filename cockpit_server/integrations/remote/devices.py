"""The operations on other machines."""

import asyncio
import platform
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.integrations.remote.hosts import Hosts, Pairing, SavedDevice, open_https
from cockpit_server.integrations.remote.link import LinkCutError, Request
from cockpit_server.protocol.answers import read_result
from cockpit_server.protocol.devices import PAIRING_PATH, Device, Identity, host_unreachable
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import devices
from cockpit_server.protocol.operations.devices import Untouched

handlers = Handlers[Hosts]()
_DEVICES = "devices"  # the key under which changes of the saved devices are announced


@handlers.operation
async def get_identity(hosts: Hosts, _: devices.GetIdentity, caller: Caller) -> Identity:
    return hosts.identity()


@handlers.operation
async def list_devices(hosts: Hosts, listing: devices.ListDevices, caller: Caller) -> devices.Devices:
    saved, diagnostics = _saved(hosts), devices.Diagnostics()

    async def probe(device: Device) -> None:
        query = devices.QueryHost.of(devices.GetIdentity(), host=device.alias, environment=listing.environment)
        try:
            identity = read_result(devices.GetIdentity(), await hosts.call(query, caller))
        except CockpitError as error:
            device.reachable = False
            diagnostics.unreachable.append(devices.Unreachable.of(device.alias, error))
        else:
            device.reachable, device.hostname = True, identity.hostname
            device.os, device.version = identity.os, identity.version

    if listing.probe:
        await asyncio.gather(*map(probe, saved))
    else:
        diagnostics.not_probed = [device.alias for device in saved]
    return devices.Devices(devices=saved, diagnostics=diagnostics)


@handlers.subscription
async def watch_devices(hosts: Hosts, _: devices.WatchDevices, caller: Caller) -> AsyncGenerator[list[Device], None]:
    async def lists() -> AsyncGenerator[list[Device], None]:
        async for _ in hosts.changes.each(_DEVICES):
            yield _saved(hosts)

    hosts.saved.read()  # refuses a damaged file before the stream begins
    return lists()


@handlers.operation
async def set_alias(hosts: Hosts, alias: devices.SetAlias, caller: Caller) -> Device:
    entry = SavedDevice(host=alias.host)
    await _replace(hosts, alias.alias, entry)
    return entry.view(alias.alias)


@handlers.operation
async def remove_alias(hosts: Hosts, remove: devices.RemoveAlias, caller: Caller) -> Device:
    alias = remove.alias.lower()
    if (entry := hosts.saved.read().devices.get(alias)) is None:
        raise CockpitError(Code.DEVICE_NOT_FOUND, f"There is no device {remove.alias!r}. See `cockpit devices`.")
    await _replace(hosts, alias, None)
    return entry.view(alias)


@handlers.operation
async def pair_device(hosts: Hosts, pair: devices.PairDevice, caller: Caller) -> Device:
    hosts.saved.read()  # a damaged file must fail before the pairing code is used up
    pairing = Pairing(port=pair.port, fingerprint=pair.fingerprint, token="")
    entry = SavedDevice(host=pair.host, pairing=pairing)
    link = open_https(pair.host, entry)
    try:
        pairing.token = (await link.call(Request(PAIRING_PATH, {"code": pair.code, "name": platform.node()})))["token"]
    except LinkCutError:
        raise host_unreachable(pair.host, "it gave no answer. Pair again, with a new code") from None
    finally:
        await link.close()
    await _replace(hosts, pair.alias, entry)
    return entry.view(pair.alias)


@handlers.operation
async def query_host(hosts: Hosts, query: devices.QueryHost, caller: Caller) -> Untouched:
    return Untouched(await hosts.call(query, caller))


@handlers.operation
async def change_host(hosts: Hosts, change: devices.ChangeHost, caller: Caller) -> Untouched:
    return Untouched(await hosts.call(change, caller))


@handlers.subscription
async def follow_host(hosts: Hosts, follow: devices.FollowHost, caller: Caller) -> AsyncGenerator[Untouched, None]:
    async def wrapped(items: AsyncGenerator[Any, None]) -> AsyncGenerator[Untouched, None]:
        async with aclosing(items):
            async for item in items:
                yield Untouched(item)

    return wrapped(await hosts.follow(follow, caller))


def _saved(hosts: Hosts) -> list[Device]:
    return [entry.view(alias) for alias, entry in hosts.saved.read().devices.items()]


async def _replace(hosts: Hosts, alias: str, entry: SavedDevice | None) -> None:
    contents = hosts.saved.read()
    former = contents.devices.pop(alias, None)
    if entry:
        contents.devices[alias] = entry
    hosts.saved.write(contents)
    hosts.outages.pop(alias, None)
    hosts.changes.announce(_DEVICES)
    if former and former not in contents.devices.values():
        await hosts.forget(former)
