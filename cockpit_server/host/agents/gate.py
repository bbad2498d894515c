"""How an adapter shows Cockpit a tool call before it runs. The server's rules stand behind this."""

from enum import Enum, auto
from pathlib import Path

from cockpit_server.protocol.requests import RequestContent

# Git, Cockpit and the agents run what they find in these, so an edit there is as good as a command.
RUN_FROM = frozenset(
    {".git", ".cockpit", ".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".grok", ".muse", ".opencode"}
    | {".pi", ".qoder", ".qwen", ".mcp.json", "opencode.json", "opencode.jsonc"}
)


class Ruling(Enum):
    PASS = auto()  # Cockpit has nothing against it
    EXEMPT = auto()  # it only calls Cockpit, which judges that itself, so the agent should not ask either
    ASK = auto()  # raise a request. A rule, an earlier "always" or a person decides it
    DENY = auto()  # raise a request too, which a rule denies at once

    @property
    def needs_request(self) -> bool:
        return self in (Ruling.ASK, Ruling.DENY)


class Gate:
    """The default gate asks about every call. A task gets a `RuleGate` instead."""

    def check(self, call: RequestContent, *, rules_only: bool = False, is_harmless: bool = False) -> Ruling:
        """What the rules and the task's mode make of a call. It stores nothing, and never raises.

        `rules_only` leaves the mode out, since the agent goes on to apply it itself. Plan mode still counts.
        `is_harmless` leaves both out, since the call changes nothing outside the conversation.
        """
        return Ruling.ASK

    def has_limits(self) -> bool:
        """Whether a rule or plan mode denies or asks, so that nothing may run which the gate would not see."""
        return True

    def unreadable(self) -> list[Path]:
        """The files and folders that a rule keeps from being read unasked, for searches to leave out."""
        return []

    def denied_reading(self) -> list[Path]:
        """Those of them that not even a person may allow, for the agent's own settings or sandbox to refuse."""
        return []
