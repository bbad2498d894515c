"""Crews and their chat connections, for a person at a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import headline, long_time, table, table_or
from cockpit_server.protocol.chats import Listed, Step
from cockpit_server.protocol.crews import CrewDetail, CrewStatus, ListedCrew, Part
from cockpit_server.protocol.operations.chats import Channels, ConnectionDetail, Groups, PendingPeople
from cockpit_server.protocol.operations.crews import CrewList, Instructions, Queued
from cockpit_server.protocol.text import one_line, plain

_STATES = {"running": ("● running", "green"), "error": ("✗ error", "red"), "stopped": ("■ stopped", "dim")}


def _crews(listed: CrewList) -> RenderableType:
    rows = [
        (crew.id, Text(*_STATES[crew.state]), crew.agent.type, crew.agent.approval_mode, crew.name)
        for crew in listed.crews
        if isinstance(crew, ListedCrew)
    ]
    return table_or("None.", ("Crew", "State", "Agent", "Mode", "Name"), rows)


def _detail(detail: CrewDetail) -> RenderableType:
    crew, agent = detail.crew, detail.crew.agent
    runs_on = " · ".join(filter(None, [agent.type, agent.approval_mode, agent.model, agent.effort]))
    return _overview(detail.status, [("Agent", runs_on), ("Members", crew.member_trust), ("Home", crew.home)])


def _status(status: CrewStatus) -> RenderableType:
    return _overview(status, [])


def _overview(status: CrewStatus, settings: list[tuple[str, str]]) -> RenderableType:
    retry, due, queue = status.delivery_retry, status.heartbeat.next_run_at, status.queue
    facts = [
        *settings,
        ("Restart", status.restart_error or "under way" * status.restarting),
        ("Retry", f"at {retry.retry_at.astimezone():%H:%M:%S}: {retry.error}" if retry else ""),
        ("Queue", f"{queue.queued} queued" + f", {queue.unconfirmed} unconfirmed" * bool(queue.unconfirmed)),
        ("Next check", f"{due.astimezone():%a %H:%M}" if due else "off"),
        *(("Chat", _joined_fields(part, "platform", "state", "account", "error")) for part in status.connections),
        *(("Child", f"{child.id}  {child.name}") for child in status.child_tasks),
        *(("Ask", f"{ask.id}  {one_line(ask.summary, 80)}") for ask in status.asks),
        *(("Autorun", _joined_fields(part, "name", "nextRunAt")) for part in status.autoruns),
    ]
    title = headline(status.id, _STATES[status.state], status.name)
    return Group(title, table((), [(Text(label, "dim"), fact) for label, fact in facts if fact]))


def _joined_fields(part: Part, *names: str) -> str:
    return " · ".join(str(part[name]) for name in names if part.get(name))


def _instructions(instructions: Instructions) -> RenderableType:
    return Text(plain(instructions.content).rstrip("\n"))


def _queued(queued: Queued) -> RenderableType:
    return Text(f"Queued as {queued.message.id}.")


_TOKEN_HINT = "Pipe the bot's token into `cockpit crew connect CREW --token-stdin`."
_NEXT_STEP: dict[int, str] = {
    Step.GUIDE: "Create an application in Discord's Developer Portal, with the Message Content Intent on. "
    + _TOKEN_HINT,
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
    rows = [(one.id, one.name, long_time(one.requested_at)) for one in listed.pending]
    return table_or("Nobody is waiting.", ("Id", "Name", "Wrote"), rows)


def _channels(listed: Channels) -> RenderableType:
    return _in_servers("Channel", listed.channels)


def _groups(listed: Groups) -> RenderableType:
    return _in_servers("Role", listed.groups)


def _in_servers(kind: str, things: Sequence[Listed]) -> RenderableType:
    return table(("Id", kind, "Server"), [(one.id, one.name, one.workspace) for one in things])


ALL = (_crews, _detail, _status, _instructions, _queued, _connection, _pending, _channels, _groups)
