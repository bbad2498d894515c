"""Defines what a tool is, and runs the model's tool calls.

A call is first prepared, which changes nothing. It runs only after the server has allowed it.
"""

import asyncio
import inspect
import secrets
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_ai import InlineDefsJsonSchemaTransformer
from pydantic_ai.messages import INVALID_JSON_KEY, ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.messages import Connection
from cockpit_server.host.agents.runtime import Emit
from cockpit_server.host.agents.wire.turns import Answered, Denied
from cockpit_server.protocol.agents import Equipment
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

OUTPUT_BYTES = 50_000
_LIVE_OUTPUT_CHARACTERS = 8_000


class ToolError(Exception):
    """An error that the model can avoid by calling the tool differently."""


@dataclass
class Workspace:
    directory: Path  # with symbolic links resolved
    unreadable: list[Path] = field(default_factory=list)
    is_planning: bool = False

    def locate(self, path: str) -> Path:
        return (self.directory / Path(path).expanduser()).resolve()

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.directory) if path.is_relative_to(self.directory) else path)


@dataclass(frozen=True)
class Result:
    output: str
    status: ToolStatus = ToolStatus.DONE
    exit_code: int | None = None
    changes: list[FileChange] = field(default_factory=list)

    @property
    def for_model(self) -> str:
        return (self.output or "(no output)") + (f"\nExit status {self.exit_code}." if self.exit_code else "")


@dataclass(frozen=True)
class Context:
    """What a call is given once it may run."""

    answers: dict[str, list[str]]
    emit: Emit
    show_output: Callable[[str], None]  # takes all of it so far


@dataclass(frozen=True)
class Action:
    """A call that has been prepared but not yet run."""

    call: ToolCall
    run: Callable[[Context], Awaitable[Result]]
    request: RequestContent


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    prepare: Callable[[dict[str, Any], Workspace], Action]


class Arguments(Model):
    """The arguments of one of the agent's own tools. The model sees a subclass's name and docstring."""

    @abstractmethod
    def prepare(self, workspace: Workspace) -> Action: ...

    @classmethod
    def as_tool(cls) -> Tool:
        name = cls.__name__.lower()
        schema = InlineDefsJsonSchemaTransformer(cls.model_json_schema()).walk()  # small models cannot follow a $ref
        del schema["description"]
        return Tool(name, inspect.getdoc(cls) or "", schema, lambda given, at: cls.model_validate(given).prepare(at))


class BoundedOutput:
    """Keeps the start and the end of any amount of output."""

    def __init__(self, data: bytes = b"") -> None:
        self._kept = bytearray()
        self._dropped = 0
        self.add(data)

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - OUTPUT_BYTES) > 0:
            del self._kept[OUTPUT_BYTES // 2 : OUTPUT_BYTES // 2 + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = f"\n[… {self._dropped:,} bytes left out …]\n".encode() if self._dropped else b""
        return (self._kept[: OUTPUT_BYTES // 2] + gap + self._kept[OUTPUT_BYTES // 2 :]).decode(errors="replace")


_TOOL_ERRORS = (ToolError, OSError, ValueError, RuntimeError)  # the last two are for a NUL in a path and a link loop


class ToolRunner:
    def __init__(self, connection: Connection, workspace: Workspace, equipment: Equipment) -> None:
        self._connection = connection
        self._workspace = workspace
        self._equipment = equipment
        self._tools: dict[str, Tool] = {}
        self.planning_tools: list[Tool] = []  # offered in plan mode, whatever the equipment

    @property
    def is_planning(self) -> bool:
        return self._workspace.is_planning

    def add(self, tools: Iterable[Tool]) -> None:
        self._tools |= {tool.name: tool for tool in tools if self._equipment.permits(tool.name)}

    def definitions(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for tool in self._offered().values()
        ]

    async def run(self, turn: str, call: ToolCallPart) -> ToolReturnPart:
        item = secrets.token_hex(6)  # some models repeat their own ids
        try:
            action = await asyncio.to_thread(self._prepare, call)
        except _TOOL_ERRORS as error:
            shown = ToolCall(name=call.tool_name.capitalize(), subject="", input=call.args_as_json_str())
            self._connection.emit(events.ToolStarted(turn, item, shown))
            result = _failed(error)
        else:
            self._connection.emit(events.ToolStarted(turn, item, action.call))
            result = await self._run_if_approved(turn, item, action)
        self._connection.emit(
            events.ToolFinished(turn, item, result.status, result.output, result.exit_code, result.changes)
        )
        return ToolReturnPart(call.tool_name, self._connection.redact(result.for_model), call.tool_call_id)

    def _offered(self) -> dict[str, Tool]:
        return self._tools | {tool.name: tool for tool in self.planning_tools if self.is_planning}

    def _prepare(self, call: ToolCallPart) -> Action:
        if not (tool := self._offered().get(call.tool_name)):
            raise ToolError(f"There is no tool {call.tool_name!r}. You have: {', '.join(self._offered()) or 'none'}.")
        if INVALID_JSON_KEY in (arguments := call.args_as_dict()):
            raise ToolError("The arguments are not a whole JSON object. If they were cut off, send less at a time.")
        return tool.prepare(arguments, self._workspace)

    async def _run_if_approved(self, turn: str, item: str, action: Action) -> Result:
        decision = await self._connection.ask(events.RequestRaised(turn, item, action.request, item))
        if isinstance(decision, Denied):
            return Result(f"The user declined this. {decision.reason}".strip(), ToolStatus.DENIED)

        def show_output(text: str) -> None:
            end = self._connection.redact(text)[-_LIVE_OUTPUT_CHARACTERS:]  # cut first, a key would go unrecognised
            self._connection.emit(events.ToolProgressed(turn, item, end, is_whole=True))

        answers = decision.answers if isinstance(decision, Answered) else {}
        try:
            return await action.run(Context(answers, self._connection.emit, show_output))
        except _TOOL_ERRORS as error:
            return _failed(error)


def _failed(error: Exception) -> Result:
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return Result(f"The arguments are wrong. {'; '.join(problems)}", ToolStatus.FAILED)
    return Result(str(error), ToolStatus.FAILED)
