"""Allow or deny requests, one at a time, together or by a rule, and list the rules and past decisions.

Each decision carries the id of its request, so it can never apply to a different one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.rules import (
    AcceptGap,
    DraftRules,
    ListRules,
    ReadAudit,
    RemoveRule,
    WithdrawGrant,
)
from cockpit_server.protocol.operations.turns import AnswerRequest, ApproveRequest, DenyRequest
from cockpit_server.protocol.requests import RequestType, Resolution, Sandbox
from cockpit_server.protocol.rules import AuditEntry, Decider, Effect, Grant, ListedRule
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.questions import Questionnaire
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation, current_mark
from cockpit_tui.dialogs.reason import ReasonForm
from cockpit_tui.dialogs.rules import IdenticalRequestsDialog, RuleForm
from cockpit_tui.dialogs.text_dialog import FactsDialog
from cockpit_tui.panes.requests import WHOLE_CARD
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.status import MODE_MEANINGS
from cockpit_tui.state.tasks import PendingRequest, host_of

LISTED_DECISIONS = 500
_GONE = (Code.TASK_REQUEST_NOT_FOUND, Code.TASK_NOT_FOUND, Code.TASK_REQUESTS_UNAVAILABLE)
_STYLES: dict[str, str] = {
    Effect.ASK: "waiting",
    Effect.DENY: "bad",
    Resolution.DENIED: "bad",
    Resolution.EXPIRED: "muted",
}
_DECIDERS = {
    Decider.APP: "you",
    Decider.CLI: "the CLI",
    Decider.DEVICE: "a paired device",
    Decider.TASK: "a task",
    Decider.RULE: "a rule",
    Decider.ALWAYS: "“always”",
}


@contextmanager
def deciding(context: Context, *request_ids: str) -> Iterator[None]:
    """Show the next request while the server answers. If there is no next one, leave the pane afterwards."""
    pane = context.screen.requests
    with pane.without(request_ids):
        was_last = not pane.pending
        yield
    if was_last:
        context.screen.leave(pane)


async def allow(context: Context, pending: PendingRequest, scope: Literal["once", "always"] = "once") -> None:
    if context.claim(pending.id):
        with deciding(context, pending.id):
            await context.call(ApproveRequest(task_id=pending.task.id, request_id=pending.id, scope=scope))


async def allow_from_composer(context: Context) -> None:
    """A request that cannot be taken in at a glance gets the keyboard instead."""
    pane = context.screen.requests
    if context.session.guard.is_repeat("composer.allow"):
        context.notify("That may have been a slip, so it did nothing. Wait a second, and press it again.")
    elif pending := pane.at_a_glance:
        if context.allows(WHOLE_CARD):
            await allow(context, pending)
    elif pane.is_of_open_task:
        context.screen.go_to(pane)


async def accept_plan(context: Context, pending: PendingRequest) -> None:
    """Full access is offered only to a task that has it already, so that no slip of a key grants it."""
    task = pending.task
    agent = context.session.modes.agents.get(task.agent_type)
    choices = [
        Choice(mode, mode, MODE_MEANINGS[mode], current_mark(mode == task.approval_mode))
        for mode in (agent.approval_modes if agent else ApprovalMode)
        if mode is not ApprovalMode.FULL_ACCESS or mode == task.approval_mode
    ]
    if context.claim(pending.id) and (mode := await context.open_dialog(Chooser("Carry out the plan in", choices))):
        with deciding(context, pending.id):
            await context.call(ApproveRequest(task_id=task.id, request_id=pending.id, approval_mode=mode))


async def deny(context: Context, pending: PendingRequest) -> None:
    if context.claim(pending.id):
        with deciding(context, pending.id):
            await context.call(DenyRequest(task_id=pending.task.id, request_id=pending.id))


async def deny_with_reason(context: Context, pending: PendingRequest) -> None:
    async def submit(reason: str) -> None:
        with deciding(context, pending.id):
            await context.call(DenyRequest(task_id=pending.task.id, request_id=pending.id, reason=reason))

    if context.claim(pending.id):
        await context.open_dialog(ReasonForm(context.session, pending, submit))


def questionnaire(context: Context) -> Questionnaire | None:
    pending, answers = targets.request(context), context.screen.requests.answers
    if not (pending and answers):
        return None

    async def submit() -> None:
        with deciding(context, pending.id):
            await context.call(AnswerRequest(task_id=pending.task.id, request_id=pending.id, choices=answers.choices))

    return Questionnaire(pending.id, answers, context.screen.requests, submit)


def agent_approval(context: Context) -> PendingRequest | None:
    """The approval under the cursor, unless it is one of Cockpit's own."""
    pending = targets.approval(context)
    return pending if pending and pending.request.request_type is not RequestType.COCKPIT_APPROVAL else None


