"""What all tools have in common."""

import inspect
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_ai import InlineDefsJsonSchemaTransformer

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

OUTPUT_BYTES = 50_000
Answers = dict[str, list[str]]


class ToolError(Exception):
    """Something that the model can mend by calling differently."""


@dataclass
class Place:
    directory: Path  # with every link followed
    unreadable: list[Path] = field(default_factory=list)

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
class Action:
    call: ToolCall
    run: Callable[[Answers], Awaitable[Result]]
    request: RequestContent


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    prepare: Callable[[dict[str, Any], Place], Action]


class Arguments(Model):
    """Of one of the agent's own tools. A subclass's name and docstring are those that the model sees."""

    @abstractmethod
    def prepare(self, place: Place) -> Action: ...

    @classmethod
    def as_tool(cls) -> Tool:
        name = cls.__name__.lower()
        schema = InlineDefsJsonSchemaTransformer(cls.model_json_schema()).walk()  # small models cannot follow a $ref
        del schema["description"]
        return Tool(name, inspect.getdoc(cls) or "", schema, lambda given, at: cls.model_validate(given).prepare(at))


class Bounded:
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
