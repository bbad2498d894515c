"""The last line: the keys that work now, or what became of the last one."""

from collections.abc import Callable

from rich.text import Text
from textual.strip import Strip
from textual.timer import Timer

from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.words import hints_that_fit
from cockpit_tui.widgets.lines import FittedView

NOTICE_SECONDS = 5
NOTICE_LINES = 3


class Footer(FittedView):
    """A notice takes the place of the keys, because a toast would cover what a person is reading."""

    def __init__(self, usable_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self._usable_keys = usable_keys
        self._notice: Text | None = None
        self._waiting: Text | None = None
        self._has_complaint = False
        self._expiry: Timer | None = None

    def tell(self, message: str) -> None:
        """Not over a complaint, which may be about the same deed and have overtaken this."""
        if self._has_complaint:
            return
        self._show(styled(("· ", "accent"), message))
        self._expiry = self.set_timer(NOTICE_SECONDS, self.clear)

    def complain(self, message: str) -> None:
        """This one stays until the next key."""
        self._show(styled((f"✗ {message}", "bad")))
        self._has_complaint = True

    def announce(self, news: Text) -> None:
        """So does this."""
        self._show(news)

    def show_waiting(self, note: Text | None) -> None:
        self._waiting = note
        self.redraw()

    def clear(self) -> None:
        self._show(None)

    def draw(self, width: int, height: int) -> list[Strip]:
        if self._waiting:
            return [self.painter.line(self._waiting, width)]
        if self._notice:
            return self.painter.wrap(self._notice, width)[:NOTICE_LINES]
        return [self.painter.line(hints_that_fit(self._usable_keys(), width, gap=3 if width > 100 else 2), width)]

    def _show(self, notice: Text | None) -> None:
        if self._expiry:
            self._expiry.stop()
        self._notice, self._expiry, self._has_complaint = notice, None, False
        self.redraw()
