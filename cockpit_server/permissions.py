"""Enforces the rights that each operation declares (`protocol/rights.py`), for every kind of caller.

`check_caller` refuses a caller whose role may never make the call. `Permissions` then judges the call itself:

- A task gains nothing through Cockpit that its own mode withholds. A change that would give it more is an escalation,
  and waits as an approval request until the owner has decided.
- A Crew works unwatched, so it is refused where a task would wait. What else it may do depends on who started its turn.
- Another machine takes a task's call for the owner's, so the task's own machine judges the call before sending it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from inspect import isawaitable
from typing import Any

from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.supervisor import CrewSupervisor
from cockpit_server.features.rules import cockpit_calls
from cockpit_server.features.rules.service import Rules
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call, Change, Role
from cockpit_server.protocol.operations import lifecycle, messages, turns
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.operations.crews import OnCrew
from cockpit_server.protocol.operations.devices import ChangeHost, Relayed
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.permission_checks import (
    Checks,
    Confirmation,
    Escalation,
    Hold,
    PlannedCommand,
    await_consent,
    commands_of_directing,
    effective_mode,
    escalation_of_directing,
)
from cockpit_server.tasks.record import TaskRecord

_SPEAKERS = {ForCrew.PERSONS_TURN: (Speaker.MEMBER, Speaker.OWNER), ForCrew.OWNERS_TURN: (Speaker.OWNER,)}
_OWNERS_ROLES = {
    OwnerFrom.NOWHERE: (),
    OwnerFrom.APP: (Role.APP,),
    OwnerFrom.APP_OR_CLI: (Role.APP, Role.CLI),
    OwnerFrom.APP_OR_DEVICE: (Role.APP, Role.DEVICE),
    OwnerFrom.ANYWHERE: (Role.APP, Role.CLI, Role.DEVICE),
}


def check_caller(call: type[Call[Any]], caller: Caller) -> None:
    if caller.role is Role.DEVICE:
        if not call.rights.device:
            raise CockpitError(Code.FORBIDDEN, f"A paired device may not call {call.op}.")
    elif caller.role not in call.callers:
        raise CockpitError(Code.FORBIDDEN, f"Only the owner may call {call.op}, not a task.")


def verify_declarations(calls: Iterable[type[Call[Any]]], checks: Checks) -> None:
    """Raise if an operation declares a right that would not be enforced, or has a check that would never run."""
    problems = []
    for call in calls:
        declared = _declared_checks(call.rights)
        registered = {kind for kind, functions in vars(checks).items() if call in functions}
        problems += [f"{call.op} declares the check `{kind}`, but none is registered" for kind in declared - registered]
        problems += [f"{call.op} has the check `{kind}`, which it does not declare" for kind in registered - declared]
        if not issubclass(call, Change) and call.rights.task not in (ForTask.NEVER, ForTask.ALLOWED):
            problems.append(f"{call.op} is no change, so it cannot wait for the owner")
    if problems:
        raise RuntimeError(f"The operations' rights are inconsistent: {'; '.join(sorted(problems))}.")


def _declared_checks(rights: Rights) -> set[str]:
    """The fields of `Checks` that must hold a function for an operation with these rights."""
    is_declared = {
        "targets": rights.task is ForTask.DIRECTS_TASKS,
        "escalation": rights.task is ForTask.CHECKED,
        "steps": rights.task is ForTask.CHECKED_IN_STEPS,
        "supervised": rights.supervised is InSupervised.CHECKED,
        "commands": rights.runs_commands,
        "refusal": rights.has_refusal_check,
        "crew": rights.crew is ForCrew.CHECKED,
        "crew_mode": rights.crew is ForCrew.WITHIN_ITS_MODE,
    }
    return {kind for kind in is_declared if is_declared[kind]}


class Permissions:
    def __init__(self, dispatcher: Dispatcher, checks: Checks, rules: Rules, supervisor: CrewSupervisor) -> None:
        verify_declarations(dispatcher.calls.values(), checks)
        self._dispatcher = dispatcher
        self._checks = checks
        self._rules = rules
        self._tasks = rules.tasks
        self._crews = supervisor.crews
        self._proposals = supervisor.proposals

    async def check(self, call: Call[Any], caller: Caller) -> None:
        """Return once the call may be carried out, which may be after the owner has agreed. Raise if it may not."""
        if caller.task_id and isinstance(call, Relayed):
            self._check_call_on_another_machine(call, caller)
        if caller.task_id and call.rights.has_refusal_check:
            self._checks.refusal[type(call)](call, caller)
        await self._check_crew_rights(call, caller)
        if isinstance(call, Change):
            await self.check_changes([call], caller)
        if call.rights.task is ForTask.CHECKED_IN_STEPS:
            await self._checks.steps[type(call)](call, caller)

    async def check_changes(self, changes: Sequence[Change[Any]], caller: Caller) -> None:
        """Ask the owner once, for all of a task's changes and whatever the reasons."""
        if caller.task_id is None:
            return
        asker = self._tasks.get_open(caller.task_id)
        if holds := [hold for change in changes if (hold := await self._hold(change, caller, asker))]:
            await await_consent(self._tasks, asker, _approval_request(holds[0], changes))

    # Tasks

    def _check_call_on_another_machine(self, call: Relayed[Any], caller: Caller) -> None:
        inner = self._dispatcher.calls.get(call.call)
        if inner is None or inner.rights.task is ForTask.NEVER or not inner.rights.device:
            raise CockpitError(Code.FORBIDDEN, f"Only the owner may call {call.call} on another host, not a task.")
        if issubclass(inner, Change) and not isinstance(call, ChangeHost):  # only that one waits for the owner
            raise CockpitError(Code.INVALID_REQUEST, f"{call.call} is a change.")
        if inner in (lifecycle.CreateTask, Delegate):
            self._tasks.require_may_delegate(caller)

    async def _hold(self, change: Change[Any], caller: Caller, asker: TaskRecord) -> Hold | None:
        if isinstance(change, TaskChange) and change.task_id == asker.id and _is_decision(change, asker):
            raise CockpitError(Code.FORBIDDEN, "A task cannot decide its own request.")
        if isinstance(change, lifecycle.CreateTask):
            # What it merely passes on may be secret, and must not be stored with a request.
            inherited = self._tasks.environment_of(caller, None)
            passed_on = change.extra_environment.items() & inherited.items()
            change.kept_names = sorted({*change.kept_names, *dict(passed_on)})
            change.extra_environment = dict(change.extra_environment.items() - passed_on)
        may_escalate = self._is_settled_by_crew_rights(change, caller) or (
            effective_mode(asker) is ApprovalMode.FULL_ACCESS
        )
        hold = await self._hold_for_rules(change, caller, asker)
        if asker.is_planning and change.rights.supervised is not InSupervised.NEVER_ASKS:
            shown = self._escalation(change, caller, asker) or Escalation(cockpit_calls.describe_change(change))
            return hold or Hold(shown.action, shown.context, "In plan mode, nothing starts or changes unasked.")
        if may_escalate or not self._tasks.settings.read_last_good()["trust.confirmEscalation"]:
            return hold
        if (escalation := self._escalation(change, caller, asker)) is None:
            return hold
        if self._crews.store.of_task(asker.id):
            raise CockpitError(
                Code.FORBIDDEN_FROM_CREW,
                f"In {asker.approval_mode}, a Crew's task may not {escalation.action}. "
                "Ask the owner with `cockpit ask`.",
            )
        reason = f"That is more than its own mode, {asker.approval_mode}, allows."
        if hold is None:
            return Hold(escalation.action, escalation.context, reason)
        return Hold(escalation.action, escalation.context or hold.context, reason, hold.because)

    def _escalation(self, change: Change[Any], caller: Caller, asker: TaskRecord) -> Escalation | None:
        rights = change.rights
        if rights.own_tasks_only:
            target = self._named_task(change)
            if not any(asker.id in (task.id, task.creator_id) for task in (target, *self._tasks.ancestors(target))):
                return Escalation(f"call {change.op} on {target.name}, which is not its own")
        if rights.task is ForTask.CHECKED:
            return self._checks.escalation[type(change)](change, caller)
        if rights.task in (ForTask.NEVER, ForTask.WITH_APPROVAL):
            return Escalation(f"call {change.op}")
        return escalation_of_directing(self._tasks, asker, self._directed_tasks(change, caller))

    def _directed_tasks(self, change: Change[Any], caller: Caller) -> list[TaskRecord]:
        if change.rights.task is ForTask.DIRECTS_TASKS:
            return self._checks.targets[type(change)](change, caller)
        return [self._named_task(change)] if change.rights.task is ForTask.DIRECTS_NAMED_TASK else []

    def _named_task(self, change: Change[Any]) -> TaskRecord:
        assert isinstance(change, TaskChange)
        return self._tasks.get(change.task_id)

    # Approval rules and `supervised`

    async def _hold_for_rules(self, change: Change[Any], caller: Caller, asker: TaskRecord) -> Hold | None:
        """Why a change waits even if it gains the task nothing. It is refused if it would run what a rule denies."""
        rules, supervised = self._rules, change.rights.supervised
        if cockpit_calls.is_exempt(rules, asker, change, caller):
            return None
        commands = await self._planned_commands(change, caller) if cockpit_calls.restricts_anything(rules) else []
        if hold := cockpit_calls.hold_for_commands(rules, asker, change, commands):
            return hold
        if asker.approval_mode is not ApprovalMode.SUPERVISED or supervised is InSupervised.NEVER_ASKS:
            return None
        if not (unreviewed := await cockpit_calls.unreviewed(rules, caller)):
            return None
        # An escalation counts here even where it would otherwise pass: for a Crew, or without its setting.
        escalation = self._escalation(change, caller, asker)
        if escalation is None and self._is_allowed_in_supervised(change, caller):
            return None
        if cockpit_calls.is_allowed_by_rules(rules, asker, unreviewed):
            return None
        shown = escalation or Escalation(cockpit_calls.describe_change(change))
        return Hold(shown.action, shown.context, "In supervised, nothing starts or changes unasked.")

    def _is_allowed_in_supervised(self, change: Change[Any], caller: Caller) -> bool:
        if change.rights.supervised is InSupervised.CHECKED:
            return self._checks.supervised[type(change)](change, caller)
        return change.rights.supervised is InSupervised.ALLOWED

    async def _planned_commands(self, change: Change[Any], caller: Caller) -> list[PlannedCommand]:
        if change.rights.runs_commands:
            found = self._checks.commands[type(change)](change, caller)
            return await found if isawaitable(found) else found
        targets = []
        with suppress(CockpitError):  # its handler will say what is wrong
            targets = self._directed_tasks(change, caller)
        text = change.text if isinstance(change, messages.SendMessage | messages.EditMessage) else ""
        return commands_of_directing(self._tasks, targets, text)

    # Crews

    async def _check_crew_rights(self, call: Call[Any], caller: Caller) -> None:
        store, right = self._crews.store, call.rights.crew
        if right is ForCrew.SESSION_ONLY and store.of_session(caller.task_id) is None:
            raise CockpitError(Code.CREW_SESSION_REQUIRED, "This works only in a Crew's own session.")
        if isinstance(call, Change) and (crew := store.of_session(_changed_task_id(call, caller))):
            self._check_change_to_session(call, caller, crew)
        has_crew_right = right not in (ForCrew.LIKE_A_TASK, ForCrew.WITHIN_ITS_MODE)
        if (own := store.of_task(caller.task_id)) and (has_crew_right or isinstance(call, OnCrew)):
            await self._check_call_by_crew(call, caller, own)

    def _check_change_to_session(self, change: Change[Any], caller: Caller, crew: CrewRecord) -> None:
        rights, task = change.rights, self._crews.store.task(crew)
        is_switch = isinstance(change, turns.SetModel) and change.agent_type not in (None, task.agent_type)
        role = Role.CLI if caller.is_command else caller.role
        if caller.task_id == task.id and rights.crew_on_own_task and not is_switch:
            self._require_turn(rights.crew_on_own_task, crew)
        elif is_switch or role not in _OWNERS_ROLES[rights.owner_on_crew_task]:
            message = f"{task.id} is the session of the Crew {task.name}. Use `cockpit crew`, or its menu in the app."
            raise CockpitError(Code.TASK_OWNED_BY_CREW, message, crewId=crew.id)

    async def _check_call_by_crew(self, call: Call[Any], caller: Caller, own: CrewRecord) -> None:
        right = call.rights.crew
        is_on_another = isinstance(call, OnCrew) and self._crews.store.find(call.crew, caller) is not own
        if right is ForCrew.ALWAYS or (right is ForCrew.READ and not is_on_another):
            return
        if caller.task_id != own.task_id:
            raise CockpitError(Code.FORBIDDEN_FROM_CREW, "A Crew's child may only read its own Crew, and send to any.")
        if right is ForCrew.READ:
            self._require_turn(ForCrew.PERSONS_TURN, own)
            return
        if is_on_another:
            raise CockpitError(Code.NOT_ALLOWED_FOR_CREW, "A Crew never acts on another Crew. The owner does that.")
        needed = self._checks.crew[type(call)](call, caller) if right is ForCrew.CHECKED else right
        if isinstance(needed, Confirmation):
            self._require_turn(needed.turn, own)
            raise await self._proposals.propose(own, call, needed.changes)
        self._require_turn(needed, own)

    def _require_turn(self, needed: ForCrew, crew: CrewRecord) -> None:
        if needed in (ForCrew.ANY_TURN, ForCrew.SESSION_ONLY):
            return
        if needed not in _SPEAKERS:
            raise CockpitError(Code.NOT_ALLOWED_FOR_CREW, "A Crew never does this for itself. The owner does.")
        if self._crews.turns.speaker(crew) not in _SPEAKERS[needed]:
            who = "the owner" if needed is ForCrew.OWNERS_TURN or crew.member_trust == "strict" else "a person"
            raise CockpitError(Code.OWNER_REQUEST_REQUIRED, f"This needs a turn that {who} started. Nothing changed.")

    def _is_settled_by_crew_rights(self, change: Change[Any], caller: Caller) -> bool:
        """If so, it is not judged again as an ordinary task's escalation. This also applies the Crew's mode to it."""
        rights = change.rights
        if (crew := self._crews.store.of_task(caller.task_id)) is None:
            return False
        if rights.crew is ForCrew.WITHIN_ITS_MODE:
            self._checks.crew_mode[type(change)](change, caller)
        is_on_own_task = _changed_task_id(change, caller) == caller.task_id == crew.task_id
        return rights.crew is not ForCrew.LIKE_A_TASK or (is_on_own_task and rights.crew_on_own_task in _SPEAKERS)


def _changed_task_id(change: Change[Any], caller: Caller) -> str | None:
    """A change that a Crew may make to its own task means the caller's task where it names none."""
    if isinstance(change, lifecycle.CreateTask):
        return change.branch_from
    named: str | None = getattr(change, "task_id", None)
    return named or (caller.task_id if change.rights.crew_on_own_task else None)


def _is_decision(change: Change[Any], target: TaskRecord) -> bool:
    is_key_for_menu = target.menu is not None and isinstance(change, messages.SendMessage | messages.SteerMessage)
    return is_key_for_menu or isinstance(change, turns.ApproveRequest | turns.DenyRequest | turns.AnswerRequest)


def _approval_request(hold: Hold, changes: Sequence[Change[Any]]) -> RequestContent:
    hidden = {"environment", "create_key", "send_key"}
    dumps = (change.model_dump(mode="json", exclude_defaults=True, exclude=hidden) for change in changes)
    fields = "\n\n".join("\n".join(f"{name}: {value}" for name, value in dump.items()) for dump in dumps)
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.COCKPIT_APPROVAL,
        action=one_line(hold.action, 200),
        detail="\n".join(filter(None, [hold.context, fields])),
        reason=hold.reason,
        asked_because=hold.because,
    )
