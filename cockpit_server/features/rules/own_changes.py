"""Why the guard holds a task's change although it gains the task nothing: a rule, or `supervised`."""

from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.rules import verdicts
from cockpit_server.features.rules.deeds import Deed
from cockpit_server.features.rules.own_commands import STARTING_TOOLS
from cockpit_server.features.rules.service import Rules, decision_for, stand_in
from cockpit_server.features.rules.verdicts import Situation
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Change
from cockpit_server.protocol.operations import (
    asks,
    autoruns,
    browsers,
    chats,
    crews,
    fleets,
    lifecycle,
    messages,
    panes,
    projects,
    reading,
    showing,
    specialists,
    studio,
    talk,
    turns,
)
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.rules import Effect
from cockpit_server.tasks import planning
from cockpit_server.tasks.errands import Errand, is_owners_terminal
from cockpit_server.tasks.permission_checks import Guard, Hold
from cockpit_server.tasks.record import TaskRecord

# Only a Crew's own session can make these, so the guard has no opinion of them.
_OF_A_CREW = (chats.Reply, chats.Post, chats.StartThread, crews.DeclareSettled)
# These start nothing, and change no file, repository or browser. In `supervised`, every other change asks.
_QUIET = (
    *(asks.CreateAsk, asks.AnswerAsk, asks.CloseAsks, crews.SendToCrew),
    *(talk.CreateRoom, talk.JoinRoom, talk.CallTask, talk.Say, talk.LeaveRoom, talk.SetNotify),
    *(talk.CloseRoom, talk.ReopenRoom, talk.SelectRoom),
    *(showing.ShowNotice, showing.CloseNotice, showing.ShowPage, showing.ShowPanel),
    *(panes.OpenPane, studio.SelectArtifact, browsers.TakeScreenshot, reading.PinAnswer, projects.RenameProject),
    *(lifecycle.RenameTask, lifecycle.PinTask, lifecycle.SelectTask, lifecycle.ReconnectTask),
    *(messages.SendMessage, messages.EditMessage, messages.SteerMessage, messages.RemoveMessage),
    *(turns.AnswerRequest, turns.DenyRequest, turns.CancelTurn, turns.CompactThread, turns.StartGoal),
    *(turns.SetModel, turns.SetApprovalMode, fleets.SubmitOutput, fleets.PauseRun, fleets.StopRun),
    *(specialists.Delegate, specialists.CancelSpecialist),  # the task that a delegation starts is judged in its turn
)
_ACTIONS: dict[type[Change[Any]], str] = {
    lifecycle.CreateTask: "start a task",
    lifecycle.CompleteTask: "complete a task, and remove its worktree",
    messages.SendMessage: "send to a terminal",
    autoruns.CreateAutorun: "create an Autorun",
    autoruns.RunAutorun: "run an Autorun",
    fleets.RunFleet: "run a Fleet",
}


async def hold(rules: Rules, guard: Guard, change: Change[Any], caller: Caller) -> Hold | None:
    """It refuses a change that would run what a rule denies."""
    asker = rules.tasks.registry.get(caller.acting_task(None))
    is_repeat = isinstance(change, lifecycle.CreateTask) and planning.find_created(
        rules.tasks, change.create_key, caller
    )
    if is_owners_terminal(asker) or is_repeat:
        return None
    action = _ACTIONS.get(type(change), f"call {change.op}")
    if any(rule.effect is not Effect.ALLOW for rule in rules.by_id.values()):
        held = [(errand, _objection(rules, asker, errand)) for errand in await guard.errands(change, caller)]
        if reasons := list(dict.fromkeys(reason for _, reason in held if reason)):
            commands = "\n".join(errand.command for errand, reason in held if reason and errand.command)
            return Hold(action, commands, because="; ".join(reasons))
    if asker.approval_mode is not ApprovalMode.SUPERVISED or isinstance(change, _OF_A_CREW):
        return None
    if not (unasked := rules.own_commands.unasked(caller)):
        return None
    # A wish counts even where the guard lets it pass, as for a Crew or without `trust.confirmEscalation`.
    wish = guard.wish(change, caller)
    if (wish is None and _is_quiet(rules, change)) or _is_allowed(rules, asker, unasked):
        return None
    return Hold(*(wish or (action, "")), reason="In supervised, nothing starts or changes unasked.")


def _objection(rules: Rules, asker: TaskRecord, errand: Errand) -> str | None:
    if errand.command is None:
        return "no rule holds in a terminal"
    content = _running(errand.command, Path(errand.directory or rules.tasks.home.scratch))
    _, verdict = rules.gate(asker).judge(content)
    if verdict.effect is Effect.DENY and (decision := decision_for(verdict)):
        rules.tasks.turns.preempt(asker, content, lambda _: None, decision)
        message = f"This task may not have Cockpit run that: {decision.reason}."
        raise CockpitError(Code.RULE_DENIED, message, ruleId=decision.rule_ids[0])
    return held.reason if (held := verdicts.holding(verdict)) else None


def _is_quiet(rules: Rules, change: Change[Any]) -> bool:
    if isinstance(change, lifecycle.CompleteTask):
        return change.keep_worktree or rules.tasks.registry.get(change.task_id).worktree is None
    return isinstance(change, _QUIET)


def _is_allowed(rules: Rules, asker: TaskRecord, unasked: list[Deed]) -> bool:
    """Whether the owner's rules allow the command, or each of the tools that could have made the change."""
    if not (makers := [deed for deed in unasked if deed.words or deed.tool in STARTING_TOOLS]):
        return True
    verdict = verdicts.judge(list(rules.by_id.values()), makers, Situation(stand_in=stand_in(asker)))
    if verdict.effect is not Effect.ALLOW or not (decision := decision_for(verdict)):
        return False
    deed = makers[0]
    content = _running(deed.text, deed.directories[0]) if deed.words else _using(deed.tool)
    rules.tasks.turns.preempt(asker, content, lambda _: None, decision)  # for the audit
    return True


def _running(command: str, directory: Path) -> RequestContent:
    kind = RequestType.COMMAND_EXECUTION_APPROVAL
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=kind, action="run", detail=command, directory=str(directory)
    )


def _using(tool: str) -> RequestContent:
    kind = RequestType.TOOL_APPROVAL
    return RequestContent(kind=RequestKind.APPROVAL, request_type=kind, action=f"use {tool}", tool=tool)
