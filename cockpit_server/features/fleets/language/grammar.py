"""The keys of a Fleet file."""

import difflib
import re
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from cockpit_server.features.fleets.language.document import DefinitionError, KeyPath, as_text
from cockpit_server.protocol import limits
from cockpit_server.protocol.fleets import NodeKind
from cockpit_server.protocol.launch_options import LAUNCH_OPTIONS, LaunchOptions

ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PROBLEMS = {
    "missing": "is required",
    "model_type": "must be a mapping of keys and values",
    "dict_type": "must be a mapping of keys and values",
    "string_type": "must be text",
    "too_short": "cannot be empty",
}


def _not_blank(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("cannot be blank or hold a NUL")
    return text


def _valid_id(text: str) -> str:
    if not ID.fullmatch(text):
        raise ValueError("must be 1 to 64 letters, digits, `_` or `-`")
    return text


def _from_scalar(value: object) -> object:
    return as_text(value) if isinstance(value, int | float) else value


_FromScalar = BeforeValidator(_from_scalar)
_Word = BeforeValidator(lambda value: as_text(value).lower())
Text = Annotated[str, _FromScalar, AfterValidator(_not_blank)]
Id = Annotated[str, _FromScalar, AfterValidator(_valid_id)]
Nodes = Annotated[dict[Id, dict[str, Any]], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Argument(Section):
    required: bool = False
    default: Annotated[str, BeforeValidator(as_text)] | None = None
    description: Text | None = None


class Defaults(Section, LaunchOptions):
    model_config = ConfigDict(alias_generator=str)  # the keys of a file are in snake_case, unlike those of JSON

    agent: Text | None = None
    approval: Text | None = None
    account: Text | None = None
    browser_identity: Text | None = None
    workspace: Annotated[Literal["shared", "isolated"], _Word] | None = None

    @field_validator(*LAUNCH_OPTIONS, mode="before")
    @classmethod
    def _read_as_text(cls, value: object) -> object:
        """The inherited options are read like any other `Text`."""
        text = _from_scalar(value)
        return _not_blank(text) if isinstance(text, str) else text


class Fleet(Section):
    version: Annotated[Literal["1"], _Word]
    name: Id
    description: Text | None = None
    args: dict[Id, Argument | None] = {}
    defaults: Defaults = Field(default_factory=Defaults)
    max_parallel: Annotated[int, Field(ge=1, le=limits.FLEET_PARALLEL)] = 4
    nodes: Nodes


class Node(Section):
    kind: ClassVar[NodeKind]

    title: Text | None = None
    needs: Annotated[list[Id], BeforeValidator(lambda ids: ids if isinstance(ids, list) else [ids])] = []
    when: Text | None = None
    enabled: Text | None = None


class WorkNode(Node):
    foreach: Text | list[Any] | None = None


class PromptedNode(WorkNode):
    prompt: Text
    output_contract: dict[str, Any] | None = None
    success_output: Text | None = None


class AgentNode(PromptedNode, Defaults):
    kind = NodeKind.AGENT
    directory: Text | None = None
    session: Annotated[Literal["fresh", "continue"], _Word] = "fresh"
    followup_prompt: Text | None = None


class MessageNode(PromptedNode):
    kind = NodeKind.MESSAGE
    task: Text


class CommandGate(WorkNode):
    kind = NodeKind.COMMAND
    run: Text
    directory: Text | None = None
    retries: Annotated[int, Field(ge=0, le=3)] = 0
    timeout: Annotated[float, Field(gt=0, le=24 * 3600)] = 30 * 60  # in seconds


class HumanGate(WorkNode):
    kind = NodeKind.HUMAN
    ask: Text


class Loop(Node):
    kind = NodeKind.LOOP
    max_iterations: Annotated[int, Field(ge=1, le=limits.FLEET_ITERATIONS)]
    until: dict[str, Any]
    nodes: Nodes
    on_exhausted: dict[str, Any] | None = None


AnySection = TypeVar("AnySection", bound=Section)
_TYPES: dict[str, type[Node]] = {"agent": AgentNode, "message": MessageNode, "loop": Loop}
_GATES: dict[str, type[Node]] = {"command": CommandGate, "human": HumanGate}


def read_node(fields: dict[str, Any], key_path: KeyPath) -> Node:
    fields = dict(fields)
    key, models, word = "type", _TYPES, as_text(fields.pop("type", "agent")).lower()
    if word == "gate":
        key, models, word = "gate", _GATES, as_text(fields.pop("gate", None)).lower()
    if word not in models:
        words = [*models, "gate"] if key == "type" else models
        raise DefinitionError((*key_path, key), f"`{key}` must be one of: {', '.join(words)}; not {word[:40]!r}.")
    return read_section(models[word], fields, key_path)


def read_section(model: type[AnySection], fields: object, key_path: KeyPath) -> AnySection:
    if isinstance(fields, dict):  # a key with no value counts as omitted
        fields = {key: value for key, value in fields.items() if value is not None or key not in model.model_fields}
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        # Report an unknown key first, because a misspelt key also causes a missing one.
        found = min(error.errors(include_input=False), key=lambda found: found["type"] != "extra_forbidden")
    keys = tuple(key for key in found["loc"] if not str(key).startswith(("[", "function-", "list[")))
    name = next((f"`{key}`" for key in reversed(keys) if isinstance(key, str)), "The file")
    if found["type"] == "extra_forbidden":
        known = [*model.model_fields, *Argument.model_fields, *Defaults.model_fields]
        raise DefinitionError((*key_path, *keys), f"{name} is not a key here.{suggestion(str(keys[-1]), known)}")
    problem = _PROBLEMS.get(found["type"]) or re.sub("^(Value error,|Input) ", "", found["msg"])
    raise DefinitionError((*key_path, *keys), f"{name} {problem}.")


def suggestion(wrong: str, known: list[str]) -> str:
    near = difflib.get_close_matches(wrong.lower(), [word for word in known if word != wrong], 1, 0.7)
    return f" Did you mean `{near[0]}`?" if near else ""
