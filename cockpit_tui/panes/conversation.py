"""The open task's conversation."""

from cockpit_server.protocol.operations.reading import ReadTranscript, WatchTranscript
from cockpit_server.protocol.transcript import Entry, EntrySaved, TranscriptPage
from cockpit_tui.panes.history import History
from cockpit_tui.rendering.blocks import Line
from cockpit_tui.rendering.entries import can_fold, entry_blocks, has_code, is_compact
from cockpit_tui.rendering.origins import caption_of
from cockpit_tui.rendering.painter import Block
from cockpit_tui.rendering.viewport import Location
from cockpit_tui.scope import Scope
from cockpit_tui.state.history import Transcript
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.workers import start

_REWOUND = Line((("↶ rewound: this is no longer part of the conversation", "waiting"),))


class Conversation(History[Entry]):
    SCOPE = Scope.CONVERSATION

    window: Transcript
    copied: tuple[str, int] | None = None  # the text whose code was last copied, and the number of that block
    _unfolds_all = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.code_changed = Signal[[]]()  # emitted when there comes to be code to copy, or no longer is

    @property
    def answer_with_code(self) -> Entry | None:
        """The one under the cursor, or else the latest since the last prompt."""
        selected = self.selected if self.is_active else None
        return selected if selected and has_code(selected) else self._latest_with_code

    def toggle_fold(self, position: int) -> None:
        if rows := self._rows():
            # The summary line stays where it is, and moves up only as far as it takes to show what unfolds.
            self._viewport.top = min(rows[0].location, Location(position, 1))
            self._toggled ^= {position}
            for _ in range(self.size.height):
                if not self._overflows(position, 1) or self._rows()[0].location.item == position:
                    break
                self.scroll_lines(1)
        self.redraw()

    def reveal(self, position: int, words: str) -> None:
        self.window.reveal(position)
        if not self._unfolds_all:
            self._toggled.add(position)
        super().reveal(position, words)

    def toggle_all_folds(self) -> None:
        self._unfolds_all = not self._unfolds_all
        self._toggled.clear()
        self.redraw()

    def _reset(self) -> None:
        super()._reset()
        self.window = Transcript()
        self._toggled: set[int] = set()
        self._latest_with_code: Entry | None = None

    def _watch(self, source_id: str) -> None:
        start(self, self._follow, source_id)

    async def _follow(self, task_id: str) -> None:
        async for update in self.session.watch(WatchTranscript(task_id=task_id)):
            self.window.apply(update)
            if isinstance(update, TranscriptPage) or (isinstance(update, EntrySaved) and _decides_code(update.entry)):
                self._find_code()
            self._content_changed()

    async def _read(self, source_id: str, page: range) -> None:
        read = ReadTranscript(task_id=source_id, start=page.start, count=len(page))
        loads, found = self.window.loads, await self.session.client.call(read)
        if loads != self.window.loads:
            self._has_moved.set()
            return
        self.window.add(found)
        if not self._latest_with_code:
            self._find_code()

    def _find_code(self) -> None:
        window, had_code = self.window, bool(self._latest_with_code)
        latest = (window.entries.get(at) for at in reversed(window.positions) if at not in window.hidden)
        stop = next((entry for entry in latest if not entry or _decides_code(entry)), None)
        self._latest_with_code = stop if stop and has_code(stop) else None
        if had_code != bool(self._latest_with_code):
            self.code_changed.emit()

    def _variant_of(self, position: int, entry: Entry) -> bool:
        """Whether the entry is unfolded."""
        return (position in self._toggled) != self._unfolds_all

    def _render_entry(self, position: int, entry: Entry) -> list[Block]:
        task = self.session.navigation.task
        blocks = entry_blocks(
            entry,
            unfolded=self._variant_of(position, entry),
            directory=task.directory if task else "",
            caption=caption_of(entry.origin, self.session.state),
        )
        return blocks if entry.rewound_at is None else [_REWOUND, *blocks]

    def _follows_closely(self, previous: Entry, entry: Entry) -> bool:
        return is_compact(previous) and is_compact(entry)

    def _clicked(self, position: int) -> None:
        if (entry := self.window.entries.get(position)) and can_fold(entry):
            self.toggle_fold(position)


def _decides_code(entry: Entry) -> bool:
    """Whether it replaces any earlier answer as the one with code to copy. A prompt leaves none."""
    return entry.role == "user" or has_code(entry)
