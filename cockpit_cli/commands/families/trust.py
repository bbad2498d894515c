"""`trust`: let agents load a repository's own configuration."""

import signal
import sys
from collections.abc import Awaitable
from typing import Annotated

import typer
from typer import Argument, Option

from cockpit_cli.commands.invocation import MustRunLocally, invocation
from cockpit_cli.commands.output import success
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.folder_trust import FolderReview, TrustState
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.folder_trust import ListTrust, ReviewFolder, RevokeTrust, TrustFolder

app = Family()


@app.verb("trust")
def trust(
    folder: Annotated[str | None, Argument(metavar="[FOLDER]", help="Default: here.")] = None,
    show: Annotated[bool, Option("--show", help="Only show what would run.")] = False,
    fingerprint: Annotated[
        str | None, Option(metavar="TEXT", help="Trust it only if it is still what --show gave this for.")
    ] = None,
    revoke: Annotated[bool, Option("--revoke", help="Withdraw the trust, and disregard that of each agent.")] = False,
    listing: Annotated[bool, Option("--list", help="List the folders that you have decided about.")] = False,
) -> ListTrust | ReviewFolder | RevokeTrust | TrustFolder | Awaitable[FolderReview]:
    """Show a repository's hooks, MCP servers and the like, and trust them. Only at a terminal does it ask first."""
    if show + revoke + listing + (fingerprint is not None) > 1:
        raise CockpitError(Code.OPTION_CONFLICT, "Give only one of --show, --fingerprint, --revoke and --list.")
    if listing:
        if folder is not None:
            raise CockpitError(Code.OPTION_CONFLICT, "--list takes no folder. Use --show for one.")
        return ListTrust()
    directory = invocation().path("." if folder is None else folder)
    if revoke:
        return RevokeTrust(directory=directory)
    if show:
        return ReviewFolder(directory=directory, environment=invocation().environment())
    grant = TrustFolder(directory=directory, environment=invocation().environment(), fingerprint=fingerprint)
    return grant if fingerprint is not None or invocation().columns is None else _after_asking(grant)


async def _after_asking(grant: TrustFolder) -> FolderReview:
    if not invocation().is_local:
        raise MustRunLocally
    async with Client(Home.from_environment()) as client:
        review = await client.call(ReviewFolder(directory=grant.directory, environment=grant.environment))
        grant.fingerprint = review.fingerprint
        if review.state in (TrustState.EMPTY, TrustState.TRUSTED) or not sys.stdin.isatty():
            return await client.call(grant)
        await invocation().send({"out": success(invocation(), review)["out"]})
        if is_agreed := _confirm("All this would run as you, without asking. Trust it?"):
            await client.call(grant)
    await invocation().send({"out": "Trusted.\n" if is_agreed else "Nothing was changed.\n"})
    raise typer.Exit(0 if is_agreed else 1)


def _confirm(question: str) -> bool:
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would not end the wait for a line
    try:
        return typer.confirm(question)
    except typer.Abort:
        return False
    finally:
        signal.signal(signal.SIGINT, previous)
