"""A view of a page, a file or an Ask of the open task, which is shown in place of its conversation."""

import asyncio
from contextlib import suppress
from itertools import chain

from textual.strip import Strip

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import TaskSelected
from cockpit_server.protocol.operations.showing import GetPage, MarkPageSeen, ReadShownFile
from cockpit_server.protocol.showing import Page, Panel
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.asks import ask_items
from cockpit_tui.rendering.blocks import text_blocks
from cockpit_tui.rendering.labels import error_text
from cockpit_tui.rendering.pages import file_blocks, page_blocks
from cockpit_tui.rendering.painter import Block
from cockpit_tui.rendering.viewport import Layout, Location, Viewport
from cockpit_tui.scope import Scope
from cockpit_tui.state.answers import answers_for
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.workers import start


def noun_of(wanted: TaskSelected) -> str:
    return "page" if wanted.panel == Panel.HTML else str(wanted.panel)


class Reader(Pane):
    SCOPE = Scope.READER
    DEFAULT_CSS = "Reader { height: 1fr; margin-left: 1; }"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.wanted: TaskSelected | None = None  # set while the view is open
        self.page: Page | None = None
        self.summary = ""
        self.changed = Signal[[]]()
        self._blocks: list[Block] = []
        self._top = Location(0)

    @property
    def ask(self) -> Ask | None:
        return self.session.state.asks.get(self.wanted.subject or "") if self.wanted else None

    def on_mount(self) -> None:
        self.session.navigation.switched.subscribe(self.close)
        self.session.state.changed.subscribe(self._leave_settled_ask)

    def open(self, wanted: TaskSelected) -> None:
        self.wanted, self.page = wanted, None
        self._take(text_blocks("Loading…", "muted"), "")
        start(self, self._load, wanted, group="load")

    def close(self) -> None:
        if self.wanted:
            self.wanted = self.page = None
            self.workers.cancel_group(self, "load")
            self._take([], "")

    def move(self, step: int) -> None:
        self.scroll_lines(step)

    def jump(self, direction: int) -> None:
        self._top = Location(max(direction, 0))
        self.redraw()

    def scroll_lines(self, lines: int) -> None:
        viewport = Viewport(self._top)
        viewport.scroll(self._layout(self.size.width), self.size.height, lines)
        self._top = viewport.top or self._top
        self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        viewport = Viewport(self._top)
        if not (rows := viewport.rows(self._layout(width), height)):
            return []
        self._top = rows[0].location
        *lines, last = (row.strip for row in rows)
        return [*lines, self.painter.with_more_below(last, width) if viewport.top else last]

    def _layout(self, width: int) -> Layout:
        return Layout(range(1), lambda _: self._blocks, self.painter, width)

    def _take(self, blocks: list[Block], summary: str) -> None:
        self._blocks, self.summary, self._top = blocks, summary, Location(0)
        self.redraw()
        self.changed.emit()

    def _leave_settled_ask(self, _: Change) -> None:
        if self.wanted and self.wanted.panel == Panel.ASK and not self.ask:
            self.close()

    async def _load(self, wanted: TaskSelected) -> None:
        call, subject = self.session.client.call, wanted.subject or ""
        try:
            if wanted.panel == Panel.HTML:
                page = await call(GetPage(task_id=wanted.task_id, page_id=subject))
                blocks = await asyncio.to_thread(page_blocks, page.html, {offered.action for offered in page.actions})
                self.page = page
                self._take(blocks or text_blocks("This page has no text. Open it in a browser.", "muted"), page.title)
                with suppress(CockpitError):  # it is safe for the page to stay unseen
                    await call(MarkPageSeen(page_id=page.id))
            elif wanted.panel == Panel.FILE:
                text = (await call(ReadShownFile(task_id=wanted.task_id, path=subject))).text
                self._take(await asyncio.to_thread(file_blocks, subject, text), self.session.shorten(subject))
            elif ask := self.ask:
                self._take(list(chain(*ask_items(ask, answers_for(ask), {}, 0))), ask.title or "")
            else:
                self.close()
        except CockpitError as error:
            self._take(text_blocks(error_text(error), "bad"), "")
