"""A command's view of its caller and of the server."""

import base64
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextvars import ContextVar
from typing import Any

from typer import Exit

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result, Subscription

Json = dict[str, Any]


class MustRunLocally(Exception):  # noqa: N818 - a signal, not an error
    """The command needs the caller's own process."""


class Invocation(ABC):
    """One run of a command line. A subclass says where its operations go and where its input comes from."""

    is_local = False

    def __init__(self, envelope: Json, in_task: bool) -> None:
        self.argv: list[str] = envelope["argv"]
        self.request_id: str = envelope["requestId"]
        self.started_at: float = envelope["startedAt"]
        self.attempt: int = envelope.get("attempt", 1)
        self.is_late: bool = envelope.get("isLate", self.attempt > 1)  # it has had to wait for a server
        self.resume: Any = envelope.get("resume")
        self.in_task = in_task
        self.wants_json = "--json" in self.argv
        # The width of a person's terminal, or None if the answer is JSON.
        self.columns: int | None = None if in_task or self.wants_json else envelope.get("columns")
        self._directory: str | None = envelope.get("directory")

    @abstractmethod
    async def call(self, operation: Operation[Result]) -> Result: ...

    @abstractmethod
    def follow(self, subscription: Subscription[Result]) -> AsyncGenerator[Result, None]: ...

    @abstractmethod
    async def send(self, line: Json) -> None:
        """Send one line of the answer, in the form that `thin_client` documents."""

    @abstractmethod
    def _input(self, need: Json) -> Json:
        """This may abandon the command and run it again with the input, so call it before any effect."""

    def path(self, given: str) -> str:
        if not given:
            raise CockpitError(Code.INVALID_OPTION, "A path cannot be empty.")
        if self._directory is None and not given.startswith("/"):
            raise CockpitError(Code.DIRECTORY_NOT_FOUND, "The current folder no longer exists.")
        return os.path.join(self._directory or "", given)  # noqa: PTH118 - pathlib would also normalise it

    def variables(self) -> dict[str, str]:
        return sendable(self._input({"name": "environment", "kind": "environment"})["variables"])

    def environment(self) -> dict[str, str] | None:
        """What a task should inherit from this caller. The server already holds a task's own."""
        return None if self.in_task else self.variables()

    def ask(self, question: str) -> bool | None:
        """Yes or no, from the person at the terminal. None if there is nobody to ask. Call it before any effect."""
        if self.columns is None:
            return None
        answer: bool | None = self._input({"name": f"ask:{question}", "kind": "ask", "question": question})["answer"]
        return answer

    def ask_secret(self, question: str) -> str | None:
        """For a command that was refused without it. Its later calls count as new ones, and not as repeats."""
        if self.columns is None:
            return None
        self.request_id += "+"
        answer: str | None = self._input({"name": "secret", "kind": "secret", "question": question})["answer"]
        return answer

    async def require_yes(self, question: str) -> None:
        """A script is not asked."""
        if self.ask(question) is False:
            await self.send({"out": "Nothing was changed.\n"})
            raise Exit(1)

    def read_stdin(self) -> str:
        if text := self._read("Standard input", {"name": "stdin", "kind": "stdin"}):
            return text
        raise CockpitError(Code.STDIN_NO_INPUT, "Standard input was asked for, but nothing was piped in.")

    def read_file(self, path: str) -> str:
        return self._read(path, {"name": f"file:{path}", "kind": "file", "path": path})

    def _read(self, source: str, need: Json) -> str:
        supplied = self._input({**need, "limit": limits.PROMPT_BYTES})
        if "error" in supplied:
            raise CockpitError(Code.FILE_UNREADABLE, f"Cannot read {source}: {supplied['error']}.")
        content = base64.b64decode(supplied["base64"])
        if len(content) > limits.PROMPT_BYTES:
            raise CockpitError(
                Code.INPUT_TOO_LARGE, f"{source} is over the limit of 1 MiB.", limitBytes=limits.PROMPT_BYTES
            )
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            message = f"{source} is not UTF-8 (see byte {error.start}). Save it as UTF-8."
            raise CockpitError(Code.INVALID_ENCODING, message) from None


def sendable(variables: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables that JSON cannot carry, since one of them would keep every task from starting."""
    return {name: value for name, value in variables.items() if name and is_unicode(name + value)}


def is_unicode(text: str) -> bool:
    """False for what Python made of bytes that were not UTF-8."""
    return text.encode(errors="replace").decode() == text


# Many commands run at once in the server, each in its own context.
CURRENT: ContextVar[Invocation] = ContextVar("invocation")


def invocation() -> Invocation:
    return CURRENT.get()


def has_terminal() -> bool:
    """Whether this process has a keyboard and a screen. It says nothing about the caller of a forwarded command."""
    return sys.stdin.isatty() and sys.stdout.isatty()
