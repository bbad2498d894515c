"""`--host`: a command is parsed on this machine, and each of its operations is sent to another."""

import json
import posixpath
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NoReturn

from typer.core import TyperGroup

from cockpit_cli.commands.invocation import Invocation, Json
from cockpit_cli.commands.output import failure, json_line
from cockpit_cli.commands.parsing import options_by_flag
from cockpit_cli.commands.run import run_command
from cockpit_cli.commands.typer_private import Command
from cockpit_cli.thin_client import HOST_OPTIONS
from cockpit_server.protocol.answers import read_result, reading_item
from cockpit_server.protocol.devices import host_not_supported
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result, Subscription, refusing_invalid, result_adapter
from cockpit_server.protocol.operations.devices import FollowHost, GetIdentity, relayed
from cockpit_server.protocol.operations.panes import FindMultiplexer

_SUPPORTED_FAMILIES = ("task", "autorun", "accounts", "fleet", "hooks")
_SUPPORTED_VERBS = ("ask list", "ask get", "ask answer", "ask close")
_UNSUPPORTED_VERBS = ("task current", "task pane", "task takeover", "accounts login")


async def run_anywhere(root: Command, invocation: Invocation) -> Json:
    """As `run_command`, on the machine that the command line names."""
    if not any(word.startswith((*HOST_OPTIONS, "--help")) for word in invocation.argv):
        return await run_command(root, invocation)
    try:
        line = _split(root, invocation.argv)
        if invocation.is_local and _is_supported(line.path):
            line.command.epilog = "Add --host ALIAS to run it on another machine. See `cockpit help devices`."
        if "host" not in line.where:
            return await run_command(root, invocation)
        is_known = line.path or all(word.startswith("-") for word in line.argv)  # else the parser names the mistake
        if is_known and not _is_supported(line.path):
            raise host_not_supported(f"`{' '.join(['cockpit', *line.path[:2]])}`")
        remote = RemoteInvocation(invocation, line.argv, line.where)
    except CockpitError as error:
        return failure(invocation, error)
    with suppress(_HomeNeeded):
        return remote.with_device(await run_command(root, remote))
    try:
        remote.home_directory = (await remote.call(GetIdentity())).home_directory
    except CockpitError as error:
        return remote.with_device(failure(invocation, error))
    return remote.with_device(await run_command(root, remote))


class _HomeNeeded(Exception):  # noqa: N818 - a signal, not an error
    """A relative path needs the host's home folder. The command is abandoned before any effect, and run again."""


class RemoteInvocation(Invocation):
    """Standard input and files of text are the caller's; paths and the environment are the host's."""

    def __init__(self, caller: Invocation, argv: list[str], where: Json) -> None:
        began = {"requestId": caller.request_id, "startedAt": caller.started_at, "attempt": caller.attempt}
        super().__init__({"argv": argv, "resume": caller.resume, "columns": caller.columns, **began}, in_task=False)
        with refusing_invalid(Code.INVALID_OPTION):
            self.host = relayed(GetIdentity(), caller.request_id, **where).host
        self.is_local, self.is_late = caller.is_local, caller.is_late
        self.home_directory: str | None = None
        self._caller = caller
        self._where = where

    def host_options(self) -> Json:
        return {**self._where, "environment": self._caller.environment()}

    async def call(self, operation: Operation[Result]) -> Result:
        if isinstance(operation, FindMultiplexer):
            raise host_not_supported("--pane")
        answer = await self._caller.call(relayed(operation, self.request_id, **self.host_options()))
        return read_result(operation, answer.root)

    async def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]:
        async with aclosing(self._caller.follow(FollowHost.of(subscription, **self.host_options()))) as items:
            async for item in items:
                with reading_item():
                    yield result_adapter(type(subscription)).validate_python(item.root)

    async def send(self, line: Json) -> None:
        if "interrupt" in line:
            where = [f"--{name}={value}" for name, value in self._where.items()]
            line = {**line, "interrupt": [[*argv, *where] for argv in line["interrupt"]]}
        await self._caller.send(
            {**line, "fallback": self.with_device(line["fallback"])} if "fallback" in line else line
        )

    def with_device(self, last: Json) -> Json:
        """Add the name of the device to the last line of an answer."""
        if "out" not in last:
            return last
        if self.columns is not None:
            return {**last, "out": f"On {self.host}:\n{last['out']}"}
        reply = json.loads(last["out"])
        if create_key := reply.get("details", {}).get("createKey"):
            reply["createKey"] = create_key
        return {**last, "out": json_line({**reply, "device": {"name": self.host}})}

    def path(self, given: str) -> str:
        """As with scp, a relative path begins at the home folder there."""
        if not given or given.startswith("/"):
            return super().path(given)
        if self.home_directory is None:
            raise _HomeNeeded
        return posixpath.join(self.home_directory, "." if given == "~" else given.removeprefix("~/"))

    def environment(self) -> None:
        return None

    def read_stdin(self) -> str:
        return self._caller.read_stdin()

    def read_file(self, path: str) -> str:
        return self._caller.read_file(path)

    def ask(self, question: str) -> bool | None:
        return self._caller.ask(question)

    def ask_secret(self, question: str) -> str | None:
        self.request_id += "+"
        return self._caller.ask_secret(question)

    def _input(self, need: Json) -> NoReturn:
        raise host_not_supported("Passing on a variable of this shell")


@dataclass
class _SplitLine:
    command: Command
    argv: list[str] = field(default_factory=list)  # without the host options
    path: list[str] = field(default_factory=list)  # the family and the verb
    where: dict[str, Any] = field(default_factory=dict)


def _split(root: Command, argv: list[str]) -> _SplitLine:
    """Take out the host options. This follows the command tree, so that no option's value is mistaken for one."""
    line, words, is_named = _SplitLine(root), iter(argv), False
    for word in words:
        command, (name, equals, value) = line.command, word.partition("=")
        own = options_by_flag(command)
        if name in HOST_OPTIONS and name not in own:
            if not equals and (value := next(words, "-")).startswith("-"):
                raise CockpitError(Code.OPTION_REQUIRED, f"{name} needs a value.")
            if name[2:] in line.where:
                raise CockpitError(Code.OPTION_REPEATED, f"{name} was given twice.")
            line.where[name[2:]] = value
            continue
        line.argv.append(word)
        if word == "--":
            line.argv += words
        elif name in own:
            line.argv += [] if equals or own[name].is_flag else islice(words, 1)
        elif isinstance(command, TyperGroup) and not is_named:
            is_named = word not in command.commands  # the default verb's options begin, or a mistake
            line.command = command.commands.get(word, command)
            line.path += [] if is_named else [word]
    return line


def _is_supported(path: list[str]) -> bool:
    name = " ".join(path[:2])
    return name not in _UNSUPPORTED_VERBS and (
        name in _SUPPORTED_VERBS or name.partition(" ")[0] in _SUPPORTED_FAMILIES
    )
