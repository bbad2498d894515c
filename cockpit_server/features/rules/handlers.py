"""The operations on rules, grants and the audit log."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.rules import cockpit_calls, gaps, validation
from cockpit_server.features.rules.service import Rules, decision_for
from cockpit_server.host.rules import verdicts
from cockpit_server.host.rules.actions import Action, canonical_tool
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.host.rules.matcher import PathResolver
from cockpit_server.host.rules.requests import actions_of_request, is_for_rules
from cockpit_server.host.rules.verdicts import Situation
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import rules as operations
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.rules import AddedRules, Coverage, CoveredRequest, Draft, ReadAudit, RuleList
from cockpit_server.protocol.operations.turns import SetApprovalMode
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Sandbox, TurnRequest
from cockpit_server.protocol.rules import EDIT, RUN, AuditEntry, Effect, Grant, ListedRule, Rule, Terms, Verdict
from cockpit_server.tasks import option_checks
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.interface import find_request, worktree_and_source
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[Rules]()
_EXAMINED_DECISIONS = 200


@handlers.operation
async def list_rules(rules: Rules, _: operations.ListRules, caller: Caller) -> RuleList:
    return RuleList(rules=rules.listed(list(rules.by_id.values())), always=rules.grants.all())


@handlers.operation
async def add_rules(rules: Rules, add: operations.AddRules, caller: Caller) -> AddedRules:
    added = rules.prepare(add.rules)
    covered = rules.covered_by(added)
    for rule in added:
        rules.save(rule)
    for record, request, decision in covered:
        rules.tasks.decide(record, request, decision)
    decided = [_covered(record, request) for record, request, _ in covered]
    return AddedRules(rules=rules.listed(added), decided=decided, unheld_task_ids=rules.tasks_with_gaps())


@handlers.operation
async def accept_gap(rules: Rules, accept: operations.AcceptGap, caller: Caller) -> ListedRule:
    rule, spec = rules.get(accept.rule_id), rules.tasks.settings.agent(accept.agent_type)
    if not (accept.revoke or gaps.has_gap(rule, spec)):
        raise CockpitError(Code.RULE_INVALID, f"{spec.label} is held to {rule.id}, so there is no gap to accept.")
    others = [name for name in rule.accepted_gaps if name != spec.name]
    rule = rule.model_copy(update={"accepted_gaps": others if accept.revoke else [*others, spec.name]})
    rules.save(rule)
    return rules.listed([rule])[0]


@handlers.operation
async def withdraw_grant(rules: Rules, withdraw: operations.WithdrawGrant, caller: Caller) -> Grant:
    return rules.grants.withdraw(withdraw.grant_id)


@handlers.operation
async def remove_rule(rules: Rules, remove: operations.RemoveRule, caller: Caller) -> Rule:
    return rules.remove(remove.rule_id)


@handlers.operation
async def preview_rules(rules: Rules, preview: operations.PreviewRules, caller: Caller) -> Coverage:
    proposed = rules.prepare(preview.rules)
    latest = (await rules.audit.read(ReadAudit(limit=_EXAMINED_DECISIONS))).decisions
    examined = [entry for entry in latest if entry.tool and not entry.detail_is_cut]
    earlier = []
    for entry in examined:
        situation = Situation(worktree_and_source=worktree_and_source(rules.tasks.by_id.get(entry.task_id)))
        decision = decision_for(verdicts.judge([*rules.by_id.values(), *proposed], _actions_of_entry(entry), situation))
        if decision and any(rule.id in decision.rule_ids for rule in proposed):
            earlier.append(entry)
        await asyncio.sleep(0)  # agents must not wait for all of this
    return Coverage(
        rules=[Terms.model_validate(rule.model_dump()) for rule in proposed],
        waiting=[_covered(record, request) for record, request, _ in rules.covered_by(proposed)],
        earlier=earlier,
        examined=len(examined),
    )


@handlers.operation
async def draft_rules(rules: Rules, draft: operations.DraftRules, caller: Caller) -> Draft:
    record = rules.tasks.get(draft.task_id)
    request = find_request(record, draft.request_id)
    found, verdict = _judge_waiting(rules, record, request)
    if request.needs_person or request.sandbox is Sandbox.MAY_LEAVE:
        return Draft(rules=[], obstacles=list({part.reason: None for part in verdict.parts}))
    return validation.draft(
        found, verdict, record.source_directory.resolve(), PathResolver(worktree_and_source(record))
    )


@handlers.operation
async def check_rules(rules: Rules, check: operations.CheckRules, caller: Caller) -> Verdict:
    record = None if check.task_id is None else rules.tasks.get(check.task_id)
    call = _as_call(check, check.directory or (record.directory if record else None))
    verdict = _check_anywhere(rules, call) if record is None else _check_for_task(rules, record, call)
    deciding = [rules.by_id[part.rule_id] for part in verdict.parts if part.rule_id in rules.by_id]
    accepted = {name for rule in deciding for name in rule.accepted_gaps}
    verdict.not_enforced_for = sorted(accepted & {record.agent_type} if record else accepted)
    return verdict


@handlers.operation
async def check_request(rules: Rules, check: operations.CheckRequest, caller: Caller) -> Verdict:
    for record, request in rules.waiting():
        if request.request_id == check.request_id:
            return _judge_waiting(rules, record, request)[1]
    raise CockpitError(Code.TASK_REQUEST_NOT_FOUND, f"{check.request_id} is not waiting: it may have been decided.")


@handlers.operation
async def read_audit(rules: Rules, read: ReadAudit, caller: Caller) -> operations.Audit:
    return await rules.audit.read(read)


async def refuse_gap(rules: Rules, call: Call[Any], caller: Caller) -> None:
    """Refuse a call that would start an agent with an unaccepted gap.

    The start itself would be refused too, but that would leave a failed task behind.
    """
    tasks = rules.tasks
    if isinstance(call, SetApprovalMode):
        record = tasks.get(call.task_id)
        mode = record.approval_mode and option_checks.approval_mode(record, call.approval_mode)
    elif isinstance(call, CreateTask) and rules.by_id and not tasks.find_created(call.create_key, caller):
        record = tasks.plan(call, caller)
        mode = record.approval_mode
    else:
        return
    if gap := gaps.first_unaccepted_gap(rules.by_id.values(), record.spec, mode):
        raise gap


def _as_call(check: operations.CheckRules, directory: str | None) -> RequestContent:
    if directory is None:
        raise CockpitError(Code.OPTION_REQUIRED, "Give a directory, or a task.")
    call = RequestContent(
        kind=RequestKind.APPROVAL, request_type=RequestType.TOOL_APPROVAL, action="run", directory=directory
    )
    if check.command is not None:
        if check.tool or check.paths:
            raise CockpitError(Code.OPTION_CONFLICT, "Check either a command, or a tool with its paths.")
        call.request_type, call.detail = RequestType.COMMAND_EXECUTION_APPROVAL, check.command
    elif check.tool is None or check.tool.casefold() == RUN.casefold():
        raise CockpitError(Code.OPTION_REQUIRED, "Give a command, or another tool than Run.")
    elif canonical_tool(check.tool).capitalize() == EDIT:
        call.request_type, call.detail = RequestType.FILE_CHANGE_APPROVAL, "\n".join(check.paths)
    else:
        call.tool, call.paths = validation.validate(Terms(effect=Effect.ASK, tool=check.tool)).tool or "", check.paths
    return call


def _check_anywhere(rules: Rules, call: RequestContent) -> Verdict:
    directory, records = Path(call.directory or ""), rules.tasks.by_id.values()
    owner = next((one for one in records if one.worktree and directory.is_relative_to(one.worktree.path)), None)
    situation, found = Situation(worktree_and_source=worktree_and_source(owner)), actions_of_request(call, directory)
    verdict = verdicts.judge(list(rules.by_id.values()), found, situation)
    loosest = verdicts.judge(list(rules.by_id.values()), found, replace(situation, mode=ApprovalMode.FULL_ACCESS))
    verdict.depends_on_mode = loosest.effect is not verdict.effect
    return verdict


def _check_for_task(rules: Rules, record: TaskRecord, call: RequestContent) -> Verdict:
    if record.approval_mode is None:
        raise CockpitError(Code.OPTION_UNSUPPORTED, f"{record.id} is a terminal, and rules do not judge what it runs.")
    _, verdict = rules.gate(record).judge(call)
    if verdict.effect is not Effect.ASK or verdicts.strongest_restriction(verdict):
        return verdict
    for grant in rules.grants.covering(record, call):
        verdict.effect = Effect.ALLOW
        for part in verdict.parts:
            part.effect, part.rule_id, part.reason = Effect.ALLOW, grant.id, f"{grant.id} allows {grant.scope}"
    # Above `supervised`, an agent's own sandbox or reviewer may let it through.
    verdict.depends_on_mode = verdict.effect is Effect.ASK and record.approval_mode is not ApprovalMode.SUPERVISED
    return verdict


def _covered(record: TaskRecord, request: TurnRequest) -> CoveredRequest:
    return CoveredRequest(task_id=record.id, task_name=record.name, request=request)


def _judge_waiting(rules: Rules, record: TaskRecord, request: TurnRequest) -> tuple[list[Action], Verdict]:
    if not is_for_rules(request):
        raise CockpitError(
            Code.TASK_REQUEST_KIND_MISMATCH, "Rules decide neither questions nor Cockpit's own requests."
        )
    return rules.gate(record).judge_request(request)


def _actions_of_entry(entry: AuditEntry) -> list[Action]:
    content = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=entry.request_type,
        action=entry.action,
        detail=entry.detail,
        tool=entry.tool,
    )
    return actions_of_request(content, Path(entry.directory))


async def wire_rules(builder: ServerBuilder, commands: CommandTable) -> Rules:
    rules, dispatcher = Rules(builder.tasks, commands), builder.dispatcher
    await rules.load()
    builder.mount(rules, handlers)
    builder.add_policy(Stage.JUDGING, partial(refuse_gap, rules))

    dispatcher.check_input = partial(cockpit_calls.check_input, rules)
    builder.add_policy(Stage.ARRIVED, partial(cockpit_calls.check_call, rules, dispatcher))
    return rules
