"""The Textual application, which connects the session, the main screen, the keymap and the keyboard."""

import signal
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import App
from textual.worker import WorkerFailed

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.events import HookTripped, SettingChanged, TaskRemoved
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.text import plain
from cockpit_tui import key_parser
from cockpit_tui.actions import commands
from cockpit_tui.actions.clipboard import to_clipboard
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.table import TABLE
from cockpit_tui.keyboard import Keyboard
from cockpit_tui.keymap import SETTING_PREFIX, Action, Keymap
from cockpit_tui.panes.pane import SelectablePane
from cockpit_tui.rendering.status import away_summary
from cockpit_tui.rendering.theme import DEFAULT_THEME, NO_COLOR_THEME, THEMES
from cockpit_tui.scope import Scope
from cockpit_tui.screen import MainScreen
from cockpit_tui.state.alerts import Alerts, AwayTracker
from cockpit_tui.state.connection import ServerStarter
from cockpit_tui.state.guard import Clock
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import FittedView, LinesView
from cockpit_tui.widgets.workers import start

if TYPE_CHECKING:
    from cockpit_tui.dialogs.form import Form


class CockpitApp(App[None], inherit_bindings=False):
    TITLE = "cockpit"
    SCREEN: ClassVar[type[MainScreen]] = MainScreen
    TABLE: ClassVar[Mapping[Scope, Sequence[Action[Context]]]] = TABLE
    IS_MINI: ClassVar[bool] = False  # a mini app runs beside the main app, and leaves alerts to it
    CSS_PATH = "cockpit.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(
        self,
        client: Client,
        starter: ServerStarter,
        directory: Path,
        environment: Mapping[str, str],
        clock: Clock = lambda: datetime.now(UTC),
    ) -> None:
        # Without ANSI colours, Textual would show NO_COLOR as shades of grey.
        super().__init__(ansi_color="NO_COLOR" in environment)
        key_parser.install()
        self.animation_level = "none"
        for name, colors in THEMES.items():
            self.register_theme(colors.for_widgets(name))
        self.theme = NO_COLOR_THEME if self.no_color else DEFAULT_THEME
        self.keymap = Keymap(self.TABLE)
        self.session = Session(client, starter, directory, environment, clock, self.keymap.labels)
        self._alerts = Alerts(self.session, self.write_to_terminal, lambda: self.main.is_centre_watched)
        self._last_open = None if self.IS_MINI else self.session.last_open()
        self._buffered: list[str] | None = None  # output held while another program has the terminal
        self.session.state.changed.subscribe(self._follow_settings)
        self.session.state.changed.subscribe(self._follow_hooks)
        self.session.state.changed.subscribe(self._follow_removals)
        self.session.saved.failed.subscribe(self._report_unsaved)

    def get_default_screen(self) -> MainScreen:
        self.main = self.SCREEN(self.session, lambda: self.keymap.hints(self.main.active.scope, context))
        context = self.actions_context = Context(self, self.session, self.main, self.keymap)
        self.main.menu.own_commands = lambda: commands.offered(context)
        self.main.composer.shell.changed.subscribe(self.main.footer.redraw)
        self.keyboard = Keyboard(context)
        return self.main

    def on_ready(self) -> None:
        """Start the background work only now, when the first frame is on screen."""
        start(self, self.session.connection.run)
        start(self, self.session.hosts.run)
        for number in () if self.is_headless else (signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, self._save_and_end)
        if not self.IS_MINI:
            start(self, self._alerts.run)
            self.watch(self, "app_focus", AwayTracker(self.session, self._show_away_summary).follow_focus, init=False)

    def exit(self, result: None = None, return_code: int = 0, message: RenderableType | None = None) -> None:
        self.session.close()  # at once, since stopping a server can take a while
        super().exit(result, return_code, message)

    def on_unmount(self) -> None:
        self._alerts.restore_title()
        self.session.close()

    def write_to_terminal(self, sequence: str) -> None:
        """Write through Textual's driver, so that the sequence never lands in the middle of a frame."""
        if self._buffered is not None:
            self._buffered.append(sequence)
        elif self._driver:
            self._driver.write(sequence)

    @contextmanager
    def suspend(self) -> Iterator[None]:
        """Hand the terminal to another program. The event loop and any server on it keep running, and output waits."""
        buffered: list[str] = []
        self._buffered, self.app_focus = buffered, False
        with self.batch_update(), ExitStack() as stack:
            # The terminal's ctrl+c now reaches this process too. An empty handler is used because a child would inherit
            # an ignored signal.
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: None))
            stack.enter_context(super().suspend())
            try:
                yield
            finally:
                stack.close()  # Textual takes the terminal back only if it sees no exception
                self._buffered, self.app_focus = None, True
                self.write_to_terminal("".join(buffered))

    def on_selectable_pane_selected(self, selected: SelectablePane.Selected) -> None:
        start(self, to_clipboard, self.actions_context, selected.text)

    def on_form_editor_wanted(self, wanted: "Form.EditorWanted") -> None:
        from cockpit_tui.actions.editor import edit_field  # not needed for the first frame

        start(self, edit_field, self.actions_context, wanted)

    def on_fitted_view_hint_clicked(self, clicked: FittedView.HintClicked) -> None:
        action = self.keymap.get(clicked.action_id)
        if self.screen is self.main and action.when(self.actions_context):
            start(self, self.actions_context.perform, action)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            if self._last_open:
                self._last_open.give_up()
            await self.keyboard.handle(event)
        else:
            await super().on_event(event)

    def _handle_exception(self, error: Exception) -> None:
        """Log the crash, and name the log in place of Textual's report, which shows the values of variables."""
        super()._handle_exception(error)
        cause = error.error if isinstance(error, WorkerFailed) else error
        report, log = "".join(traceback.format_exception(cause)), self.session.client.home.path / "app.log"
        with suppress(OSError):  # then the report goes to the terminal
            with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"{datetime.now(UTC):%F %T} UTC, at {self.size.width}x{self.size.height}\n{report}\n")
            report = f"The app stopped on an error of its own ({type(cause).__name__}). The details are in {log}"
        self._exit_renderables[:] = [Text(plain(report))]

    def _save_and_end(self, number: int, _: object) -> None:
        """This does not wait for the event loop, which may be stuck on a terminal that has gone."""
        signal.signal(number, signal.SIG_IGN)  # a hang-up may be reported twice
        try:
            self.session.close()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def _show_away_summary(self) -> None:
        self.main.footer.show_until_key(
            away_summary(self.session.state.needs, self.session.keys["app.digest"], self.size.width)
        )

    def _report_unsaved(self, error: OSError) -> None:
        self.main.footer.show_error(f"What you have not sent cannot be saved, and ends with the app: {error.strerror}.")

    def _follow_removals(self, change: Change) -> None:
        if isinstance(change, TaskRemoved):
            start(self, self.session.forget_if_removed, change.task_id)

    def _follow_hooks(self, change: Change) -> None:
        if isinstance(change, HookTripped):
            self.main.footer.show_error(f"The hook {change.name} was turned off. {change.reason}")

    def _follow_settings(self, change: Change) -> None:
        is_ours = isinstance(change, SettingChanged) and change.key.startswith(("app.theme", SETTING_PREFIX))
        if is_ours or isinstance(change, Snapshot):
            settings = self.session.state.settings
            self.theme = NO_COLOR_THEME if self.no_color else str(settings.get("app.theme", DEFAULT_THEME))
            problems = self.keymap.rebind(settings)
            # A mini app lacks most actions, so it leaves problems with keys to the main app.
            self.session.key_problems = [] if self.IS_MINI else problems
            self.session.keys_changed.emit()
            for screen in self.screen_stack:
                for view in screen.query(LinesView):
                    view.redraw()
