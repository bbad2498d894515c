"""Draw diffs: a file change in a tool call or a request, the rows of a task's review, and conflict warnings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len
from rich.syntax import Syntax
from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.review import OMISSIONS, ChangedFile, TurnSummary
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, visible
from cockpit_server.protocol.transcript import FileChange
from cockpit_tui.rendering.blocks import MAX_PIECE_CHARACTERS, split_lines
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import EMPTY_LINE, Block, Painter, Part, styled, tag
from cockpit_tui.state.drafts import with_short_labels
from cockpit_tui.state.hunks import DiffLine, Sign, parse_hunks
from cockpit_tui.state.review import EVERYTHING, Comment, Section, Span
from cockpit_tui.state.server_state import ServerState

_LOOKS = {Sign.ADDED: ("good", "diff.added"), Sign.REMOVED: ("bad", "diff.removed")}

Numbered = tuple[str, Sign, str]  # a line's number, sign and text
CONFLICT_MARK = "≠"
CACHED_ROWS = 400
FULL_BAR_FROM = 68  # columns
LINE_CHARACTERS = 1_000
NAMED_PATHS = 5
LEXED_LINES = 120  # the lines highlighted at a time, counted from the start of a hunk
_LETTERS = {"added": ("A", "good"), "modified": ("M", "waiting"), "deleted": ("D", "bad"), "renamed": ("R", "accent")}
_MODES = re.compile(r"^old mode \d{3}(\d+)\nnew mode \d{3}(\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class DiffBlock:
    lines: tuple[Numbered, ...]
    path: str
    number_width: int

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        source = "\n".join(text for _, _, text in self.lines)
        highlighted = painter.highlight(source, Syntax.guess_lexer(self.path)).split("\n", allow_blank=True)
        painted = []
        for (number, sign, _), text in zip(self.lines, highlighted, strict=False):
            color, background = _LOOKS.get(sign, ("", "code"))
            lead = styled((f"{number:>{self.number_width}} ", "muted"), (f"{sign} ", color))
            wrapped = painter.wrap_indented(lead, styled(" " * lead.cell_len), text, width)
            painted += [painter.fill(line, width, background) for line in wrapped]
        return painted


def diff_blocks(change: FileChange, clean: Callable[[str], str], *, is_tight: bool = False) -> list[Block]:
    """`clean` decides what happens to control codes. It is `text.plain` or `text.visible`.

    A tight diff has one line of context before its first change, and one after its last.
    """
    lines = _numbered(clean(change.diff).removesuffix("\n"))
    if is_tight and (changed := [index for index, (_, sign, _) in enumerate(lines) if sign in _LOOKS]):
        lines = lines[max(changed[0] - 1, 0) : changed[-1] + 2]
    number_width = max((len(number) for number, _, _ in lines), default=0) + 1
    blocks: list[Block] = []
    start = size = 0
    for end, (_, _, text) in enumerate(lines, 1):
        size += len(text) + 40  # a line costs time however short it is
        if size > MAX_PIECE_CHARACTERS or end == len(lines):
            blocks.append(DiffBlock(tuple(lines[start:end]), change.path, number_width))
            start, size = end, 0
    return blocks


def diffstat(changes: list[FileChange]) -> tuple[Part, ...]:
    added = sum(change.diff.count("\n+") for change in changes)
    removed = sum(change.diff.count("\n-") for change in changes)
    return (f"+{added}", "good"), " ", (f"−{removed}", "bad")


def _numbered(diff: str) -> list[Numbered]:
    lines: list[Numbered] = []
    for line in parse_hunks(diff.split("\n") if diff else ()):
        if line.is_code:
            pieces = enumerate(split_lines(line.text))
            lines += [("" if index else str(line.number), line.sign, piece) for index, piece in pieces]
        elif line.sign is Sign.NOTE:
            lines.append(("", Sign.CONTEXT, line.text))
        elif lines:
            lines.append(("⋮", Sign.CONTEXT, ""))
    return lines


def conflict_mark(task: Task) -> Part:
    has_conflicts = task.worktree and (task.worktree.conflicts_with or task.worktree.conflicts_with_target)
    return (f"{CONFLICT_MARK} ", "urgent") if has_conflicts else ""


def conflict_warning(task: Task, state: ServerState) -> Text:
    """The text is empty if the task has no conflict."""
    if not (task.worktree and conflict_mark(task)):
        return Text()
    target = [task.worktree.target_branch or ""] if task.worktree.conflicts_with_target else []
    names = ", ".join([*target, *map(state.name_of, task.worktree.conflicts_with)])
    return styled(conflict_mark(task), (f"conflicts with {one_line(names, 200)}", "waiting"))


def visible_path(path: str) -> str:
    return visible(path).replace("\n", "⟨LF⟩")


def named_paths(paths: list[str]) -> str:
    more = len(paths) - NAMED_PATHS
    return ", ".join(map(visible_path, paths[:NAMED_PATHS])) + (f" and {more} more" if more > 0 else "")


def line_counts(added: int, removed: int) -> Text:
    counts = [(f"+{added}", "good")] * bool(added) + [(f"−{removed}", "bad")] * bool(removed)
    return Text(" ").join(map(styled, counts))


def file_diffstat(file: ChangedFile) -> Text:
    return styled((OMISSIONS[file.omitted], "muted")) if file.omitted else line_counts(file.added, file.removed)


def span_bar(
    painter: Painter, span: Span, turns: list[TurnSummary], keys: Mapping[str, str], width: int
) -> list[Strip]:
    """Which diff is shown, with the keys that lead to the others."""
    if span.rewind:
        title = styled(" ", (f" What a rewind to before turn {span.rewind} takes back ", "badge.waiting"))
        return [painter.line(title, width)]
    number, is_narrow = span.turn or 0, width < FULL_BAR_FROM
    turn = turns[number - 1] if 0 < number <= len(turns) else None
    by_turn = f"Turn {number} of {len(turns)}" if turn else "By turn"
    tabs = (
        (("diff.everything",), "All" if is_narrow else "Everything", span == EVERYTHING),
        (("diff.previous-turn", "diff.next-turn"), by_turn, span.turn is not None),
        (("diff.unseen",), "Unseen" if is_narrow else "Since you last looked", span.unseen),
    )
    bar = styled("  ")
    for actions, name, is_shown in tabs:
        label = styled((f" {name} ", "badge" if is_shown else "muted"))
        label.stylize(tag("action", actions[0]))
        bar += hints(*((keys[action], "") for action in actions), gap=0) + label + "  "
    bar.rstrip()
    lines = [painter.line(bar, width)]
    if turn:
        prompt = styled(("  ❯ ", "speaker"), (prompt_of(turn), "strong"))
        lines.append(painter.line(prompt, width, styled(("so far " * turn.is_running, "working"))))
    return lines


def prompt_of(turn: TurnSummary) -> str:
    return with_short_labels(turn.prompt) or "(the agent went on by itself)"


def file_line(painter: Painter, file: ChangedFile, width: int, *, is_current: bool, comments: int) -> Strip:
    """A file's line in the list of files."""
    right = styled((f"✎{comments} " if comments else "", "speaker")) + file_diffstat(file)
    name = fitted_path(file.path, width - right.cell_len - 5, "strong" if is_current else "muted" * file.is_viewed)
    lead = styled(("▎ " if is_current else "  ", "accent"), _mark(file), " ")
    return painter.line(lead + name, width, right)


