"""Draw approvals and questions. Nothing is hidden in what a person is asked to allow."""

from collections.abc import Callable
from enum import IntEnum

from cockpit_server.protocol import cards
from cockpit_server.protocol.requests import RequestType, TurnRequest
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.rendering.blocks import WrappedText, code, text_blocks
from cockpit_tui.rendering.diffs import diff_blocks
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.painter import Block, Part
from cockpit_tui.state.tasks import host_of

NAME_CHARACTERS = 30
SUMMARY_CHARACTERS = 200

_CHANGE_VERBS = {"add": "create ", "update": "", "delete": "delete "}


class Section(IntEnum):
    """The parts of an approval's card, from the top."""

    WHERE = 0
    WHAT = 1
    WHY = 2
    ALWAYS = 3


def headline(task: Task, request: TurnRequest, style: str = "waiting") -> tuple[Part, ...]:
    name = (" on ".join(filter(None, [one_line(task.name, NAME_CHARACTERS), host_of(task)])), style)
    return (name, " asks") if request.questions else (name, f" wants to {visible(request.action)}")


def brief(request: TurnRequest, shorten: Callable[[str], str]) -> tuple[Part, ...]:
    """A one-line summary, for a request that is not selected."""
    paths = " ".join(shorten(change.path) for change in request.changes)
    text = request.questions[0].question if request.questions else paths or request.detail
    return (f"{cards.WARNING_MARK} " if cards.warning(request) else "", "bad"), (
        visible(text[:SUMMARY_CHARACTERS]),
        "muted",
    )


def card_of(request: TurnRequest, shorten: Callable[[str], str]) -> list[list[Block]]:
    """The blocks of each `Section`."""
    reason = text_blocks(visible(request.reason), "thought") if request.reason else []
    return [
        _where(request, shorten),
        _subject(request, shorten),
        reason + _labelled("asked: ", visible(request.asked_because)),
        _labelled("always: ", visible(request.always or "")),
    ]


def to_be_seen(request: TurnRequest, *, always: bool) -> set[Section]:
    """The sections that must have been shown in full before allowing. A diff or a plan runs nothing, so is exempt."""
    is_document = bool(request.changes) or request.request_type is RequestType.PLAN_APPROVAL
    return {Section.WHERE, *([] if is_document else [Section.WHAT]), *([Section.ALWAYS] if always else [])}


def _where(request: TurnRequest, shorten: Callable[[str], str]) -> list[Block]:
    blocks: list[Block] = []
    if warning := cards.warning(request):
        blocks.append(WrappedText(warning, "alarm", " ", "   ", "alarm"))
    folder = visible(shorten(request.directory or ""))
    blocks += _labelled("in ", " · ".join(filter(None, [folder, cards.sandbox(request)])))
    return blocks + _labelled("on ", ", ".join(cards.paths(request, shorten)))


def _labelled(label: str, text: str) -> list[Block]:
    return text_blocks(text, "", (label, "muted"), " " * len(label)) if text else []


def _subject(request: TurnRequest, shorten: Callable[[str], str]) -> list[Block]:
    blocks: list[Block] = []
    for change in request.changes:
        blocks += text_blocks(_CHANGE_VERBS[change.kind] + visible(shorten(change.path)), "strong")
        blocks += diff_blocks(change, _visible_code)
    if blocks:
        return blocks
    match request.request_type:
        case _ if not request.detail:
            return []
        case RequestType.PLAN_APPROVAL:
            return markdown_blocks(_visible_code(request.detail))
        case RequestType.COMMAND_EXECUTION_APPROVAL:
            return code(visible(request.detail), "bash", ("$ ", "waiting"))
        case _:
            return code(visible(request.detail), "json" if request.detail.startswith("{") else "")


def _visible_code(text: str) -> str:
    # In a file a tab is only indentation, and each blank line must keep its number.
    return "\n".join(map(visible, text.expandtabs(4).split("\n")))
