"""The verdict on a call: the rules that hold it back come first, then what the task's mode or a rule allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.checkouts import runs_own_programs
from cockpit_server.features.rules import matcher, programs
from cockpit_server.features.rules.actions import Deed
from cockpit_server.features.rules.matcher import Fit, Places
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import Sandbox
from cockpit_server.protocol.rules import PLAN, Effect, Finding, Rule, Verdict
from cockpit_server.protocol.text import one_line, visible

NO_RULE = "no rule allows it"
OWN_COMMAND = "it calls Cockpit, which judges that itself"
_HOLDS = (
    (Effect.DENY, Fit.YES, Effect.DENY, "denies"),
    (Effect.ASK, Fit.YES, Effect.ASK, "asks about"),
    (Effect.DENY, Fit.MAYBE, Effect.ASK, "might apply, and denies"),
    (Effect.ASK, Fit.MAYBE, Effect.ASK, "might apply, and asks about"),
)


@dataclass(frozen=True)
class Situation:
    """What is known of the task that makes a call. Without a mode, only the rules speak."""

    mode: ApprovalMode | None = None
    folders: tuple[Path, ...] = ()  # with every link followed
    readable: tuple[Path, ...] = ()  # beside those
    stand_in: tuple[Path, Path] | None = None
    sandbox: Sandbox | None = None
    needs_person: bool = False
    may_look: bool = False  # whether a command that only reads in its folders runs unasked
    is_own: Callable[[Deed, Sequence[Deed]], bool] = lambda *_: False  # whether a deed of a line only calls Cockpit


def judge(rules: Sequence[Rule], deeds: list[Deed], situation: Situation) -> Verdict:
    judging = _Judging(rules, deeds, situation)
    parts = [judging.finding(deed) for deed in deeds]
    return Verdict(effect=min((part.effect for part in parts), key=list(Effect).index), parts=parts)


def holding(verdict: Verdict) -> Finding | None:
    """The strongest finding of a rule that denies or asks."""
    held = [part for part in verdict.parts if part.rule_id and part.effect is not Effect.ALLOW]
    return min(held, key=lambda part: list(Effect).index(part.effect), default=None)


class _Judging:
    def __init__(self, rules: Sequence[Rule], deeds: list[Deed], situation: Situation) -> None:
        self._holding = [rule for rule in rules if rule.effect is not Effect.ALLOW]
        self._allowing = [rule for rule in rules if rule.effect is Effect.ALLOW]
        self._situation = situation
        self._places = Places(situation.stand_in)
        self._needs_rule = all(deed.is_neutral for deed in deeds)
        self._own = [deed for deed in deeds if situation.is_own(deed, deeds)]

    def finding(self, deed: Deed) -> Finding:
        effect, reason, rule = self._outcome(deed)
        text = one_line(visible(deed.text[:2_000]), 200)
        return Finding(tool=deed.tool, text=text, effect=effect, rule_id=rule.id if rule else None, reason=reason)

    def _outcome(self, deed: Deed) -> tuple[Effect, str, Rule | None]:
        situation, places = self._situation, self._places
        is_free = situation.mode is ApprovalMode.FULL_ACCESS
        fits = [(rule, matcher.holds_back(rule, deed, places, needs_mention=is_free)) for rule in self._holding]
        for effect, fit, outcome, verb in _HOLDS:
            if rule := next((rule for rule, found in fits if rule.effect is effect and found is fit), None):
                doubt = f" ({deed.doubt})" if deed.doubt and fit is Fit.MAYBE else ""
                return outcome, f"{rule.id} {verb} {rule.scope}{doubt}", rule
        if situation.needs_person:
            return Effect.ASK, "the agent's own settings ask about it", None
        if is_free and deed.tool != PLAN:
            return Effect.ALLOW, f"{situation.mode} allows it", None
        if situation.sandbox is Sandbox.MAY_LEAVE:
            return Effect.ASK, "no rule lets anything leave a sandbox", None
        if deed.doubt:
            return Effect.ASK, deed.doubt, None
        if deed in self._own:
            return Effect.ALLOW, OWN_COMMAND, None
        if deed.is_neutral and not self._needs_rule:
            return Effect.ALLOW, "it only leads to the other parts", None
        if (limit := self._limit_of_mode(deed)) is None:
            return Effect.ALLOW, f"{situation.mode} allows it", None
        if rule := next((rule for rule in self._allowing if matcher.allows(rule, deed, places)), None):
            return Effect.ALLOW, f"{rule.id} allows {rule.scope}", rule
        return Effect.ASK, limit, None

    def _limit_of_mode(self, deed: Deed) -> str | None:
        """Why the task's mode does not cover a deed."""
        situation = self._situation
        if situation.mode is None or deed.is_guessed:
            return NO_RULE
        if deed.is_look:
            return None if self._is_readable(deed) else "it reads outside the task's folders"
        if deed.is_edit and not self._is_within(deed, situation.folders):
            return "it is outside the task's folders"
        if deed.is_edit and not self._is_within(deed, situation.folders, RUN_FROM):
            return "git or an agent runs what is written there"
        if deed.is_edit:
            return NO_RULE if situation.mode is ApprovalMode.SUPERVISED else None
        # A line that calls Cockpit skips the agent's own check, so only what feeds that call may come along.
        may_look = deed.words[:1] in (("echo",), ("printf",), ("cat",)) if self._own else situation.may_look
        if may_look and programs.only_looks(deed.as_of_now.words):
            if deed.words[0] == "git" and any(map(runs_own_programs, deed.directories)):
                return "git would run a program that this repository names"
            return None if self._looks_inside(deed.as_of_now) else "it may read outside the task's folders"
        return NO_RULE

    def _looks_inside(self, deed: Deed) -> bool:
        if programs.searches(deed.words) and None not in deed.words:
            return all(map(self._is_readable, programs.implied(deed)))
        return programs.takes_no_paths(deed.words) or self._is_readable(deed)

    def _is_readable(self, deed: Deed) -> bool:
        return self._is_within(deed, (*self._situation.folders, *self._situation.readable))

    def _is_within(self, deed: Deed, folders: Sequence[Path], but_for: frozenset[str] = frozenset()) -> bool:
        return all(
            any(self._places.fit(directory, path, str(folder), but_for) is Fit.YES for folder in folders)
            for directory in deed.directories
            for path in matcher.paths_of(deed)
        )
