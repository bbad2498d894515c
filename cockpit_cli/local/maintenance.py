"""`restart`, `backup` and `restore`."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from cockpit_cli import serve
from cockpit_cli.commands.invocation import Json
from cockpit_cli.commands.parsing import Family
from cockpit_cli.local.stopping import Stopped, stop_everything, stop_for_restart
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home, task_identity
from cockpit_server.protocol.operations.server import AwaitIdle, GetServerInfo
from cockpit_server.protocol.outage import has_server

app = Family()
Result = TypeVar("Result")
_RETRY_SECONDS = 0.5


@app.verb("restart")
async def restart(
    when_idle: Annotated[
        bool, Option("--when-idle", help="First wait until no turn and no terminal's program runs.")
    ] = False,
) -> Json:
    """Replace the server with one of the installed version. Agents and terminals go on, and a merge finishes first."""
    async with Client(_owners_home()) as client:
        cut_short = await _once_allowed(client, when_idle, partial(stop_for_restart, client))
        await serve.DetachedStarter(client).start()
        started = await client.call(GetServerInfo())
    return {"pid": started.pid, "version": started.version, "tasksCutShort": cut_short}


@app.verb("backup")
def backup(file: Annotated[str, Argument(metavar="FILE", help="The .tar.gz to make.")]) -> Json:
    """Save tasks, conversations and settings, without logins, tokens or ignored files. Agents can go on meanwhile."""
    from cockpit_server.features import backups

    target = Path(file).absolute()
    ignored = backups.make(_owners_home(), target)
    return {"path": str(target), "bytes": target.stat().st_size, "ignored": ignored}


@app.verb("restore")
async def restore(
    file: Annotated[str, Argument(metavar="FILE", help="Made by `cockpit backup`.")],
    confirm: Annotated[bool, Option("--confirm", help="Required where there is a store already.")] = False,
    when_idle: Annotated[
        bool,
        Option("--when-idle", help="First wait until no turn, terminal's program, merge or background command runs."),
    ] = False,
) -> Json:
    """Go back to a backup. Worktrees and saved work stay, and what is replaced is kept in a folder."""
    from filelock import FileLock, Timeout

    from cockpit_server.features import backups

    home = _owners_home()
    if home.database.exists() and not confirm:
        raise CockpitError(Code.CONFIRMATION_REQUIRED, f"This replaces what {home.path} holds now. Add --confirm.")
    async with Client(home) as client:
        with backups.unpacked(home, Path(file)) as folder:
            stopped = await _stop(client, when_idle)
            try:
                with FileLock(home.lock, timeout=0.2):
                    restored = await asyncio.to_thread(backups.swap_in, home, folder, datetime.now(UTC))
                    without_task = backups.worktrees_without_task(home)
            except Timeout:
                raise CockpitError(Code.SERVER_ALREADY_RUNNING, "A server holds this home. Stop it first.") from None
            except CockpitError:
                if stopped:  # the home is as it was
                    await serve.DetachedStarter(client).start()
                raise
        if stopped:
            await serve.DetachedStarter(client).start()
    return {
        "previous": str(restored.previous),
        "notRestored": restored.not_restored,
        "restarted": bool(stopped),
        "tasksCutShort": stopped.tasks_cut_short if stopped else 0,
        "worktreesWithoutTask": without_task,
    }


def _owners_home() -> Home:
    if task_identity():
        raise CockpitError(Code.FORBIDDEN, "Only the owner may do this, not a task.")
    return Home.from_environment()


async def _stop(client: Client, when_idle: bool) -> Stopped | None:
    try:
        return await _once_allowed(client, when_idle, partial(stop_everything, client, only_if_idle=when_idle))
    except CockpitError as error:
        if error.code == Code.TASK_SERVER_UNREACHABLE and not has_server(client.home.path):
            return None
        raise


async def _once_allowed(client: Client, when_idle: bool, end_server: Callable[[], Awaitable[Result]]) -> Result:
    """The waiting is done here, so that giving it up leaves the server as it is."""
    while True:
        try:
            if when_idle and has_server(client.home.path):
                await client.call(AwaitIdle())
            return await end_server()
        except CockpitError as error:
            if error.code != Code.TASK_TURN_IN_FLIGHT:
                raise
        await asyncio.sleep(_RETRY_SECONDS)  # nothing announces the end of a background command
