"""Other machines, for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.operations.devices import Devices
from cockpit_server.protocol.text import plain

_DEVICE_STATES = {True: ("● up", "green"), False: ("✗ down", "red"), None: ("not tried", "dim")}


def devices(listed: Devices) -> RenderableType:
    if not listed.devices:
        return Text("None. Save one with `cockpit devices alias-set ALIAS HOST`.", "dim")
    rows = [
        (it.alias, Text(*_DEVICE_STATES[it.reachable]), it.host, it.transport, it.os or "", it.version or "")
        for it in listed.devices
    ]
    causes = [Text(plain(down.error), "dim") for down in listed.diagnostics.unreachable]
    return Group(table(("Device", "State", "Host", "Over", "System", "Cockpit"), rows), *causes)
