"""Browser identities and tabs, for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import table, table_or
from cockpit_server.protocol.browsers import Identity
from cockpit_server.protocol.operations.browsers import Assignment, Identities, OneIdentity, Tabs, UsedIdentity
from cockpit_server.protocol.text import plain


def _identities(listed: Identities) -> RenderableType:
    rows = [(identity.id, _name(identity)) for identity in listed.identities]
    return table_or("None.", ("Identity", "Name"), rows)


def _identity(one: OneIdentity) -> RenderableType:
    return Text.assemble((one.identity.id, "bold"), "  ", _name(one.identity))


def _used(used: UsedIdentity) -> RenderableType:
    rows = [(usage.id, usage.kind, usage.name) for usage in used.usages]
    return Group(_identity(used), table_or("Not in use.", ("Used by", "Kind", "Name"), rows))


def _assignment(assigned: Assignment) -> RenderableType:
    return table((), [(it.id, _name(it), "primary" * (it == assigned.identity)) for it in assigned.identities])


def _tabs(listed: Tabs) -> RenderableType:
    rows = [(tab.tab_id, tab.browser_identity_id, tab.title, tab.url) for tab in listed.tabs]
    return table_or("No tabs.", ("Tab", "Identity", "Title", "URL"), rows)


def _name(identity: Identity) -> Text:
    digits = (identity.color or "#")[1:]
    digits = "".join(digit * 2 for digit in digits) if len(digits) < len("rrggbb") else digits
    return Text.assemble(("● ", f"#{digits}" if digits else "dim"), plain(identity.name))


ALL = (_identities, _identity, _used, _assignment, _tabs)
