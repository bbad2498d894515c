"""The screen of a run in a terminal. The host draws it, and sends the server copies to store."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from cockpit_server.host.messages import NewFrame, ScreenCopy

if TYPE_CHECKING:
    from cockpit_server.host.agents.terminal.screen import Screen

# A changed screen is stored after a second, or later if it is large or one of many: that bounds both the wear of the
# disk and what is lost if the host dies.
_STORED_BYTES_PER_SECOND, _STORED_BYTES_PER_SECOND_IN_ALL = 50_000, 250_000


def draw(copy: ScreenCopy | None, on_change: Callable[[], None] = lambda: None) -> "Screen":
    from cockpit_server.host.agents.terminal.screen import Screen  # loads the emulator's library

    screen = Screen(on_change)
    if copy:
        screen.resize(copy.columns, copy.rows)
        screen.feed(copy.dump.encode())
    return screen


def copy_of(screen: "Screen") -> ScreenCopy:
    return ScreenCopy(screen.columns, screen.rows, screen.dump().decode())


class LiveScreen:
    _open: ClassVar[set["LiveScreen"]] = set()

    def __init__(
        self, earlier: ScreenCopy | None, store: Callable[[ScreenCopy], None], must_wait: Callable[[], bool]
    ) -> None:
        self._store, self._must_wait = store, must_wait
        self._version = 1
        self._changed = asyncio.Event()
        self._delay = 1.0
        self._due: asyncio.TimerHandle | None = None
        self.screen = draw(earlier, self._note_change)
        self._open.add(self)

    async def next_frame(self, seen: int) -> NewFrame | None:
        """None if the screen is closed first."""
        while self._version == seen and self in self._open:
            self._changed.clear()
            await self._changed.wait()
        return NewFrame(self._version, self.screen.frame(), self.screen.is_attended) if self in self._open else None

    def save_soon(self) -> None:
        self._due = self._due or asyncio.get_running_loop().call_later(self._delay, self.save)

    def save(self) -> None:
        if not self._cancel_save():
            return
        if self._must_wait():
            self.save_soon()
        else:
            copy = copy_of(self.screen)
            share = _STORED_BYTES_PER_SECOND_IN_ALL / len(self._open)
            self._delay = max(1, len(copy.dump) / min(_STORED_BYTES_PER_SECOND, share))
            self._store(copy)

    def close(self) -> ScreenCopy:
        last = copy_of(self.screen)
        self._cancel_save()
        self._open.remove(self)
        self._changed.set()
        self.screen.close()
        return last

    def _note_change(self) -> None:
        self._version += 1
        self._changed.set()
        self.save_soon()

    def _cancel_save(self) -> bool:
        due, self._due = self._due, None
        if due:
            due.cancel()
        return due is not None