def identical(context: Context) -> list[PendingRequest] | None:
    """The approval under the cursor, followed by all that are identical to it. None if there are no others."""
    if not (first := agent_approval(context)):
        return None
    others = [
        other
        for other in context.screen.requests.pending
        if other is not first and _identity(other) == _identity(first)
    ]
    return [first, *others] if others else None


async def answer_identical(context: Context, requests: list[PendingRequest]) -> None:
    """Decide only the requests that the dialog lists. One that arrives while it is open keeps waiting."""
    if not context.claim(requests[0].id):
        return
    answers = {key: verb == "allow" for verb in ("allow", "deny") for key in context.keymap.get(f"request.{verb}").keys}
    if (allows := await context.open_dialog(IdenticalRequestsDialog(context.session, requests, answers))) is None:
        return
    decided = 0
    with deciding(context, *(pending.id for pending in requests)):
        for pending in requests:
            try:
                await context.call(
                    (ApproveRequest if allows else DenyRequest)(task_id=pending.task.id, request_id=pending.id)
                )
                decided += 1
            except CockpitError as error:
                if error.code not in _GONE:
                    raise
    gone = f" {len(requests) - decided} no longer waited." * (decided < len(requests))
    context.notify(f"{'Allowed' if allows else 'Denied'} {counted(decided, 'request')}.{gone}")


def may_be_allowed_by_rule(pending: PendingRequest) -> bool:
    return not (pending.request.needs_person or pending.request.sandbox is Sandbox.MAY_LEAVE)


async def draft_rule(context: Context, pending: PendingRequest) -> None:
    if not context.claim(pending.id):
        return
    draft = await context.call(DraftRules(task_id=pending.task.id, request_id=pending.id))
    if not draft.rules:
        raise CockpitError(Code.RULE_INVALID, " ".join(["No new rule would allow this.", *draft.obstacles[:1]]))
    if added := await context.open_dialog(RuleForm(context.session, draft, pending.id)):
        decided = {covered.request.request_id for covered in added.decided}
        if all(other.id in decided for other in context.screen.requests.pending):
            context.screen.leave(context.screen.requests)
        context.notify(
            f"Saved {counted(len(added.rules), 'rule')}, and decided {counted(len(added.decided), 'request')}."
        )


async def open_rules(context: Context) -> None:
    async def load() -> list[Choice[ListedRule | Grant]]:
        listed = await context.call(ListRules())
        grants = (
            Choice[ListedRule | Grant](it, _brief(it.scope), f"for {one_line(it.task_name, 30)}", ("always", "good"))
            for it in listed.always
        )
        return [*(_choice_of(context, rule) for rule in listed.rules), *grants]

    message = (
        f"Choose one to see or remove it. To draft one, press {context.session.keys['request.rule']} on a request."
    )
    match await context.open_dialog(Chooser("Approval rules", load, message=message, search_hint="Search rules")):
        case Grant() as grant:
            covers = f"{one_line(grant.task_name, 60)} is always allowed {visible(grant.scope)}"
            if await context.open_dialog(confirmation("Always allowed", covers, "Withdraw")):
                await context.call(WithdrawGrant(grant_id=grant.id))
                context.notify(f"Withdrawn. {grant.task_name} will ask again.")
        case ListedRule() as rule:
            await _change_rule(context, rule)


