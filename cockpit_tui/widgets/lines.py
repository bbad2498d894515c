"""Widgets that draw their own lines, and labels of elapsed time that redraw them only when they go out of date."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import zip_longest

from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.labels import SECOND, duration
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, painter_for, width_safe
from cockpit_tui.state.guard import Clock

TITLE_CHARACTERS = 300
WHEEL_LINES = 3
MIN_TICK = SECOND / 2


class LinesView(Widget):
    """`draw` runs once for a frame, however many changes led up to it, and not at all while hidden."""

    ALLOW_SELECT = False

    _lines: list[Strip] | None = None
    _drawn_for = Size()
    _may_have_changed = False
    _base_style = Style()

    @property
    def painter(self) -> Painter:
        return painter_for(self.app.theme)

    def draw(self, width: int, height: int) -> list[Strip]:
        return []

    def redraw(self) -> None:
        self._lines = None
        self.refresh()

    def redraw_changes(self) -> None:
        """Repaint only the lines that differ. Use this for frequent updates that change a line or two."""
        self._may_have_changed = True
        self.check_idle()

    def on_idle(self) -> None:
        if not self._may_have_changed:
            return
        self._may_have_changed = False
        if (before := self._lines) is None or not self.size or self._drawn_for != self.size:
            self.redraw()
            return
        self._lines = self.draw(*self.size)
        changed = (y for y, (old, new) in enumerate(zip_longest(before, self._lines)) if old is not new and old != new)
        if regions := [Region(0, y, self.size.width, 1) for y in changed]:
            self.refresh(*regions)

    def scroll_lines(self, lines: int) -> None:
        """A view that can show more than fits overrides this."""

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * max(self.size.height - 2, 1))

    def line_at(self, y: int) -> Strip:
        if self._lines is None:
            self._drawn_for = self.size
            self._lines = self.draw(*self.size)
        return self._lines[y] if y < len(self._lines) else EMPTY_LINE

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out anew each time, which is too slow for each line.
        size, self._base_style = self.size, self.visual_style.rich_style
        if size != self._drawn_for:
            self._lines, self._drawn_for = None, size
        if size != self.region.size:
            return super().render_lines(crop)
        # Without a border or padding, each line stays the same object, and so keeps its cached rendering.
        lines, (_, background) = [self.render_line(y) for y in crop.line_range], self.background_colors
        for line_filter in self.get_line_filters():
            lines = [line.apply_filter(line_filter, background) for line in lines]
        return [line.crop(*crop.column_span) for line in lines]

    def render_line(self, y: int) -> Strip:
        return self.line_at(y).adjust_cell_length(self._drawn_for.width).apply_style(self._base_style)

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        self.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        self.scroll_lines(WHEEL_LINES)


class FittedView(LinesView):
    """A view that is as tall as its lines, so it takes no room while it has none."""

    DEFAULT_CSS = "FittedView { height: auto; }"

    class HintClicked(Message):
        def __init__(self, action_id: str) -> None:
            super().__init__()
            self.action_id = action_id

    _laid_out_as = Size()
    _is_stale = False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width != self._laid_out_as.width:
            self._lines = None  # they may have been drawn while hidden, at another width
        self._laid_out_as = Size(width, len(self.draw(width, 0)))
        return self._laid_out_as.height

    def redraw(self) -> None:
        self._is_stale = True
        self.check_idle()

    def redraw_changes(self) -> None:
        self.redraw()

    def on_click(self, click: events.Click) -> None:
        if action_id := click.style.meta.get("action"):
            self.post_message(self.HintClicked(action_id))

    def on_idle(self) -> None:
        """Most changes leave the lines as they are, so repaint and lay out only if they differ."""
        if not self._is_stale:
            return
        self._is_stale = False
        if not self.display:  # it is laid out when it is shown again
            self._lines = None
            self.refresh()
            return
        width, height = self._laid_out_as
        lines = self.draw(width, 0) if width else None
        is_resized = lines is None or len(lines) != height
        if is_resized or (lines and lines != self._lines):
            self._lines = lines
            self.refresh(layout=is_resized)


class Caption(FittedView):
    """A view whose lines are drawn by a function that its owner supplies."""

    def __init__(self, draw: Callable[[Painter, int], list[Strip]], classes: str = "") -> None:
        super().__init__(classes=classes)
        self._draw = draw

    def draw(self, width: int, height: int) -> list[Strip]:
        return self._draw(self.painter, width)


def set_titles(widget: Widget, title: str, subtitle: str = "") -> None:
    """Set a border's titles as plain text. Textual repaints on each assignment, so unchanged ones are skipped."""
    for attribute, text in (("border_title", title), ("border_subtitle", subtitle)):
        content = Content(one_line(width_safe(text), TITLE_CHARACTERS))
        if (getattr(widget, attribute) or "") != content.markup:
            setattr(widget, attribute, content or None)


class AgeLabels:
    def __init__(self, view: LinesView, clock: Clock) -> None:
        self._view = view
        self._clock = clock
        self._next: tuple[datetime, Timer] | None = None

    def since(self, moment: datetime, finest: timedelta = SECOND) -> str:
        now = self._clock()
        label, true_for = duration(now - moment, finest)
        wait = max(true_for, MIN_TICK)
        if self._next is None or now + wait + MIN_TICK < self._next[0]:
            if self._next:
                self._next[1].stop()
            self._next = now + wait, self._view.set_timer(wait.total_seconds(), self._tick)
        return label

    def _tick(self) -> None:
        self._next = None
        self._view.redraw_changes()
