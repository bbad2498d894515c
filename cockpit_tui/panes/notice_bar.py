"""The bar above the composer that shows one item which waits to be opened.

A deferred artifact or panel comes first, then the oldest notice, and then the newest unseen page.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import (
    ArtifactSelected,
    NoticeChanged,
    PagesChanged,
    TaskChanged,
    TaskRemoved,
    TaskSelected,
)
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.showing import ListNotices, ListPages
from cockpit_server.protocol.showing import Notice, Page, Panel
from cockpit_server.protocol.text import one_line
from cockpit_tui.panes.centre import Centre
from cockpit_tui.panes.reader import noun_of
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView
from cockpit_tui.widgets.workers import Reloader

GUARD_TARGET = "the offer"
NAME_CHARACTERS = 24
TEXT_LINES = 3
LINES_OF_SCREEN_FOR_EACH = 12


class NoticeBarItem(NamedTuple):
    source: TaskSelected | ArtifactSelected | Notice | Page
    heading: str
    text: str = ""


class NoticeBar(FittedView):
    DEFAULT_CSS = "NoticeBar { padding: 0 2; }"

    def __init__(self, session: Session, centre: Centre, would_interrupt: Callable[[str], bool]) -> None:
        """`would_interrupt` says whether showing that task now could send a key to the wrong place."""
        super().__init__()
        self.waiting: list[NoticeBarItem] = []
        self.changed = Signal[[]]()
        self.opened = Signal[[TaskSelected]]()
        self._session = session
        self._centre = centre
        self._would_interrupt = would_interrupt
        self._deferred: TaskSelected | ArtifactSelected | None = None
        self._notices: list[Notice] = []
        self._pages: dict[str, Page] = {}  # each task's newest
        self._reloader = Reloader(self, self._load)

    def on_mount(self) -> None:
        if not getattr(self.app, "IS_MINI", False):
            self._session.state.changed.subscribe(self._handle_change)

    def open(self, wanted: TaskSelected) -> None:
        """Show a task's panel without moving the focus."""
        if (task := self._session.state.tasks.get(wanted.task_id)) is None:
            return
        self._session.navigation.open(task)
        self._session.guard.mark_changed(task.id)
        self._centre.close_panels()
        if wanted.panel == Panel.DIFF:
            self._centre.diff.open(task)
        elif wanted.panel in (Panel.HTML, Panel.FILE, Panel.ASK):
            self._centre.reader.open(wanted)
        self.opened.emit(wanted)

    def defer(self, wanted: TaskSelected | ArtifactSelected | None) -> None:
        self._deferred = wanted
        self._rebuild()

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self.waiting:
            return []
        (source, heading, text), *others = self.waiting
        task_id = None if isinstance(source, ArtifactSelected) else source.task_id
        sender = self._session.state.name_of(task_id) if task_id else "Cockpit"
        title = styled(("◆ ", "accent"), (one_line(sender, NAME_CHARACTERS), "speaker"), "  ", (heading, "strong"))
        more = styled((f"+{len(others)} more  " if others else "", "muted"))
        key = hints((self._session.keys["offer.open"], "read" if isinstance(source, Notice) else "show"))
        room = min(self.app.size.height // LINES_OF_SCREEN_FOR_EACH, TEXT_LINES)
        body = self.painter.wrap_indented(Text("  "), Text("  "), styled(text), width) if text else []
        if len(body) > room > 0:
            body[room - 1] = self.painter.with_more_below(body[room - 1], width)
        return [self.painter.line(title, width, more + key), *body[:room]]

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, TaskSelected) and change.panel:
            is_deferred = self._would_interrupt(change.task_id)
            self.defer(change if is_deferred else None)
            if not is_deferred:
                self.open(change)
        elif isinstance(change, ArtifactSelected):  # its dialog would take the focus
            self.defer(change)
        elif isinstance(change, Snapshot | NoticeChanged | PagesChanged):
            self._reloader.request()
        elif isinstance(change, TaskChanged | TaskRemoved) and (self._deferred or change.task_id in self._pages):
            self._rebuild()

    async def _load(self) -> None:
        with suppress(CockpitError):  # the next snapshot retries
            self._notices = (await self._session.client.call(ListNotices())).notices
            self._pages = {}
            for page in (await self._session.client.call(ListPages(unseen=True))).pages:
                self._pages.setdefault(page.task_id, page)
            self._rebuild()

    def _rebuild(self) -> None:
        tasks, wanted, before = self._session.state.tasks, self._deferred, self.waiting
        self.waiting = []
        if isinstance(wanted, ArtifactSelected):
            self.waiting.append(NoticeBarItem(wanted, f"Artifact to show: {wanted.name} v{wanted.version}"))
        elif wanted and wanted.task_id in tasks:
            self.waiting.append(NoticeBarItem(wanted, f"{noun_of(wanted).capitalize()} to show"))
        self.waiting += [NoticeBarItem(notice, notice.title or "Notice", notice.text) for notice in self._notices]
        self.waiting += [
            NoticeBarItem(page, f"New page: {page.title}") for page in self._pages.values() if page.task_id in tasks
        ]
        if self.waiting[:1] != before[:1]:
            self._session.guard.mark_changed(GUARD_TARGET)
        if self.waiting != before:
            self.redraw()
            self.changed.emit()
