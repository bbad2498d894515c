"""Run a command line, and say how it went."""

import inspect

import typer
from typer._click import Command

from cockpit_cli.commands.invocation import CURRENT, Json, Session, is_unicode
from cockpit_cli.commands.output import failure, success
from cockpit_cli.commands.parsing import usage_errors_as_codes
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, refusing_invalid


async def run_command(root: Command, session: Session) -> Json:
    """The last line of the answer."""
    CURRENT.set(session)
    try:
        with refusing_invalid(Code.INVALID_OPTION):
            result = _parse(root, session)
            if inspect.isawaitable(result):
                result = await result
        if isinstance(result, Operation):
            result = await session.call(result)
    except typer.Exit as stop:
        return {"exit": stop.exit_code}
    except CockpitError as error:
        return failure(session, error)
    return success(session, result)


def _parse(root: Command, session: Session) -> object:
    if not all(map(is_unicode, session.argv)):
        raise CockpitError(Code.INVALID_ENCODING, "An argument is not UTF-8.")
    help_options = ["--help"] if session.is_local else []
    with (
        usage_errors_as_codes(),
        root.make_context("cockpit", list(session.argv), help_option_names=help_options) as context,
    ):
        return root.invoke(context)
