"""The Talk pane, which lists the open rooms with their unread counts, and the view of one room."""

from collections.abc import Hashable
from contextlib import suppress

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import RoomChanged, RoomMessageAdded, RoomReceiptsChanged
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.talk import MarkRoomRead, ReadRoom
from cockpit_server.protocol.talk import RoomSummary, TalkMessage
from cockpit_tui.panes.history import History
from cockpit_tui.panes.pane import ListPane
from cockpit_tui.rendering.labels import counted, hints
from cockpit_tui.rendering.painter import Block, styled
from cockpit_tui.rendering.talk import message_blocks
from cockpit_tui.scope import Scope
from cockpit_tui.state.history import RoomLog
from cockpit_tui.state.server_state import Change, active_participants
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import FittedView, set_titles
from cockpit_tui.widgets.workers import start

MAX_LINES = 6
EMPTY_LINES = 2


class TalkPane(ListPane[RoomSummary]):
    SCOPE = Scope.TALK

    class Picked(Message):
        """A room was clicked."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, key=lambda room: room.id)
        self.changed = Signal[[]]()

    @property
    def rooms(self) -> list[RoomSummary]:
        return self.cursor.items

    @property
    def unread(self) -> int:
        return sum(room.unread for room in self.rooms)

    @property
    def wanted_lines(self) -> int:
        return min(len(self.rooms), MAX_LINES) or EMPTY_LINES

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)
        self.session.navigation.switched.subscribe(self._select_open_room)
        self.show_titles()

    def clicked(self, click: events.Click) -> None:
        if (offset := click.get_content_offset(self)) and self.cursor.top + offset.y < len(self.rooms):
            self.cursor.move_to(self.cursor.top + offset.y)
            self.post_message(self.Picked())
        else:
            super().clicked(click)

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self.rooms:
            hint = hints((self.session.keys["room.new"], "makes one"))
            return self.painter.wrap(styled(("No rooms.\n", "muted")) + hint, width)
        return [self._draw_room(self.rooms[index], width) for index in self.cursor.visible(height)]

    def _draw_room(self, room: RoomSummary, width: int) -> Strip:
        has_cursor, is_open = self.is_active and room is self.selected, room.id == self.session.navigation.current_id
        topic = styled(
            ("▸ " if has_cursor else "▎ " if is_open else "  ", "accent"),
            (room.topic, "strong" if is_open or room.unread else ""),
        )
        states = [("paused", "waiting")] if room.paused else []
        states += [(f"{' ' if states else ''}{room.unread} new", "good")] if room.unread else []
        line = self.painter.line(
            topic, width, styled(*states or [(counted(len(active_participants(room)), "task"), "muted")])
        )
        return self.painter.fill(line, width, "selected") if has_cursor else line

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot | RoomChanged):
            before = self.selected
            rooms = (room for room in self.session.state.rooms.values() if room.state == "open")
            is_same = self.cursor.update(sorted(rooms, key=lambda room: room.created_at))
            self.redraw()
            if before and self.selected and not is_same:
                self.session.guard.mark_changed(self.selected.id)
            self.show_titles()
            self.changed.emit()

    def _select_open_room(self) -> None:
        self.cursor.select(self.session.navigation.current_id)
        self.redraw()

    def show_titles(self) -> None:
        set_titles(self, self.title("Talk", self.unread))


class RoomView(History[TalkMessage]):
    SCOPE = Scope.ROOM

    window: RoomLog
    _marked: int  # the seq up to which messages have been marked as read

    def on_mount(self) -> None:
        self.session.state.changed.subscribe(self._handle_change)

    def mark_read(self) -> None:
        """Mark messages as read up to the last one on screen. Call this while a person can see the pane."""
        room, seq = self.session.navigation.room, self._shown.stop - 1
        if room and room.unread and seq > self._marked and seq in self.window.entries:
            self._marked = seq
            start(self, self._send, MarkRoomRead(room_id=room.id, seq=seq))

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = super().draw(width, height)
        if self.app.app_focus:
            self.mark_read()
        return lines

    async def _send(self, read: MarkRoomRead) -> None:
        with suppress(CockpitError):  # it is safe for the messages to stay unread
            await self.session.client.call(read)

    def _reset(self) -> None:
        super()._reset()
        self.window = RoomLog()
        self._marked = 0

    def _watch(self, source_id: str) -> None:
        self._marked = 0
        self.window.invalidate(0)
        if room := self.session.navigation.room:
            self.window.reach(room.latest_seq)

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, RoomMessageAdded) and change.room_id == self._source_id:
            self.window.append(change.message)
            self._content_changed()
        elif isinstance(change, RoomReceiptsChanged) and change.room_id == self._source_id:
            self.window.invalidate(change.first_seq)
            self._content_changed()

    async def _read(self, source_id: str, page: range) -> None:
        self.window.expect(page)
        read = ReadRoom(room_id=source_id, since=page.start - 1, limit=len(page))
        self.window.add(await self.session.client.call(read))

    def _variant_of(self, position: int, entry: TalkMessage) -> Hashable:
        return position == self._cursor, self.session.clock().astimezone().date()

    def _render_entry(self, position: int, entry: TalkMessage) -> list[Block]:
        return message_blocks(entry, self.session.clock(), is_focused=position == self._cursor)


class RoomBar(FittedView):
    """The line under a room that lists its participants, or says that it is paused or closed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.navigation.changed.subscribe(self.redraw)

    def draw(self, width: int, height: int) -> list[Strip]:
        if (room := self._session.navigation.room) is None:
            return []
        keys = self._session.keys
        if room.state == "closed":
            return [self.painter.line(styled(("■ closed", "muted")), width, hints((keys["room.reopen"], "reopen")))]
        paused = styled(("◔ paused", "waiting"), (" · nobody wakes until you say something", "muted"))
        return [*([self.painter.line(paused, width)] if room.paused else []), self._draw_people(room, width)]

    def _draw_people(self, room: RoomSummary, width: int) -> Strip:
        keys = self._session.keys
        people = [styled((who.name, "speaker"), (f" {who.notify}", "muted")) for who in active_participants(room)]
        nobody = styled(("Nobody is here.  ", "muted")) + hints((keys["room.call"], "calls a task"))
        return self.painter.line(Text("   ").join(people) or nobody, width)
