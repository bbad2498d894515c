"""The dialog that shows what a rewind would change, and asks what is to go back."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto

from rich.text import Text
from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.review import OMISSIONS, Obstacle, RestoredFile, RewindPlan, TurnSummary
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.chooser import Choice, ChoiceList
from cockpit_tui.dialogs.dialog import LINE_KEYS, Answer, Dialog
from cockpit_tui.dialogs.text_dialog import ScrollingText
from cockpit_tui.keymap import KeyTiming
from cockpit_tui.rendering.diffs import fitted_path, line_counts, prompt_of
from cockpit_tui.rendering.labels import counted, error_text
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, Part, styled
from cockpit_tui.state.drafts import with_short_labels
from cockpit_tui.state.server_state import ServerState
from cockpit_tui.widgets.workers import start

PROMPT_LINES = 3
LISTED_FILES = 200
FEW_FILES = 4
_ACTION_STYLES = {"restore": "waiting", "recreate": "good", "delete": "bad"}
_ACTION_COLUMN = 10


class Step(Enum):
    BOTH = auto()
    KEEPING = auto()  # both, without the files that need a look
    CONVERSATION = auto()
    FILES = auto()
    LOOK = auto()  # at the change, in the diff
    STOP = auto()  # the running turn
    BACK = auto()  # to the list of prompts


def turn_choice(value: Answer, turn: TurnSummary) -> Choice[Answer]:
    size: Part = ""
    if turn.is_running:
        size = ("running", "working")
    elif (changes := turn.changes) and changes.files:
        size = (f"{counted(changes.files, 'file')} {line_counts(changes.added, changes.removed)}".strip(), "waiting")
    elif changes:
        size = ("no changes", "muted")
    return Choice(value, f"{turn.number:>2}  {prompt_of(turn)}", aside=size)


class _Preview(ScrollingText):
    is_cut = False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """The choices below it always keep their room."""
        rest = 7 if self.app.has_class("-small") else 11
        wanted, room = len(self.all_lines(self.painter, width)), max(1, viewport.height - rest)
        self.is_cut = wanted > room
        return min(wanted, room)


class RewindDialog(Dialog[Step]):
    """It opens before the plan has loaded, so that no key in between reaches the composer."""

    SCOPED_CSS = False  # the size is a class of the app
    DEFAULT_CSS = """
    RewindDialog ChoiceList { margin-top: 1; }
    .-small RewindDialog ChoiceList { margin-top: 0; }
    """

    def __init__(self, state: ServerState, before: int, load: Callable[[], Awaitable[RewindPlan]]) -> None:
        super().__init__(f"Rewind to before turn {before}")
        self.plan: RewindPlan | None = None
        self._state = state
        self._load_plan = load
        self._preview = _Preview(self._lines)
        self._list = ChoiceList[Step](self.finish)

    def contents(self) -> ComposeResult:
        yield self._preview
        yield self._list

    def on_mount(self) -> None:
        self._list.display = False
        start(self, self._load)

    def usable_keys(self) -> list[tuple[str, str]]:
        if not self.plan:
            return [("esc", "cancel")]
        look = [("d", "see the change")] if self.plan.files else []
        more = [("pgdn", "more")] if self._preview.is_cut else []
        return [("enter", "choose"), *more, *look, ("←", "other prompt"), ("↑ ↓", "move"), ("esc", "cancel")]

    def timing_of(self, key: str) -> KeyTiming:
        return KeyTiming.IMMEDIATE if key in LINE_KEYS else KeyTiming.AFTER_PAUSE

    def press(self, key: str) -> bool:
        if step := (LINE_KEYS | {"shift+tab": -1, "tab": 1}).get(key):
            self._list.scroll_lines(step)
        elif step := {"pageup": -1, "pagedown": 1}.get(key):
            self._preview.scroll_pages(step)
        elif key == "enter":
            self._list.accept()
        elif key == "left":
            self.finish(Step.BACK)
        elif key in ("d", "ctrl+d") and self.plan and self.plan.files:
            self.finish(Step.LOOK)
        else:
            return super().press(key)
        return True

    async def _load(self) -> None:
        try:
            self.plan = await self._load_plan()
        except CockpitError as error:
            self._problem = error_text(error)
        else:
            self._list.set_choices(_choices(self.plan))
            self._list.display = True
        self._preview.all_lines.cache_clear()
        self._preview.redraw()
        self._preview.refresh(layout=True)
        self.call_after_refresh(self.redraw_captions)

    def on_resize(self) -> None:
        self.call_after_refresh(self.redraw_captions)

    def _lines(self, painter: Painter, width: int) -> list[Strip]:
        if not (plan := self.plan):
            return self._draw_problem(painter, width) or [painter.line(styled(("Comparing…", "muted")), width)]

        def said(text: str, style: str, mark: str = "") -> list[Strip]:
            return painter.wrap_indented(styled((mark, style)), Text(" " * len(mark)), styled((text, style)), width)

        typed = with_short_labels(plan.prompt)
        prompt = one_line(typed, (width - 12) * PROMPT_LINES) or "(the agent went on by itself)"
        parts = [painter.wrap_indented(styled(("❯ ", "speaker")), Text("  "), styled((prompt, "strong")), width)]
        if _is_in_turn(plan):
            parts.append(said("A turn is running. It has to stop before anything can go back.", "waiting"))
        else:
            parts.append([line for remark in self._remarks(plan) for line in said(*remark)])
            parts.append([*said(_extent(plan), ""), *_file_lines(painter, plan, width)])
        if plan.commits:
            lines = said("Commits stay, so what goes back will show as uncommitted:", "")
            commits = (styled((f"  {it.commit[:8]:<{_ACTION_COLUMN}}", "muted"), it.subject) for it in plan.commits)
            place = len(parts) if len(plan.files) <= FEW_FILES else -1  # a long list would push them out of sight
            parts.insert(place, lines + [painter.line(commit, width) for commit in commits])
        gap = [] if self.app.has_class("-small") and self.app.size.height < 20 else [EMPTY_LINE]
        return [line for part in parts if part for line in (*gap, *part)][len(gap) :]

    def _remarks(self, plan: RewindPlan) -> list[tuple[str, str, str]]:
        remarks = []
        if obstacle := plan.files_obstacle:
            is_expected = obstacle.code == Code.NOT_A_REPOSITORY
            reason = self._why_no_files(plan, obstacle)
            remarks.append((f"The files cannot go back: {reason}", *(("muted", "") if is_expected else ("bad", "✗ "))))
        elif count := sum(_may_be_yours(plan, file) for file in plan.files):
            remark = (
                f"{counted(count, 'file')} may be your own work: no tool call named {'it' if count == 1 else 'them'}."
            )
            remarks.append((remark, "waiting", "! "))
        if obstacle := plan.conversation_obstacle:
            task = self._state.tasks.get(plan.task_id)
            reason = (
                "it is in the agent's own interface." if task and task.ui_mode is UiMode.TERMINAL else obstacle.message
            )
            remarks.append((f"The conversation cannot go back: {reason}", "bad", "✗ "))
        return remarks

    def _why_no_files(self, plan: RewindPlan, obstacle: Obstacle) -> str:
        if plan.overlapping_task_ids:
            names = ", ".join(map(self._state.name_of, plan.overlapping_task_ids))
            return f"{names} worked in the same folder meanwhile. You can revert single files in the diff."
        if plan.conflicts:
            return f"that would overwrite a later edit in {counted(len(plan.conflicts), 'file')}."
        return "this folder is not in git." if obstacle.code == Code.NOT_A_REPOSITORY else obstacle.message


def _choices(plan: RewindPlan) -> list[Choice[Step]]:
    """Only what is possible. Where that is less than usual for a reason, `enter` alone changes nothing."""
    back = Choice(Step.BACK, "Choose another prompt")
    if _is_in_turn(plan):
        return [Choice(Step.STOP, "Stop the turn", "and show what would go back"), back]
    conversation = Choice(Step.CONVERSATION, "Only the conversation", "files stay")
    files = Choice(Step.FILES, "Only the files", "the agent remembers")
    has_files = bool(plan.files) and not plan.files_obstacle
    if plan.conversation_obstacle:
        return [back, files] if has_files else [back]
    count, why = len(files_to_keep(plan)), "edited since" if plan.conflicts else "that may be yours"
    can_keep = 0 < count < len(plan.files) and not plan.overlapping_task_ids
    keeping = [Choice(Step.KEEPING, f"Rewind, but keep {counted(count, 'file')} {why}")] * can_keep
    if has_files:
        return [Choice(Step.BOTH, "Rewind files and conversation"), *keeping, conversation, files]
    if plan.files_obstacle and plan.files_obstacle.code != Code.NOT_A_REPOSITORY:
        return [back, *keeping, conversation]
    return [Choice(Step.CONVERSATION, "Rewind the conversation"), back]


def files_to_keep(plan: RewindPlan) -> list[str]:
    return plan.conflicts or [file.path for file in plan.files if _may_be_yours(plan, file)]


def _is_in_turn(plan: RewindPlan) -> bool:
    return plan.files_obstacle is not None and plan.files_obstacle.code == Code.TASK_TURN_IN_FLIGHT


def _may_be_yours(plan: RewindPlan, file: RestoredFile) -> bool:
    return plan.is_shared and not file.is_named


def _extent(plan: RewindPlan) -> str:
    turns = "this turn" if plan.turns == 1 else f"this turn and {counted(plan.turns - 1, 'later one')}"
    if plan.files:
        verb = "would change" if plan.files_obstacle else "changes"
        return f"Taking back {turns} {verb} {counted(len(plan.files), 'file')}:"
    return f"This takes back {turns}." if plan.files_obstacle else f"Taking back {turns} changes no file."


def _file_lines(painter: Painter, plan: RewindPlan, width: int) -> list[Strip]:
    """The files that need a look come first. The counts are those of the rewind, so the reverse of the turns'."""
    conflicts = set(plan.conflicts)

    def line(action: str, style: str, path: str, right: Text) -> Strip:
        name = fitted_path(path, width - right.cell_len - _ACTION_COLUMN - 3, "")
        return painter.line(styled((f"  {action:<{_ACTION_COLUMN}}", style)) + name, width, right)

    def remark(file: RestoredFile) -> Part:
        if file.path in conflicts:
            return "✗ edited since  ", "bad"
        return ("! may be yours  ", "waiting") if _may_be_yours(plan, file) else ""

    files = sorted(plan.files, key=lambda file: not remark(file))
    lines = [
        line(it.action, _ACTION_STYLES[it.action], it.path, styled(remark(it)) + line_counts(it.removed, it.added))
        for it in files[:LISTED_FILES]
    ]
    kept = plan.skipped[:LISTED_FILES]
    lines += [line("keep", "muted", file.path, styled((OMISSIONS[file.reason], "muted"))) for file in kept]
    if more := len(files) + len(plan.skipped) - len(lines):
        lines.append(painter.line(styled((f"  and {more:,} more", "muted")), width))
    return lines
