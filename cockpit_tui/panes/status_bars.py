"""The first and the last line of the screen.

The header shows counts, today's usage and any problem with the server. The footer shows key hints or a notice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text
from textual.strip import Strip
from textual.timer import Timer

from cockpit_server.protocol import figures
from cockpit_tui.rendering.labels import counted, hints, hints_that_fit, quantity
from cockpit_tui.rendering.painter import Painter, styled, tag
from cockpit_tui.state.connection import ConnectionState
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import FittedView

UPDATED = "updated: cockpit restart"

_STOPPED = "The server was stopped. The app reconnects when it is back."
NOTICE_SECONDS = 5
NOTICE_LINES = 3


class FoldedPane(NamedTuple):
    """A pane that is empty, or that there is no room for."""

    action_id: str
    key: str
    name: str
    items: int

    @property
    def label(self) -> Text:
        name = (f"{self.name} ({self.items})", "") if self.items else (self.name, "muted")
        label = styled((self.key and f"{self.key} ", "key"), name)
        label.stylize(tag("action", self.action_id))
        return label


class Header(FittedView):
    def __init__(self, session: Session, hidden_panes: Callable[[], list[FoldedPane]]) -> None:
        super().__init__()
        self.is_zoomed = False
        self.is_cramped = False  # whether zooming would give the open task much more room
        self._session = session
        self._hidden_panes = hidden_panes

    def on_mount(self) -> None:
        self._session.state.changed.subscribe(lambda _: self.redraw())
        self._session.connection.changed.subscribe(self.redraw)
        self._session.hosts.changed.subscribe(self.redraw)

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self._summary(width), *self._connection_problem(width), *self._setting_problem(width)]

    def _summary(self, width: int) -> Strip:
        """Try shorter and shorter forms, dropping the least important part first, until one fits."""
        name, counts, usage = styled((" cockpit ", "badge")), self._counts(), self._usage()
        update = styled((UPDATED if self._session.state.is_server_outdated else "", "muted"))
        folded = self._hidden_panes()
        panes = Text("  ").join(pane.label for pane in folded)
        filled = Text("  ").join(pane.label for pane in folded if pane.items)
        zoom = hints((self._session.keys["app.zoom"], "zoom out")) if self.is_zoomed else Text()
        offer = hints((self._session.keys["app.zoom"], "zoom")) if self.is_cramped else Text()
        for left, right in (
            ([name, *counts], [update, zoom or offer, panes, usage]),
            ([name, *counts], [update, zoom, panes, usage]),
            ([name, *counts], [update, zoom, panes]),
            ([name, *counts], [update, zoom, filled]),
            ([name, *counts], [zoom, filled]),
            (counts or [name], [zoom or filled]),
            ([name, *counts], []),
        ):
            left_text, right_text = Text("  ").join(left), Text("   ").join(filter(None, right))
            if left_text.cell_len + right_text.cell_len + 2 <= width:
                break
        return self.painter.line(left_text, width, right_text)

    def _counts(self) -> list[Text]:
        state = self._session.state
        if word := self._session.connection.word:
            return [styled((word, "muted"))]
        counts = [styled((f"● {len(state.running)} running", "working"))] if state.running else []
        if needs := len(state.needs):
            counts.append(styled((f"! {needs} {'needs' if needs == 1 else 'need'} you", "urgent")))
            counts[-1].stylize(tag("action", "attention.next"))
        if off := len(state.autoruns_needing_attention):
            counts.append(styled((f"✗ {counted(off, 'Autorun')} off", "bad")))
            counts[-1].stylize(tag("action", "app.autoruns"))
        if offline := list(self._session.hosts.offline):
            which = offline[0] if len(offline) == 1 else f"{len(offline)} hosts"
            counts.append(styled((f"◌ {which} offline", "waiting")))
        return counts

    def _usage(self) -> Text:
        today = self._session.state.today
        if not today or not (tokens := today.usage.input_tokens + today.usage.output_tokens):
            return Text()
        cost = "" if today.usage.cost_usd is None else f"  {figures.cost(today.usage)}"
        return styled(quantity(tokens), (" tokens", "muted"), cost, (" today", "muted"))

    def _connection_problem(self, width: int) -> list[Strip]:
        connection = self._session.connection
        if not (connection.problem or connection.state is ConnectionState.STOPPED):
            return []
        message = styled((connection.problem, "bad") if connection.problem else (_STOPPED, "waiting"))
        if connection.state is not ConnectionState.SILENT:
            message += Text("  ") + hints((self._session.keys["server.start"], "start it"))
        return self.painter.wrap(message, width)

    def _setting_problem(self, width: int) -> list[Strip]:
        ignored = (f"Ignored {problem}" for problem in self._session.key_problems)
        if not (problems := [*self._session.state.setting_problems.values(), *ignored]):
            return []
        others = f" And {len(problems) - 1} more." if len(problems) > 1 else ""
        message = styled((f"{problems[0]}{others}  ", "waiting"))
        return self.painter.wrap(message + hints((self._session.keys["app.settings"], "settings")), width)[:2]


@dataclass(frozen=True)
class _KeyHints:
    """A block, so that the many changes which leave the keys as they are cost no drawing."""

    keys: tuple[tuple[str, str], ...]
    action_ids: tuple[str, ...]  # what a click on each does, which equal labels may differ in

    def paint(self, painter: Painter, width: int) -> list[Strip]:
        return [painter.line(hints_that_fit(list(self.keys), width, gap=3 if width > 100 else 2), width)]


class Footer(FittedView):
    """A notice takes the place of the keys, because a toast would cover what a person is reading."""

    def __init__(self, usable_keys: Callable[[], list[tuple[str, str]]]) -> None:
        super().__init__()
        self._usable_keys = usable_keys
        self._notice: Text | None = None
        self._waiting: Text | None = None
        self._has_error = False
        self._expiry: Timer | None = None

    def show_notice(self, message: str) -> None:
        """Show a message briefly.

        It never replaces an error, which may be about the same action and have come first.
        """
        if self._has_error:
            return
        self._show(styled(("· ", "accent"), message))
        self._expiry = self.set_timer(NOTICE_SECONDS, self.clear)

    def show_error(self, message: str) -> None:
        """Show an error until the next key."""
        self._show(styled((f"✗ {message}", "bad")))
        self._has_error = True

    def show_until_key(self, notice: Text) -> None:
        """Show a notice until the next key."""
        self._show(notice)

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
        keys = self._usable_keys()
        return self.painter.block(
            _KeyHints(tuple(keys), tuple(getattr(key, "action_id", "") for key, _ in keys)), width
        )

    def _show(self, notice: Text | None) -> None:
        if self._expiry:
            self._expiry.stop()
        self._notice, self._expiry, self._has_error = notice, None, False
        self.redraw()
