"""The pane of every task's approvals and questions, oldest first. The selected one is shown in full."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile

from rich.text import Text
from textual import events
from textual.strip import Strip

from cockpit_server.protocol.requests import TurnRequest
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.asks import question_lines
from cockpit_tui.rendering.labels import hints, hints_that_fit
from cockpit_tui.rendering.painter import EMPTY_LINE, Block, styled
from cockpit_tui.rendering.requests import Section, brief, card_of, headline, to_be_seen
from cockpit_tui.rendering.viewport import Layout, Location, Row, Viewport
from cockpit_tui.scope import Scope
from cockpit_tui.state.answers import AnswerState
from cockpit_tui.state.cursor import ListCursor, scrolled_to_show
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import PendingRequest
from cockpit_tui.widgets.lines import AgeLabels, set_titles

TALL_HEIGHT = 9  # in a lower pane, only the footer shows the keys
HEADLINE_LINES = 2
NEIGHBOUR_LINES = 3


class RequestsPane(Pane):
    SCOPE = Scope.REQUESTS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.is_full_view = False
        self.changed = Signal[[]]()
        self.laid_out = Signal[[]]()  # only after a layout is it known whether the whole card is visible
        self._ages = AgeLabels(self, session.clock)
        self._cursor = ListCursor[PendingRequest](key=lambda pending: pending.id)
        self._selected_id: str | None = None  # the request that the card was built for
        self._answers_by_request: dict[str, AnswerState] = {}
        self._card: list[list[Block]] = []
        self._seen: dict[str, set[int]] = {}  # by request, the sections whose end has been drawn
        self._clipped_at = Location(0)
        self._decided: set[str] = set()  # decided in this app, but perhaps not yet confirmed
        self._waiting: Text | None = None
        self._viewport = Viewport()
        self._question_top = 0
        self._option_cursor: tuple[str | None, int, int] | None = None

    @property
    def pending(self) -> list[PendingRequest]:
        return self._cursor.items

    @property
    def selected(self) -> PendingRequest | None:
        return self._cursor.selected

    @property
    def answers(self) -> AnswerState | None:
        return self._answers_by_request.get(self._selected_id or "")

    @property
    def wanted_lines(self) -> int:
        """The height to keep while another pane needs the space."""
        return 2

    def on_mount(self) -> None:
        self.session.keys_changed.subscribe(self._show_titles)
        self.session.state.changed.subscribe(lambda _: self._update())
        self._show_titles()

    def set_active(self, is_active: bool) -> None:
        super().set_active(is_active)
        if self.size.height <= self.wanted_lines:
            self.guard_keys()  # only a summary was on screen
        self.is_full_view = False

    def select(self, request: TurnRequest) -> None:
        if request.request_id not in (self._selected_id, *self._decided):
            self._cursor.select(request.request_id)
            self._selected_id = request.request_id
            self._card = card_of(request, self.session.shorten)
            self._viewport.top, self._clipped_at, self._question_top = Location(0), Location(0), 0
            self.is_full_view = False
            self.guard_keys()
        self._announce()

    def guard_keys(self) -> None:
        if self._selected_id:
            self.session.guard.mark_shown(self._selected_id)

    def has_shown(self, *, always: bool) -> bool:
        """Whether everything that the selected approval would allow has been on screen."""
        selected = self.selected
        return bool(selected and to_be_seen(selected.request, always=always) <= self._seen.get(selected.id, set()))

    def hides_some(self, *, always: bool) -> bool:
        """The opposite of `has_shown`, except that it is False until the request has first been drawn."""
        return self._selected_id in self._seen and not self.has_shown(always=always)

    def show_more(self) -> None:
        """Show the part of the request that follows the last visible line."""
        if self.is_full_view:
            self.scroll_lines(max(self._room_in_full_view() - 1, 1) if self._viewport.top else -self.size.height)
        else:
            self.set_full_view(True)
            self._viewport.top = self._clipped_at
        self.guard_keys()

    def show_waiting(self, note: Text | None) -> None:
        if note != self._waiting:
            self._waiting = note
            self.redraw()

    @contextmanager
    def without(self, request_ids: Collection[str]) -> Iterator[None]:
        """Hide requests while they are being decided. They come back if the decision fails."""
        self._decided.update(request_ids)
        self._update()
        try:
            yield
        except Exception:
            self._decided.difference_update(request_ids)
            self._update()
            raise

    def set_full_view(self, is_full_view: bool) -> None:
        self.is_full_view = is_full_view
        self._viewport.top = Location(0)
        self._announce()

    def move(self, step: int) -> None:
        if self.is_full_view:
            self.scroll_lines(step)
        elif self.answers and self.answers.move(step):
            self.redraw()
        elif 0 <= self._cursor.index + step < len(self.pending):
            self.select(self.pending[self._cursor.index + step].request)

    def jump(self, direction: int) -> None:
        if self.is_full_view:
            self._viewport.top = Location(0) if direction < 0 else None
            self.redraw()
        elif self.pending:
            self.select(self.pending[0 if direction < 0 else -1].request)

    def scroll_lines(self, lines: int) -> None:
        if self.is_full_view:
            self._viewport.scroll(self._layout(), self._room_in_full_view(), lines)
        self._question_top += lines
        self.redraw()

    def clicked(self, click: events.Click) -> None:
        tags = click.style.meta
        if pending := next((pending for pending in self.pending if pending.id == tags.get("request")), None):
            self.select(pending.request)
        elif self.answers and "option" in tags:
            self.answers.point_at(tags["option"])
            self.redraw()
        super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self.pending:
            hint = hints((self.session.keys["attention.next"], "goes to the next"))
            return self.painter.wrap(styled(("No approvals or questions.\n", "muted")) + hint, width)
        if self.is_full_view:
            return self._draw_full_view(width)
        if height <= self.wanted_lines and not self.is_active:
            return self._draw_summary(self.pending[0], width)
        before, after = self._neighbours(height)
        rule = [self.painter.rule(width)]
        above = [line for other in before for line in (*self._draw_summary(other, width), *rule)]
        below = [line for other in after for line in (*rule, *self._draw_summary(other, width))]
        return [*above, *self._draw_selected(width, height - len(above) - len(below)), *below]

    def _neighbours(self, height: int) -> tuple[list[PendingRequest], list[PendingRequest]]:
        """The requests before and after the selected one.

        They take about a third of the pane, and never clip its card.
        """
        frame = len(self._draw_headline(self.size.width)) + 1 + 2 * (height >= 2 * TALL_HEIGHT)  # the keys, and gaps
        spare = height if self.answers else max(height - frame - len(self._rows_from(Section.WHERE, height)), 0)
        shown = self._cursor.centred(1 + min(height // TALL_HEIGHT, spare // NEIGHBOUR_LINES))
        return self.pending[shown.start : self._cursor.index], self.pending[self._cursor.index + 1 : shown.stop]

    def _draw_summary(self, pending: PendingRequest, width: int) -> list[Strip]:
        lines = headline(*pending), brief(pending.request, self.session.shorten)
        drawn = (self.painter.line(styled(*parts), width) for parts in lines)
        return [self.painter.tagged(line, width, "request", pending.id) for line in drawn]

    def _draw_selected(self, width: int, height: int) -> list[Strip]:
        gap = [EMPTY_LINE] if height >= 2 * TALL_HEIGHT else []
        title = [*self._draw_headline(width), *gap]
        has_keys = self.size.height >= TALL_HEIGHT
        room = height - len(title) - has_keys * (len(gap) + 1)
        body = (
            self._draw_question(self.answers, width, max(room, 2)) if self.answers else self._draw_approval(width, room)
        )
        return [*title, *body, *([*gap, self._draw_keys(width)] if has_keys else [])]

    def _draw_headline(self, width: int) -> list[Strip]:
        text = styled(*headline(*self.pending[self._cursor.index], style="urgent"))
        lines = self.painter.wrap(text, width)
        fits = len(lines) <= HEADLINE_LINES and self.size.height >= TALL_HEIGHT
        return lines if fits else [self.painter.line(text, width)]

    def _draw_approval(self, width: int, room: int) -> list[Strip]:
        rows = self._rows_from(Section.WHERE, room + 1)
        if len(rows) <= room:
            return self._shown(rows)
        # What "always" covers stays in view under a long subject, unless it would crowd that out.
        always = self._rows_from(Section.ALWAYS, room)
        always = always if len(always) <= room // 3 else []
        kept = rows[: max(room - len(always) - 1, 0)]
        self._clipped_at = kept[-1].location if kept else Location(0)
        clipped = styled(("… clipped  ", "urgent")) + hints((self.session.keys["request.view"], "shows all"))
        return [*self._shown(kept), self.painter.line(clipped, width), *self._shown(always)]

    def _shown(self, rows: list[Row]) -> list[Strip]:
        """Record which sections end in these rows, and return the rows' lines."""
        layout, places = self._layout(), {row.location for row in rows}
        seen = self._seen.setdefault(self._selected_id or "", set())
        for section in set(Section) - seen:
            if not self._card[section] or next(layout.rows_before(Location(section + 1))).location in places:
                seen.add(section)
        self.laid_out.emit()
        return [row.strip for row in rows]

    def _draw_question(self, answers: AnswerState, width: int, room: int) -> list[Strip]:
        lines, cursor = question_lines(answers, self.painter, width)
        # The window follows the cursor when that moves, and otherwise stays where it was scrolled to.
        location = (self._selected_id, answers.index, answers.row)
        if location != self._option_cursor:
            self._option_cursor = location
            self._question_top = scrolled_to_show(self._question_top, cursor, room, len(lines)) if answers.row else 0
        self._question_top = top = max(0, min(self._question_top, len(lines) - room))
        shown = lines[top : top + room]
        return [*shown[:-1], self.painter.with_more_below(shown[-1], width)] if top + room < len(lines) else shown

    def _draw_full_view(self, width: int) -> list[Strip]:
        lines = self._shown(self._viewport.rows(self._layout(), self._room_in_full_view()))
        more = [self.painter.with_more_below(EMPTY_LINE, width)] if self._viewport.top else []
        return [*self._draw_headline(width), *lines, *more]

    def _room_in_full_view(self) -> int:
        return max(self.size.height - len(self._draw_headline(self.size.width)) - 1, 1)

    def _draw_keys(self, width: int) -> Strip:
        keys, request = self.session.keys, self.pending[self._cursor.index].request
        if self._waiting and self.is_active:
            return self.painter.line(self._waiting, width)
        if not self.is_active:
            pairs = [(keys["attention.next"], "answer")]
        elif self.answers:
            toggles = [(keys["question.toggle"], "toggle")] if self.answers.question.multi_select else []
            pairs = [*toggles, (keys["question.answer"], "answer")]
        elif self.hides_some(always=False):
            pairs = [(keys["request.allow"], "show the rest"), (keys["request.deny"], "deny")]
        else:
            always = [(keys["request.always"], "always")] if request.always else []
            pairs = [(keys["request.allow"], "allow"), *always, (keys["request.deny"], "deny")]
        age = styled((self._ages.since(request.opened_at), "muted"))
        return self.painter.line(hints_that_fit(pairs, width), width, age)

    def _layout(self) -> Layout:
        return Layout(range(len(self._card)), self._card.__getitem__, self.painter, self.size.width)

    def _rows_from(self, section: Section, count: int) -> list[Row]:
        return list(islice(self._layout().rows_from(Location(section)), max(count, 0)))

    def _update(self) -> None:
        needs = takewhile(lambda need: need.kind == "request", self.session.state.needs)
        waiting = {
            need.request.request_id: PendingRequest(need.task, need.request)
            for need in needs
            if need.task and need.request
        }
        if not (waiting or self.pending or self._decided):
            return
        before, former = {pending.id for pending in self.pending}, self.selected
        self._cursor.update([pending for pending in waiting.values() if pending.id not in self._decided])
        has_slipped = bool(before - waiting.keys() - self._decided)
        for pending in self.pending if self.is_active else ():
            # Guard new requests, and those that moved because another vanished: a key in flight was not for them.
            if pending.id not in before or (has_slipped and pending.id != self._selected_id):
                self.session.guard.mark_changed(pending.id)
        self._decided &= waiting.keys()
        self._seen = {request_id: seen for request_id, seen in self._seen.items() if request_id in waiting}
        self._answers_by_request = {
            request.request_id: self._answers_by_request.get(request.request_id) or AnswerState(request.questions)
            for _, request in waiting.values()
            if request.questions
        }
        if self.pending:
            # The cursor stays on its request, or else moves to another request of the same task.
            task_id = former.task.id if former else None
            self.select(min(self.pending, key=lambda it: (it.id != self._selected_id, it.task.id != task_id)).request)
        else:
            self._selected_id, self.is_full_view = None, False
            self._announce()

    def _announce(self) -> None:
        self._show_titles()
        self.redraw()
        self.changed.emit()

    def _show_titles(self) -> None:
        count = len(self.pending)
        self.set_class(count > 0, "-waiting")
        position = f"{self._cursor.index + 1} of {count}" if count > 1 else ""
        set_titles(self, self.title("pane.requests", "Requests", count), position)
