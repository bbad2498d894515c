"""Cockpit's own record of a conversation, the same for every agent."""

from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from cockpit_server.protocol.mailbox import Origin
from cockpit_server.protocol.model import Model, Timestamp


class FileChange(Model):
    path: str
    kind: Literal["add", "update", "delete"]
    diff: str  # unified hunks from the first "@@" on, without file headers


class ToolStatus(StrEnum):
    RUNNING = auto()
    WAITING = auto()  # for an approval or an answer
    DONE = auto()
    FAILED = auto()
    DENIED = auto()
    INTERRUPTED = auto()


class ToolCall(Model):
    name: str  # a short verb such as Run, Read or Edit, else the tool's own name
    subject: str  # what it acts on: a whole command, a path, a pattern
    status: ToolStatus = ToolStatus.RUNNING
    input: str = ""  # the arguments as JSON, where the subject and changes do not say it all
    output: str = ""  # while it runs, the end of what it has written so far
    exit_code: int | None = None
    changes: list[FileChange] = []
    # It only keeps the agent's plan or to-do list, which Cockpit shows in their own places.
    is_bookkeeping: bool = Field(default=False, exclude_if=lambda is_so: not is_so)


class EntryKind(StrEnum):
    MESSAGE = auto()
    THINKING = auto()
    TOOL_CALL = auto()
    NOTICE = auto()  # Cockpit's own words: a decision, a mode change, a stopped turn
    ERROR = auto()
    DIVIDER = auto()  # the agent's memory changes here: compaction, a new session


Speaker = Literal["user", "assistant", "tool", "system"]


class Transplant(Model):
    """What an agent was given of a conversation that it did not have."""

    method: str  # "claude_session_file", "codex_inject", "embedded_resource" or "native_fork"
    messages: int = 0
    tool_calls: int = 0
    images: int = 0
    shortened_outputs: int = 0
    omitted_messages: int = 0
    omitted_tool_calls: int = 0
    omitted_images: int = 0


class Crossing(Model):
    """On the divider of a switch of agent, or of a branch."""

    from_agent_type: str
    agent_type: str
    model: str | None
    transplant: Transplant


class Entry(Model):
    position: int  # dense and rising within a task
    turn_id: str | None
    role: Speaker
    kind: EntryKind
    text: str = ""
    created_at: Timestamp
    streaming: bool = False
    tool: ToolCall | None = None
    origin: Origin | None = None
    media: list[str] = []
    agent_switch: Crossing | None = Field(default=None, exclude_if=lambda crossing: crossing is None)
    pinned: bool = False
    # It tells of a decision that the status of a tool call shows too.
    repeats_call: bool = Field(default=False, exclude_if=lambda is_so: not is_so)
    # The position of the rewind that took it out of the conversation. Only pages and their updates include it then.
    rewound_at: int | None = Field(default=None, exclude_if=lambda position: position is None)

    @property
    def id(self) -> str:
        return f"entry_{self.position}"


class TranscriptPage(Model):
    """Some entries of a transcript whose visible positions are `range(start, end)`."""

    type: Literal["page"] = "page"
    start: int
    end: int
    entries: list[Entry]


class EntrySaved(Model):
    """A new entry, or the whole new state of one."""

    type: Literal["entry"] = "entry"
    entry: Entry


class TextAppended(Model):
    type: Literal["text"] = "text"
    position: int
    text: str


TranscriptUpdate = TranscriptPage | EntrySaved | TextAppended


class ConversationItem(Model):
    """An entry as `task get` shows it: plain text without control codes."""

    id: str | None
    role: Speaker
    text: str
    kind: str  # an EntryKind, or "terminal_output"
    source: Literal["transcript", "terminal"]
    agent_switch: Crossing | None = Field(default=None, exclude_if=lambda crossing: crossing is None)
    pinned: bool = False
