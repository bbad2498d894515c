"""The open task's queued messages, and those whose delivery is unconfirmed."""

from contextlib import suppress

from textual import events
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import MessageChanged
from cockpit_server.protocol.mailbox import Message, Receipt
from cockpit_server.protocol.operations.messages import ListQueue
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import one_line
from cockpit_tui.panes.pane import ListPane
from cockpit_tui.rendering.origins import caption_of, in_words
from cockpit_tui.rendering.painter import styled
from cockpit_tui.scope import Scope
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.workers import start

MAX_LINES = 4


class QueuePane(ListPane[Message]):
    SCOPE = Scope.QUEUE

    def __init__(self, session: Session) -> None:
        super().__init__(session, key=lambda message: message.id)
        self.changed = Signal[[]]()
        self._is_held = False

    @property
    def messages(self) -> list[Message]:
        return self.cursor.items

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)
        self.session.navigation.switched.subscribe(self._switch)

    def clicked(self, click: events.Click) -> None:
        self.move(self.cursor.top + click.y - self.cursor.index)
        super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self._draw_message(index, width) for index in self.cursor.visible(height)]

    def _draw_message(self, index: int, width: int) -> Strip:
        message, has_cursor = self.messages[index], self.is_active and index == self.cursor.index
        is_queued = message.receipt is Receipt.QUEUED
        state = "held" if is_queued and self._is_held else message.receipt.value
        if len(self.messages) > MAX_LINES:
            state += f" {index + 1}/{len(self.messages)}"
        caption = caption_of(message.origin, self.session.state)
        words = one_line(in_words(message.text, message.origin), width)
        text = styled(("▸ " if has_cursor else "» ", "accent"), (caption and f"{caption}: ", "muted"), words)
        line = self.painter.line(text, width, styled((state, "muted" if is_queued else "waiting")))
        return self.painter.fill(line, width, "selected") if has_cursor else line

    def _switch(self) -> None:
        self._show([])
        self._reload()

    def _handle_change(self, change: Change) -> None:
        is_ours = getattr(change, "task_id", None) == self.session.navigation.task_id
        # Whether the queue is held changes with the task, not with any message.
        if isinstance(change, Snapshot) or (is_ours and (isinstance(change, MessageChanged) or self.messages)):
            self._reload()

    def _reload(self) -> None:
        self.workers.cancel_node(self)
        if task_id := self.session.navigation.task_id:
            start(self, self._load, task_id)

    async def _load(self, task_id: str) -> None:
        with suppress(CockpitError):  # the header reports a lost server, and the next snapshot retries
            queue = await self.session.client.call(ListQueue(task_id=task_id))
            task = self.session.navigation.task
            self._is_held = queue.held or bool(task and task.paused)
            self._show([message for message in queue.messages if message.receipt is not Receipt.SENDING])

    def _show(self, messages: list[Message]) -> None:
        index = self.cursor.index
        is_same = self.cursor.update(messages)
        if not self.selected:
            self.cursor.index = index  # the list is also empty while another task's queue loads
        elif self.is_active and not is_same:
            self.session.guard.mark_changed(self.selected.id)
        self.styles.height = min(len(messages), MAX_LINES)
        self.redraw()
        self.changed.emit()
