"""Rules, their decisions and folder trust, for a person at a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from cockpit_cli.commands.pretty.tables import more_hint, short_time, table, table_or
from cockpit_server.protocol.folder_trust import FolderDecision, FolderReview, TrustState
from cockpit_server.protocol.operations.folder_trust import FolderDecisions
from cockpit_server.protocol.operations.rules import AddedRules, Audit, Coverage, CoveredRequest, RuleList
from cockpit_server.protocol.requests import Resolution
from cockpit_server.protocol.rules import AuditEntry, Effect, Grant, ListedRule, Rule, Verdict
from cockpit_server.protocol.text import one_line, plain, visible

_COLORS: dict[str, str] = {
    Effect.ALLOW: "green",
    Effect.ASK: "yellow",
    Effect.DENY: "red",
    Resolution.DENIED: "red",
    Resolution.EXPIRED: "dim",
}


def _rules(listed: RuleList) -> RenderableType:
    rows = [(rule.id, _colored(rule.effect), visible(rule.scope)) for rule in listed.rules]
    grants = [(grant.id, one_line(grant.task_name, 24), visible(grant.scope)) for grant in listed.always]
    return Group(
        table_or("No rules. See `cockpit help rules`.", ("Rule", "Effect", "Covers"), rows),
        *(remark for rule in listed.rules for remark in _remarks(rule)),
        *_gaps(listed.rules),
        *([Group("", table(("Always allowed", "Task", "Covers"), grants))] if grants else []),
    )


def _remarks(rule: ListedRule) -> Iterator[Text]:
    if rule.problem:
        yield Text(f"{rule.id} cannot work as it is written. {visible(rule.problem)}", "red")
    if rule.accepted_gaps:
        yield Text(f"{rule.id} is not enforced for {', '.join(rule.accepted_gaps)}, as you have accepted.", "dim")


def _gaps(rules: Sequence[ListedRule]) -> Iterator[Text]:
    agents = dict.fromkeys(agent for rule in rules for agent in rule.gaps)
    for agent in agents:
        unheld = ", ".join(rule.id for rule in rules if agent in rule.gaps)
        yield Text(f"{agent} cannot be held to {unheld}, and will not start.", "yellow")
    if agents:
        yield Text("To let it run all the same: cockpit rules accept RULE AGENT", "dim")


def _accepted(rule: ListedRule) -> RenderableType:
    return _rules(RuleList(rules=[rule]))


def _removed(rule: Rule) -> RenderableType:
    return Text(f"Removed {rule.id}: {rule.effect} {visible(rule.scope)}")


def _withdrawn(grant: Grant) -> RenderableType:
    return Text(f"{plain(grant.task_name)} is no longer always allowed {visible(grant.scope)}")


def _added(added: AddedRules) -> RenderableType:
    unheld = (Text(f"{task} is not held to it until its turn ends.", "yellow") for task in added.unheld_task_ids)
    return Group(_rules(added), *(_covered("Decided", covered) for covered in added.decided), *unheld)


def _coverage(coverage: Coverage) -> RenderableType:
    past = Text(f"Would have decided {len(coverage.earlier)} of the last {coverage.examined} requests.")
    waiting = (_covered("Would decide", covered) for covered in coverage.waiting)
    return Group(*waiting, past, *([_decisions(coverage.earlier)] if coverage.earlier else []))


def _covered(verb: str, covered: CoveredRequest) -> Text:
    return Text(f"{verb} {covered.request.request_id} of {plain(covered.task_name)}: {_brief(covered.request.detail)}")


def _verdict(verdict: Verdict) -> RenderableType:
    rows = [(_colored(part.effect), part.tool, part.text, Text(visible(part.reason), "dim")) for part in verdict.parts]
    line = Text.assemble(("Verdict: ", "bold"), _colored(verdict.effect))
    if verdict.depends_on_mode:
        line.append(", unless the task's mode lets it run")
    if verdict.not_enforced_for:
        line.append(f". It is not enforced for {', '.join(verdict.not_enforced_for)}, as you have accepted")
    return Group(table((), rows), line)


def _audit(audit: Audit) -> RenderableType:
    if not audit.decisions:
        return Text("No decisions.", "dim")
    return Group(_decisions(audit.decisions), *more_hint(audit.has_more, audit.decisions[-1].seq))


def _decisions(entries: Sequence[AuditEntry]) -> RenderableType:
    rows = [
        (
            short_time(entry.decided_at),
            _colored(entry.resolution),
            "\n".join(entry.rule_ids) or entry.decided_by_task_id or entry.decided_by,
            one_line(entry.task_name, 20),
            f"{entry.tool or visible(entry.action)} {_brief(entry.detail)}",
        )
        for entry in entries
    ]
    return table(("When", "Decision", "By", "Task", "Request"), rows)


def _colored(word: str) -> Text:
    return Text(word, _COLORS.get(word, "green"))


def _brief(detail: str) -> str:
    return one_line(visible(detail[:1_000]), 120)


_TRUST_STATES = {
    TrustState.EMPTY: ("has no configuration that would run.", ""),
    TrustState.TRUSTED: ("is trusted with this configuration.", "green"),
    TrustState.UNTRUSTED: ("is not trusted in Cockpit.", "yellow"),
    TrustState.CHANGED: ("has changed since you trusted it.", "yellow"),
}


def _folder_review(review: FolderReview) -> RenderableType:
    lines: list[RenderableType] = []
    for file, items in groupby(review.items, lambda item: item.file):
        lines.append(Text(visible(file), "bold"))
        for item in items:
            is_new = review.state is TrustState.CHANGED and not item.is_trusted
            title = Text.assemble((item.kind, "cyan"), " ", visible(item.name), ("  new" * is_new, "yellow"))
            lines.append(Padding(title, (0, 0, 0, 2), expand=False))
            if item.detail:
                lines.append(Padding(Text(visible(item.detail), overflow="fold"), (0, 0, 0, 4), expand=False))
    state, style = _TRUST_STATES[review.state]
    lines.append(Text(f"{chr(10) * bool(lines)}{visible(review.folder)} {state}", style))
    if review.state is not TrustState.TRUSTED:
        lines += [Text(f"{agent} loads its part, because you trust the folder there.") for agent in review.trusted_in]
    lines += [
        Text(f"{agent} loads none of it, because you distrust the folder there.") for agent in review.distrusted_in
    ]
    return Group(*lines)


def _folder_decision(decision: FolderDecision) -> RenderableType:
    return Text(f"{visible(decision.folder)} is {'trusted' if decision.is_trusted else 'not trusted'}.")


def _folder_decisions(listed: FolderDecisions) -> RenderableType:
    rows = [
        (
            Text("trusted", "green") if each.is_trusted else Text("not trusted", "yellow"),
            f"{each.decided_at.astimezone():%Y-%m-%d}",
            visible(each.folder),
        )
        for each in listed.folders
    ]
    return table_or("You have not decided about any folder.", ("State", "Since", "Folder"), rows)


ALL = (
    _rules,
    _accepted,
    _removed,
    _withdrawn,
    _added,
    _coverage,
    _verdict,
    _audit,
    _folder_review,
    _folder_decision,
    _folder_decisions,
)
