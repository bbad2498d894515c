"""A Crew's chat connection, for a person at a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.chats import Listed, Step
from cockpit_server.protocol.operations.chats import Channels, ConnectionDetail, Groups, PendingPeople
from cockpit_server.protocol.text import plain

_TOKEN_HINT = "Pipe the bot's token into `cockpit crew connect CREW --token-stdin`."
_NEXT_STEP: dict[int, str] = {
    Step.GUIDE: f"Create an application in Discord's Developer Portal, with the Message Content Intent on. {_TOKEN_HINT}",
    Step.TOKEN: _TOKEN_HINT,
    Step.INVITE: "Add the bot to a server, at the address that `cockpit crew invite-url CREW` shows.",
    Step.OWNER: "Send the bot a DM. Then `cockpit crew setup owner CREW --yes YOUR_ID`.",
}


def _connection(detail: ConnectionDetail) -> RenderableType:
    setup = detail.status.setup
    remarks = [
        Text(plain(detail.status.error or ""), "red"),
        Text(plain(detail.warning or ""), "yellow"),
        Text("" if setup.finished else f"Step {setup.step} of {setup.total}. {_NEXT_STEP[setup.step]}"),
    ]
    return Group(
        table((), [(Text(name, "dim"), fact) for name, fact in _connection_facts(detail)]), *filter(None, remarks)
    )


def _connection_facts(detail: ConnectionDetail) -> Iterator[tuple[str, str]]:
    settings, status = detail.connection, detail.status
    if status.account:
        yield "bot", ", ".join([status.account, status.state, *status.workspaces])
    for pending in settings.pending:
        yield "pending", f"{pending.id}  {pending.name}"
    for person in settings.people:
        yield "owner" if person.id in settings.owner_ids else person.kind, f"{person.id}  {person.label}"
    if status.setup.finished:
        yield "DMs", settings.places.dm
        for channel in settings.places.channels:
            yield f"#{plain(channel.name)}", ", also ".join([channel.mode, *(one.label for one in channel.people)])
        yield "other channels", settings.places.other


def _pending(listed: PendingPeople) -> RenderableType:
    rows = [(one.id, one.name, f"{one.requested_at.astimezone():%Y-%m-%d %H:%M}") for one in listed.pending]
    return table(("Id", "Name", "Wrote"), rows) if rows else Text("Nobody is waiting.", "dim")


def _channels(listed: Channels) -> RenderableType:
    return _in_servers("Channel", listed.channels)


def _groups(listed: Groups) -> RenderableType:
    return _in_servers("Role", listed.groups)


def _in_servers(kind: str, things: Sequence[Listed]) -> RenderableType:
    return table(("Id", kind, "Server"), [(one.id, one.name, one.workspace) for one in things])


ALL = (_connection, _pending, _channels, _groups)
