"""What a server and a host say to each other.

After an upgrade a new server talks to an old host, so a message may only gain fields with defaults. Any other change
needs a new `PROTOCOL`, and a server ends a host of another protocol together with its agents.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, get_args

from pydantic import BeforeValidator, PlainSerializer, TypeAdapter

from cockpit_server.host.agents.events import AgentEvent, CommandsListed, Failure
from cockpit_server.host.agents.runtime import AgentError, LaunchPlan, Prompt, Selection
from cockpit_server.host.agents.spec import Interface
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.host.rules.gate import TaskFacts
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.rules import Rule
from cockpit_server.protocol.terminal import DefaultColors, Frame

if TYPE_CHECKING:
    from cockpit_server.host.agents.terminal.screen import Screen

PROTOCOL = 1
NO_RUN = "-"
Result = TypeVar("Result")
# A variable may hold bytes that are not UTF-8. The standard library escapes those, while pydantic refuses them.
Variables = Annotated[dict[Any, Any], PlainSerializer(lambda it: json.dumps(it)), BeforeValidator(json.loads)]


# To the host, about no run in particular


@dataclass(frozen=True)
class Attach:
    """A server's first message. The host answers with `Welcome`, and then sends each event after `committed`."""

    token: str
    server_id: str  # of its own process groups, which the host ends if the server dies
    pid: int
    committed: int


@dataclass(frozen=True)
class Welcome:
    runs: list[str]  # all that the host holds
    memory: dict[str, str]
    commands: dict[str, str] = field(default_factory=dict)  # the key of each that the host holds, by id


@dataclass(frozen=True)
class Acknowledge:
    """What came of the events up to this number is on disk."""

    committed: int


@dataclass(frozen=True)
class IfServerEnds:
    wait_seconds: float = 0  # for another server, before the host ends its runs
    command: tuple[str, ...] = ()  # starts another server. Without it, that is somebody else's job.
    environment: Variables = field(default_factory=dict, repr=False)
    is_planned: bool = False  # whoever asked for a restart will start the next server


@dataclass(frozen=True)
class Remember:
    """Keep a value for the next server, in memory only. None forgets it."""

    key: str
    value: str | None = field(repr=False)


@dataclass(frozen=True)
class SetRules:
    rules: list[Rule]
    commands: CommandTable


# The life of a run


@dataclass(frozen=True)
class ScreenCopy:
    columns: int
    rows: int
    dump: str


@dataclass(frozen=True)
class Start:
    """Answered by the event `Started`."""

    interface: Interface
    plan: LaunchPlan
    directory: Path
    environment: Variables = field(repr=False)
    facts: TaskFacts
    has_terminal: bool = False
    screen: ScreenCopy | None = None  # what earlier runs left there


@dataclass(frozen=True)
class End:
    """End the run's processes, and forget it. Answered by the event `Ended`, also if there is no such run."""


@dataclass(frozen=True)
class Failed:
    code: str
    message: str
    failure: Failure | None = None

    @classmethod
    def of(cls, error: Exception) -> "Failed":
        if isinstance(error, CockpitError):
            return cls(error.code, error.message, error.failure if isinstance(error, AgentError) else None)
        if isinstance(error, ImportError):  # an adapter is loaded at its first use, from the files of that moment
            return cls(Code.INTERNAL_ERROR, f"Cockpit's files have changed ({error}). Run `cockpit restart`.")
        return cls(Code.INTERNAL_ERROR, str(error))

    def error(self) -> CockpitError:
        if self.failure is None:
            return CockpitError(self.code, self.message)
        error = AgentError(self.message)
        error.code, error.failure = self.code, self.failure
        return error


@dataclass(frozen=True)
class Started:
    failed: Failed | None = None


@dataclass(frozen=True)
class Ended:
    screen: ScreenCopy | None = None


# Calls. The server stores each one until it is answered, and a host performs each number once.


@dataclass(frozen=True)
class Send:
    turn: str
    prompt: Prompt
    selection: Selection
    message_ids: list[str]
    carries_history: bool = False


@dataclass(frozen=True)
class Steer:
    turn: str
    prompt: Prompt
    message_ids: list[str]


@dataclass(frozen=True)
class Compact:
    turn: str


@dataclass(frozen=True)
class StartGoal:
    turn: str
    objective: str
    selection: Selection


@dataclass(frozen=True)
class Cancel:
    turn: str


@dataclass(frozen=True)
class Allow:
    key: str
    is_reviewed: bool = False  # a person has seen the whole call, now or when they allowed it "always"


@dataclass(frozen=True)
class AcceptPlan:
    key: str
    mode: ApprovalMode


@dataclass(frozen=True)
class Deny:
    key: str
    reason: str


@dataclass(frozen=True)
class Answer:
    key: str
    answers: dict[str, list[str]] = field(repr=False)


Call = Send | Steer | Compact | StartGoal | Cancel | Allow | AcceptPlan | Deny | Answer


@dataclass(frozen=True)
class Replied:
    call: int
    is_confirmed: bool = False  # of a prompt
    failed: Failed | None = None


# Queries. One that is cut off by a crash is not repeated.


@dataclass(frozen=True)
class Query(Generic[Result]):
    """Answered by a `Result`, by `Failed`, or by `Gone`."""

    seconds: ClassVar[float | None] = 30  # after which the server gives up on a host that does not answer


