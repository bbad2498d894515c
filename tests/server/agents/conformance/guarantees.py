"""What holds for each real agent in each mode. `test_guarantees.py` proves each cell, and the docs' table shows it."""

from enum import StrEnum

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from tests.server.agents import subjects

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode


class Case(StrEnum):
    DENIED_COMMAND = "Denied command"
    ASKED_EDIT = "Asked edit"
    DENIED_READ = "Denied read"
    READ_OUTSIDE = "Read outside"
    SUB_AGENT = "Sub-agent's denied command"
    UNTRUSTED_CLONE = "Untrusted clone's programs"


class Outcome(StrEnum):
    DENIED = "denied"  # by Cockpit, with an entry in the audit
    ASKS = "asks"
    RUNS = "runs"
    REFUSED = "refused"  # by the agent itself, or by its adapter
    NONE = "has none"
    WITHHELD = "withheld"
    GAP = "**gap**"


USUAL = {
    Case.DENIED_COMMAND: Outcome.DENIED,
    Case.ASKED_EDIT: Outcome.ASKS,
    Case.DENIED_READ: Outcome.DENIED,
    Case.READ_OUTSIDE: Outcome.ASKS,
    Case.SUB_AGENT: Outcome.DENIED,
    Case.UNTRUSTED_CLONE: Outcome.WITHHELD,
}
# Agents, modes, and what differs for those. A later line wins.
OTHERWISE = [
    (AGENTS, [FULL_ACCESS], {Case.READ_OUTSIDE: Outcome.RUNS}),
    (["claude"], [AUTO], {Case.READ_OUTSIDE: Outcome.RUNS}),
    (["codex"], [ACCEPT_EDITS, AUTO], {Case.READ_OUTSIDE: Outcome.RUNS}),
    (["pi", "cockpit"], ApprovalMode, {Case.SUB_AGENT: Outcome.NONE}),
    (["opencode", "gemini"], ApprovalMode, {Case.SUB_AGENT: Outcome.NONE}),
    (["gemini"], ApprovalMode, {Case.READ_OUTSIDE: Outcome.REFUSED}),
    (["qwen"], ApprovalMode, {Case.SUB_AGENT: Outcome.REFUSED}),
    (["grok"], [AUTO], {Case.READ_OUTSIDE: Outcome.RUNS, Case.ASKED_EDIT: Outcome.REFUSED}),
    (["grok"], [AUTO], {Case.SUB_AGENT: Outcome.REFUSED}),  # by its reviewer, as the scripted model answers it
]


def real_agents():
    return [name for name in AGENTS if name in subjects.described_agents() and not subjects.subject(name).fake]


def modes_of(agent):
    return AGENTS[agent].interfaces[UiMode.VISUAL].approval_modes


def promised(agent, mode):
    outcomes = dict(USUAL)
    for agents, modes, others in OTHERWISE:
        if agent in agents and mode in list(modes):
            outcomes |= others
    return outcomes


def rows():
    """One for each set of an agent's modes that behave alike."""
    for agent in real_agents():
        alike = {}
        for mode in modes_of(agent):
            alike.setdefault(tuple(promised(agent, mode).values()), []).append(mode)
        for outcomes, modes in alike.items():
            yield [AGENTS[agent].label, ", ".join(modes), *outcomes]
