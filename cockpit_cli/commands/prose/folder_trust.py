"""What a folder would run, for a person at a terminal."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_server.protocol.folder_trust import FolderDecision, FolderReview, TrustState
from cockpit_server.protocol.operations.folder_trust import FolderDecisions
from cockpit_server.protocol.text import visible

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
    return table(("State", "Since", "Folder"), rows) if rows else Text("You have not decided about any folder.", "dim")


ALL = (_folder_review, _folder_decision, _folder_decisions)