@dataclass(frozen=True)
class Gone:
    """The run has ended."""


@dataclass(frozen=True)
class SetApprovalMode(Query[None]):
    seconds = None  # the adapter has a limit of its own
    mode: ApprovalMode


@dataclass(frozen=True)
class SetPlanning(Query[None]):
    seconds = None
    is_on: bool


@dataclass(frozen=True)
class PauseGoal(Query[None]):
    seconds = None


@dataclass(frozen=True)
class TypeKeys(Query[None]):
    text: str = field(repr=False)
    paste: bool


@dataclass(frozen=True)
class IsKeystroke(Query[bool]):
    text: str


@dataclass(frozen=True)
class HasBackgroundWork(Query[bool]):
    """Whether a command still runs or a timer is set, either of which would be lost with the agent's process."""


@dataclass(frozen=True)
class CatchUp(Query[None]):
    """Does nothing. Its answer, like any, follows all of the run's earlier events."""


@dataclass(frozen=True)
class ListCommands(Query[CommandsListed]):
    pass


@dataclass(frozen=True)
class Unreviewed:
    verbs: list[str]  # or tools


@dataclass(frozen=True)
class ListUnreviewed(Query[Unreviewed]):
    """Which calls of Cockpit have passed the gate without a person seeing them."""


@dataclass(frozen=True)
class NewFrame:
    version: int
    frame: Frame
    is_attended: bool


@dataclass(frozen=True)
class AwaitFrame(Query[NewFrame]):
    """Answered once the screen differs from this version of it."""

    seconds = None
    seen: int


@dataclass(frozen=True)
class ScreenQuery(Query[Result], ABC):
    """While a task has no run, the server answers these itself, from the stored screen."""

    @abstractmethod
    def answer(self, screen: "Screen") -> Result: ...


@dataclass(frozen=True)
class ReadFrame(ScreenQuery[Frame]):
    lines_back: int = 0

    def answer(self, screen: "Screen") -> Frame:
        return screen.frame(self.lines_back)


@dataclass(frozen=True)
class ReadText(ScreenQuery[str]):
    lines: int

    def answer(self, screen: "Screen") -> str:
        return screen.text(self.lines)


@dataclass(frozen=True)
class Resize(ScreenQuery[None]):
    columns: int
    rows: int
    colors: DefaultColors | None = None

    def answer(self, screen: "Screen") -> None:
        if self.colors:
            screen.set_colors(self.colors)
        screen.resize(self.columns, self.rows)


# Commands that Cockpit runs for the user. A packet names one by its id, in place of a run.


@dataclass(frozen=True)
class Command:
    script: str
    directory: Path
    environment: Variables = field(repr=False)
    kept_bytes: int  # of the end of its output
    seconds: float | None = None
    is_program: bool = False  # the script begins with `#!`, and is not for `sh -c`
    stdin: str = ""
    log: Path | None = None  # gets the start and the end of its output


@dataclass(frozen=True)
class CommandState:
    output: str = ""
    total_bytes: int = 0
    is_over: bool = False
    exit_status: int | None = None  # None at its end means that the time ran out
    start_error: str | None = None
    seconds: float = 0


@dataclass(frozen=True)
class CommandQuery(Query[Result]):
    seconds = None


@dataclass(frozen=True)
class HoldCommand(CommandQuery[None]):
    key: str
    command: Command


@dataclass(frozen=True)
class AwaitCommand(CommandQuery[CommandState]):
    """The first one starts the command. Answered at its end, or once it has written more than `seen_bytes`."""

    seen_bytes: int | None = None


@dataclass(frozen=True)
class EndCommand(CommandQuery[CommandState]):
    """End its processes, and forget it."""


class Packet(NamedTuple):
    """A message, with the run that it concerns.

    `number` counts the host's events, or a run's calls. The host sends an event without one only while a server
    listens. `query` pairs a query with its answer.
    """

    message: Any
    run: str = NO_RUN
    number: int = 0
    query: int = 0

    def encode(self) -> bytes:
        kind = type(self.message).__name__
        return f"{self.run} {self.number} {self.query} {kind} ".encode() + _adapter(kind).dump_json(self.message)

    @classmethod
    def decode(cls, data: bytes) -> "Packet":
        """A message that is unknown or malformed becomes `Failed`, so that its number still counts."""
        run, number, query, kind, body = data.split(b" ", 4)
        try:
            message = _adapter(kind.decode()).validate_json(body)
        except (KeyError, ValueError) as error:
            message = Failed(Code.INTERNAL_ERROR, f"A {kind.decode()} message was not understood ({type(error)}).")
        return cls(message, run.decode(), int(number), int(query))


_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Attach, Welcome, Acknowledge, IfServerEnds, Remember, SetRules),
        *(Start, Started, End, Ended, ScreenCopy, Failed, Replied, *get_args(Call), *get_args(AgentEvent)),
        *(SetApprovalMode, PauseGoal, TypeKeys, IsKeystroke, HasBackgroundWork, CatchUp, ListCommands, ListUnreviewed),
        *(SetPlanning, AwaitFrame, ReadFrame, ReadText, Resize),
        *(HoldCommand, AwaitCommand, EndCommand, CommandState),
        *(Gone, Unreviewed, NewFrame, Frame, bool, str, type(None)),
    )
}


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_KINDS[kind])
