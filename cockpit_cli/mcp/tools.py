"""A tool for each family of operations. A call names an `action`, next to that operation's fields.

An agent pays for the tool list in every request, so the descriptions are kept short.
"""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cockpit_cli.commands.invocation import Json
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import task_identity
from cockpit_server.protocol.operation import Operation, refusing_invalid, result_adapter
from cockpit_server.protocol.operations import asks, lifecycle, messages, reading, talk, turns

AnyOperation = type[Operation[Any]]

# `cockpit mcp` fills these fields in itself. Each name in Python maps to the one in JSON.
FILLED_IN = {"environment": "environment", "create_key": "createKey", "send_key": "sendKey"}


def full_schema(operation: AnyOperation) -> Json:
    schema = operation.model_json_schema()
    offered = {name: field for name, field in schema["properties"].items() if name not in FILLED_IN.values()}
    return {**schema, "properties": offered}


def signature(action: str, schema: Json) -> str:
    """Such as `send(taskId,text?,steer?)`."""
    required = schema.get("required", [])
    optional = [f"{name}?" for name in schema["properties"] if name not in required]
    return f"{action}({','.join([*required, *optional])})"


def field_types(schemas: Iterable[Json]) -> Json:
    """The fields of several operations, each once. Without its type, a model may send a list as a string."""
    shapes: dict[str, list[Json]] = {}
    for schema in schemas:
        for name, field in schema["properties"].items():
            shapes.setdefault(name, []).append(_shape(field, schema.get("$defs", {})))
    return {name: _any_of(options) for name, options in shapes.items()}


def _shape(field: Json, definitions: Json) -> Json:
    """Only the types: no titles, defaults, limits or null."""
    if "$ref" in field:
        return _shape(definitions[field["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in field:
        return _any_of([_shape(option, definitions) for option in field["anyOf"] if option.get("type") != "null"])
    shape: Json = {key: field[key] for key in ("type", "enum", "required") if key in field}
    for key in ("items", "additionalProperties"):
        if isinstance(field.get(key), dict):
            shape[key] = _shape(field[key], definitions)
    if "properties" in field:
        shape["properties"] = {name: _shape(inner, definitions) for name, inner in field["properties"].items()}
    return shape


def _any_of(options: list[Json]) -> Json:
    distinct = [option for index, option in enumerate(options) if option not in options[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


_HELP = "help"


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    actions: dict[str, AnyOperation]

    def describe(self) -> Json:
        """Its entry in the tool list."""
        described = {action: full_schema(operation) for action, operation in self.actions.items()}
        described[_HELP] = {"properties": {"about": {"type": "string"}}, "required": ["about"]}
        signatures = " ".join(signature(action, schema) for action, schema in described.items())
        fields = {"action": {"type": "string", "enum": list(described)}, **field_types(described.values())}
        return {
            "name": self.name,
            "description": f"{self.purpose} Actions: {signatures}. `help` gives the schema of the action in `about`.",
            "inputSchema": {"type": "object", "properties": fields, "required": ["action"]},
        }

    async def call(self, client: Client, arguments: Json) -> object:
        fields = dict(arguments)
        action = fields.pop("action", None)
        if action == _HELP:
            return full_schema(self._operation(fields.get("about"), "about"))
        operation = self._operation(action, "action")
        result = await client.call(_build(operation, fields))
        return result_adapter(operation).dump_python(result, mode="json", exclude_none=True)

    def _operation(self, action: object, field: str) -> AnyOperation:
        if isinstance(action, str) and action in self.actions:
            return self.actions[action]
        raise CockpitError(Code.UNKNOWN_OPERATION, f"`{field}` must be one of: {', '.join(self.actions)}.")


def caller_environment() -> dict[str, str] | None:
    """None in a task, because the server already holds a task's environment."""
    return None if task_identity() else dict(os.environ)


def _build(operation: AnyOperation, fields: Json) -> Operation[Any]:
    if given := fields.keys() & {*FILLED_IN, *FILLED_IN.values()}:
        raise CockpitError(Code.INVALID_REQUEST, f"{min(given)}: Cockpit fills this in.")
    key = uuid.uuid4().hex
    environment = caller_environment()
    supplied = {
        name: environment if name == "environment" else key for name in FILLED_IN.keys() & operation.model_fields
    }
    with refusing_invalid(Code.INVALID_REQUEST):
        return operation.model_validate(fields | supplied)


_TASK = Tool(
    "cockpit_task",
    "Start and steer other coding agents in Cockpit. Paths are absolute. `wait` gives a task's report.",
    {
        "create": lifecycle.CreateTask,
        "list": reading.ListTaskSummaries,
        "get": reading.GetTask,
        "send": messages.SendMessage,
        "wait": reading.WaitForReport,
        "approve": turns.ApproveRequest,
        "deny": turns.DenyRequest,
        "answer": turns.AnswerRequest,
        "cancel": turns.CancelTurn,
        "resume": lifecycle.ResumeTask,
        "rename": lifecycle.RenameTask,
        "complete": lifecycle.CompleteTask,
    },
)
_ASK = Tool(
    "cockpit_ask",
    "Ask the person a question. After `create`, end your turn: the answer starts a new one.",
    {
        "create": asks.CreateAsk,
        "list": asks.ListAsks,
        "get": asks.GetAsk,
        "answer": asks.AnswerAsk,
        "close": asks.CloseAsks,
    },
)
_TALK = Tool(
    "cockpit_talk",
    "Discuss with other tasks and people in a room. `call` brings a task in; @name in `say` wakes it.",
    {
        "create": talk.CreateRoom,
        "list": talk.ListRooms,
        "get": talk.GetRoom,
        "log": talk.ReadRoom,
        "wait": talk.WaitInRoom,
        "say": talk.Say,
        "call": talk.CallTask,
        "join": talk.JoinRoom,
        "leave": talk.LeaveRoom,
        "mute": talk.SetNotify,
        "close": talk.CloseRoom,
        "reopen": talk.ReopenRoom,
    },
)
TOOLS = {tool.name: tool for tool in (_TASK, _ASK, _TALK)}
