"""Forms and their fields. If the server refuses a form's operation, the form stays open and shows the reason."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Label

from cockpit_tui.dialogs.chooser import Choice
from cockpit_tui.dialogs.dialog import Answer, Dialog
from cockpit_tui.panes.completion_menu import CompletionMenu
from cockpit_tui.rendering.painter import styled
from cockpit_tui.state.signal import Signal
from cockpit_tui.widgets.lines import Caption, LinesView
from cockpit_tui.widgets.prompt_field import PromptField
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

Option = Choice[str | None]


class Selector(LinesView, can_focus=True):
    """A field that cycles through a few values."""

    def __init__(self, options: Sequence[Option], value: str | None = None) -> None:
        super().__init__()
        self.changed = Signal[[]]()  # emitted only when the person changes the value
        self.set_choices(options, value)

    @property
    def option(self) -> Option:
        return self._options[self._index]

    @property
    def value(self) -> str | None:
        return self.option.value

    def set_choices(self, options: Sequence[Option], value: str | None = None) -> None:
        """Show `value` if it is among the options, else the first."""
        self._options, self._index = options, 0
        self.show(value)

    def show(self, value: str | None) -> None:
        self._index = next((index for index, option in enumerate(self._options) if option.value == value), self._index)
        self.redraw()

    def cycle(self, step: int) -> None:
        self._index = (self._index + step) % len(self._options)
        self.redraw()
        self.changed.emit()

    def on_click(self) -> None:
        self.cycle(1)

    def draw(self, width: int, height: int) -> list[Strip]:
        option = self.option
        left, right = ("‹ ", " ›") if len(self._options) > 1 else ("  ", "")
        text = styled((left, "accent"), option.label, (right, "accent"), (f"  {option.detail}", "muted"))
        return [self.painter.line(text, width)]


Field = TextField | Selector


class Form(Dialog[Answer]):
    class EditorWanted(Message):
        def __init__(self, form: "Form[Any]", field: TextField) -> None:
            super().__init__()
            self.form, self.field = form, field

    def __init__(
        self, heading: str, fields: Mapping[str, Field], submit: Callable[[], Awaitable[Answer]], verb: str
    ) -> None:
        """`fields` are keyed by label, which may be empty for a single field. `verb` is the hint for the enter key."""
        super().__init__(heading)
        self._fields = fields
        self._submit = submit
        self._verb = verb
        self._rows = {field: Horizontal(classes="row") for field in fields.values()}
        self._current = next(iter(fields.values()))
        self._is_submitting = False
        self._menus: dict[Field, CompletionMenu] = {
            field: CompletionMenu(field.session, field) for field in fields.values() if isinstance(field, PromptField)
        }

    @property
    def text_field(self) -> TextField | None:
        return self._current if isinstance(self._current, TextField) else None

    def contents(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            for label, field in self._fields.items():
                with self._rows[field]:
                    if label:
                        yield Label(Content(label))
                    yield field
                if menu := self._menus.get(field):
                    yield menu
        yield Caption(self._draw_problem, classes="problem")

    def on_mount(self) -> None:
        self.set_focus(self._current)
        for menu in self._menus.values():
            menu.loaded.subscribe(self.redraw_captions)

    def watch_focused(self) -> None:
        if isinstance(self.focused, TextField | Selector):
            self._current = self.focused
            self.entered(self._current)
            self.redraw_captions()
            for menu in self._menus.values():
                menu.redraw()

    def on_text_area_selection_changed(self) -> None:
        if self._menus:
            self.redraw_captions()

    def entered(self, field: Field) -> None:
        """Called when a field gets the focus, so that a form can load its options on demand."""

    def show_field(self, field: Field, is_shown: bool) -> None:
        self._rows[field].display = is_shown

    def shown_value(self, field: Selector) -> str | None:
        return field.value if self._rows[field].display else None

    def usable_keys(self) -> list[tuple[str, str]]:
        if self._is_submitting:
            return [("…", "working"), ("esc", "close")]
        if (menu := self._menus.get(self._current)) and menu.selected:
            return [("tab", "complete"), ("↑ ↓", "choose"), ("esc", "close")]
        keys = [("enter", self._verb), *([("tab", "next")] if len(self._fields) > 1 else [])]
        if isinstance(self._current, Selector):
            keys.append(("← →", "change"))
        elif isinstance(self._current, PromptField) and self._current.paste_at_cursor:
            keys.append(("ctrl+o", "unfold"))
        elif self._current.multiline:
            keys.append(("ctrl+j", "new line"))
        return [*keys, ("esc", "cancel")]

    def press(self, key: str) -> bool:
        field = self._current
        if isinstance(field, PromptField) and self._press_in_prompt(key, field, self._menus[field]):
            return True
        match key, field:
            case "enter", TextField() if field.continue_line():
                pass
            case "enter", _:
                if not self._is_submitting:
                    self._is_submitting = True
                    # The app owns the worker, so that closing the form does not cancel the change.
                    start(self.app, self._try_submit)
            case "ctrl+j" | "shift+enter", TextField():
                field.type_text("\n")
            case "ctrl+x", TextField():
                self.post_message(self.EditorWanted(self, field))
            case "left" | "right" | "space", Selector():
                field.cycle(-1 if key == "left" else 1)
            case "up", TextField() if not field.navigator.is_first_wrapped_line(field.cursor_location):
                return False
            case "down", TextField() if not field.navigator.is_last_wrapped_line(field.cursor_location):
                return False
            case "tab" | "down" | "shift+tab" | "up", _:
                shown = [other for other, row in self._rows.items() if row.display]
                self.set_focus(shown[(shown.index(field) + (1 if key in ("tab", "down") else -1)) % len(shown)])
            case _:
                return super().press(key)
        return True

    def _press_in_prompt(self, key: str, field: PromptField, menu: CompletionMenu) -> bool:
        """The composer's default keys for suggestions, history and pastes."""
        match key:
            case "enter" if menu.would_add:
                menu.accept()
            case "tab" if menu.selected or menu.is_loading:
                menu.accept()
            case "up" | "down" if menu.selected:
                menu.scroll_lines(-1 if key == "up" else 1)
            case "escape" if menu.selected:
                menu.dismiss()
                self.redraw_captions()
            case "up" if field.is_recalling or (not field.has_text and field.session.history.prompts):
                field.recall(1)
            case "down" if field.is_recalling:
                field.recall(-1)
            case "ctrl+o" if field.paste_at_cursor:
                if not field.unfold():
                    self.post_message(self.EditorWanted(self, field))
            case _:
                return False
        return True

    async def _try_submit(self) -> None:
        self.show_problem("")
        with self.showing_errors():
            self.finish(await self._submit())
            return
        self._is_submitting = False


def text_form(
    heading: str, verb: str, submit: Callable[[str], Awaitable[Answer]], text: str = "", *, multiline: bool = True
) -> Form[Answer]:
    field = TextField(text, multiline=multiline)
    return Form(heading, {"": field}, lambda: submit(field.text), verb)
