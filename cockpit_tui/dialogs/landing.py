"""The dialog that shows what a commit or a merge would take, and the one that shows why it was refused."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.landing import LandingFile, LandingPreview
from cockpit_server.protocol.review import Strategy
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.dialogs.chooser import Choice
from cockpit_tui.dialogs.dialog import Answer
from cockpit_tui.dialogs.form import Field, Form, Selector
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.rendering.diffs import file_diffstat, fitted_path, named_paths
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, Part, styled
from cockpit_tui.state.cursor import ListCursor
from cockpit_tui.widgets.lines import Caption, LinesView
from cockpit_tui.widgets.secret_field import SecretField
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

Verb = Literal["commit", "merge"]
_WIDTH = 78  # of every dialog
_ROOMY_HEIGHT = 20  # below this, a remark gets one line
_MOST_FILE_LINES = 14
_STATUS_COLUMN = 9
_STATUSES: dict[str, tuple[str, str]] = {
    "added": ("new", "good"),
    "modified": ("changed", "muted"),
    "deleted": ("deleted", "bad"),
    "renamed": ("renamed", "muted"),
}
_STRATEGIES: list[Choice[str | None]] = [
    Choice("merge", "merge", "keeps its commits"),
    Choice("squash", "squash", "makes one commit of it all"),
    Choice("rebase", "rebase", "replays its commits on top"),
]


@dataclass
class Draft:
    """What the form opens with again after a refusal."""

    verb: Verb
    message: str | None = None
    strategy: Strategy = "merge"
    declined: set[str] = field(default_factory=set)  # paths
    refusal: CockpitError | None = None
    seen_digest: str | None = None  # of the diff that is on screen
    has_unsent_comments: bool = False


class _FileList(LinesView, can_focus=True):
    DEFAULT_CSS = "_FileList { height: auto; }"

    def __init__(self, declined: set[str], room: Callable[[], int]) -> None:
        super().__init__()
        self.cursor = ListCursor[LandingFile](key=lambda file: file.path)
        self.declined = declined
        self._room = room

    @property
    def can_toggle(self) -> bool:
        return bool((file := self.cursor.selected) and file.is_uncommitted and not file.is_left_out)

    def show(self, files: list[LandingFile]) -> None:
        """New files come first, since those are the ones that land by mistake."""
        self.cursor.items = sorted(files, key=lambda file: (file.status != "added", not file.is_uncommitted))
        self.cursor.move_to(0)
        self.redraw()

    def toggle(self) -> None:
        if self.can_toggle and (file := self.cursor.selected):
            self.declined ^= {file.path}
            self.redraw()

    def scroll_lines(self, lines: int) -> None:
        self.cursor.move_to(self.cursor.index + lines)
        self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.redraw()

    def on_click(self, click: events.Click) -> None:
        self.cursor.move_to(self.cursor.top + click.y)
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(len(self.cursor.items), _MOST_FILE_LINES, max(2, self._room()))

    def draw(self, width: int, height: int) -> list[Strip]:
        count = len(self.cursor.items)
        shown = self.cursor.visible(height - (count > height))
        lines = [self._draw_file(index, width) for index in shown]
        if count > height:
            below = count - 1 - max(shown, default=0)
            more = f"↓ {below:,} more" if below else f"↑ {count - len(lines):,} more"
            lines.append(self.painter.line(styled((f"  {more}", "muted")), width))
        return lines

    def _draw_file(self, index: int, width: int) -> Strip:
        file, has_cursor = self.cursor.items[index], self.has_focus and index == self.cursor.index
        is_out = file.is_left_out or file.path in self.declined
        word, style = ("left out", "waiting") if is_out else _STATUSES[file.status]
        remark: Part = ("! with earlier edits  ", "waiting") if file.has_earlier_edits and not is_out else ""
        right = styled(remark, ("" if file.is_uncommitted else "committed  ", "muted")) + file_diffstat(file)
        name = fitted_path(file.path, width - right.cell_len - _STATUS_COLUMN - 4, "muted" * is_out)
        lead = styled(("▸ " if has_cursor else "  ", "accent"), (f"{word:<{_STATUS_COLUMN}} ", style))
        line = self.painter.line(lead + name, width, right)
        return self.painter.fill(line, width, "selected") if has_cursor else line


class LandingForm(Form[Answer]):
    """It opens before the preview has loaded, so that no key in between reaches the composer."""

    SCOPED_CSS = False  # the size is a class of the app
    DEFAULT_CSS = """
    LandingForm _FileList { margin: 1 0; }
    .-small LandingForm _FileList { margin: 0; }
    """

    def __init__(
        self,
        name: str,
        draft: Draft,
        load: Callable[[], Awaitable[LandingPreview]],
        submit: Callable[["LandingForm[Answer]"], Awaitable[Answer]],
        cancel: Callable[[], Awaitable[object]],
    ) -> None:
        self._message, self._strategy = TextField(), Selector(_STRATEGIES, draft.strategy)
        self._passphrase = SecretField("Of your signing key; it is not kept")
        fields: dict[str, Field] = {"Message": self._message, "How": self._strategy, "Passphrase": self._passphrase}
        super().__init__(f"{draft.verb.capitalize()} {name}", fields, self._keep_and_submit, draft.verb)
        self._draft, self._load_preview, self._land, self._is_merge = draft, load, submit, draft.verb == "merge"
        self._cancel, self._is_cancelling = cancel, False
        self._preview: LandingPreview | None = None
        self._summary = Caption(self._draw_summary)
        self._files = _FileList(draft.declined, self._room_for_files)
        self._strategy.changed.subscribe(self._show_fields)

    @property
    def is_open(self) -> bool:
        return not self._answer.done()

    @property
    def chosen(self) -> dict[str, Any]:
        """The fields that a commit and a merge share."""
        assert self._preview
        declined = [file for file in self._preview.files if file.path in self._draft.declined]
        return {
            "message": self._draft.message,
            "passphrase": self._passphrase.text or None,
            "digest": self._draft.seen_digest or self._preview.digest,
            "leave_out": [path for file in declined for path in (file.path, file.old_path) if path],
        }

    @property
    def text_field(self) -> TextField | None:
        return None if self._is_in_files or not self._preview else super().text_field

    @property
    def _is_in_files(self) -> bool:
        return self.focused is self._files

    def contents(self) -> ComposeResult:
        yield self._summary
        yield self._files
        yield from super().contents()

    def on_mount(self) -> None:
        for each in (self._message, self._strategy, self._passphrase):
            self.show_field(each, False)
        self._files.display = False
        start(self, self.load)

    def on_descendant_focus(self) -> None:
        self.redraw_captions()

    def _ask_for_passphrase_after(self, refusal: CockpitError) -> None:
        if refusal.code == Code.PASSPHRASE_REQUIRED:
            self._passphrase.set_text("")
            self.show_field(self._passphrase, True)
            self.set_focus(self._passphrase)

    def show_problem(self, problem: str) -> None:
        super().show_problem(problem)
        self._files.refresh(layout=True)

    def usable_keys(self) -> list[tuple[str, str]]:
        if not self._can_submit:
            return [("esc", "close")]
        if self._is_submitting:
            return (
                [("…", "cancelling"), ("esc", "close")]
                if self._is_cancelling
                else [("…", "working"), ("esc", "cancel")]
            )
        if self._is_in_files:
            file = self._files.cursor.selected
            verb = "take" if file and file.path in self._draft.declined else "leave out"
            toggle = [("space", verb)] if self._files.can_toggle else []
            return [("enter", self._verb), *toggle, ("↑ ↓", "move"), ("tab", "next"), ("esc", "cancel")]
        first, *rest = super().usable_keys()
        return [first, *([("↑", "files")] if self._current is self._first_field else []), *rest]

    def press(self, key: str) -> bool:
        if key in ("escape", "ctrl+c"):
            if self._is_cancelling or not self._is_submitting:
                return super().press(key)
            self._is_cancelling = True
            start(self.app, self._try_cancel)
            self.redraw_captions()
            return True
        if not self._can_submit or (key == "ctrl+x" and self._current is self._passphrase):
            return True
        if step := {"pageup": -1, "pagedown": 1}.get(key):
            self.set_focus(self._files)
            self._files.scroll_pages(step)
        elif self._is_in_files and key != "enter":
            self._press_in_files(key)
        elif self._leads_to_files(key):
            self.set_focus(self._files)
        else:
            return super().press(key)
        self.redraw_captions()
        return True

    def _press_in_files(self, key: str) -> None:
        cursor = self._files.cursor
        if key == "space":
            self._files.toggle()
        elif key == "tab" or (key == "down" and cursor.index == len(cursor.items) - 1):
            self.set_focus(self._first_field)
        elif step := {"up": -1, "k": -1, "down": 1, "j": 1}.get(key):
            self._files.scroll_lines(step)

    @property
    def _first_field(self) -> Field:
        return self._message if self._rows[self._message].display else self._strategy

    def _leads_to_files(self, key: str) -> bool:
        it = self._current
        is_first_line = not isinstance(it, TextField) or it.navigator.is_first_wrapped_line(it.cursor_location)
        is_upwards = key == "shift+tab" or (key == "up" and is_first_line)
        return is_upwards and it is self._first_field and bool(self._files.cursor.items)

    @property
    def _can_submit(self) -> bool:
        return bool(self._preview and (self._files.cursor.items or (self._is_merge and self._preview.commits)))

    async def load(self) -> None:
        with self.showing_errors():
            preview = self._preview = await self._load_preview()
            self._files.show([file for file in preview.files if self._is_merge or file.is_uncommitted])
            self._files.display = bool(self._files.cursor.items)
            self._message.set_text(self._draft.message or preview.message)
            if self._can_submit:
                self._show_fields()
                self.set_focus(self._first_field)
            if refusal := self._draft.refusal:
                self._draft.seen_digest = None  # a hook may have tidied the files since
                self._ask_for_passphrase_after(refusal)
                self.show_problem(refusal.message.partition("\n")[0])
        self.redraw_captions()

    def _show_fields(self) -> None:
        self._draft.strategy = cast(Strategy, self._strategy.value)
        is_committing = any(file.is_uncommitted and not file.is_left_out for file in self._files.cursor.items)
        self.show_field(self._message, is_committing or self._draft.strategy == "squash" or not self._is_merge)
        self.show_field(self._strategy, self._is_merge)

    async def _try_cancel(self) -> None:
        with self.showing_errors():
            await self._cancel()

    async def _keep_and_submit(self) -> Answer:
        self._draft.message = self._message.text.strip() or None
        try:
            return await self._land(self)
        finally:
            self._is_cancelling = False

    def _room_for_files(self) -> int:
        """The fields, a problem and the keys always keep theirs."""
        painter, width = self._summary.painter, min(self.app.size.width, _WIDTH) - 6
        used = len(self._draw_summary(painter, width)) + len(self._draw_problem(painter, width)[:3])
        return self.app.size.height - used - (7 if self.app.has_class("-small") else 12)

    def _draw_summary(self, painter: Painter, width: int) -> list[Strip]:
        if not (preview := self._preview):
            return [] if self._problem else [painter.line(styled(("Comparing…", "muted")), width)]
        if not self._can_submit:
            return painter.wrap(styled(f"There is nothing to {self._verb}."), width)
        if self.app.size.height < _ROOMY_HEIGHT:
            remarks = (styled((mark + text, style)) for mark, text, style in self._remarks(preview) if mark)
            return [painter.line(line, width) for line in (self._extent(preview), *remarks)]
        lines = painter.wrap(self._extent(preview), width)
        for mark, text, style in self._remarks(preview):
            lines += painter.wrap_indented(styled((mark, style)), Text(" " * len(mark)), styled((text, style)), width)
        return lines

    def _extent(self, preview: LandingPreview) -> Text:
        files = [
            file for file in self._files.cursor.items if not (file.is_left_out or file.path in self._draft.declined)
        ]
        new = sum(file.status == "added" for file in files)
        commits = f" · {counted(preview.commits, 'commit')}" if self._is_merge and preview.commits else ""
        route = plain(preview.branch or "detached HEAD") + (
            f" → {plain(preview.into or '?')}" if self._is_merge else ""
        )
        return styled(
            (route, "strong"),
            f" · {counted(len(files), 'file')}",
            ", " * bool(new),
            (f"{new} new" * bool(new), "good"),
            commits,
        )

    def _remarks(self, preview: LandingPreview) -> list[tuple[str, str, str]]:
        hooks = [
            name
            for name in preview.hooks
            if self._is_merge or (name.endswith(("commit", "msg")) and "merge" not in name)
        ]
        steps = [
            f"In {' and '.join(preview.repositories)}." * bool(preview.repositories),
            f"Hooks: {', '.join(hooks)}." * bool(hooks),
            "Signed with your key." * preview.is_signed,
            f"Check: {one_line('; '.join(preview.checks), _WIDTH)}" * bool(preview.checks and self._is_merge),
        ]
        remarks = [("", " ".join(filter(None, steps)), "muted")] if any(steps) else []
        if preview.changed_hooks:
            remarks.append(
                ("! ", f"A hook has changed, and will run as you: {named_paths(preview.changed_hooks)}", "waiting")
            )
        if preview.changed_checks and self._is_merge:
            remarks.append(("! ", f"The task has changed the check: {named_paths(preview.changed_checks)}", "waiting"))
        if self._draft.has_unsent_comments:
            remarks.append(("! ", "Your comments have not been sent.", "waiting"))
        if (obstacle := preview.obstacle) and (self._is_merge or obstacle.code != Code.MERGE_TARGET_INVALID):
            remarks += [] if self._problem else [("✗ ", plain(obstacle.message), "bad")]
        return remarks


class RefusalDialog(TextDialog[bool]):
    """Its answer is whether the agent is to be told."""

    def __init__(self, heading: str, error: CockpitError, can_send: bool) -> None:
        super().__init__(heading)
        self._reason = error.message.partition("\n")[0]
        self._output: str = error.details.get("output", "")
        self._can_send = can_send

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        lines = painter.wrap_indented(styled(("✗ ", "bad")), Text("  "), styled((plain(self._reason), "bad")), width)
        bar = styled(("│ ", "muted"))
        quoted = [painter.wrap_indented(bar, bar, Text(line), width) for line in plain(self._output).split("\n")]
        return [*lines, EMPTY_LINE, *(line for wrapped in quoted for line in wrapped)] if self._output else lines

    def usable_keys(self) -> list[tuple[str, str]]:
        return [*[("s", "send to the agent")] * self._can_send, ("↑ ↓", "scroll"), ("esc", "back")]

    def press(self, key: str) -> bool:
        if key == "s" and self._can_send:
            self.finish(True)
            return True
        return super().press(key)
