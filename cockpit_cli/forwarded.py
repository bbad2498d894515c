"""Runs the launcher's command lines inside the server."""

import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import typer
from typer._click import Command

from cockpit_cli.commands import root
from cockpit_cli.commands.output import failure, json_line
from cockpit_cli.commands.session import Json, MustRunLocally, Session
from cockpit_cli.launcher import PROGRAM
from cockpit_cli.on_host import run_anywhere
from cockpit_cli.verbs import judged_verb
from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.protocol.errors import CockpitError, Code, outcome_unknown
from cockpit_server.protocol.operation import Change, Operation, Result, Subscription
from cockpit_server.transports.command_line import CommandLine, SendLine

log = logging.getLogger("cockpit_server.cli")


class _InputNeeded(Exception):  # noqa: N818 - a signal, not an error
    pass


class _ForwardedSession(Session):
    def __init__(self, envelope: Json, dispatcher: Dispatcher, caller: Caller, send: SendLine) -> None:
        super().__init__(envelope, in_task=caller.task_id is not None)
        self._inputs: Json = envelope.get("inputs", {})
        self._dispatcher = dispatcher
        self._caller = replace(caller, argv=tuple(self.argv), directory=self._directory)
        self._send = send
        self._has_fallback = False

    async def call(self, operation: Operation[Result]) -> Result:
        if isinstance(operation, Change):
            if self.attempt > 1:
                self._dispatcher.check_retry(operation, self.started_at)
            if not self._has_fallback:
                await self.send({"fallback": failure(self, outcome_unknown())})
        return await self._dispatcher.call(operation, self._caller, self.request_id)

    async def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]:
        async with aclosing(await self._dispatcher.follow(subscription, self._caller)) as items:
            async for item in items:
                yield item

    async def send(self, line: Json) -> None:
        self._has_fallback |= "fallback" in line
        await self._send(line)

    async def ask_for(self, need: Json) -> Json:
        """The line that has the launcher supply an input. A file is judged here, and so only once."""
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
    return CommandLine(program=PROGRAM, run=partial(_run, command), verb_of=partial(judged_verb, command))


async def _run(command: Command, envelope: bytes, dispatcher: Dispatcher, caller: Caller, send: SendLine) -> None:
    await send({})  # tells the launcher that the request has arrived
    try:
        session = _ForwardedSession(json.loads(envelope), dispatcher, caller, send)
        try:
            last = await run_anywhere(command, session)
        except _InputNeeded as needed:
            last = await session.ask_for(needed.args[0])
    except MustRunLocally:
        last = {"local": True}
    except ConnectionError:
        raise
    except Exception as error:
        # Without an answer the launcher would take this for a cut connection, and try again.
        log.exception("Could not run a forwarded command")
        refusal = CockpitError(Code.INVALID_REQUEST, f"The server could not run this command: {error!r}.")
        last = {"out": json_line(refusal.to_json()), "exit": refusal.exit_status}
    await send(last)
