"""Draw approvals and questions. Nothing is hidden in what a person is asked to allow."""

import re
from collections.abc import Callable
from enum import IntEnum

from rich import box
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol import cards
from cockpit_server.protocol.requests import RequestType, TurnRequest
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.rendering.blocks import WrappedText, code, text_blocks
from cockpit_tui.rendering.diffs import diff_blocks
from cockpit_tui.rendering.labels import cut_title
from cockpit_tui.rendering.markdown import markdown_blocks, strip_markdown
from cockpit_tui.rendering.painter import EMPTY_LINE, Block, Painter, Part, styled
from cockpit_tui.state.tasks import host_of

NAME_CHARACTERS = 30
SUMMARY_CHARACTERS = 200

_OWN_WORKTREE = "its worktree"
_CHANGE_VERBS = {"add": "create ", "update": "", "delete": "delete "}


class Section(IntEnum):
    """The parts of an approval's card, from the top."""

    WHERE = 0
    WHAT = 1
    WHY = 2
    ALWAYS = 3


def headline(task: Task, request: TurnRequest, style: str = "waiting") -> tuple[Part, str]:
    title = cut_title(styled(one_line(task.name, SUMMARY_CHARACTERS)), NAME_CHARACTERS).plain
    name = (" on ".join(filter(None, [title, host_of(task)])), style)
    return (name, " asks") if request.questions else (name, f" wants to {visible(request.action)}")


def brief(request: TurnRequest, shorten: Callable[[str], str]) -> tuple[Part, ...]:
    """A one-line summary, for a request that is not selected."""
    if request.request_type is RequestType.PLAN_APPROVAL:
        return ((strip_markdown(visible(request.detail.strip()[:SUMMARY_CHARACTERS].partition("\n")[0])), "muted"),)
    paths = " ".join(shorten(change.path) for change in request.changes)
    text = request.questions[0].question if request.questions else paths or request.detail
    return (f"{cards.WARNING_MARK} " if cards.warning(request) else "", "bad"), (
        visible(text[:SUMMARY_CHARACTERS]),
        "muted",
    )


def card_of(
    request: TurnRequest, shorten: Callable[[str], str], task: Task | None = None, *, is_tight: bool = False
) -> list[list[Block]]:
    """The blocks of each `Section`. The path of the task's own worktree is long and says nothing, so it is named."""
    always, folder = request.always or "", shorten(request.directory or "")
    if task and task.worktree and request.directory == task.directory:
        own = rf"(?:{re.escape(task.directory)}|{re.escape(folder)})"
        folder = _OWN_WORKTREE
        if request.changes:  # a command is shown exactly as it is
            always = re.sub(rf"(?<!\S){own}(?![^\s,])", _OWN_WORKTREE, re.sub(rf"(?<!\S){own}/", "", always))
    reason = text_blocks(visible(request.reason), "thought") if request.reason else []
    return [
        _where(request, folder, shorten),
        _subject(request, shorten, is_tight),
        reason + _labelled("asked: ", visible(request.asked_because)),
        _labelled("always: ", visible(always)),
    ]


def to_be_seen(request: TurnRequest, *, always: bool) -> set[Section]:
    """The sections that must have been shown in full before allowing. A diff or a plan runs nothing, so is exempt."""
    is_document = bool(request.changes) or request.request_type is RequestType.PLAN_APPROVAL
    return {Section.WHERE, *([] if is_document else [Section.WHAT]), *([Section.ALWAYS] if always else [])}


def framed(
    painter: Painter,
    top: tuple[Text, str],
    body: list[Strip],
    bottom: tuple[Text, str],
    size: Size,
    style: str,
    *,
    is_heavy: bool,
) -> list[Strip]:
    """A frame with a label in its top and its bottom edge, each followed by a note where that fits."""
    frame, (width, height) = box.HEAVY if is_heavy else box.ROUNDED, size

    def edge(first: str, label: Text, note: str, last: str) -> Strip:
        left = styled((first + frame.top, style), " " * bool(label)) + label + " " * bool(label)
        has_note = note and left.cell_len + len(note) + 4 <= width
        right = styled((f" {note} " if has_note else "", "muted"), (frame.top + last, style))
        left.truncate(max(width - right.cell_len, 1), overflow="ellipsis")
        return painter.line(left + styled((frame.top * (width - left.cell_len - right.cell_len), style)) + right, width)

    side, gap, room = painter.line(styled((frame.mid_left, style)), 1), Strip.blank(1), max(height - 2, 0)
    lines = [line.adjust_cell_length(max(width - 4, 0)) for line in [*body, *[EMPTY_LINE] * room][:room]]
    return [
        edge(frame.top_left, *top, frame.top_right),
        *(Strip.join([side, gap, line, gap, side]) for line in lines),
        edge(frame.bottom_left, *bottom, frame.bottom_right),
    ]


def _where(request: TurnRequest, folder: str, shorten: Callable[[str], str]) -> list[Block]:
    blocks: list[Block] = []
    if request.request_type is RequestType.PLAN_APPROVAL:
        return blocks
    if warning := cards.warning(request):
        blocks.append(WrappedText(warning, "alarm", " ", "   ", "alarm"))
    blocks += _labelled("in ", " · ".join(filter(None, [visible(folder), cards.sandbox(request)])))
    return blocks + _labelled("on ", ", ".join(cards.paths(request, shorten)))


def _labelled(label: str, text: str) -> list[Block]:
    return text_blocks(text, "", (label, "muted"), " " * len(label)) if text else []


def _subject(request: TurnRequest, shorten: Callable[[str], str], is_tight: bool) -> list[Block]:
    blocks: list[Block] = []
    for change in request.changes:
        path = change.path.removeprefix(f"{request.directory}/") if request.directory else change.path
        blocks += text_blocks(_CHANGE_VERBS[change.kind] + visible(shorten(path)), "strong")
        blocks += diff_blocks(change, _visible_code, is_tight=is_tight)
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
