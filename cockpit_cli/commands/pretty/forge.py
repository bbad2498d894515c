"""Pull requests, for a person at a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from cockpit_cli.commands.pretty import landing
from cockpit_server.protocol.forge import (
    CHECK_MARKS,
    HOLD_REASONS,
    VERDICT_WORDS,
    PullRequestDetail,
    Pushed,
)
from cockpit_server.protocol.operations.forge import PullRequestDraft
from cockpit_server.protocol.text import visible

_STYLES = {
    "passed": "green",
    "approved": "green",
    "failed": "red",
    "changes_requested": "red",
    "pending": "yellow",
    "stopped": "dim",
}


def _draft(draft: PullRequestDraft) -> RenderableType:
    where = Text(visible(f"{draft.branch} → {draft.into or 'the remote'} on {draft.repository}"), "dim")
    if draft.open_already:
        fate = [Text(f"It would be pushed to pull request {draft.open_already}.")]
    elif draft.no_pull_request_because:
        fate = [Text(visible(f"It would only be pushed. {draft.no_pull_request_because}"))]
    else:
        fate = [Text(visible(draft.title), "bold"), Text(visible(draft.body))]
    # What stands in the way of a merge does not stop a push.
    work = landing.preview_of(draft.work.model_copy(update={"into": None, "obstacle": None, "changed_checks": []}))
    commits = (Text(visible(f"Commit: {subject}")) for subject in draft.commits)
    note = [Text(visible(draft.note), "yellow")] if draft.note else []
    return Group(where, *fate, work, *commits, *note)


def _pushed(pushed: Pushed) -> RenderableType:
    number = pushed.pull_request and pushed.pull_request.number
    heading = {
        "opened": f"Opened pull request {number}.",
        "updated": f"Updated pull request {number}.",
        "up_to_date": f"Pull request {number} has all of the task's work already.",
        "pushed": f"Pushed {pushed.branch}.",
    }[pushed.outcome]
    remarks = [pushed.note, pushed.left_out and f"Left out: {', '.join(pushed.left_out)}", pushed.url]
    return Group(Text(visible(heading), "bold"), *(Text(visible(remark)) for remark in remarks if remark))


def _detail(pull: PullRequestDetail) -> RenderableType:
    return Group(*_lines(pull))


def _lines(pull: PullRequestDetail) -> Iterator[RenderableType]:
    state = "draft" if pull.is_draft and pull.state == "open" else pull.state
    yield Text.assemble((visible(f"#{pull.number} {pull.title}"), "bold"), f"  {state}")
    yield Text(visible(pull.url), "dim")
    if pull.problem:
        yield Text(visible(f"This may be out of date. {pull.problem}"), "yellow")
    for check in pull.all_checks:
        yield Text.assemble((CHECK_MARKS[check.state], _STYLES[check.state]), " ", visible(check.name))
    for reviewer in pull.reviewers:
        yield Text.assemble(visible(reviewer.login), " ", (VERDICT_WORDS[reviewer.verdict], _STYLES[reviewer.verdict]))
    for piece in pull.feedback:
        why = f"waits for you: {HOLD_REASONS[piece.held_because]}" if piece.held_because else "goes to the agent next"
        source = visible(f"{piece.author} on {piece.place}" if piece.place else piece.author)
        yield Text.assemble("\n", (piece.id, "cyan"), "  ", (source, "bold"), "  ", (why, "dim"))
        yield Padding(Text(visible(piece.text.expandtabs(4))), (0, 0, 0, 2), expand=False)
    if pull.held:
        yield Text(f"\nTo decide: cockpit task feedback {pull.task_id} ID... --send or --dismiss", "dim")


ALL = (_draft, _pushed, _detail)
