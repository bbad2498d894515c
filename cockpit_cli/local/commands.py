"""The whole Typer app. It adds the commands in `thin_client.LOCAL_COMMANDS` to those that are forwarded."""

from collections.abc import Awaitable
from importlib.resources import files
from typing import Annotated, Literal, NoReturn

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from cockpit_cli import serve
from cockpit_cli.commands import root
from cockpit_cli.commands.families import accounts
from cockpit_cli.commands.invocation import Json, invocation
from cockpit_cli.commands.output import success
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.typer_private import Command, Context, get_completion_script
from cockpit_cli.local import maintenance, terminal
from cockpit_cli.local.doctor import diagnose
from cockpit_cli.local.stopping import stop_everything
from cockpit_cli.thin_client import COMPLETION_VARIABLE
from cockpit_server import __version__
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Address, Home, Lifetime
from cockpit_server.protocol.operations.server import GetServerInfo

app = Family("One keyboard for all of your coding agents. Without a command, opens the app.")
root.task.add_typer(terminal.task)
accounts.app.add_typer(terminal.accounts)
app.add_typer(root.app)
app.add_typer(maintenance.app)
app.add_typer(terminal.app)  # last, so that its `inbox` replaces the forwarded one
_TOPICS = files(__package__) / "topics"


@app.callback(invoke_without_command=True)
def cockpit(
    context: typer.Context,
    in_process: Annotated[bool, Option("--in-process", help="Run the server inside the app, to end with it.")] = False,
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> Awaitable[None] | Json | None:
    if context.invoked_subcommand and (in_process or version):
        raise CockpitError(Code.OPTION_CONFLICT, "--in-process and --version take no command.")
    if context.invoked_subcommand:
        return None
    return {"version": __version__} if version else terminal.open_app(in_process)


@app.verb("serve")
async def serve_command(
    detach: Annotated[bool, Option("--detach", help="Start it in the background, unless it runs already.")] = False,
) -> Json:
    """Run the server without the app."""
    home = Home.from_environment()
    if detach:
        async with Client(home) as client:
            started = await serve.DetachedStarter(client).start()
            info = await client.call(GetServerInfo())
        return {"pid": info.pid, "home": info.home, "alreadyRunning": not started}

    async def announce(address: Address) -> None:
        await invocation().send(
            success(invocation(), {"pid": address.pid, "home": str(home.path), "alreadyRunning": False})
        )

    await serve.serve(home, announce, Lifetime.FOREGROUND)
    raise typer.Exit


@app.verb("stop")
async def stop() -> Json:
    """Stop the server, and with it every task's processes."""
    async with Client(Home.from_environment()) as client:
        stopped = await stop_everything(client)
    return {"stopped": True, "pid": stopped.pid, "tasksCutShort": stopped.tasks_cut_short}


@app.verb("mcp")
async def mcp_command() -> NoReturn:
    """Serve tasks, Asks and Talk rooms to an MCP client, over standard input and output."""
    from cockpit_cli.mcp.server import serve_tools  # loads the MCP SDK

    await serve_tools()
    raise typer.Exit


@app.verb("doctor")
def doctor() -> Json:
    """Check each way to reach the server, and the settings and profiles."""
    return diagnose(Home.from_environment())


@app.verb("help")
def help_topic(
    context: typer.Context,
    topic: Annotated[str | None, Argument(metavar="[TOPIC]", help="A family, such as task.")] = None,
) -> NoReturn:
    """Explain Cockpit, or one family of commands."""
    top = context.find_root()
    assert isinstance(top.command, TyperGroup)
    page = _TOPICS / f"{topic or 'cockpit'}.md"
    command = top.command.commands.get(topic or "")
    if topic and command is None:
        topics = list(top.command.commands)
        raise CockpitError(Code.UNKNOWN_COMMAND, f"There is no topic {topic!r}. Try: {', '.join(topics)}.")
    reference = _reference(command, top) if command else [top.get_help()]
    print(*([page.read_text()] if page.is_file() else []), *reference, sep="\n\n", flush=True)
    raise typer.Exit


def _reference(command: Command, parent: Context) -> list[str]:
    context = typer.Context(command, parent, info_name=command.name)
    if isinstance(command, TyperGroup):
        return [text for child in command.commands.values() for text in _reference(child, context)]
    return [context.get_help()]


@app.verb("completion")
def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Argument(help="The shell.")]) -> NoReturn:
    """Print a shell completion script. Load it with `eval "$(cockpit completion bash)"`."""
    print(get_completion_script(prog_name="cockpit", complete_var=COMPLETION_VARIABLE, shell=shell), flush=True)
    raise typer.Exit