def _choice_of(context: Context, rule: ListedRule) -> Choice[ListedRule | Grant]:
    folder = f"in {visible(context.session.shorten(rule.folder))}" if rule.folder else ""
    accepted = f"not for {', '.join(rule.accepted_gaps)}" if rule.accepted_gaps else ""
    aside = (rule.effect.value, _STYLES.get(rule.effect, "good"))
    if rule.problem:
        aside = (f"✗ cannot work · {rule.effect}", "bad")
    elif rule.gaps:
        aside = (f"! stops {counted(len(rule.gaps), 'agent')} · {rule.effect}", "waiting")
    detail = " · ".join(filter(None, ["exactly" * rule.exact, folder, accepted]))
    return Choice(rule, visible(rule.command or rule.tool or "anything"), detail, aside)


async def _change_rule(context: Context, rule: ListedRule) -> None:
    facts = [f"{rule.effect.capitalize()} {visible(rule.scope)}"]
    if rule.problem:
        facts.append(f"It cannot work as it is written. {visible(rule.problem)}")
    if rule.gaps:
        facts.append(f"These agents cannot be held to it, so they do not start: {', '.join(rule.gaps)}.")
    choices: list[Choice[AcceptGap | RemoveRule | None]] = [Choice(None, "Cancel")]
    choices.append(Choice(RemoveRule(rule_id=rule.id), "Remove"))
    for agent in rule.gaps:
        accept = AcceptGap(rule_id=rule.id, agent_type=agent)
        choices.append(Choice(accept, f"Let {agent} start", "the rule will not hold for it"))
    for agent in rule.accepted_gaps:
        revoke = AcceptGap(rule_id=rule.id, agent_type=agent, revoke=True)
        choices.append(Choice(revoke, f"Keep {agent} from starting", "the rule does not hold for it"))
    match await context.open_dialog(Chooser("Rule", choices, message="\n\n".join(facts))):
        case RemoveRule() as removal:
            await context.call(removal)
            context.notify("Removed the rule.")
        case AcceptGap() as gap:
            await context.call(gap)
            context.notify(f"{gap.agent_type} {'no longer starts' if gap.revoke else 'may start'} under that rule.")


async def open_audit(context: Context) -> None:
    async def load() -> list[Choice[AuditEntry]]:
        return [
            Choice(
                entry,
                _brief(entry.detail or entry.action),
                one_line(entry.task_name, 30),
                (_outcome(entry), _STYLES.get(entry.resolution, "good")),
            )
            for entry in (await context.call(ReadAudit(limit=LISTED_DECISIONS))).decisions
        ]

    if entry := await context.open_dialog(Chooser("Decisions", load, search_hint="Search the latest decisions")):
        facts = {
            "Task": f"{one_line(entry.task_name, 200)} · {entry.agent_type} · {entry.task_id}",
            "Wanted to": visible(f"{entry.action}\n{entry.detail}") + "…" * entry.detail_is_cut,
            "In": visible(context.session.shorten(entry.directory)),
            "Decision": " ".join(filter(None, [_outcome(entry), entry.decided_by_task_id])),
            "Reason": visible(entry.reason),
            "When": f"{entry.decided_at.astimezone():%Y-%m-%d %H:%M:%S}",
        }
        await context.open_dialog(FactsDialog("Decision", facts))


def _identity(pending: PendingRequest) -> object:
    request = pending.request
    what = request.request_type, request.action, request.detail, request.subject, request.paths, request.changes
    directory = Path(request.directory or "")
    if (worktree := pending.task.worktree) and directory.is_relative_to(pending.task.directory):
        directory = worktree.source_directory / directory.relative_to(pending.task.directory)
    return what, host_of(pending.task), directory, bool(worktree), request.sandbox


def _brief(text: str) -> str:
    return one_line(visible(text), 200)


def _outcome(entry: AuditEntry) -> str:
    return " by ".join(filter(None, [entry.resolution.replace("_", " "), _DECIDERS.get(entry.decided_by)]))
