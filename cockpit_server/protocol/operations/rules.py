"""Approval rules and the audit log. Only the owner changes rules."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Count, Name, PromptText, Query
from cockpit_server.protocol.requests import Resolution, TurnRequest
from cockpit_server.protocol.rights import ForTask, Rights
from cockpit_server.protocol.rules import AuditEntry, Decider, Grant, ListedRule, Rule, Terms, Verdict

SeveralTerms = Annotated[list[Terms], Field(min_length=1, max_length=100)]


class RuleList(Model):
    rules: list[ListedRule]
    always: list[Grant] = []


class ListRules(Query[RuleList]):
    op = "rules.list"
    rights = Rights(task=ForTask.ALLOWED)


class CoveredRequest(Model):
    task_id: str
    task_name: str
    request: TurnRequest


class AddedRules(RuleList):
    decided: list[CoveredRequest]
    unheld_task_ids: list[str] = []  # their agents cannot be held to a rule, and get no further turn


class AddRules(Change[AddedRules]):
    """All or none. They decide the waiting requests that they cover too. A rule that exists is not added again."""

    op = "rules.add"
    rules: SeveralTerms


class RemoveRule(Change[Rule]):
    op = "rules.remove"
    rule_id: str


class AcceptGap(Change[ListedRule]):
    """Let an agent run although it cannot be held to this rule, or take that back."""

    op = "rules.accept"
    rule_id: str
    agent_type: str
    revoke: bool = False


class WithdrawGrant(Change[Grant]):
    op = "rules.withdraw"
    grant_id: str


class Coverage(Model):
    rules: list[Terms]  # as they would be stored
    waiting: list[CoveredRequest]
    earlier: list[AuditEntry]  # those of the latest decisions that the rules would have made, newest first
    examined: int  # how many decisions were looked at


class PreviewRules(Query[Coverage]):
    op = "rules.preview"
    rules: SeveralTerms


class Draft(Model):
    rules: list[Terms]
    obstacles: list[str]  # why the request would be asked even so


class DraftRules(Query[Draft]):
    """The narrow rules that would allow a waiting request."""

    op = "rules.draft"
    task_id: str
    request_id: str


class CheckRules(Query[Verdict]):
    """What the rules would make of a command, or of a tool's use of some paths. Nothing is run."""

    op = "rules.check"
    rights = Rights(task=ForTask.ALLOWED)
    command: PromptText | None = None
    tool: Name | None = None
    paths: list[AbsolutePath] = []
    directory: AbsolutePath | None = None  # by default the task's
    task_id: str | None = None  # also apply its mode, and what it is always allowed


class CheckRequest(Query[Verdict]):
    op = "rules.check-request"
    rights = Rights(task=ForTask.ALLOWED)
    request_id: str


class Audit(Model):
    decisions: list[AuditEntry]  # newest first
    has_more: bool


class ReadAudit(Query[Audit]):
    op = "audit.read"
    task_id: str | None = None
    decided_by: Decider | None = None
    resolution: Resolution | None = None
    rule_id: str | None = None
    since: AwareDatetime | None = None
    before: Count | None = None  # a seq, to read on from
    limit: Annotated[int, Field(ge=1, le=1_000)] = 50
