"""The base class of dialogs: a box over the main screen that closes with an answer."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import refusing_invalid
from cockpit_tui.keymap import KeyTiming
from cockpit_tui.rendering.labels import error_text, hints_that_fit
from cockpit_tui.rendering.painter import Painter, styled
from cockpit_tui.widgets.lines import Caption, set_titles
from cockpit_tui.widgets.text_field import TextField

Answer = TypeVar("Answer")

LINE_KEYS = {"up": -1, "k": -1, "down": 1, "j": 1}  # for a dialog without a text field


class Dialog(ModalScreen[None], Generic[Answer], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.is_ready = asyncio.Event()  # keys wait for this, so none that was typed ahead is lost
        self._heading = heading
        self._problem = ""  # each dialog decides where to draw this
        self._waiting: Text | None = None
        self._answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()

    @property
    def text_field(self) -> TextField | None:
        """The field that receives typed text, if there is one."""
        return None

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            set_titles(box, self._heading)
            yield from self.contents()
            yield Caption(self._draw_keys, classes="keys")

    def contents(self) -> ComposeResult:
        yield from ()

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("esc", "close")]

    def timing_of(self, key: str) -> KeyTiming:
        """When a character key takes effect. This applies only while there is no text field."""
        return KeyTiming.IMMEDIATE if key in LINE_KEYS or key == "space" else KeyTiming.AFTER_PAUSE

    def show_waiting(self, note: Text | None) -> None:
        """Show what the waiting keys are about to do, in place of the key hints."""
        if note != self._waiting:
            self._waiting = note
            self.redraw_captions()

    def press(self, key: str) -> bool:
        """Handle a key. Return False to leave it to the text field."""
        if key not in ("escape", "ctrl+c"):
            return False
        self.finish(None)
        return True

    def on_mount(self) -> None:
        self.call_next(self.is_ready.set)

    async def open(self, app: App[None]) -> Answer | None:
        """Show the dialog and wait for its answer, which is None if the person cancels."""
        app.push_screen(self)
        return await self._answer

    def finish(self, answer: Answer | None) -> None:
        if not self._answer.done():
            self.app.pop_screen()
            self._answer.set_result(answer)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        try:
            with refusing_invalid(Code.INVALID_REQUEST):
                yield
        except CockpitError as error:
            self.show_problem(error_text(error))

    def show_problem(self, problem: str) -> None:
        self._problem = problem
        self.redraw_captions()

    def redraw_captions(self) -> None:
        for caption in self.query(Caption):
            caption.redraw()

    def _draw_problem(self, painter: Painter, width: int) -> list[Strip]:
        return painter.wrap(styled((f"✗ {self._problem}", "bad")), width) if self._problem else []

    def _draw_keys(self, painter: Painter, width: int) -> list[Strip]:
        return [painter.line(self._waiting or hints_that_fit(self.usable_keys(), width), width)]
