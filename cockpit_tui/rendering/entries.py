"""A conversation's entries as blocks."""

from cockpit_server.protocol.mailbox import OriginKind
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.transcript import Entry, EntryKind, ToolCall, ToolStatus
from cockpit_tui.rendering.blocks import GAP, MAX_PIECE_CHARACTERS, Indented, Line, Rule, code, text_blocks
from cockpit_tui.rendering.diffs import diff_blocks, diffstat
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.origins import in_words
from cockpit_tui.rendering.painter import Block, Part
from cockpit_tui.state.drafts import unnamed_images, with_short_labels

SUMMARY_CHARACTERS = 300
DIVIDER_CHARACTERS = 1000
LIVE_LINES = 5
FAILURE_LINES, FAILURE_CHARACTERS = 4, 400
SMALL_EDIT_LINES, SMALL_EDIT_CHARACTERS = 16, 2_000

_TOOL_LOOKS = {
    ToolStatus.RUNNING: ("●", "running", "working"),
    ToolStatus.WAITING: ("!", "waits for you", "urgent"),
    ToolStatus.DONE: ("✓", "", "good"),
    ToolStatus.FAILED: ("✗", "failed", "bad"),
    ToolStatus.DENIED: ("⊘", "denied", "bad"),
    ToolStatus.INTERRUPTED: ("■", "stopped", "muted"),
}


def can_fold(entry: Entry) -> bool:
    return entry.kind in (EntryKind.TOOL_CALL, EntryKind.THINKING)


def is_answer(entry: Entry) -> bool:
    return entry.kind is EntryKind.MESSAGE and entry.role == "assistant"


def has_code(entry: Entry) -> bool:
    return is_answer(entry) and not entry.streaming and ("```" in entry.text or "~~~" in entry.text)


def is_compact(entry: Entry) -> bool:
    """Entries of this sort follow each other without a gap."""
    return can_fold(entry) or entry.kind is EntryKind.NOTICE


def entry_blocks(entry: Entry, *, unfolded: bool, directory: str, caption: str) -> list[Block]:
    """`directory` is left off the paths inside it. `caption` goes above a prompt."""
    if entry.tool:
        summary = tool_summary(entry.tool, directory)
        return [summary, *map(Indented, _tool_details(entry.tool, directory) if unfolded else _glimpse(entry.tool))]
    match entry.kind:
        case EntryKind.THINKING if unfolded:
            return text_blocks(entry.text.strip(), "thought", ("∴ ", "muted"), "  ")
        case EntryKind.THINKING:
            return [Line((("∴ ", "muted"), (one_line(entry.text, SUMMARY_CHARACTERS) or "Thinking", "thought")))]
        case EntryKind.NOTICE:
            text = entry.text.replace(f": {directory}/", ": ", 1) if directory else entry.text  # in a decision
            return text_blocks(text, "muted", ("· ", "muted"), "  ")
        case EntryKind.ERROR:
            return text_blocks(entry.text, "bad", ("✗ ", "bad"), "  ")
        case EntryKind.DIVIDER:
            return [Rule(one_line(entry.text, DIVIDER_CHARACTERS))]
    if (origin := entry.origin) and origin.kind is OriginKind.NOTICE and not origin.label:
        return text_blocks(f"Told the agent: {in_words(entry.text, origin).strip()}", "muted", ("· ", "muted"), "  ")
    if is_answer(entry):
        return (
            [Line((("★ pinned", "waiting"),)), *markdown_blocks(entry.text)]
            if entry.pinned
            else markdown_blocks(entry.text)
        )
    text = with_short_labels(in_words(entry.text, entry.origin).strip("\n"))
    return [
        *([Line(((caption, "muted"),))] if caption else []),
        *text_blocks(text, lead=("❯ ", "key"), margin="  ", background="prompt"),
        *(Line(((f"  + {path}", "muted"),)) for path in unnamed_images(text, entry.media)),
    ]


def tool_summary(tool: ToolCall, directory: str) -> Line:
    glyph, word, style = _TOOL_LOOKS[tool.status]
    outcome: tuple[Part, ...] = ()
    if word:
        outcome = ((f"exit {tool.exit_code}" if tool.exit_code else word, style),)
    elif tool.changes:
        outcome = diffstat(tool.changes)
    elif tool.output.strip():
        outcome = ((counted(tool.output.strip().count("\n") + 1, "line"), "muted"),)
    subject = one_line(tool.subject.removeprefix(f"{directory}/"), SUMMARY_CHARACTERS)
    return Line(((glyph, style), " ", (one_line(tool.name, 60), "strong"), " ", subject), outcome)


def _glimpse(tool: ToolCall) -> list[Block]:
    """What a folded call shows: a small edit, or its last output while it runs and after a failure or a stop."""
    match tool.status, tool.changes:
        case ToolStatus.RUNNING, _:  # not wrapped, so that the conversation does not jump with each line
            return [Line(((line, "muted"),)) for line in _last_lines(tool.output, LIVE_LINES)]
        case ToolStatus.FAILED | ToolStatus.INTERRUPTED, _ if reason := "\n".join(
            _last_lines(tool.output, FAILURE_LINES)
        ):
            is_long = len(reason) > FAILURE_CHARACTERS
            return text_blocks(f"…{reason[-FAILURE_CHARACTERS:]}" if is_long else reason, "muted")
        case ToolStatus.DONE, [edit] if len(edit.diff) <= SMALL_EDIT_CHARACTERS:
            return diff_blocks(edit, plain) if edit.diff.count("\n") <= SMALL_EDIT_LINES else []
    return []


def _last_lines(output: str, count: int) -> list[str]:
    return [line for line in plain(output[-MAX_PIECE_CHARACTERS:]).split("\n") if line.strip()][-count:]


def _tool_details(tool: ToolCall, directory: str) -> list[Block]:
    blocks: list[Block] = []
    if not tool.changes and tool.subject:
        blocks += code(plain(tool.subject), "bash" if tool.name == "Run" else "")
    if tool.input:
        blocks += code(plain(tool.input), "json")
    for change in tool.changes:
        if len(tool.changes) > 1:
            blocks.append(Line(((change.path.removeprefix(f"{directory}/"), "strong"),), diffstat([change])))
        blocks += diff_blocks(change, plain)
    if output := plain(tool.output).strip("\n"):
        blocks += text_blocks(output, "muted")
    return blocks or [GAP]
