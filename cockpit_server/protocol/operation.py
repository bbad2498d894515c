"""An operation is declared once: its name, fields, result and rights. Every transport serves the same ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.rights import ForTask, Rights

Result = TypeVar("Result")


class Role(StrEnum):
    APP = auto()  # the owner, in the app
    CLI = auto()  # the owner, from a shell or a script
    TASK = auto()
    DEVICE = auto()  # a client that has paired through remote access


OWNER = frozenset({Role.APP, Role.CLI})
OWNER_OR_TASK = OWNER | {Role.TASK}


class Call(Model, Generic[Result]):
    # A field that the server does not know must fail, not be ignored.
    model_config = ConfigDict(extra="forbid")

    op: ClassVar[str]
    rights: ClassVar[Rights] = Rights()
    callers: ClassVar[frozenset[Role]] = OWNER  # the roles on this machine that `rights` admits

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Rights are never inherited, so that a new operation is closed until it declares its own.
        rights = cls.rights = vars(cls).get("rights", Call.rights)
        roles = OWNER if rights.task is ForTask.NEVER else OWNER_OR_TASK
        cls.callers = roles - {Role.CLI} if rights.app_only else roles


class Operation(Call[Result], Generic[Result]):
    """A call with one result. Subclass `Query` or `Change`."""


class Query(Operation[Result], Generic[Result]):
    """Reads or waits, and is safe to repeat."""


class Retry(StrEnum):
    """What the next server knows of a change that has no key, and that a crash has cut. See `core/journal.py`."""

    RECORDED = auto()  # that it had begun, and its result if it was committed
    TRANSACTIONAL = auto()  # the same, but it has no effect before its commit, so until then it counts as not begun
    UNRECORDED = auto()  # only that it had begun, because its result is secret or not worth a commit
    HARMLESS = auto()  # nothing, because it can just be made again


class Change(Operation[Result], Generic[Result]):
    """Has an effect. Its answer means that the effect is on disk."""

    retry: ClassVar[Retry] = Retry.RECORDED

    @property
    def is_harmless_to_repeat(self) -> bool:
        return self.retry is Retry.HARMLESS

    @property
    def is_keyed(self) -> bool:
        """Whether it carries a key that makes a repeat harmless, even after a restart."""
        return bool(getattr(self, "create_key", None) or getattr(self, "send_key", None))


class Subscription(Call[Result], Generic[Result]):
    """Yields results until the client leaves."""


class Done(Model):
    """The result of a change that has nothing to report."""


@cache
def result_adapter(call: type[Call[Any]]) -> TypeAdapter[Any]:
    """Reads and writes the result type that `call` was declared with."""
    arguments = (base.__pydantic_generic_metadata__["args"] for base in call.__mro__ if issubclass(base, Call))
    return TypeAdapter(next(filter(None, arguments))[0])


@contextmanager
def refusing_invalid(code: Code) -> Iterator[None]:
    """Turn pydantic's complaint about an operation's fields into a refusal."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        field = ".".join(map(str, problem["loc"]))
        raise CockpitError(code, f"{field or 'The request'}: {problem['msg']}.") from None


def _within_prompt_limit(text: str) -> str:
    if len(text.encode()) > limits.PROMPT_BYTES:
        raise CockpitError(
            Code.INPUT_TOO_LARGE,
            "The text is over the limit of 1 MiB. Put it in a file and name that file instead.",
            limitBytes=limits.PROMPT_BYTES,
        )
    return text


Count = Annotated[int, Field(ge=0, lt=2**62)]
Seconds = Annotated[float, Field(ge=0, le=10**8, allow_inf_nan=False)]
PromptText = Annotated[str, AfterValidator(_within_prompt_limit)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_CHARACTERS)]
AbsolutePath = Annotated[str, StringConstraints(pattern=r"^/[^\x00]*$", max_length=4096)]
# Chosen by the caller, so that repeating a call has no second effect.
IdempotencyKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._:-]{1,128}$")]
Environment = dict[
    Annotated[str, StringConstraints(pattern=r"^[^=\x00]+$")],
    Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")],
]
