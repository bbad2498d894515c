"""The part of a long conversation or room history that is near the screen. The rest stays on the server."""

from itertools import count
from typing import Generic, TypeVar

from cockpit_server.protocol.operations.talk import Messages
from cockpit_server.protocol.talk import TalkMessage
from cockpit_server.protocol.transcript import (
    Entry,
    EntrySaved,
    TextAppended,
    ToolStatus,
    TranscriptPage,
    TranscriptUpdate,
)

PAGE_ENTRIES = 50
KEPT_ENTRIES = 400

Item = TypeVar("Item")


class HistoryWindow(Generic[Item]):
    def __init__(self) -> None:
        self.positions = range(0)
        self.entries: dict[int, Item] = {}
        self.hidden: set[int] = set()  # positions that are loaded, but not drawn
        self.is_loaded = False

    def missing(self, shown: range) -> range | None:
        """The next page to read, so that `shown` and half a page on either side of it are loaded."""
        margin = PAGE_ENTRIES // 2
        wanted = range(max(shown.start - margin, self.positions.start), min(shown.stop + margin, self.positions.stop))
        absent = [position for position in wanted if not self._is_loaded(position)]
        if not absent:
            return None
        start = absent[0] if absent[-1] >= shown.stop else max(absent[-1] + 1 - PAGE_ENTRIES, self.positions.start)
        return range(start, start + PAGE_ENTRIES)

    def shown_before(self, position: int) -> int:
        return next(earlier for earlier in count(position - 1, -1) if earlier not in self.hidden)

    def trim(self, near: int) -> None:
        """Forget the entries farthest from `near`."""
        if len(self.entries) > KEPT_ENTRIES:
            by_distance = sorted(self.entries, key=lambda position: abs(position - near))
            for position in by_distance[KEPT_ENTRIES - PAGE_ENTRIES :]:
                self._forget(position)

    def _is_loaded(self, position: int) -> bool:
        return position in self.entries or position in self.hidden

    def _forget(self, position: int) -> None:
        del self.entries[position]


class Transcript(HistoryWindow[Entry]):
    """Entries that were rewound or say nothing new are hidden, except for one that a search has found."""

    def __init__(self) -> None:
        super().__init__()
        self.loads = 0  # how often it has started afresh. A page that was requested before the last time may be stale
        self._found: int | None = None

    def reveal(self, position: int) -> None:
        self._found = position
        self.hidden.discard(position)

    def apply(self, update: TranscriptUpdate) -> None:
        match update:
            case TranscriptPage():
                self.positions, self.entries, self.hidden = range(update.start, update.end), {}, set()
                self.is_loaded, self.loads = True, self.loads + 1
                self.add(update)
            case EntrySaved(entry=entry):
                self.positions = range(self.positions.start, max(self.positions.stop, entry.position + 1))
                self._keep(entry)
            case TextAppended(position=position) if held := self.entries.get(position):
                self.entries[position] = held.model_copy(update={"text": held.text + update.text})

    def add(self, page: TranscriptPage) -> None:
        """Add a page that was requested. Entries that arrived live in the meantime are newer, so they are kept."""
        for entry in page.entries:
            if entry.position not in self.entries:
                self._keep(entry)

    def _keep(self, entry: Entry) -> None:
        if _is_worth_a_row(entry) or entry.position == self._found:
            self.entries[entry.position] = entry
            self.hidden.discard(entry.position)
        else:
            self.hidden.add(entry.position)

    def _forget(self, position: int) -> None:
        if not self.entries[position].streaming:  # a streaming entry is kept, since text will be appended
            super()._forget(position)


def _is_worth_a_row(entry: Entry) -> bool:
    is_routine = entry.tool and entry.tool.is_bookkeeping and entry.tool.status is not ToolStatus.FAILED
    return entry.rewound_at is None and not (entry.repeats_call or is_routine)


class RoomLog(HistoryWindow[TalkMessage]):
    """A room's messages by `seq`. One with stale receipts stays visible, and is reloaded once it is near the screen."""

    def __init__(self) -> None:
        super().__init__()
        self._current: set[int] = set()

    def reach(self, latest_seq: int) -> None:
        self.positions = range(1, max(self.positions.stop, latest_seq + 1))
        self.is_loaded = True

    def append(self, message: TalkMessage) -> None:
        self.reach(message.seq)
        self.entries[message.seq] = message
        self._current.add(message.seq)

    def invalidate(self, first_seq: int) -> None:
        self._current = {seq for seq in self._current if seq < first_seq}

    def expect(self, page: range) -> None:
        """Call this before reading a page, so that a change during the read invalidates it."""
        self._current.update(page)

    def add(self, page: Messages) -> None:
        self.reach(page.latest_seq)
        self.entries.update((message.seq, message) for message in page.messages)

    def _is_loaded(self, position: int) -> bool:
        return position in self._current and super()._is_loaded(position)

    def _forget(self, position: int) -> None:
        super()._forget(position)
        self._current.discard(position)
