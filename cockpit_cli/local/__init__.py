"""Runs a command in the caller's own process.

`commands`  the server, help and completion, joined with all the other commands
`screens`   the app, the monitor and the inbox
`following`, `handing_over`   verbs of forwarded families that need the caller's terminal
`upkeep`    restart, backup and restore
`session`   what those commands see of their caller
`doctor`    checks each way to the server
`topics`    the pages of `cockpit help`
"""

import asyncio
import os
from contextlib import aclosing

import typer
from typer._click import Command
from typer._completion_classes import completion_init
from typer.completion import shell_complete

from cockpit_cli.commands.invocation import Json
from cockpit_cli.launcher import COMPLETION_VARIABLE, show
from cockpit_cli.local.commands import app
from cockpit_cli.local.invocation import LocalSession
from cockpit_cli.remote_host import run_anywhere


def run_locally(argv: list[str]) -> int:
    """Without a server, a command is still parsed: a usage error says more than "not running" does."""
    command = typer.main.get_command(app)
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        completion_init()
        return shell_complete(command, {}, "cockpit", COMPLETION_VARIABLE, instruction)
    last = asyncio.run(_run(command, argv))
    show(last)
    return int(last["exit"])


async def _run(command: Command, argv: list[str]) -> Json:
    async with aclosing(LocalSession(argv)) as session:
        return await run_anywhere(command, session)
