"""A task's pull request: in its row, in its banner, and in full."""

from collections.abc import Iterator
from typing import get_args

from cockpit_server.protocol.forge import (
    CHECK_MARKS,
    HOLD_REASONS,
    VERDICT_WORDS,
    CheckState,
    Feedback,
    PullRequest,
    PullRequestDetail,
)
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.rendering.blocks import GAP, Flow, Rule, WrappedText, text_blocks
from cockpit_tui.rendering.painter import Block, Part

_STYLES = {
    "passed": "good",
    "approved": "good",
    "failed": "bad",
    "changes_requested": "bad",
    "pending": "working",
    "stopped": "muted",
}
_CHECK_WORDS = {
    "pending": "checks run",
    "stopped": "checks stopped",
    "passed": "checks passed",
    "failed": "checks failed",
}


def open_pull_of(task: Task) -> PullRequest | None:
    return task.pull_request if task.pull_request and task.pull_request.state == "open" else None


def pull_label(pull: PullRequest) -> tuple[Part, ...]:
    """A question mark says that the forge could not be asked."""
    if pull.state != "open":
        return ((f"PR {pull.number} {pull.state}", "landed" if pull.state == "merged" else "muted"),)
    checks: Part = (f" {CHECK_MARKS[pull.checks]}", _STYLES[pull.checks]) if pull.checks else ""
    return (f"PR {pull.number}", "muted"), (" ?", "waiting") if pull.problem else checks


def forge_facts(task: Task) -> list[str]:
    if task.untrusted_fork:
        return [f"untrusted fork {one_line(task.untrusted_fork, 60)}"]
    if (pull := task.pull_request) is None:
        return []
    if pull.state != "open":
        return [f"PR {pull.number} is {pull.state}"]
    return [f"PR {pull.number}", *filter(None, [pull.problem or (pull.checks and _CHECK_WORDS[pull.checks])])]


def standing(pull: PullRequestDetail) -> Iterator[Block]:
    state = "draft" if pull.is_draft and pull.state == "open" else pull.state
    yield WrappedText(visible(pull.title), "strong")
    yield WrappedText(visible(f"{state} · {pull.branch} → {pull.into}\n{pull.url}"), "muted")
    if pull.problem:
        yield WrappedText(f"This may be out of date. {pull.problem}", "waiting", ("! ", "waiting"), "  ")
    if pull.all_checks or pull.reviewers:
        yield GAP
    order = get_args(CheckState)
    if checks := sorted(pull.all_checks, key=lambda check: order.index(check.state)):
        yield Flow(tuple(((f"{CHECK_MARKS[it.state]} ", _STYLES[it.state]), visible(it.name)) for it in checks))
    if pull.reviewers:
        yield Flow(
            tuple((visible(it.login), (f" {VERDICT_WORDS[it.verdict]}", _STYLES[it.verdict])) for it in pull.reviewers)
        )


def feedback_blocks(piece: Feedback, position: str) -> Iterator[Block]:
    source = (
        f"{piece.author} failed" if piece.kind == "check" else " on ".join(filter(None, [piece.author, piece.place]))
    )
    yield GAP
    yield Rule(f"{position}{one_line(visible(source), 200)}", "strong")
    if piece.held_because:
        yield WrappedText(f"This waits for you: {HOLD_REASONS[piece.held_because]}.", "waiting")
    else:
        yield WrappedText("This goes to the agent next.", "muted")
    yield from text_blocks(visible(piece.text.expandtabs(4)), "", ("│ ", "line"), ("│ ", "line"))
