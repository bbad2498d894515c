"""Judges a call's actions, and returns allow, ask or deny.

Deny and ask rules come first, then plan mode, then the task's approval mode, and then the allow rules.
`_Evaluation._outcome` has the exact order. The strictest finding among the actions is the verdict on the call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.checkouts import runs_own_programs
from cockpit_server.host.agents.gate import RUN_FROM
from cockpit_server.host.rules import matcher, programs
from cockpit_server.host.rules.actions import Action, canonical_tool
from cockpit_server.host.rules.matcher import Match, PathResolver
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import Sandbox
from cockpit_server.protocol.rules import FIND, LIST, PLAN, PLAN_MODE, READ, RUN, SEARCH, Effect, Finding, Rule, Verdict
from cockpit_server.protocol.text import one_line, visible

NO_RULE = "no rule allows it"
CALLS_COCKPIT = "it calls Cockpit, which judges that itself"
_CHANGE_NOTHING = (READ, SEARCH, FIND, LIST, "Fetch", PLAN)
# In order of strength: a rule's effect, how well it matches, the outcome, and the words for it.
_RESTRICTIONS = (
    (Effect.DENY, Match.YES, Effect.DENY, "denies"),
    (Effect.ASK, Match.YES, Effect.ASK, "asks about"),
    (Effect.DENY, Match.MAYBE, Effect.ASK, "might apply, and denies"),
    (Effect.ASK, Match.MAYBE, Effect.ASK, "might apply, and asks about"),
)


@dataclass(frozen=True)
class Situation:
    """What is known about the task that makes a call. Without a mode, only the rules count."""

    mode: ApprovalMode | None = None
    folders: tuple[Path, ...] = ()  # with every link followed
    readable: tuple[Path, ...] = ()  # further folders that it may only read
    worktree_and_source: tuple[Path, Path] | None = None
    sandbox: Sandbox | None = None
    needs_person: bool = False
    is_planning: bool = False
    is_harmless: bool = False  # the adapter knows that this tool changes nothing
    has_read_only_sandbox: bool = False  # while it plans
    allows_read_only_commands: bool = False  # whether a command that only reads in its folders runs unasked
    calls_cockpit: Callable[[Action, Sequence[Action]], bool] = lambda *_: False  # whether an action only calls Cockpit


def judge(rules: Sequence[Rule], actions: list[Action], situation: Situation) -> Verdict:
    evaluation = _Evaluation(rules, actions, situation)
    parts = [evaluation.finding(action) for action in actions]
    return Verdict(effect=min((part.effect for part in parts), key=list(Effect).index), parts=parts)


def strongest_restriction(verdict: Verdict) -> Finding | None:
    """The strongest finding of a rule that denies or asks."""
    held = [part for part in verdict.parts if part.rule_id and part.effect is not Effect.ALLOW]
    return min(held, key=lambda part: list(Effect).index(part.effect), default=None)


class _Evaluation:
    def __init__(self, rules: Sequence[Rule], actions: list[Action], situation: Situation) -> None:
        self._restricting = [rule for rule in rules if rule.effect is not Effect.ALLOW]
        self._allowing = [rule for rule in rules if rule.effect is Effect.ALLOW]
        if situation.is_planning and any(action.tool == PLAN for action in actions):
            # The owner has asked to see a plan, so a rule that allows anything must not accept it.
            self._allowing = [rule for rule in self._allowing if canonical_tool(rule.tool or "").capitalize() == PLAN]
        self._situation = situation
        self._resolver = PathResolver(situation.worktree_and_source)
        self._needs_rule = all(action.is_wrapper for action in actions)
        self._cockpit_calls = [action for action in actions if situation.calls_cockpit(action, actions)]

    def finding(self, action: Action) -> Finding:
        effect, reason, rule_id = self._outcome(action)
        text = one_line(visible(action.text[:2_000]), 200)
        return Finding(tool=action.tool, text=text, effect=effect, rule_id=rule_id, reason=reason)

    def _outcome(self, action: Action) -> tuple[Effect, str, str | None]:
        situation, resolver = self._situation, self._resolver
        if situation.is_planning and action.is_edit:  # no person may allow it either, so this precedes a rule that asks
            return Effect.DENY, "plan mode changes no file. Propose the change in your plan", PLAN_MODE
        is_full_access = situation.mode is ApprovalMode.FULL_ACCESS
        matches = [
            (rule, matcher.restricts(rule, action, resolver, needs_mention=is_full_access))
            for rule in self._restricting
        ]
        for effect, match, outcome, verb in _RESTRICTIONS:
            if rule := next((rule for rule, found in matches if rule.effect is effect and found is match), None):
                uncertainty = f" ({action.uncertainty})" if action.uncertainty and match is Match.MAYBE else ""
                return outcome, f"{rule.id} {verb} {rule.scope}{uncertainty}", rule.id
        if situation.is_planning and self._may_change_something(action):
            return Effect.ASK, "the task is in plan mode, and this may change something", PLAN_MODE
        if situation.needs_person:
            return Effect.ASK, "the agent's own settings ask about it", None
        if is_full_access and action.tool != PLAN:
            return Effect.ALLOW, f"{situation.mode} allows it", None
        if situation.sandbox is Sandbox.MAY_LEAVE:
            return Effect.ASK, "no rule lets anything leave a sandbox", None
        if action.uncertainty:
            return Effect.ASK, action.uncertainty, None
        if action in self._cockpit_calls:
            return Effect.ALLOW, CALLS_COCKPIT, None
        if action.is_wrapper and not self._needs_rule:
            return Effect.ALLOW, "it only leads to the other parts", None
        if (limit := self._why_mode_asks(action)) is None:
            return Effect.ALLOW, f"{situation.mode} allows it", None
        if rule := next((rule for rule in self._allowing if matcher.allows(rule, action, resolver)), None):
            return Effect.ALLOW, f"{rule.id} allows {rule.scope}", rule.id
        return Effect.ASK, limit, None

    def _may_change_something(self, action: Action) -> bool:
        if action in self._cockpit_calls:
            return False  # the server asks about a planning task's changes
        if action.tool != RUN:
            return not (self._situation.is_harmless or action.tool.capitalize() in _CHANGE_NOTHING)
        if self._situation.sandbox is Sandbox.INSIDE and self._situation.has_read_only_sandbox:
            return False
        only_reads = action.is_wrapper or programs.is_read_only(action.with_current_matches.words)
        runs_hook = action.words[:1] == ("git",) and any(map(runs_own_programs, action.directories))
        return bool(action.uncertainty) or runs_hook or not only_reads

    def _why_mode_asks(self, action: Action) -> str | None:
        """Say why the task's mode does not allow an action, or return None if it does."""
        situation = self._situation
        if situation.mode is None or action.is_guessed:
            return NO_RULE
        if action.is_read:
            return None if self._is_readable(action) else "it reads outside the task's folders"
        if action.is_edit and not self._is_within(action, situation.folders):
            return "it is outside the task's folders"
        if action.is_edit and not self._is_within(action, situation.folders, RUN_FROM):
            return "git or an agent runs what is written there"
        if action.is_edit:
            return NO_RULE if situation.mode is ApprovalMode.SUPERVISED else None
        # A line that calls Cockpit skips the agent's own check, so it may hold only commands that give that call its
        # input.
        allows_read_only_commands = (
            action.words[:1] in (("echo",), ("printf",), ("cat",))
            if self._cockpit_calls
            else situation.allows_read_only_commands
        )
        if allows_read_only_commands and programs.is_read_only(action.with_current_matches.words):
            if action.words[0] == "git" and any(map(runs_own_programs, action.directories)):
                return "git would run a program that this repository names"
            return (
                None
                if self._reads_only_inside(action.with_current_matches)
                else "it may read outside the task's folders"
            )
        return NO_RULE

    def _reads_only_inside(self, action: Action) -> bool:
        if programs.searches(action.words) and None not in action.words:
            return all(map(self._is_readable, programs.implied_actions(action)))
        return programs.takes_no_paths(action.words) or self._is_readable(action)

    def _is_readable(self, action: Action) -> bool:
        return self._is_within(action, (*self._situation.folders, *self._situation.readable))

    def _is_within(self, action: Action, folders: Sequence[Path], excepted: frozenset[str] = frozenset()) -> bool:
        return all(
            any(self._resolver.match(directory, path, str(folder), excepted) is Match.YES for folder in folders)
            for directory in action.directories
            for path in matcher.paths_of(action)
        )