def heading(painter: Painter, file: ChangedFile, width: int, *, has_cursor: bool = False) -> Strip:
    right = styled(("viewed  " * file.is_viewed, "muted")) + file_diffstat(file) + " "
    name = fitted_path(file.path, width - right.cell_len - 5, "muted" if file.is_viewed else "strong")
    mode = _MODES.search(file.headers)
    facts = [f"  ← {visible_path(file.old_path)}" if file.old_path else "", f"  {mode[1]} → {mode[2]}" if mode else ""]
    text = styled(_cursor(has_cursor), _mark(file), " ") + name + styled(("".join(facts), "muted"))
    return painter.fill(painter.line(text, width, right), width, "selected")


@lru_cache(CACHED_ROWS)
def row_lines(painter: Painter, section: Section, offset: int, width: int, *, has_cursor: bool) -> list[Strip]:
    if offset == 0:
        return [heading(painter, section.file, width, has_cursor=has_cursor)]
    if offset == section.length - 1:
        return [EMPTY_LINE]
    line, cursor, digits = section.line_at(offset), _cursor(has_cursor), section.number_width
    if line is None:
        return [painter.line(styled(cursor, (_note(section.file), "thought")), width)]
    if not line.is_code:
        gutter = f"{'⋮' if line.sign is Sign.HEADER and line.number > 1 else '':>{digits}}   "
        remark = _shown(line).removeprefix(Sign.NOTE) if line.sign is Sign.NOTE else _shown(line)
        return [painter.line(styled(cursor, (gutter, "muted"), (remark.strip(), "thought")), width)]
    first = line.hunk + 1 + (offset - 2 - line.hunk) // LEXED_LINES * LEXED_LINES
    code = _highlighted(painter, section, first)[offset - 1 - first]
    color, background = _LOOKS.get(line.sign, ("", ""))
    lead = styled(cursor, (f"{line.number:>{digits}} ", "key" if has_cursor else "muted"), (f"{line.sign} ", color))
    wrapped = painter.wrap_indented(lead, styled(" " * lead.cell_len), code, width)
    return [painter.fill(strip, width, "selected" if has_cursor else background) for strip in wrapped]


