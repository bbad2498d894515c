"""Crews, for a person at a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.crews import CrewDetail, CrewStatus, ListedCrew, Part
from cockpit_server.protocol.operations.crews import CrewList, Instructions, Queued
from cockpit_server.protocol.text import one_line, plain

_STATES = {"running": ("● running", "green"), "error": ("✗ error", "red"), "stopped": ("■ stopped", "dim")}


def _crews(listed: CrewList) -> RenderableType:
    rows = [
        (crew.id, Text(*_STATES[crew.state]), crew.agent.type, crew.agent.approval_mode, crew.name)
        for crew in listed.crews
        if isinstance(crew, ListedCrew)
    ]
    return table(("Crew", "State", "Agent", "Mode", "Name"), rows) if rows else Text("None.", "dim")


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
    title = Text.assemble((status.id, "bold"), "  ", _STATES[status.state], "  ", plain(status.name))
    return Group(title, table((), [(Text(label, "dim"), fact) for label, fact in facts if fact]))


def _joined_fields(part: Part, *names: str) -> str:
    return " · ".join(str(part[name]) for name in names if part.get(name))


def _instructions(instructions: Instructions) -> RenderableType:
    return Text(plain(instructions.content).rstrip("\n"))


def _queued(queued: Queued) -> RenderableType:
    return Text(f"Queued as {queued.message.id}.")


ALL = (_crews, _detail, _status, _instructions, _queued)
