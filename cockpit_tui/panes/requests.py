"""Approvals and questions: the card under the conversation on which one is answered, and the list of them all."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.strip import Strip

from cockpit_server.protocol import cards
from cockpit_server.protocol.requests import TurnRequest
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.asks import question_lines
from cockpit_tui.rendering.labels import hints, hints_that_fit
from cockpit_tui.rendering.painter import EMPTY_LINE, Block, styled
from cockpit_tui.rendering.requests import Section, brief, card_of, framed, headline, to_be_seen
from cockpit_tui.rendering.viewport import Layout, Location, Row, Viewport
from cockpit_tui.scope import Scope
from cockpit_tui.state.answers import AnswerState
from cockpit_tui.state.cursor import ListCursor, scrolled_to_show
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import PendingRequest
from cockpit_tui.widgets.lines import AgeLabels, FittedView, set_titles

HEADLINE_LINES = 2
FRAME_LINES, FRAME_COLUMNS = 2, 4
CONVERSATION_LINES = 5  # what even the tallest card leaves to the conversation and the lines under it
SMALL_CARD_LINES = 13  # without the focus, only such a card may take more than half, so as to be whole
ROOMY_LINES = 32  # on a lower screen, a diff gives up most of its context
LISTED_REQUESTS = 4
WHOLE_CARD = "whole card"  # the guard's name for the card as it is seen from the composer


class RequestsPane(Pane):
    """The card of one request. Without the focus it is the open task's, and with it the cursor reaches every task's."""

    SCOPE = Scope.REQUESTS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.is_full_view = False
        self.is_beside_composer = True  # the composer has the keyboard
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
        self._is_clipped = False
        self._whole_id: str | None = None  # the approval that the last frame showed without the focus, and unclipped
        self._wanted_height = 0  # as of the last layout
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
    def is_of_open_task(self) -> bool:
        return self.selected is not None and self.selected.task.id == self.session.navigation.task_id

    @property
    def is_scrolling(self) -> bool:
        """Whether the cursor keys scroll the card. A plan is there to be read, so it needs no full view for that."""
        return self.is_full_view or (self.is_active and self.selected is not None and self.selected.is_plan)

    @property
    def at_a_glance(self) -> PendingRequest | None:
        """The open task's approval, if all of it is on screen, and it is no plan and has no warning to weigh."""
        selected = self.selected
        if not (selected and selected.id == self._whole_id and self.display and self.is_of_open_task):
            return None
        return None if selected.is_plan or cards.warning(selected.request) else selected

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(lambda _: self._update())
        self.session.navigation.switched.subscribe(self._select_nearest)

    def set_active(self, is_active: bool) -> None:
        self.is_full_view = False
        super().set_active(is_active)
        self.refresh(layout=True)
        if self._is_clipped:
            self.guard_keys()  # the card grows, and shows more

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wanted_height = self._height_of_card(width)
        room = container.height - CONVERSATION_LINES
        is_worth_room = self.is_active or self._wanted_height <= min(room, SMALL_CARD_LINES)
        return min(self._wanted_height, room if is_worth_room else container.height // 2)

    def redraw(self) -> None:
        super().redraw()
        if self.display and self.size.width and self._height_of_card(self.size.width) != self._wanted_height:
            self.refresh(layout=True)

    def select(self, request: TurnRequest) -> None:
        if request.request_id not in (self._selected_id, *self._decided):
            self._cursor.select(request.request_id)
            self._selected_id = request.request_id
            task = self.selected.task if self.selected else None
            self._card = card_of(request, self.session.shorten, task, is_tight=self.app.size.height < ROOMY_LINES)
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
        if self.is_scrolling:
            self.scroll_lines(max(self._room - 2, 1) if self._viewport.top else -self.size.height)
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
        if self.is_scrolling:
            self.scroll_lines(step)
        elif self.answers and self.answers.move(step):
            self.redraw()
        elif 0 <= self._cursor.index + step < len(self.pending):
            self.select(self.pending[self._cursor.index + step].request)

    def jump(self, direction: int) -> None:
        if self.is_scrolling:
            self._viewport.top = Location(0) if direction < 0 else None
            self.redraw()
        elif self.pending:
            self.select(self.pending[0 if direction < 0 else -1].request)

    def scroll_lines(self, lines: int) -> None:
        if self.is_scrolling:
            self._viewport.scroll(self._layout(), max(self._room - 1, 1), lines)
        self._question_top += lines
        self.redraw()

    def clicked(self, click: events.Click) -> None:
        tags = click.style.meta
        # The first half of a double click may have put another hint, or another request, under the pointer.
        if self.is_active and click.chain == 1 and (action_id := tags.get("action")):
            self.post_message(FittedView.HintClicked(action_id))
        elif self.answers and "option" in tags:
            self.answers.point_at(tags["option"])
            self.redraw()
        super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        inner, style, age = width - FRAME_COLUMNS, "accent" if self.is_active else "waiting", ""
        title, body = self._headline(inner)
        room = height - FRAME_LINES - len(body)
        if not self.selected:
            body = self.painter.wrap(styled(("No approvals or questions.", "muted")), inner)
        elif self.answers:
            body += self._draw_question(self.answers, inner, max(room, 1))
        else:
            body += self._draw_scrolled(inner, room) if self.is_scrolling else self._draw_approval(inner, room)
        is_whole = not (self.is_active or self.answers or self._is_clipped)
        if (whole_id := self._selected_id if is_whole else None) != self._whole_id:
            self._whole_id = whole_id
            self.session.guard.mark_shown(WHOLE_CARD)
        if self.selected:
            age = self._ages.since(self.selected.request.opened_at)
        position = f"{self._cursor.index + 1} of {len(self.pending)}" if len(self.pending) > 1 else ""
        top, bottom = (title, position), (self._keys(inner - 2), age)
        return framed(self.painter, top, body, bottom, Size(width, height), style, is_heavy=self.is_active)

    @property
    def _room(self) -> int:
        """The lines for the request itself."""
        return max(self.size.height - FRAME_LINES - len(self._headline(self.size.width - FRAME_COLUMNS)[1]), 1)

    def _height_of_card(self, width: int) -> int:
        inner = width - FRAME_COLUMNS
        if self.answers:
            lines = len(question_lines(self.answers, self.painter, inner)[0])
        else:
            rows = self._layout(width).rows_from(Location(0))
            lines = len(list(islice(rows, self.app.size.height))) if self.selected else 1
        return FRAME_LINES + len(self._headline(inner)[1]) + lines

    def _headline(self, width: int) -> tuple[Text, list[Strip]]:
        """The title of the frame, and the lines for what does not fit in it."""
        if not self.selected:
            return styled(("Requests", "muted")), []
        name, wish = headline(*self.selected, style="urgent")
        if (whole := styled(name, wish)).cell_len <= width - 2:
            return whole, []
        return styled(name), self.painter.wrap(styled(wish.lstrip()), width)[:HEADLINE_LINES]

    def _draw_approval(self, width: int, room: int) -> list[Strip]:
        rows = self._rows_from(Section.WHERE, room + 1)
        self._is_clipped = len(rows) > room
        if not self._is_clipped:
            return self._shown(rows)
        # What "always" covers stays in view under a long subject, unless it would crowd that out.
        always = self._rows_from(Section.ALWAYS, room)
        always = always if len(always) <= room // 3 else []
        kept = rows[: max(room - len(always) - 1, 0)]
        self._clipped_at = kept[-1].location if kept else Location(0)
        key = "request.view" if self.is_active else "attention.next"
        clipped = styled(("… clipped  ", "urgent")) + hints(
            (self.session.keys[key], "shows all" if self.is_active else "shows more")
        )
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

    def _draw_scrolled(self, width: int, room: int) -> list[Strip]:
        """The mark that there is more gets a line of its own, so that it covers nothing of what is allowed."""
        if room < 1:
            return []
        if len(rows := self._rows_from(Section.WHERE, room + 1)) <= room:
            return self._shown(rows)
        lines = self._shown(self._viewport.rows(self._layout(), max(room - 1, 1)))
        return [*lines, self.painter.with_more_below(EMPTY_LINE, width)] if self._viewport.top else lines

    def _keys(self, width: int) -> Text:
        keys = self.session.keys
        if not self.selected:
            return Text()
        if self._waiting and self.is_active:
            return self._waiting
        if not self.is_active:
            pairs = [("attention.next", "answer")]
            if self.at_a_glance and self.is_beside_composer:
                pairs = [("composer.allow", "allow"), ("attention.next", "other answers")]
        elif self.answers:
            toggles = [("question.toggle", "toggle")] if self.answers.question.multi_select else []
            pairs = [*toggles, ("question.answer", "answer")]
        elif self.hides_some(always=False):
            pairs = [("request.allow", "show the rest"), ("request.deny", "deny")]
        elif self.selected.is_plan:
            accept = " · ".join(filter(None, ["accept", self.selected.task.approval_mode]))
            pairs = [("request.allow", accept), ("plan.accept", "other mode"), ("request.explain", "comment")]
        else:
            always = [("request.always", "always")] if self.selected.request.always else []
            pairs = [("request.allow", "allow"), *always, ("request.deny", "deny")]
        return hints_that_fit([(keys[action_id], label) for action_id, label in pairs], width)

    def _layout(self, width: int | None = None) -> Layout:
        inner = (width or self.size.width) - FRAME_COLUMNS
        return Layout(range(len(self._card)), self._card.__getitem__, self.painter, inner)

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
        before = {pending.id for pending in self.pending}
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
        if not self.pending:
            self._selected_id, self.is_full_view = None, False
            self._announce()
        self._select_nearest()

    def _select_nearest(self) -> None:
        """Stay on the selected request, or else with the open task. Without the focus, the open task comes first."""

        def distance(pending: PendingRequest) -> tuple[bool, bool]:
            is_other, is_elsewhere = pending.id != self._selected_id, pending.task.id != self.session.navigation.task_id
            return (is_other, is_elsewhere) if self.is_active else (is_elsewhere, is_other)

        if self.pending:
            self.select(min(self.pending, key=distance).request)

    def _announce(self) -> None:
        self.redraw()
        self.changed.emit()


class RequestList(Pane, can_focus=False):
    """Two lines for each request, oldest first. Its key and its cursor are those of the card."""

    def __init__(self, session: Session, card: RequestsPane) -> None:
        super().__init__(session)
        self.add_class("-waiting")
        self._card = card
        self._top = 0

    @property
    def wanted_lines(self) -> int:
        return 2 * min(len(self._card.pending), LISTED_REQUESTS)

    def on_mount(self) -> None:
        self._card.changed.subscribe(self.show_titles)
        self._card.changed.subscribe(self.redraw)

    def show_titles(self) -> None:
        set_titles(self, self.title("Requests", len(self._card.pending)))

    def clicked(self, click: events.Click) -> None:
        if pending := next((it for it in self._card.pending if it.id == click.style.meta.get("request")), None):
            self._card.select(pending.request)
        self.screen.set_focus(self._card, scroll_visible=False)

    def draw(self, width: int, height: int) -> list[Strip]:
        pending, selected = self._card.pending, self._card.selected if self._card.is_active else None
        index, count = next((index for index, it in enumerate(pending) if it is selected), 0), max(height // 2, 1)
        self._top = scrolled_to_show(self._top, range(index, index + 1), count, len(pending))
        lines = []
        for listed in pending[self._top : self._top + count]:
            for parts in headline(*listed), brief(listed.request, self.session.shorten):
                line = self.painter.tagged(self.painter.line(styled(*parts), width), width, "request", listed.id)
                lines.append(self.painter.fill(line, width, "selected") if listed is selected else line)
        return lines
