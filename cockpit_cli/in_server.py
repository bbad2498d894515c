"""Runs forwarded command lines inside the server, and tells the approval gate which command a line names."""

import json
import logging
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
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
from cockpit_server.protocol.errors import CockpitError, Code, outcome_unknown
from cockpit_server.protocol.operation import Change, Operation, Result, Subscription
from cockpit_server.transports.command_line import CommandLine, SendLine

log = logging.getLogger("cockpit_server.cli")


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
    return CommandLine(program=PROGRAM, run=partial(_run, command), verb_of=partial(_judged_verb, command))


async def _run(command: Command, envelope: bytes, dispatcher: Dispatcher, caller: Caller, send: SendLine) -> None:
    await send({})  # tells the launcher that the request has arrived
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
    await send(last)


_HELP = ("help",)


def _judged_verb(root: Command, argv: Sequence[str | None]) -> tuple[str, ...] | None:
    """Such as `("task", "create")`, if the server would judge the command or it only prints help.

    The approval gate asks this before the line has run.
    A word that is None could be anything, so none may stand before the verb.
    """
    words = list(argv[2:] if list(argv[:2]) == CHANNEL else argv)
    is_about_usage = words[-1:] == ["--help"] and all(map(_is_name, words[:-1]))
    is_help = is_about_usage or words[:1] == ["help"] or words == ["--version"]
    return _forwarded_verb(root, words) or (_HELP if is_help else None)


def _forwarded_verb(command: Command, argv: list[str | None]) -> tuple[str, ...] | None:
    path: tuple[str, ...] = ()
    words = iter(argv)
    while isinstance(command, TyperGroup):
        word = next(words, "")
        if word is None or " ".join((*path, word)) in LOCAL_COMMANDS:
            return None
        if word in HOST_OPTIONS:
            if (next(words, None) or "-").startswith("-"):
                return None
        elif word in command.commands:
            command, path = command.commands[word], (*path, word)
        elif word != "--json" and word.partition("=")[0] not in HOST_OPTIONS:
            # A verb that is misspelt or missing gets the server's usage error.
            return path if path and (isinstance(command, GroupWithDefault) or not word or _is_name(word)) else None
    return path


def _is_name(word: str | None) -> bool:
    return bool(word and re.fullmatch(r"[a-z][a-z-]*", word))
