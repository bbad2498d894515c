"""The owner's rules for approval requests, what they make of a request, and the log of all decisions."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.operation import AbsolutePath, Name
from cockpit_server.protocol.requests import RequestType, Resolution

RUN, EDIT, READ, PLAN = "Run", "Edit", "Read", "Plan"  # tools that every agent has under these names
SEARCH, FIND, LIST = "Search", "Find", "List"  # where they name files, they are a Read of those too
KNOWN_TOOLS = (RUN, EDIT, READ, PLAN, SEARCH, FIND, LIST, "Fetch", "Delegate", "Skill")
PATTERN_CHARACTERS = 1_000
PLAN_MODE = "plan_mode"  # stands for the id of a rule where plan mode denies or asks
GRANT_PREFIX = "always_"  # begins the id of each grant

_Pattern = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=PATTERN_CHARACTERS)]


def short_path(path: str) -> str:
    return str("~" / Path(path).relative_to(Path.home())) if Path(path).is_relative_to(Path.home()) else path


class Effect(StrEnum):
    """The strongest first."""

    DENY = auto()
    ASK = auto()
    ALLOW = auto()


class Terms(Model):
    """A rule's effect and conditions. It covers a call that meets all of the conditions."""

    effect: Effect
    tool: Name | None = None
    command: _Pattern | None = None
    exact: bool = False  # the command is these very words and no more
    folder: AbsolutePath | None = None

    @property
    def scope(self) -> str:
        """What it covers, in words."""
        what = f"{'exactly ' * self.exact}`{self.command}`" if self.command else self.tool or "anything"
        return what if self.folder is None else f"{what} in {short_path(self.folder)}"


class Rule(Terms):
    id: str
    created_at: Timestamp
    accepted_gaps: list[str] = []  # the agents that may run although they cannot be held to it


class ListedRule(Rule):
    problem: str | None = None  # why it would be refused if it were added today
    gaps: list[str] = []  # the installed agents that cannot be held to it, and so do not start


class Grant(Model):
    """What the owner has allowed one task "always"."""

    id: str
    task_id: str
    task_name: str
    scope: str  # what it covers, in words
    created_at: Timestamp


class Finding(Model):
    """What the rules make of one part of a request."""

    tool: str
    text: str
    effect: Effect
    rule_id: str | None = None
    reason: str


class Verdict(Model):
    effect: Effect
    parts: list[Finding]
    depends_on_mode: bool = False  # no rule settles it, and a task's mode may let it run unasked
    not_enforced_for: list[str] = []  # agents that the owner lets run without the deciding rule


class Decider(StrEnum):
    APP = auto()  # the owner, in the app
    DEVICE = auto()  # paired through remote access
    CLI = auto()  # the owner, from a shell or a script
    TASK = auto()
    RULE = auto()
    ALWAYS = auto()  # an earlier "always"
    EXPIRY = auto()


class AuditEntry(Model):
    seq: int
    decided_at: Timestamp
    resolution: Resolution
    decided_by: Decider
    decided_by_task_id: str | None = None
    rule_ids: list[str] = []
    reason: str = ""

    task_id: str
    task_name: str
    agent_type: str
    request_id: str
    request_type: RequestType
    opened_at: Timestamp
    action: str
    tool: str
    detail: str
    detail_is_cut: bool = False
    directory: str
