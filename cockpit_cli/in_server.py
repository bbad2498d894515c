"""Runs forwarded command lines inside the server, and tells the approval gate which commands there are."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

import typer
from typer.core import TyperGroup

from cockpit_cli.commands import root
from cockpit_cli.commands.invocation import Invocation, Json, MustRunLocally
from cockpit_cli.commands.output import failure, json_line
from cockpit_cli.commands.parsing import GroupWithDefault
from cockpit_cli.commands.typer_private import Command
from cockpit_cli.remote_host import run_anywhere
from cockpit_cli.thin_client import CHANNEL, HOST_OPTIONS, LOCAL_COMMANDS, PROGRAM
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.protocol.errors import CockpitError, Code, outcome_unknown
from cockpit_server.protocol.operation import Change, Operation, Result, Subscription
from cockpit_server.transports.command_line import CommandLine, SendLine

log = logging.getLogger("cockpit_server.cli")
_HEARTBEAT_SECONDS = 2


class _InputNeeded(Exception):  # noqa: N818 - a signal, not an error
    pass


class _ForwardedInvocation(Invocation):
    def __init__(self, envelope: Json, dispatcher: Dispatcher, caller: Caller, send: SendLine) -> None:
        super().__init__(envelope, in_task=caller.task_id is not None)
        self._inputs: Json = envelope.get("inputs", {})
        self._dispatcher = dispatcher
        self._caller = replace(caller, argv=tuple(self.argv), directory=self._directory)
        self._send = send
        self._has_fallback = False

    async def call(self, operation: Operation[Result]) -> Result:
        if isinstance(operation, Change) and not self._has_fallback:
            await self.send({"fallback": failure(self, outcome_unknown())})
        first_sent_at = self.started_at if self.attempt > 1 else None
        return await self._dispatcher.call(operation, self._caller, self.request_id, first_sent_at)

    async def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]:
        async with aclosing(await self._dispatcher.follow(subscription, self._caller)) as items:
            async for item in items:
                yield item

    async def send(self, line: Json) -> None:
        self._has_fallback |= "fallback" in line
        await self._send(line)

    async def ask_for(self, need: Json) -> Json:
        """The line that asks the launcher for an input. The rules are checked for a file here, so only once."""
        try:
            if need["kind"] == "file" and need["path"] and self.in_task:
                await self._dispatcher.check_input(self.path(need["path"]), self._caller)
        except CockpitError as error:
            return failure(self, error)
        return {"need": need}

    def _input(self, need: Json) -> Json:
        if need["name"] not in self._inputs:
            raise _InputNeeded(need)
        supplied: Json = self._inputs[need["name"]]
        return supplied


def command_line() -> CommandLine:
    command = typer.main.get_command(root.app)
    return CommandLine(program=PROGRAM, run=partial(_run, command), commands=_table(command))


async def _run(command: Command, envelope: bytes, dispatcher: Dispatcher, caller: Caller, send: SendLine) -> None:
    await send({"pid": os.getpid()})  # tells the launcher that the request has arrived
    heartbeat = asyncio.create_task(_beat(send))
    try:
        invocation = _ForwardedInvocation(json.loads(envelope), dispatcher, caller, send)
        try:
            last = await run_anywhere(command, invocation)
        except _InputNeeded as needed:
            last = await invocation.ask_for(needed.args[0])
    except MustRunLocally:
        last = {"local": True}
    except ConnectionError:
        raise
    except Exception as error:
        # Without an answer the launcher would take this for a cut connection, and try again.
        log.exception("Could not run a forwarded command")
        refusal = CockpitError(Code.INVALID_REQUEST, f"The server could not run this command: {error!r}.")
        last = {"out": json_line(refusal.to_json()), "exit": refusal.exit_status}
    finally:
        heartbeat.cancel()
    await send(last)


async def _beat(send: SendLine) -> None:
    with suppress(ConnectionError):
        while await asyncio.sleep(_HEARTBEAT_SECONDS, True):
            await send({"pid": os.getpid()})


def _table(root: Command) -> CommandTable:
    commands = dict(_descendants(root, ""))
    return CommandTable(
        commands=frozenset(commands),
        groups=frozenset(name for name, command in commands.items() if isinstance(command, TyperGroup)),
        groups_with_default=frozenset(name for name, it in commands.items() if isinstance(it, GroupWithDefault)),
        local=frozenset(LOCAL_COMMANDS),
        prefix=tuple(CHANNEL),
        host_options=HOST_OPTIONS,
    )


def _descendants(command: Command, name: str) -> Iterator[tuple[str, Command]]:
    yield name, command
    for word, inner in command.commands.items() if isinstance(command, TyperGroup) else ():
        yield from _descendants(inner, f"{name} {word}".strip())
