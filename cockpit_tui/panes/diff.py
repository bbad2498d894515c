"""The view of the open task's diff: a list of files, with their changed lines beside or below it."""

from collections import Counter
from contextlib import suppress

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import TaskRemoved
from cockpit_server.protocol.operations.review import ListTurns, MarkSeen
from cockpit_server.protocol.review import TurnSummary
from cockpit_server.protocol.tasks import Task
from cockpit_tui.panes.pane import Pane, SelectablePane
from cockpit_tui.rendering import diffs
from cockpit_tui.rendering.labels import counted, error_text, hints
from cockpit_tui.rendering.painter import EMPTY_LINE, styled
from cockpit_tui.rendering.wraps import Wrap, Wraps, wraps_of
from cockpit_tui.scope import Scope
from cockpit_tui.state.cursor import scrolled_to_show
from cockpit_tui.state.review import EVERYTHING, UNSEEN, Review, Rows, Span
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView
from cockpit_tui.widgets.workers import start

LIST_BESIDE_FROM = 100  # columns
LIST_ABOVE_FROM = 16  # lines
LIST_ABOVE_LINES = 4
BAR_FROM = 10  # lines
CURSOR_COLUMNS = 2


class DiffView(SelectablePane):
    SCOPE = Scope.DIFF
    DEFAULT_CSS = "DiffView { height: 1fr; }"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.task_id: str | None = None  # set while the view is open
        self.review = Review("", session.saved)
        self.span = EVERYTHING  # the one that is shown, or on its way
        self.came_from: Pane | None = None  # None for the composer
        self.toggled = Signal[[]]()
        self.changed = Signal[[]]()  # emitted when `summary` changes
        self._reviews: dict[str, Review] = {}
        self._placeholder: Text | None = None  # shown in place of the rows
        self._loaded_at: object = None
        self._turns: list[TurnSummary] = []  # loaded with the first diff of a turn
        self._seen: str | None = None  # the checkpoint that the person has looked at since the view opened
        # The space for rows in the last frame.
        self._room = Size(LIST_BESIDE_FROM, LIST_ABOVE_FROM)
        self._list_top = 0
        self._warnings: list[Text] = []

    @property
    def rows(self) -> Rows | None:
        """The diff's rows, or None while none are on screen."""
        rows = self.review.rows
        return rows if self.task_id and self._placeholder is None and rows and rows.length else None

    @property
    def summary(self) -> str:
        facts = [counted(len(self.review.comments), "comment")] if self.review.comments else []
        if rows := self.rows:
            files = f"file {rows.index_at(self.review.cursor) + 1} of {len(rows.sections)}"
            facts += [*[f"{rows.viewed} viewed"] * bool(rows.viewed), files]
            facts.append(f"+{rows.diff.added} −{rows.diff.removed}")
        if self.size.height < BAR_FROM and self.span != EVERYTHING:
            facts.insert(0, f"turn {self.span.turn}" if self.span.turn else "unseen" if self.span.unseen else "rewind")
        return " · ".join(facts)

    def on_mount(self) -> None:
        self.session.navigation.switched.subscribe(self.close)
        self.session.navigation.changed.subscribe(self._warn)
        self.session.state.changed.subscribe(self._forget_removed)

    def open(self, task: Task, span: Span = EVERYTHING) -> None:
        if task.id != self.task_id:
            self.close()
        self.task_id, self.review = task.id, self._reviews.setdefault(task.id, Review(task.id, self.session.saved))
        self.review.recover()
        self._turns = []
        self.show(span)
        self.toggled.emit()

    def close(self) -> None:
        """Only now does the diff count as seen, so that what was unseen stays the same while the view is open."""
        if self.task_id:
            if self._seen:
                start(self, self._mark_seen, MarkSeen(task_id=self.task_id, checkpoint=self._seen))
            if not self.review.comments:
                self.review.rows = None  # a diff can be large. The review stays, as a form may still write to it
            self.workers.cancel_group(self, "load")
            self.task_id = self._seen = self.came_from = None
            self.toggled.emit()

    def show(self, span: Span) -> None:
        self.span, self._placeholder = span, styled(("Comparing…", "muted"))
        self._start_loading()

    def step_turn(self, step: int) -> None:
        """The whole diff comes after the last turn, and leads on to the first."""
        if (turn := self.span.turn) is None:
            self.show(Span(turn=step))
        elif step > 0 and turn in (-1, len(self._turns)):
            self.show(EVERYTHING)
        elif turn + step:
            self.show(Span(turn=turn + step))

    def reload(self) -> None:
        """The rows stay meanwhile. A key that changes a file names the version that it saw."""
        self._turns = []
        self._start_loading()

    def refresh_all(self) -> None:
        self.redraw()
        self.changed.emit()

    def go_to_row(self, row: int, *, at_top: bool = False) -> None:
        if rows := self.rows:
            row = max(0, min(row, rows.length - 1))
            self.review.cursor = row + (1 if row > self.review.cursor else -1) * rows.is_gap(row)  # skip a gap
            self.review.top = self.review.cursor if at_top else self.review.top
            self.refresh_all()

    def move(self, step: int) -> None:
        self.go_to_row(self.review.cursor + step)

    def jump(self, direction: int) -> None:
        self.move(direction * (self.rows.length if self.rows else 0))

    def step_file(self, step: int) -> None:
        if (rows := self.rows) and 0 <= (index := rows.index_at(self.review.cursor) + step) < len(rows.starts):
            self.go_to_row(rows.starts[index], at_top=True)

    def step_hunk(self, step: int) -> None:
        if rows := self.rows:
            self.go_to_row(rows.next_hunk(self.review.cursor, step), at_top=True)

    def scroll_pages(self, pages: int) -> None:
        """Compute the page from the rows instead of the last frame, because keys can come faster than frames."""
        if rows := self.rows:
            self._follow_cursor(rows)
            top = self.review.top
            self.go_to_row(self._last_to_fit(rows, top, pages, rows.length if pages > 0 else -1), at_top=True)
            if self.review.top == top:  # one row fills the page
                self.move(pages)

    def scroll_lines(self, lines: int) -> None:
        if rows := self.rows:
            self._follow_cursor(rows)
            review = self.review
            if lines < 0 or self._last_to_fit(rows, review.top, 1, rows.length) < rows.length - 1:
                review.top = max(0, min(review.top + lines, rows.length - 1))
            # Keep the cursor on screen, so that keys act on something visible.
            self.go_to_row(max(review.top, min(review.cursor, self._last_to_fit(rows, review.top, 1, rows.length))))

    def clicked(self, click: events.Click) -> None:
        super().clicked(click)
        if action_id := click.style.meta.get("action"):
            self.post_message(FittedView.HintClicked(action_id))
        elif (rows := self.rows) and "file" in click.style.meta:
            self.go_to_row(rows.starts[click.style.meta["file"]], at_top=True)
        elif "row" in click.style.meta:
            self.go_to_row(click.style.meta["row"])
            if click.chain == 2:
                self.post_message(FittedView.HintClicked("diff.comment"))

    def draw(self, width: int, height: int) -> list[Strip]:
        painter, rows = self.painter, self.rows
        bar = diffs.span_bar(painter, self.span, self._turns, self.session.keys, width) if height >= BAR_FROM else []
        bar += [painter.line(styled((" " + "─" * (width - 1), "line")), width)] if bar else []
        warnings = [painter.line(styled("  ") + warning, width) for warning in self._warnings][: height // 4]
        if rows is None:
            text = self._placeholder or self._nothing()
            return [*bar, EMPTY_LINE, *painter.wrap_indented(styled("  "), styled("  "), text, width)]
        if self.is_active and self.span in (EVERYTHING, UNSEEN):
            self._seen = rows.diff.checkpoint
        return [*bar, *self._draw_diff(rows, width, height - len(bar) - len(warnings)), *warnings]

    def wraps(self) -> Wraps:
        if not (rows := self.rows):
            return ()
        tops: dict[int, int] = {}
        for y in range(self.size.height):
            for _, style, _ in self.line_at(y):
                if style and "row" in style.meta:
                    tops.setdefault(style.meta["row"], y)
        return (
            (top + line, Wrap(margin - CURSOR_COLUMNS, gap))
            for row, top in tops.items()
            for line, (margin, gap) in wraps_of(diffs.ReviewRow(*rows.at(row)), self.painter, self._room.width).items()
        )

    def _nothing(self) -> Text:
        text = "This turn changed no file." if self.span.turn else "No changes."
        text = "Nothing has changed since you last looked." if self.span.unseen else text
        return styled((f"{text}  ", "muted")) + hints((self._key("reload"), "look again"))

    def _draw_diff(self, rows: Rows, width: int, height: int) -> list[Strip]:
        painter = self.painter
        if width >= LIST_BESIDE_FROM:
            list_width = min(width * 3 // 10, 44)
            rule = painter.line(styled((" │", "line")), 2)
            lines = self._draw_rows(rows, width - list_width - 2, height)
            files = self._draw_files(rows, list_width, height)
            sides = zip(_padded(files, height), _padded(lines, height), strict=True)
            return [Strip.join([file.adjust_cell_length(list_width), rule, line]) for file, line in sides]
        listed = min(len(rows.sections), LIST_ABOVE_LINES) if height >= LIST_ABOVE_FROM and rows.sections[1:] else 0
        lines = _padded(self._draw_rows(rows, width, height - listed - bool(listed)), height - listed - bool(listed))
        rule = painter.line(styled((" " + "─" * (width - 1), "line")), width)
        return [*([*self._draw_files(rows, width, listed), rule] if listed else []), *lines]

    def _draw_files(self, rows: Rows, width: int, height: int) -> list[Strip]:
        current, count = rows.index_at(self.review.cursor), len(rows.sections)
        self._list_top = scrolled_to_show(self._list_top, range(max(current - 1, 0), current + 2), height, count)
        comments, lines = Counter(comment.path for comment in self.review.comments), []
        for index in range(self._list_top, min(self._list_top + height, count)):
            file = rows.sections[index].file
            line = diffs.file_line(self.painter, file, width, is_current=index == current, comments=comments[file.path])
            lines.append(self.painter.tagged(line, width, "file", index))
        return lines

    def _draw_rows(self, rows: Rows, width: int, height: int) -> list[Strip]:
        self._room = Size(width, height - 1)
        self.MARGIN = self.size.width - width + CURSOR_COLUMNS
        self._follow_cursor(rows)
        section, offset = rows.at(self.review.top)
        # The heading of the file at the top stays in view.
        lines = [diffs.heading(self.painter, section.file, width)] if offset else []
        for row in range(self.review.top, rows.length):
            if len(lines) >= height:
                break
            lines += self._draw_row(rows, row, width)
        return lines[:height]

    def _follow_cursor(self, rows: Rows) -> None:
        self.review.top = self._last_to_fit(rows, self.review.cursor, -1, self.review.top - 1)

    def _last_to_fit(self, rows: Rows, first: int, step: int, stop: int) -> int:
        """The farthest row, short of `stop`, that is on one page with `first`."""
        width, room = self._room
        last = first
        for row in range(first, stop, step):
            if (room := room - len(self._draw_row(rows, row, width))) < 0:
                break
            last = row
        return last

    def _draw_row(self, rows: Rows, row: int, width: int) -> list[Strip]:
        painter, (section, offset) = self.painter, rows.at(row)
        has_cursor = self.is_active and row == self.review.cursor
        lines = diffs.row_lines(painter, section, offset, width, has_cursor=has_cursor)
        for comment in self.review.comments_at(row):
            lines = [*lines, *diffs.comment_lines(painter, comment, width, section.number_width + 3)]
        return [painter.tagged(line, width, "row", row) for line in lines]

    def _start_loading(self) -> None:
        if self.task_id:
            self._loaded_at = self._progress()
            start(self, self._load, self.task_id, self.review, group="load")
            self._warn()
            self.refresh_all()

    async def _load(self, task_id: str, review: Review) -> None:
        call = self.session.client.call
        try:
            if turn := self.span.turn:
                self._turns = self._turns or (await call(ListTurns(task_id=task_id))).turns
                count = len(self._turns)
                self.span = Span(turn=max(1, min(turn if turn > 0 else count + 1 + turn, count)))
            review.load(await call(self.span.query(task_id)), self.span)
        except CockpitError as error:
            self._placeholder = styled((f"✗ {error_text(error)}", "bad"))
        else:
            self._placeholder = None
        self._warn()
        self.refresh_all()

    async def _mark_seen(self, mark: MarkSeen) -> None:
        with suppress(CockpitError):  # it is safe for changes to stay unseen
            await self.session.client.call(mark)

    def _progress(self) -> object:
        task = self.session.navigation.task
        return task and (task.latest_report_seq, task.progress.turn_tool_call_count)

    def _warn(self) -> None:
        """Warn of new work or conflicts. The diff never reloads by itself, because rows would move under the cursor."""
        if not (self.task_id and (task := self.session.navigation.task)):
            return
        warnings = [diffs.conflict_warning(task, self.session.state)]
        if self.rows and (others := ", ".join(map(self.session.state.name_of, self.rows.diff.overlapping_task_ids))):
            warnings.append(styled((f"Some of this may be the work of {others}, in the same folder.", "waiting")))
        if self._progress() != self._loaded_at:
            warnings.insert(
                0, styled(("The task has worked since.  ", "working")) + hints((self._key("reload"), "reload"))
            )
        if (warnings := list(filter(None, warnings))) != self._warnings:
            self._warnings = warnings
            self.redraw()

    def _key(self, verb: str) -> str:
        return self.session.keys[f"diff.{verb}"]

    def _forget_removed(self, change: Change) -> None:
        if isinstance(change, TaskRemoved):
            self._reviews.pop(change.task_id, None)


def _padded(lines: list[Strip], height: int) -> list[Strip]:
    return [*lines, *[EMPTY_LINE] * (height - len(lines))]
