"""Dialogs that show scrolling text, including a list of labelled facts and the help."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache

from rich.text import Text
from textual.app import ComposeResult
from textual.geometry import Size
from textual.strip import Strip

from cockpit_tui.dialogs.dialog import LINE_KEYS, Answer, Dialog
from cockpit_tui.rendering.blocks import Rule
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, Part, styled
from cockpit_tui.widgets.lines import LinesView

KEY_COLUMN = 22


class ScrollingText(LinesView):
    DEFAULT_CSS = "ScrollingText { height: auto; }"

    def __init__(self, lines: Callable[[Painter, int], list[Strip]]) -> None:
        super().__init__()
        # Without the cache, each step of scrolling would lay out all lines again.
        self.all_lines = lru_cache(maxsize=2)(lines)
        self._top = 0

    def scroll_lines(self, lines: int) -> None:
        self._top += lines
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        frame = 3 if self.app.has_class("-small") else 5  # the border, the keys, and any space around them
        return min(len(self.all_lines(self.painter, width)), viewport.height - frame)

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = self.all_lines(self.painter, width)
        self._top = max(0, min(self._top, len(lines) - height))
        *shown, last = lines[self._top :][: max(height, 1)]
        return [*shown, self.painter.with_more_below(last, width) if self._top + height < len(lines) else last]


class TextDialog(Dialog[Answer]):
    def __init__(self, heading: str) -> None:
        super().__init__(heading)
        self._view = ScrollingText(self.lines)

    @abstractmethod
    def lines(self, painter: Painter, width: int) -> list[Strip]:
        """The dialog's text, which must have at least one line."""

    def contents(self) -> ComposeResult:
        yield self._view

    def redraw(self) -> None:
        self._view.all_lines.cache_clear()
        self._view.redraw()
        self._view.refresh(layout=True)

    def press(self, key: str) -> bool:
        if step := LINE_KEYS.get(key):
            self._view.scroll_lines(step)
        elif step := {"pageup": -1, "pagedown": 1, "space": 1}.get(key):
            self._view.scroll_pages(step)
        else:
            return super().press(key)
        return True


class FactsDialog(TextDialog[None]):
    def __init__(self, heading: str, facts: Mapping[str, Part | None]) -> None:
        """Facts without a value are left out."""
        super().__init__(heading)
        self._facts = {label: fact for label, fact in facts.items() if fact}

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        column, lines = max(map(len, self._facts)) + 2, []
        for label, fact in self._facts.items():
            lines += painter.wrap_indented(
                styled((label.ljust(column), "muted")), Text(" " * column), styled(fact), width
            )
        return lines


class HelpDialog(TextDialog[None]):
    """Lists every action under its job, and there under the place where its keys work."""

    def __init__(self, jobs: Mapping[str, Mapping[str, list[tuple[str, str]]]]) -> None:
        """`jobs` holds the keys and the title of each action, by job and then by place."""
        super().__init__("Keys")
        self._jobs = jobs

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        column, lines = min(KEY_COLUMN, width // 3), []
        for job, places in self._jobs.items():
            lines += [EMPTY_LINE, *Rule(job, "strong").paint(painter, width)]
            for place, rows in places.items():
                lines += painter.wrap(styled((place, "muted")), width)
                for keys, title in rows:
                    lead = styled("  ", (keys, "key"))
                    lead.truncate(column - 1, overflow="ellipsis", pad=True)
                    lines += painter.wrap_indented(lead + " ", Text(" " * column), styled(title), width)
        return lines[1:]

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("↑ ↓", "scroll"), ("esc", "close")]

    def press(self, key: str) -> bool:
        return super().press("escape" if key in ("f1", "?", "q", "enter") else key)
