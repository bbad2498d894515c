"""The commands that take over the caller's terminal. Each loads Rich or Textual only when it runs."""

import os
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from cockpit_cli.app import run_app
from cockpit_cli.commands import options
from cockpit_cli.commands.families.accounts import AccountName
from cockpit_cli.commands.invocation import Json, has_terminal, invocation
from cockpit_cli.commands.options import AgentType, TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_cli.local.invocation import client_for_command
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.accounts import GetSignIn
from cockpit_server.protocol.operations.devices import GetWholeInbox
from cockpit_server.protocol.operations.moving import TakeBack, TakeOver
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.server import GetSnapshot
from cockpit_server.protocol.tasks import Task

task = Family()


@task.local_verb("watch")
async def watch(
    task_id: options.TaskId,
    until_rest: Annotated[bool, Option("--until-rest", help="End once the task is at rest.")] = False,
) -> NoReturn:
    """Follow a task as text, in a pipe too, until it is completed. With --json, as JSON lines."""
    from cockpit_cli.follow.updates import read_task
    from cockpit_cli.follow.watch import Watch

    async with client_for_command() as client:
        task = await read_task(client, task_id)
        await Watch(client, task, until_rest=until_rest, as_json=invocation().wants_json).run()
    raise typer.Exit


@task.local_verb("attach")
async def attach_command(task_id: options.TaskId) -> Json:
    """Give a terminal task the keyboard. ctrl+] detaches, and the task goes on."""
    from cockpit_cli.follow.attach import attach

    async with client_for_command() as client:
        return {"taskId": task_id, "ended": await attach(client, task_id)}


accounts = Family()


@task.local_verb("takeover")
async def takeover(
    task_id: TaskId, back: Annotated[bool, Option("--back", help="End that interface from here.")] = False
) -> Task:
    """Go on in Claude Code's or Codex's own interface. Quitting it hands the conversation back; ctrl+] detaches."""
    from cockpit_cli.follow.attach import attach, require_terminal

    async with Client(Home.from_environment()) as client:
        if back:
            return await client.call(TakeBack(task_id=task_id))
        require_terminal()
        await client.call(TakeOver(task_id=task_id, environment=invocation().environment()))
        await attach(client, task_id)
        return Task.model_validate(dict(await client.call(GetTask(task_id=task_id, turns=0))))  # without its screen


@accounts.local_verb("login")
async def login(account: AccountName, agent_type: AgentType = None) -> NoReturn:
    """Sign an account in, with the agent's own command for that."""
    async with Client(Home.from_environment()) as client:
        command = await client.call(GetSignIn(agent_type=agent_type, account=account, environment=dict(os.environ)))
    os.execve(command.argv[0], command.argv, command.environment)


if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp

app = Family()


@app.verb("monitor")
async def monitor() -> NoReturn:
    """A live row for each task, for a pane a few lines high."""
    await _require_server_and_terminal("The monitor")
    from cockpit_tui.mini_apps.monitor import Monitor

    await _run(Monitor)


@app.verb("inbox")
async def inbox() -> GetWholeInbox:
    """Answer what needs you, one item at a time. In a pipe, list it as JSON."""
    if invocation().columns is not None:
        await _require_server_and_terminal("The inbox")
        from cockpit_tui.mini_apps.inbox import Inbox

        await _run(Inbox)
    return GetWholeInbox()


@app.verb("demo")
async def demo() -> NoReturn:
    """Take a one-minute tour, on a scripted model in a throw-away folder. It needs no account."""
    _require_terminal("The demo")
    from cockpit_cli.demo import run_demo

    raise typer.Exit(await run_demo())


async def open_app(in_process: bool) -> NoReturn:
    _require_terminal("The app")
    from cockpit_tui.app import CockpitApp

    await _run(CockpitApp, in_process)


def _require_terminal(what: str) -> None:
    if not has_terminal():
        raise CockpitError(Code.TERMINAL_REQUIRED, f"{what} needs a terminal. `cockpit help` lists the commands.")


async def _require_server_and_terminal(what: str) -> None:
    _require_terminal(what)
    async with Client(Home.from_environment()) as client:
        await client.call(GetSnapshot())


async def _run(kind: type["CockpitApp"], in_process: bool = False) -> NoReturn:
    raise typer.Exit(await run_app(kind, invocation().path("."), in_process))
