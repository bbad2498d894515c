"""What the approval rules say about a task's change: about the commands that it runs, and the call that made it."""

from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.rules import verdicts
from cockpit_server.features.rules.deeds import Deed
from cockpit_server.features.rules.own_commands import STARTING_TOOLS
from cockpit_server.features.rules.service import Rules, decision_for, stand_in
from cockpit_server.features.rules.verdicts import Situation
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Change
from cockpit_server.protocol.operations import autoruns, fleets, lifecycle, messages
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import Effect
from cockpit_server.tasks.permission_checks import Hold, PlannedCommand, is_owners_terminal
from cockpit_server.tasks.record import TaskRecord

_ACTIONS: dict[type[Change[Any]], str] = {
    lifecycle.CreateTask: "start a task",
    lifecycle.CompleteTask: "complete a task, and remove its worktree",
    messages.SendMessage: "send to a terminal",
    autoruns.CreateAutorun: "create an Autorun",
    autoruns.RunAutorun: "run an Autorun",
    fleets.RunFleet: "run a Fleet",
}


def action_of(change: Change[Any]) -> str:
    """The change in words, for an approval request."""
    return _ACTIONS.get(type(change), f"call {change.op}")


def is_exempt(rules: Rules, asker: TaskRecord, change: Change[Any], caller: Caller) -> bool:
    """No rule applies to the owner's terminal, nor to a repeat that starts nothing new."""
    if isinstance(change, lifecycle.CreateTask) and rules.tasks.find_created(change.create_key, caller):
        return True
    return is_owners_terminal(asker)


def restricts_anything(rules: Rules) -> bool:
    return any(rule.effect is not Effect.ALLOW for rule in rules.by_id.values())


def hold_for_commands(
    rules: Rules, asker: TaskRecord, change: Change[Any], commands: list[PlannedCommand]
) -> Hold | None:
    """Why a rule asks about these commands. If one is denied, this raises instead."""
    held = [(planned, reason) for planned in commands if (reason := _objection(rules, asker, planned))]
    if not held:
        return None
    lines = "\n".join(planned.command for planned, _ in held if planned.command)
    return Hold(action_of(change), lines, because="; ".join(dict.fromkeys(reason for _, reason in held)))


def _objection(rules: Rules, asker: TaskRecord, planned: PlannedCommand) -> str | None:
    if planned.command is None:
        return "no rule holds in a terminal"
    content = _running(planned.command, Path(planned.directory or rules.tasks.home.scratch))
    _, verdict = rules.gate(asker).judge(content)
    if verdict.effect is Effect.DENY and (decision := decision_for(verdict)):
        rules.tasks.decide_at_once(asker, content, decision)
        message = f"This task may not have Cockpit run that: {decision.reason}."
        raise CockpitError(Code.RULE_DENIED, message, ruleId=decision.rule_ids[0])
    return held.reason if (held := verdicts.holding(verdict)) else None


def is_allowed_by_rules(rules: Rules, asker: TaskRecord, unasked: list[Deed]) -> bool:
    """Whether the owner's rules allow the command, or each of the tools that could have made the change."""
    if not (sources := [deed for deed in unasked if deed.words or deed.tool in STARTING_TOOLS]):
        return True
    verdict = verdicts.judge(list(rules.by_id.values()), sources, Situation(stand_in=stand_in(asker)))
    if verdict.effect is not Effect.ALLOW or not (decision := decision_for(verdict)):
        return False
    deed = sources[0]
    content = _running(deed.text, deed.directories[0]) if deed.words else _using(deed.tool)
    rules.tasks.decide_at_once(asker, content, decision)  # for the audit
    return True


def _running(command: str, directory: Path) -> RequestContent:
    kind = RequestType.COMMAND_EXECUTION_APPROVAL
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=kind, action="run", detail=command, directory=str(directory)
    )


def _using(tool: str) -> RequestContent:
    kind = RequestType.TOOL_APPROVAL
    return RequestContent(kind=RequestKind.APPROVAL, request_type=kind, action=f"use {tool}", tool=tool)
