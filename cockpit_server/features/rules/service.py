"""Holds the rules, and decides approval requests by them. Start reading at `Rules.decide_request`."""

import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from cockpit_server.features.rules import grants, validation
from cockpit_server.features.rules.audit import AuditLog
from cockpit_server.features.rules.gaps import GapError, first_unaccepted_gap, has_gap
from cockpit_server.host.messages import SetRules
from cockpit_server.host.rules import verdicts
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.host.rules.gate import RuleGate
from cockpit_server.host.rules.requests import is_for_rules
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind
from cockpit_server.protocol.requests import RequestContent, RequestType, Resolution, Sandbox, TurnRequest
from cockpit_server.protocol.rules import Effect, ListedRule, Rule, Terms, Verdict
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Decision, LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord


class Rules:
    def __init__(self, tasks: Tasks, commands: CommandTable) -> None:
        self.tasks, self.commands = tasks, commands
        self.by_id: dict[str, Rule] = {}  # oldest first
        self.audit = AuditLog(tasks.store, tasks.now)
        self.grants = grants.Grants(tasks.store, tasks.now)
        tasks.on.admitting.append(self._admit)
        tasks.on.decider = self.decide_request
        tasks.on.decided.add(self._on_decided)
        tasks.on.checking.append(self._stop_if_gap)
        tasks.on.removing.add(self.grants.forget)

    async def load(self) -> None:
        rows = await self.tasks.store.read("SELECT id, body FROM rules ORDER BY rowid")
        self.by_id = {rule_id: Rule.model_validate_json(body) for rule_id, body in rows}
        await self.audit.load()
        await self.grants.load()
        self._tell_hosts()

    def decide_request(self, record: TaskRecord, request: RequestContent) -> Decision | None:
        """Decide an approval request without a person, or return None if a person must decide it.

        The rules come first, and then the owner's earlier "always" grants. This also fills in what the request shows:
        why it asks, and what "always" would cover.
        """
        if not is_for_rules(request):
            return None
        request.directory, request.always = str(Path(record.directory, request.directory or "")), None
        if request.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
            request.sandbox = request.sandbox or Sandbox.NONE
        _, verdict = self.gate(record).judge_request(request)
        if decision := decision_for(verdict):
            return decision
        if held := verdicts.strongest_restriction(verdict):  # a rule that asks outranks an "always" grant
            request.asked_because = held.reason
            return None
        request.asked_because, request.always = _unusual_reason(request, verdict), grants.offer(request)
        granted = self.grants.covering(record, request) if request.always else []
        return _decision(Resolution.ALLOWED, {grant.id: f"{grant.id} allows it" for grant in granted})

    def prepare(self, wanted: Sequence[Terms]) -> list[Rule]:
        """Return a rule for each of these terms: the existing one, or a new one that is not stored yet."""
        known = {_key(rule): rule for rule in self.by_id.values()}
        prepared = {
            _key(checked): known.get(_key(checked))
            or Rule(**dict(checked), id=f"rule_{secrets.token_hex(4)}", created_at=self.tasks.now())
            for checked in map(validation.validate, wanted)
        }
        if len(known | prepared) > limits.RULES:
            message = f"There can be at most {limits.RULES} rules. Remove some first."
            raise CockpitError(Code.RULE_LIMIT_REACHED, message, limit=limits.RULES)
        return list(prepared.values())

    def get(self, rule_id: str) -> Rule:
        if rule_id not in self.by_id:
            raise CockpitError(Code.RULE_NOT_FOUND, f"There is no rule {rule_id!r}. See `cockpit rules list`.")
        return self.by_id[rule_id]

    def save(self, rule: Rule) -> None:
        self.by_id[rule.id] = rule
        self.tasks.store.write(
            "INSERT INTO rules VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
            *(rule.id, rule.model_dump_json()),
        )
        self._tell_hosts_after_commit()

    def remove(self, rule_id: str) -> Rule:
        rule = self.by_id.pop(self.get(rule_id).id)
        self.tasks.store.write("DELETE FROM rules WHERE id = ?", rule_id)
        self._tell_hosts_after_commit()
        return rule

    def listed(self, rules: Sequence[Rule]) -> list[ListedRule]:
        agents = environment.installed_agents(self.tasks.settings, environment.inheritable(None))
        return [
            ListedRule(
                **dict(rule),
                problem=validation.problem(rule),
                gaps=[spec.name for spec in agents if spec.name not in rule.accepted_gaps and has_gap(rule, spec)],
            )
            for rule in rules
        ]

    def gate(self, record: TaskRecord) -> RuleGate:
        """The same as the host's gate for this task."""
        situation = partial(self.tasks.facts_for_gate(record).situation, self.commands)
        return RuleGate(lambda: list(self.by_id.values()), situation, record.interface.coverage)

    def waiting(self) -> Iterator[tuple[TaskRecord, TurnRequest]]:
        return ((record, request) for record in self.tasks.by_id.values() for request in record.requests)

    def covered_by(self, rules: Sequence[Rule]) -> list[tuple[TaskRecord, TurnRequest, Decision]]:
        """Return the waiting requests that these rules would decide, together with the stored rules."""
        return [
            (record, request, decision)
            for record, request in self.waiting()
            if is_for_rules(request)
            and (decision := decision_for(self.gate(record).judge_request(request, rules)[1]))
            and any(rule.id in decision.rule_ids for rule in rules)
        ]

    def tasks_with_gaps(self) -> list[str]:
        """Return the tasks that are in a turn although a rule cannot be enforced for their agent."""
        return [record.id for record in self.tasks.by_id.values() if record.turn and self._gap(record)]

    def _tell_hosts_after_commit(self) -> None:
        store = self.tasks.store
        store.before_commit(self, lambda: store.after_commit(self._tell_hosts))  # once, however many rules changed

    def _tell_hosts(self) -> None:
        self.tasks.hosts.set_rules(SetRules(list(self.by_id.values()), self.commands))

    async def _stop_if_gap(self, record: TaskRecord) -> None:
        if record.has_process and self._gap(record):
            self.tasks.stop_agent(record)  # `_admit` then refuses its next start

    def _gap(self, record: TaskRecord) -> GapError | None:
        return first_unaccepted_gap(self.by_id.values(), record.spec, record.approval_mode)

    async def _admit(self, record: TaskRecord, extras: LaunchExtras) -> None:
        if gap := self._gap(record):
            raise gap

    def _on_decided(self, record: TaskRecord, request: TurnRequest, decision: Decision) -> None:
        if decision.resolution is Resolution.ALLOWED_ALWAYS:
            self.grants.add(record, request)
        self.audit.add(record, request, decision)


def decision_for(verdict: Verdict) -> Decision | None:
    if verdict.effect is Effect.ASK:
        return None
    reasons = {part.rule_id: part.reason for part in verdict.parts if part.rule_id and part.effect is verdict.effect}
    return _decision(Resolution.ALLOWED if verdict.effect is Effect.ALLOW else Resolution.DENIED, reasons)


def _decision(resolution: Resolution, reasons: dict[str, str]) -> Decision | None:
    if not reasons:
        return None
    by = Origin(kind=OriginKind.RULE, source_id=next(iter(reasons)))
    return Decision(resolution, by, "; ".join(reasons.values()), rule_ids=tuple(reasons))


def _unusual_reason(request: RequestContent, verdict: Verdict) -> str:
    """Say what is unusual about a request's files. For a command, the lack of a rule is not worth saying."""
    if request.request_type is RequestType.COMMAND_EXECUTION_APPROVAL and not request.needs_person:
        return ""
    reasons = (part.reason for part in verdict.parts if part.effect is Effect.ASK and part.reason != verdicts.NO_RULE)
    return next(reasons, "")


def _key(rule: Terms) -> tuple[object, ...]:
    return rule.effect, rule.tool, rule.command, rule.exact, rule.folder
