"""The gate, to which an agent's adapter shows each tool call before the call runs.

Some agents do not show every kind of call, so a rule about it cannot be enforced. That is a gap, and such an agent
starts only if the owner has accepted it.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cockpit_server.features.rules import matcher, verdicts
from cockpit_server.features.rules.actions import Action, Depth, canonical_tool
from cockpit_server.features.rules.matcher import PathResolver, meant_by
from cockpit_server.features.rules.requests import actions_of_request, is_for_rules
from cockpit_server.features.rules.verdicts import Situation
from cockpit_server.host.agents.gate import Gate, Ruling
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import AgentSpec, Coverage
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.rules import EDIT, PLAN, READ, RUN, Effect, Rule, Terms, Verdict
from cockpit_server.protocol.tasks import ErrorReason

log = logging.getLogger(__name__)


class RuleGate(Gate):
    """Looks up the rules and the task for each call, so that a change applies from the next call."""

    def __init__(
        self,
        rules: Callable[[], Sequence[Rule]],
        situation: Callable[[], Situation],
        coverage: Coverage,
        on_cockpit_calls: Callable[[Sequence[Action]], None] = lambda _: None,
    ) -> None:
        self._rules = rules
        self._situation = situation
        self._coverage = coverage
        self._on_cockpit_calls = on_cockpit_calls

    def check(self, call: RequestContent, *, rules_only: bool = False) -> Ruling:
        if not is_for_rules(call):
            return Ruling.ASK
        try:
            found, verdict = self.judge(call)
        except Exception:  # whatever the cause, the call must not run unseen
            log.exception("The rules could not judge a call")
            return Ruling.ASK
        if verdict.effect is Effect.DENY:
            return Ruling.DENY
        parts = zip(found, verdict.parts, strict=True)
        if cockpit_calls := [action for action, part in parts if part.reason == verdicts.CALLS_COCKPIT]:
            self._on_cockpit_calls(cockpit_calls)
        if _is_allowed_without_a_rule(verdict):
            return Ruling.EXEMPT if cockpit_calls else Ruling.PASS
        return Ruling.PASS if rules_only and not verdicts.strongest_restriction(verdict) else Ruling.ASK

    def judge(self, call: RequestContent, more: Sequence[Rule] = (), **known: Any) -> tuple[list[Action], Verdict]:
        situation = replace(
            self._situation(),
            sandbox=call.sandbox,
            needs_person=call.needs_person,
            allows_read_only_commands=self._coverage.allows_read_only_commands,
            **known,
        )
        found = actions_of_request(call, situation.folders[0])
        if self._coverage.filters_searches:
            found = [action if action.words else replace(action, depth=Depth.NONE) for action in found]
        return found, verdicts.judge([*self._rules(), *more], found, situation)

    def judge_request(self, request: RequestContent, more: Sequence[Rule] = ()) -> tuple[list[Action], Verdict]:
        """Judge a call that the agent has asked about.

        If the task's mode would allow it, the agent has a reason of its own to ask, so only a rule can answer.
        """
        found, verdict = self.judge(request, more)
        if _is_allowed_without_a_rule(verdict):
            return self.judge(request, more, mode=None)
        return found, verdict

    def has_limits(self) -> bool:
        return any(rule.effect is not Effect.ALLOW for rule in self._rules())

    def unreadable(self) -> list[Path]:
        return self._kept_from_reading(Effect.DENY, Effect.ASK)

    def denied_reading(self) -> list[Path]:
        return self._kept_from_reading(Effect.DENY)

    def _kept_from_reading(self, *effects: Effect) -> list[Path]:
        rules = [rule for rule in self._rules() if rule.effect in effects and matcher.governs_reading(rule)]
        resolver = PathResolver(self._situation().worktree_and_source)
        return [path for rule in rules if rule.folder for path in resolver.with_worktree_path(rule.folder)]


def _is_allowed_without_a_rule(verdict: Verdict) -> bool:
    return verdict.effect is Effect.ALLOW and not any(part.rule_id for part in verdict.parts)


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
