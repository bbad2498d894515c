"""The gate, to which an agent's adapter shows each tool call before the call runs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cockpit_server.host.agents.gate import Gate, Ruling
from cockpit_server.host.agents.spec import Coverage
from cockpit_server.host.rules import matcher, verdicts
from cockpit_server.host.rules.actions import Action, Depth
from cockpit_server.host.rules.cockpit_commands import CommandTable, Recogniser
from cockpit_server.host.rules.matcher import PathResolver
from cockpit_server.host.rules.requests import actions_of_request, is_for_rules
from cockpit_server.host.rules.verdicts import Situation
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.rules import Effect, Rule, Verdict

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskFacts:
    """What the gate knows of a task. Only the mode and plan mode can change while its agent runs."""

    mode: ApprovalMode | None
    folders: tuple[Path, ...]
    media: Path
    worktree_and_source: tuple[Path, Path] | None
    cockpit_program: Path
    has_cockpit_tools: bool
    is_planning: bool = False

    def situation(self, commands: CommandTable) -> Situation:
        folders = tuple(folder.resolve() for folder in self.folders)
        editable = () if self.mode is ApprovalMode.SUPERVISED else folders
        recogniser = Recogniser(commands, self.cockpit_program, self.has_cockpit_tools, editable)
        return Situation(
            self.mode,
            folders,
            readable=(self.media.resolve(),),
            worktree_and_source=self.worktree_and_source,
            calls_cockpit=recogniser.calls_cockpit,
            is_planning=self.is_planning,
        )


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

    def check(self, call: RequestContent, *, rules_only: bool = False, is_harmless: bool = False) -> Ruling:
        if not is_for_rules(call):
            return Ruling.ASK
        try:
            found, verdict = self.judge(call, is_harmless=is_harmless)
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
        may_pass = (rules_only or is_harmless) and not verdicts.strongest_restriction(verdict)
        return Ruling.PASS if may_pass else Ruling.ASK

    def judge(self, call: RequestContent, more: Sequence[Rule] = (), **known: Any) -> tuple[list[Action], Verdict]:
        situation = replace(
            self._situation(),
            sandbox=call.sandbox,
            needs_person=call.needs_person,
            allows_read_only_commands=self._coverage.allows_read_only_commands,
            has_read_only_sandbox=self._coverage.plans_in_read_only_sandbox,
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
        return self._situation().is_planning or any(rule.effect is not Effect.ALLOW for rule in self._rules())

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
