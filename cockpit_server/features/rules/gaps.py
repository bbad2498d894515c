"""An agent that does not show Cockpit a tool cannot be held to a rule about it. It runs only if the owner agrees."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from cockpit_server.features.rules.deeds import common_name
from cockpit_server.features.rules.matching import meant_by
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import AgentSpec, Coverage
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
    """Without a mode, whether it has one in any."""
    if rule.effect is Effect.ALLOW or UiMode.VISUAL not in spec.interfaces:
        return False
    coverage = spec.interfaces[UiMode.VISUAL].coverage
    if mode in coverage.but_in if mode else coverage.but_in:
        return True
    return not all(_shows(coverage, tool.casefold()) for tool in _tools(rule))


def unaccepted(rules: Iterable[Rule], spec: AgentSpec, mode: ApprovalMode | None) -> GapError | None:
    """A task without a mode is a terminal, and exempt."""
    gaps = (rule for rule in rules if mode and spec.name not in rule.accepted_gaps and has_gap(rule, spec, mode))
    return next((GapError(spec, rule) for rule in gaps), None)


def _tools(rule: Terms) -> list[str]:
    if meant := meant_by(rule):
        return [tool for each in meant for tool in _tools(each)]
    if rule.command:
        return [RUN]
    return [common_name(rule.tool)] if rule.tool else [RUN, EDIT, READ]


def _shows(coverage: Coverage, tool: str) -> bool:
    is_shown = any(fnmatchcase(tool, pattern.casefold()) for pattern in (PLAN, *coverage.tools))
    return is_shown and not any(fnmatchcase(name.casefold(), tool) for name in coverage.but)
