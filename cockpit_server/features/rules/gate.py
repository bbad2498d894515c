"""The gate through which a task's agent shows each tool call."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cockpit_server.features.rules import deeds, matching, verdicts
from cockpit_server.features.rules.deeds import Deed, Depth
from cockpit_server.features.rules.matching import Places
from cockpit_server.features.rules.verdicts import Situation
from cockpit_server.host.agents.gate import Gate, Ruling
from cockpit_server.host.agents.spec import Coverage
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.rules import Effect, Rule, Verdict

log = logging.getLogger(__name__)


class RuleGate(Gate):
    """It looks up the rules and the task anew for each call, so a change holds from the next one."""

    def __init__(
        self,
        rules: Callable[[], Sequence[Rule]],
        situation: Callable[[], Situation],
        coverage: Coverage,
        notice_own: Callable[[Sequence[Deed]], None] = lambda _: None,
    ) -> None:
        self._rules = rules
        self._situation = situation
        self._coverage = coverage
        self._notice_own = notice_own

    def check(self, call: RequestContent, *, rules_only: bool = False) -> Ruling:
        if not deeds.is_for_rules(call):
            return Ruling.ASK
        try:
            found, verdict = self.judge(call)
        except Exception:  # whatever the cause, the call must not run unseen
            log.exception("The rules could not judge a call")
            return Ruling.ASK
        if verdict.effect is Effect.DENY:
            return Ruling.DENY
        parts = zip(found, verdict.parts, strict=True)
        if own := [deed for deed, part in parts if part.reason == verdicts.OWN_COMMAND]:
            self._notice_own(own)
        if _is_allowed_without_a_rule(verdict):
            return Ruling.EXEMPT if own else Ruling.PASS
        return Ruling.PASS if rules_only and not verdicts.holding(verdict) else Ruling.ASK

    def judge(self, call: RequestContent, more: Sequence[Rule] = (), **known: Any) -> tuple[list[Deed], Verdict]:
        situation = replace(
            self._situation(),
            sandbox=call.sandbox,
            needs_person=call.needs_person,
            may_look=self._coverage.may_look,
            **known,
        )
        found = deeds.of_request(call, situation.folders[0])
        if self._coverage.filters_searches:
            found = [deed if deed.words else replace(deed, depth=Depth.NONE) for deed in found]
        return found, verdicts.judge([*self._rules(), *more], found, situation)

    def judge_request(self, request: RequestContent, more: Sequence[Rule] = ()) -> tuple[list[Deed], Verdict]:
        """An agent that asks about what its mode allows has a reason of its own, so only a rule can answer it."""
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
        rules = [rule for rule in self._rules() if rule.effect in effects and matching.governs_reading(rule)]
        places = Places(self._situation().stand_in)
        return [path for rule in rules if rule.folder for path in places.twins(rule.folder)]


def _is_allowed_without_a_rule(verdict: Verdict) -> bool:
    return verdict.effect is Effect.ALLOW and not any(part.rule_id for part in verdict.parts)
