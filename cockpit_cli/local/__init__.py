"""Runs a command in the caller's own process.

`commands`     the whole Typer app, which adds serve, stop, mcp, doctor, help and completion to the forwarded commands
`terminal`     the commands that take over the caller's terminal
`maintenance`  restart, backup and restore
`stopping`     ends a server, alone or with its agents
`doctor`       checks each way to the server
`invocation`   what a command sees of its caller when it runs here
`topics`       the pages of `cockpit help`
"""

import asyncio
import os
from contextlib import aclosing

import typer

from cockpit_cli.commands.invocation import Json
from cockpit_cli.commands.output import failure
from cockpit_cli.commands.typer_private import Command, completion_init, shell_complete
from cockpit_cli.local.commands import app
from cockpit_cli.local.invocation import LocalInvocation
from cockpit_cli.remote_host import run_anywhere
from cockpit_cli.thin_client import COMPLETION_VARIABLE, show
from cockpit_server.protocol.errors import not_responding
from cockpit_server.protocol.home import Home


def run_locally(argv: list[str]) -> int:
    """Without a server, a command is still parsed: a usage error says more than "not running" does."""
    command = typer.main.get_command(app)
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        completion_init()
        return shell_complete(command, {}, "cockpit", COMPLETION_VARIABLE, instruction)
    last = asyncio.run(_run(command, argv))
    show(last)
    return int(last["exit"])


def report_silence(argv: list[str], details: Json) -> int:
    """End a forwarded command whose server does not answer."""
    address = Home.from_environment().read_address()
    error = not_responding(details.pop("pid", None) or (address.pid if address else None), **details)
    show(last := failure(LocalInvocation(argv), error))
    return int(last["exit"])


async def _run(command: Command, argv: list[str]) -> Json:
    async with aclosing(LocalInvocation(argv)) as invocation:
        return await run_anywhere(command, invocation)
