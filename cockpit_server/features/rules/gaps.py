"""Some agents do not show every kind of call to the gate, so a rule about it cannot be enforced.

That is a gap, and such an agent starts only if the owner has accepted it.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import AgentSpec, Coverage
from cockpit_server.host.rules.actions import canonical_tool
from cockpit_server.host.rules.matcher import meant_by
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.rules import EDIT, PLAN, READ, RUN, Effect, Rule, Terms
from cockpit_server.protocol.tasks import ErrorReason


class GapError(AgentError):
    def __init__(self, spec: AgentSpec, rule: Rule) -> None:
        super().__init__(
            f"{spec.label} cannot be held to {rule.id} ({rule.effect} {rule.scope}), because it does not show Cockpit "
            f"every such call. Choose another agent, or accept that: cockpit rules accept {rule.id} {spec.name}",
            ErrorReason.START_FAILED,
        )
        self.code = Code.RULE_NOT_ENFORCEABLE
        self.details = {"ruleId": rule.id, "agentType": spec.name}


def has_gap(rule: Terms, spec: AgentSpec, mode: ApprovalMode | None = None) -> bool:
    """Whether the rule cannot be enforced for this agent in this mode, or in any mode if none is given."""
    if rule.effect is Effect.ALLOW or UiMode.VISUAL not in spec.interfaces:
        return False
    coverage = spec.interfaces[UiMode.VISUAL].coverage
    if mode in coverage.but_in if mode else coverage.but_in:
        return True
    return not all(_is_shown(coverage, tool.casefold()) for tool in _tools(rule))


def first_unaccepted_gap(rules: Iterable[Rule], spec: AgentSpec, mode: ApprovalMode | None) -> GapError | None:
    """A task without an approval mode is a terminal, to which no rule applies."""
    gaps = (rule for rule in rules if mode and spec.name not in rule.accepted_gaps and has_gap(rule, spec, mode))
    return next((GapError(spec, rule) for rule in gaps), None)


def _tools(rule: Terms) -> list[str]:
    if meant := meant_by(rule):
        return [tool for each in meant for tool in _tools(each)]
    if rule.command:
        return [RUN]
    return [canonical_tool(rule.tool)] if rule.tool else [RUN, EDIT, READ]


def _is_shown(coverage: Coverage, tool: str) -> bool:
    is_shown = any(fnmatchcase(tool, pattern.casefold()) for pattern in (PLAN, *coverage.tools))
    return is_shown and not any(fnmatchcase(name.casefold(), tool) for name in coverage.but)
