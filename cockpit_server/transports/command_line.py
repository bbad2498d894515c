"""A forwarded command line is parsed by the CLI's own commands, which whoever starts the server hands in."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.protocol import limits

# An envelope holds standard input or a file in base64, beside the arguments and the environment.
ENVELOPE_BYTES = 4 * limits.REQUEST_BYTES

SendLine = Callable[[dict[str, Any]], Awaitable[None]]


@dataclass(frozen=True)
class CommandLine:
    program: list[str]  # starts the launcher; tasks get it on their PATH as `cockpit`
    run: Callable[[bytes, Dispatcher, Caller, SendLine], Coroutine[Any, Any, None]]  # given an envelope
    commands: CommandTable
