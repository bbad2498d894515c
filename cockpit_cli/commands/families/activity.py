"""What has happened (`audit`, `digest`, `search`, `usage`) and what is happening (`events`, `inbox`, `status`)."""

from contextlib import aclosing
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import MustRunLocally, invocation
from cockpit_cli.commands.output import json_line
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.devices import GetWholeCounts, GetWholeInbox, WholeCounts
from cockpit_server.protocol.operations.rules import ReadAudit
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from cockpit_server.protocol.operations.tracking import GetDigest, GetUsage, HitKind, Search
from cockpit_server.protocol.requests import Resolution
from cockpit_server.protocol.rules import Decider

history = Family()
Since = Annotated[str | None, Option(metavar="WHEN", help="An age such as 30m, 2h or 7d, or an ISO date or time.")]
OfTask = Annotated[str | None, Option(metavar="ID", help="Only this task's.")]
Limit = Annotated[int, Option(metavar="N", help="At most this many.")]


@history.verb("audit")
def audit(
    task: OfTask = None,
    by: Annotated[Decider | None, Option(help="Only those made by this.")] = None,
    resolution: Annotated[Resolution | None, Option(help="Only those with this outcome.")] = None,
    rule: Annotated[str | None, Option(metavar="ID", help="Only this rule's.")] = None,
    since: Since = None,
    before: Annotated[int | None, Option(metavar="SEQ", help="Read on from this decision.")] = None,
    limit: Limit = 50,
) -> ReadAudit:
    """List the decisions on requests, newest first, with who or what made each."""
    return ReadAudit(
        task_id=task,
        decided_by=by,
        resolution=resolution,
        rule_id=rule,
        since=_since_time(since),
        before=before,
        limit=limit,
    )


@history.verb("digest")
def digest(since: Since = None) -> GetDigest:
    """Sum up what is waiting, and what failed or finished: unread, or since a time."""
    return GetDigest(since=_since_time(since))


@history.verb("search")
def search(
    words: Annotated[list[str], Argument(metavar="WORD...", help='All must occur. "Double quotes" make a phrase.')],
    kind: Annotated[HitKind | None, Option(help="Only in these.")] = None,
    task: OfTask = None,
    before: Annotated[int | None, Option(metavar="ID", help="Read on from this hit.")] = None,
    limit: Limit = 20,
) -> Search:
    """Search all conversations, Asks and rooms, newest first."""
    return Search(text=" ".join(words), kind=kind, task_id=task, before=before, limit=limit)


@history.verb("usage")
def usage(
    days: Annotated[int, Option(metavar="N", help="So many days, up to today.")] = 14,
    task: OfTask = None,
    agent_type: Annotated[str | None, Option(metavar="AGENT", help="Only this agent's.")] = None,
) -> GetUsage:
    """Show tokens and cost by day, task and agent."""
    return GetUsage(days=days, task_id=task, agent_type=agent_type)


def _since_time(given: str | None) -> datetime | None:
    if given is None:
        return None
    if moment := options.past_time(given, datetime.now(UTC)):
        return moment
    raise CockpitError(Code.INVALID_OPTION, "--since takes an age such as 2h, or an ISO date or time.")


app = Family()


@app.verb("events")
async def events(
    since: Annotated[int | None, Option(metavar="SEQ", help="Begin after this event. Default: now.")] = None,
    task: Annotated[str | None, Option(metavar="ID", help="Only this task's events.")] = None,
) -> None:
    """Follow the event stream as JSON lines."""
    cursor = since if invocation().resume is None else invocation().resume
    if cursor is None:
        cursor = (await invocation().call(GetServerInfo())).cursor
    await invocation().send({"resume": cursor})
    async with aclosing(invocation().follow(FollowEvents(since=cursor, task_id=task))) as stream:
        async for event in stream:
            await invocation().send({"out": json_line(event), "resume": event.seq})
    raise CockpitError(Code.EVENTS_EXPIRED, "This reader fell further behind than Cockpit keeps events.")


@app.verb("inbox")
def inbox() -> GetWholeInbox:
    """List what needs you."""
    if invocation().columns is not None:
        raise MustRunLocally  # the local `inbox` command opens it on the terminal
    return GetWholeInbox()


@app.verb("status")
async def status() -> WholeCounts:
    """One line for a status bar, in a pipe too. Without a server it prints nothing."""
    counts = await invocation().call(GetWholeCounts())
    if invocation().wants_json:
        return counts
    running = f"● {counts.running} running" if counts.running else ""
    needs = f"! {counts.needs} {'needs' if counts.needs == 1 else 'need'} you" if counts.needs else ""
    off = f"  ✗ {counts.autoruns_off} Autorun{'s' * (counts.autoruns_off > 1)} off" if counts.autoruns_off else ""
    offline = f"  ◌ {len(counts.unreachable)} offline" if counts.unreachable else ""
    await invocation().send({"out": ("  ".join(filter(None, (running, needs))) or "○ idle") + off + offline + "\n"})
    raise typer.Exit
