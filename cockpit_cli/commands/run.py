"""Runs a command line, and turns its result or error into the last line of the answer."""

import inspect

import typer

from cockpit_cli.commands.invocation import CURRENT, Invocation, Json, is_unicode
from cockpit_cli.commands.output import failure, success
from cockpit_cli.commands.parsing import usage_errors_as_codes
from cockpit_cli.commands.typer_private import Command
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, refusing_invalid


async def run_command(root: Command, invocation: Invocation) -> Json:
    """The last line of the answer."""
    CURRENT.set(invocation)
    try:
        with refusing_invalid(Code.INVALID_OPTION):
            result = _parse(root, invocation)
            if inspect.isawaitable(result):
                result = await result
        if isinstance(result, Operation):
            result = await invocation.call(result)
    except typer.Exit as stop:
        return {"exit": stop.exit_code}
    except CockpitError as error:
        return failure(invocation, error)
    return success(invocation, result)


def _parse(root: Command, invocation: Invocation) -> object:
    if not all(map(is_unicode, invocation.argv)):
        raise CockpitError(Code.INVALID_ENCODING, "An argument is not UTF-8.")
    help_options = ["--help"] if invocation.is_local else []
    with (
        usage_errors_as_codes(),
        root.make_context("cockpit", list(invocation.argv), help_option_names=help_options) as context,
    ):
        return root.invoke(context)
