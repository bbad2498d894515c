"""The dialog for all settings: those that the server defines, and the keys of each action."""

from typing import Any

from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.settings import ListSettings, ResetSetting, SetSetting, Setting, SettingValue
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.chooser import Choice, Chooser, current_mark
from cockpit_tui.dialogs.form import text_form
from cockpit_tui.keymap import NO_KEY, SETTING_PREFIX, Keymap
from cockpit_tui.rendering.painter import Painter, styled
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.workers import start

VALUE_CHARACTERS = 20
RESET_KEY = "ctrl+r"


class SettingsDialog(Chooser[Setting]):
    def __init__(self, session: Session, keymap: Keymap[Any]) -> None:
        super().__init__("Settings", self._list_settings, search_hint="Search settings and keys")
        self._session = session
        self._keymap = keymap
        self._about = Caption(self._draw_about, classes="about")
        self._list.moved.subscribe(self._about.redraw)

    def contents(self) -> ComposeResult:
        yield from super().contents()
        yield self._about

    def usable_keys(self) -> list[tuple[str, str]]:
        return [("enter", "change"), (RESET_KEY, "reset"), ("↑ ↓", "move"), ("esc", "close")]

    def press(self, key: str) -> bool:
        self.show_problem("")
        is_taken = super().press(key)
        if key == RESET_KEY and (setting := self._list.selected):
            start(self.app, self._change_now, setting, None)
        return is_taken or key == RESET_KEY

    def choose(self, value: Setting) -> None:
        if isinstance(value.value, bool):
            start(self.app, self._change_now, value, not value.value)
        else:
            start(self.app, self._pick if value.choices else self._write, value)

    async def _pick(self, setting: Setting) -> None:
        choices = [Choice(it, it, aside=current_mark(it == setting.value)) for it in setting.choices]
        if picked := await Chooser(setting.key, choices, message=setting.description).open(self.app):
            await self._change_now(setting, picked)

    async def _write(self, setting: Setting) -> None:
        text = "" if setting.value is None else str(setting.value)
        form = text_form(setting.key, "save", lambda text: self._change(setting, text or None), text, multiline=False)
        await form.open(self.app)

    async def _change_now(self, setting: Setting, value: SettingValue) -> None:
        with self.showing_errors():
            await self._change(setting, value)

    async def _change(self, setting: Setting, value: SettingValue) -> None:
        """Save a value, or reset the setting if the value is None."""
        if value is None:
            await self._session.client.call(ResetSetting(key=setting.key))
        else:
            problems = self._keymap.problems_with({**self._session.state.settings, setting.key: value})
            if problem := next((problem for problem in problems if problem.startswith(f"{setting.key}:")), None):
                raise CockpitError(Code.INVALID_SETTING, problem)
            await self._session.client.call(SetSetting(key=setting.key, value=value))
        self._list.set_choices(await self._list_settings())

    async def _list_settings(self) -> list[Choice[Setting]]:
        settings = {setting.key: setting for setting in await self._session.client.call(ListSettings())}
        self._session.state.take_settings({key: setting.value for key, setting in settings.items()})
        problems = {key: f"settings.toml: {it.problem}" for key, it in settings.items() if it.problem}
        self._session.state.setting_problems = problems
        for action in self._keymap.defaults.values():
            key, default = SETTING_PREFIX + action.id, " ".join(action.key_labels) or NO_KEY
            value = settings.pop(key).value if key in settings else default
            description = f"{action.title} ({self._keymap.scopes[action.id].name.lower()})."
            settings[key] = Setting(key=key, value=value, default=default, description=description)
        return [
            Choice(it, it.key, it.description, (f" {_format_value(it.value)}", "" if it.value == it.default else "key"))
            for it in sorted(settings.values(), key=_sort_key)
        ]

    def _draw_about(self, painter: Painter, width: int) -> list[Strip]:
        rule = painter.rule(width)
        if self._problem or not (setting := self._list.selected):
            return [rule, *self._draw_problem(painter, width)]
        choices = f" Choices: {', '.join(setting.choices)}." if setting.choices else ""
        about = styled(setting.description, (f" Default: {_format_value(setting.default)}.{choices}", "muted"))
        return [rule, *painter.wrap(about, width)]


def _sort_key(setting: Setting) -> tuple[bool, bool, bool]:
    """The app's settings come first. The long groups come last: those for each agent, and then the keys."""
    return setting.key.startswith(SETTING_PREFIX), setting.key.count(".") > 1, not setting.key.startswith("app.")


def _format_value(value: SettingValue) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unset" if value is None else one_line(str(value), VALUE_CHARACTERS)
