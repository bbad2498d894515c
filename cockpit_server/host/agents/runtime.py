"""What Cockpit asks of one run of an agent's process."""

import asyncio
import secrets
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cockpit_server.host.agents.events import AgentEvent, Failure
from cockpit_server.host.agents.gate import Gate
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol.accounts import Login
from cockpit_server.protocol.agents import ApprovalMode, Equipment, FoundConversation
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.launch_options import LaunchOptions
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.transcript import Entry

if TYPE_CHECKING:
    from cockpit_server.host.agents.terminal.screen import Screen

Emit = Callable[[AgentEvent], None]
KeepPace = Callable[[], Awaitable[None]]


async def let_others_run() -> None:
    await asyncio.sleep(0)


def new_turn_id() -> str:
    return f"turn_{secrets.token_hex(5)}"


class AgentError(CockpitError):
    """The agent could not start, refused a call, or went away during one."""

    def __init__(self, message: str, reason: ErrorReason = ErrorReason.PROVIDER_ERROR) -> None:
        super().__init__(Code.AGENT_ERROR, message)
        self.failure = Failure(reason, message)


class Selection(LaunchOptions, frozen=True):
    """The launch options alone, in a copy that an adapter may keep and compare."""

    @classmethod
    def of(cls, source: LaunchOptions) -> Self:
        return cls(**source.launch_options())


@dataclass(frozen=True)
class Prompt:
    text: str
    images: tuple[Path, ...] = ()  # each named .png, .jpg, .gif or .webp after its content
    history: str = ""  # what was said to another agent, for one that cannot import a conversation
    is_owners: bool = False  # only then may the agent read a file unasked because the text names it
    message_ids: tuple[str, ...] = field(default=(), compare=False)  # for `PromptDropped`

    @property
    def whole_text(self) -> str:
        """For an agent that has no place for `history` beside the text."""
        return f"{self.history}\n\n{self.text}" if self.history else self.text


@dataclass(frozen=True, kw_only=True)
class LaunchPlan:
    """The part of a launch that the server works out."""

    program: list[str]  # with an absolute path first
    approval_mode: ApprovalMode | None = None
    is_planning: bool = False
    selection: Selection = field(default_factory=Selection)
    session_id: str | None = None  # the conversation to resume
    forks: bool = False  # resume a copy of it, under a new id
    fork_before: str | None = None  # a mark of `TurnMarked`, where the copy ends. If it is gone: `SESSION_LOST`
    history: Sequence[Entry] = ()  # what was said to another agent, to be added before `SessionOpened`
    storage: Path | None = None  # lasts as long as the task, for its conversations; made by whoever needs it
    equipment: Equipment = field(default_factory=Equipment)
    system_prompt: str = ""  # added to the agent's own
    extra_folders: tuple[Path, ...] = ()  # the other folders of the task's project
    ipc_folder: Path | None = None  # must stay writable inside the agent's sandbox
    mcp_server: list[str] | None = None  # starts Cockpit's MCP server, which needs the task's identity
    trusts_folder: bool = True  # False: nothing that the task's folders configure may run, or allow anything
    command: str | None = None  # what a terminal runs instead of a shell


@dataclass(frozen=True, kw_only=True)
class Launch(LaunchPlan):
    process_group: ProcessGroup  # starts processes in the task's folder, with the task's environment
    scratch: Path  # a private folder for this run, removed after it
    gate: Gate = field(default_factory=Gate)  # knows the task's mode as it is at each call
    screen: "Screen | None" = None  # in a terminal: the task's screen, with what earlier runs left there
    keep_pace: KeepPace = let_others_run  # awaited between messages, so that a flood can be made to wait


class Runtime(ABC):
    """An adapter overrides the optional calls for which its spec declares a capability.

    Calls raise `AgentError`, and never hang on a process that has died. Cockpit ends the processes itself.
    """

    def __init__(self, launch: Launch, emit: Emit) -> None:
        self.launch = launch
        self.emit = emit

    @abstractmethod
    async def start(self) -> None:
        """Start the process and open or resume its conversation, replaying nothing."""

    @abstractmethod
    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        """Begin a turn. True once the agent has confirmed the prompt; False if it was sent without proof."""

    @abstractmethod
    async def close(self) -> None:
        """Release pipes and readers, after the processes have ended. Also follows a failed `start`."""

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        """Add to the running turn; the result is that of `send`. After an `AgentError` nothing was sent."""
        raise _unsupported("steering")

    def is_keystroke(self, text: str) -> bool:
        """Whether `text` is meant for what is on the screen now, and so is steered in rather than queued."""
        return False

    async def cancel(self, turn: str) -> None:
        """Stop the turn and the commands that it runs. `TurnEnded` follows."""
        raise _unsupported("stopping a turn")

    async def allow(self, key: str) -> None:
        """For this once: "always" is Cockpit's own, and the agent never hears of it."""
        raise _unsupported("approvals")

    async def deny(self, key: str, reason: str) -> None:
        """Refuse a request; the turn goes on, and the agent learns the reason if there is one."""
        raise _unsupported("approvals")

    async def answer(self, key: str, answers: dict[str, list[str]]) -> None:
        raise _unsupported("questions")

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        raise _unsupported("approval modes")

    async def set_planning(self, is_on: bool) -> None:
        """The gate already knows. A planning agent raises its plan as a `PLAN_APPROVAL`, within the turn."""
        raise _unsupported("plan mode")

    async def accept_plan(self, key: str, mode: ApprovalMode) -> None:
        """Leave plan mode, and carry out the plan in this mode, in the same turn. The gate already knows."""
        await self.set_approval_mode(mode)
        await self.allow(key)

    async def compact(self, turn: str) -> None:
        """Begin a turn that compacts the conversation."""
        raise _unsupported("compaction")

    async def start_goal(self, turn: str, objective: str, selection: Selection) -> None:
        """Begin the first turn of a goal."""
        raise _unsupported("goals")

    async def pause_goal(self) -> None:
        """Begin no further turn for the goal. An agent whose goal is one long turn has nothing to pause."""
        return

    def has_timer(self) -> bool:
        """Whether the agent has scheduled a turn of its own, which would be lost with its process."""
        return False

    async def read_login(self) -> Login:
        """For most agents, having started is all the proof of a login that there is."""
        return Login()

    async def find_conversations(self) -> list[FoundConversation]:
        raise _unsupported("importing")

    async def read_conversation(self, session_id: str) -> list[Entry]:
        """Its messages and tool calls, which have no position or turn yet."""
        raise _unsupported("importing")

    async def type_keys(self, text: str, paste: bool) -> None:
        raise _unsupported("typing")


def _unsupported(what: str) -> CockpitError:
    return CockpitError(Code.TURN_LIFECYCLE_ACTION_UNSUPPORTED, f"This task's agent does not support {what}.")