@dataclass(frozen=True)
class ReviewRow:
    """A row of a review as a block."""

    section: Section
    offset: int

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return row_lines(painter, self.section, self.offset, width, has_cursor=False)


def comment_lines(painter: Painter, comment: Comment, width: int, indent: int) -> list[Strip]:
    caption = f"{visible_path(comment.location)} has changed\n" if comment.is_outdated else ""
    text, margin = styled((caption, "muted"), (comment.text, "strong")), EMPTY_LINE.adjust_cell_length(indent)
    lines = painter.wrap_indented(styled(("┃ ✎ ", "speaker")), styled(("┃   ", "speaker")), text, width - indent)
    return [Strip.join([margin, painter.fill(line, width - indent, "code")]) for line in lines]


@lru_cache(32)
def _highlighted(painter: Painter, section: Section, first: int) -> list[Text]:
    lines = section.lines(first, first + LEXED_LINES)
    source = "\n".join(
        _shown(line) if line.sign is not Sign.NOTE else "" for line in lines if line.hunk == lines[0].hunk
    )
    return list(painter.highlight(source, _language(section.file.path)).split("\n", allow_blank=True))


@lru_cache(256)
def _language(path: str) -> str:
    return Syntax.guess_lexer(path)


def _shown(line: DiffLine) -> str:
    more = len(line.text) - LINE_CHARACTERS
    return visible(line.text[:LINE_CHARACTERS].expandtabs(4)) + (f"⟨{more:,} more characters⟩" if more > 0 else "")


def _note(file: ChangedFile) -> str:
    if file.omitted:
        return f"Not shown: {OMISSIONS[file.omitted]}."
    return "Empty." if file.status in ("added", "deleted") else "Its lines are the same."


def _cursor(is_here: bool) -> Part:
    return ("▸ ", "key") if is_here else "  "


def _mark(file: ChangedFile) -> Part:
    return ("✓", "good") if file.is_viewed else _LETTERS[file.status]


def fitted_path(path: str, room: int, style: str) -> Text:
    """Shorten a path to fit, dropping folders before any of the file's name."""
    shown = visible_path(path)
    cut = shown.rfind("/", 0, -1) + 1
    folder, name = shown[:cut], shown[cut:]
    while folder not in ("", "…/") and cell_len(folder + name) > room:
        folder = "…/" + folder.removeprefix("…/").partition("/")[2]
    return styled((folder, "muted"), (name, style))
