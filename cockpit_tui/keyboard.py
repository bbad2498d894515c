"""Where keys and pastes go.

Textual hands a key to a widget's queue and lets it bubble, so keys that arrive together can overtake each other
and a change of focus. Here each one has had its effect before the next is looked at.

A person may start a sentence wherever the keyboard happens to be. So outside a text field, a character that does more
than move waits for a pause, and if more text comes first, all of it goes to the composer.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from textual import events

from cockpit_server.protocol.hooks import HOTKEY
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.dialog import Dialog
from cockpit_tui.keymap import Action, KeyTiming, label_of, name_of_chord
from cockpit_tui.rendering.labels import hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.scope import Scope
from cockpit_tui.widgets.prompt_field import PromptField
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

if TYPE_CHECKING:
    from cockpit_tui.actions import automation
else:
    from cockpit_tui.actions.lazy import automation

_VOWELS = frozenset("aeiou")
PAUSE_SECONDS = 0.5  # well over the time between a slow typist's keys
PREVIEW_SECONDS = 0.3  # how long the target of a confirmed key is shown before the key acts
_CANCEL_KEYS = ("escape", "ctrl+c")
_LEAVE_ACTIONS = ("attention.next", "pane.next", "pane.previous")
_STOP_ACTIONS = ("composer.interrupt", "shell.stop", "shell.close")
_LINE_EDITING_KEYS = ("backspace", "left", "right", "home", "end")
_DIALOG_MOVEMENT_KEYS = ("up", "down", "pageup", "pagedown", "tab", "shift+tab")


def is_text(previous: str, waiting: KeyTiming | None, character: str, timing: KeyTiming | None) -> bool:
    """Whether `character` shows that a person is writing.

    `previous` is the character that came just before it, and `waiting` is the timing of a key that has yet to take
    effect. `timing` is None for a character that is not a key here.
    """
    if timing is None:
        return True
    if waiting:
        return not (waiting is timing is KeyTiming.REPEATABLE)
    if previous.isdigit():  # "42" and "2 more", unlike "1x"
        return character.isdigit() or character == " "
    return previous.isalpha() and character in _VOWELS  # "go", unlike "jd"


@dataclass(frozen=True)
class _WaitingKey:
    """A key that has yet to take effect."""

    name: str
    timing: KeyTiming
    action: Action[Context] | None  # None in a dialog
    pressed_at: datetime


class Keyboard:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._typed = ""  # the characters since the last pause, which may yet turn out to be text
        self._latest = ""  # the last of those characters, kept even once they have counted as keys
        self._undo_moves: Callable[[], None] = lambda: None
        self._waiting: list[_WaitingKey] = []
        self._target: object = None  # what the first waiting key would act on
        self._pause: asyncio.TimerHandle | None = None
        # The dialog that opened in the middle of a sentence, whose remaining text still goes to the composer.
        self._typing_behind: Dialog[object] | None = None

    @property
    def is_pausing(self) -> bool:
        return self._pause is not None

    async def handle(self, event: events.Key | events.Paste) -> None:
        context = self._context
        context.app.app_focus = True
        if dialog := self._dialog:
            await dialog.is_ready.wait()
        else:
            context.screen.footer.clear()
        is_leaving = isinstance(event, events.Key) and event.key == "escape" and self._escape_leaves()
        with dialog.showing_errors() if dialog else context.showing_errors():
            if text := _text_of(event):
                await self._take_text(text, event)
            elif isinstance(event, events.Paste):
                if isinstance(field := self._field, PromptField):  # some terminals paste an image as no text
                    await field.paste_image()
            elif not await self._resolve_waiting(_name_of(event)):
                await self._press(event)
        if is_leaving or _text_of(event):
            context.screen.composer.distrust_escape(is_leaving)
        await asyncio.sleep(0)  # lets an action run up to the point where it waits for the server or a person
        self._show_waiting()

    async def end_pause(self) -> None:
        """No more text has come, so run the first waiting key, and show the target of the next one."""
        waiting, target = self._waiting, self._target
        self._reset()
        if waiting:
            await self._run(waiting[0], target)
        # The remaining keys are meant for the following targets, so they are dropped if the target is unchanged.
        if len(waiting) > 1 and self._applies(waiting[1]) and self._current_target() != target:
            self._waiting, self._target = waiting[1:], self._current_target()
            self._start_pause(PREVIEW_SECONDS)
        self._show_waiting()

    @property
    def _dialog(self) -> Dialog[object] | None:
        return screen if isinstance(screen := self._context.app.screen, Dialog) else None

    @property
    def _field(self) -> TextField | None:
        screen = self._context.screen
        return (
            dialog.text_field
            if (dialog := self._dialog)
            else screen.composer
            if screen.active is screen.composer
            else None
        )

    def _escape_leaves(self) -> bool:
        """Whether `esc` now closes, leaves or stops something, so that another one after it may be a slip."""
        context, composer = self._context, self._context.screen.composer
        if self._field is not composer or composer.is_escape_stray:
            return True
        action = context.keymap.find("escape", composer.scope, context)
        return action is not None and context.keymap.scopes[action.id] is not Scope.ANYWHERE

    async def _take_text(self, text: str, event: events.Key | events.Paste) -> None:
        context, dialog, name = self._context, self._dialog, _name_of(event) if isinstance(event, events.Key) else ""
        pane = context.screen.active
        is_in_field = bool(dialog.text_field) if dialog else pane.scope.takes_text
        # A digit may have moved the focus here, and still turn out to be the start of a sentence.
        follows_digit = self._typed.isdigit() and not dialog and (text == " " or pane is context.screen.composer)
        if is_in_field and not (follows_digit or self._waiting):
            self._reset()
            self._typing_behind = None
            if isinstance(event, events.Key):
                await self._press(event)
            else:
                await self._paste(text)
            return
        action = timing = None
        if name and not is_in_field and not (dialog and dialog is self._typing_behind):
            action = None if dialog else context.keymap.find(name, pane.scope, context)
            timing = dialog.timing_of(name) if dialog else action.timing if action else None
        if timing is None or is_text(self._latest, self._waiting[-1].timing if self._waiting else None, text, timing):
            self._treat_as_text(text if name else "")
            if not name:
                await context.screen.composer.paste(text)
            return
        if not self._typed:
            self._undo_moves = context.session.navigation.bookmark()
        is_repeated_move = timing is KeyTiming.IMMEDIATE and text == self._latest  # no word begins with "jj"
        self._typed, self._latest = "" if is_repeated_move else self._typed + text, text
        self._start_pause(PAUSE_SECONDS)
        if timing is not KeyTiming.IMMEDIATE:
            self._target = self._target if self._waiting else self._current_target()
            self._waiting.append(_WaitingKey(name, timing, action, context.session.clock()))
        elif isinstance(event, events.Key):
            await self._press(event)

    async def _resolve_waiting(self, name: str) -> bool:
        """Run or cancel the waiting keys when a key that is not a character arrives. Return True if that used it up."""
        dialog, waiting, target = self._dialog, self._waiting, self._target
        if dialog and dialog is self._typing_behind and name != "backspace":
            self._typing_behind = None
            return name == "enter"  # it ends the sentence, and must not accept the dialog
        if not waiting:
            self._reset()
        elif name in _CANCEL_KEYS:
            self._reset()
            return True
        # People press enter after a "y" or an "n" out of habit from the shell.
        elif name == "enter" and waiting[-1].timing is KeyTiming.REPEATABLE:
            self._typed = ""
            self._start_pause(PREVIEW_SECONDS)
            return True
        # This is a reply of one letter or a key pressed out of habit, so it is neither sent nor run.
        elif name == "enter":
            self._treat_as_text("")
            self._typing_behind = None
            return True
        elif not self._confirms(name, waiting[0]):
            self._treat_as_text("")
        else:
            self._reset()
            await self._run(waiting[0], target)
            self._typing_behind = None
        return False

    def _confirms(self, name: str, key: _WaitingKey) -> bool:
        """Whether pressing `name` shows that the waiting `key` was meant as a key. Keys that edit text do not."""
        context, screen = self._context, self._context.screen
        if self._dialog:
            return name in _DIALOG_MOVEMENT_KEYS and key.timing is not KeyTiming.REPEATABLE
        action = context.keymap.find(name, screen.active.scope, context)
        if action is None or name in _LINE_EDITING_KEYS:
            return False
        return action.id in _LEAVE_ACTIONS or screen.active is not screen.requests

    def _treat_as_text(self, text: str) -> None:
        """The waiting characters were the start of a sentence, so send them and `text` to the composer."""
        screen, typed = self._context.screen, self._typed
        if len(self._waiting) > len(typed):
            screen.footer.show_notice("You typed on, so the keys that still waited did nothing.")
        self._reset()
        self._context.visited_needs.clear()
        self._typing_behind = self._dialog
        if not self._dialog:
            screen.go_to(screen.composer)
            if typed:
                self._undo_moves()
        screen.composer.type_text(typed + text)

    async def _run(self, key: _WaitingKey, target: object) -> None:
        context, dialog = self._context, self._dialog
        if self._current_target() != target or not self._applies(key):
            context.notify("That changed after you pressed the key, so nothing was done.")
        elif key.action:
            context.visited_needs.clear()
            start(context.app, replace(context, pressed_at=key.pressed_at).perform, key.action)
        elif dialog and not dialog.press(key.name):
            self._treat_as_text(" " if key.name == "space" else key.name)
        await asyncio.sleep(0)

    def _applies(self, key: _WaitingKey) -> bool:
        context = self._context
        if self._dialog:
            return key.action is None
        return (
            key.action is not None and context.keymap.find(key.name, context.screen.active.scope, context) is key.action
        )

    def _current_target(self) -> object:
        return self._dialog or (self._context.screen.active, targets.under_cursors(self._context))

    def _start_pause(self, seconds: float) -> None:
        app = self._context.app

        async def end() -> None:
            if self._pause is pause:
                await self.end_pause()

        if self._pause:
            self._pause.cancel()
        # The pause ends only after the next frame, and after any keys that a busy app has not handled yet.
        pause = self._pause = asyncio.get_running_loop().call_later(
            seconds, app.call_after_refresh, app.call_later, end
        )

    def _reset(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._typed, self._latest, self._waiting, self._pause = "", "", [], None

    def _show_waiting(self) -> None:
        context, dialog, note = self._context, self._dialog, None
        if self._waiting:
            first, *rest = self._waiting
            label = label_of(first.name)
            if first.action:
                verb = first.action.hint_override(context) or first.action.hint or first.action.title.lower()
            else:
                verb = dict(dialog.usable_keys()).get(label, "") if dialog else ""
            more = f"then {' '.join(key.name for key in rest)}  " if rest else ""
            note = styled((f" {label}  {verb}… ", "badge.waiting"), "  ", (more, "waiting")) + hints(("esc", "cancel"))
        elif dialog and dialog is self._typing_behind:
            note = styled(("What you type goes to the composer.  ", "waiting")) + hints(("esc", "close"))
        context.screen.show_waiting(None if dialog else note)
        if dialog:
            dialog.show_waiting(note)

    async def _press(self, event: events.Key) -> None:
        if dialog := self._dialog:
            await self._press_in_dialog(dialog, event)
            return
        context, screen = self._context, self._context.screen
        action = context.keymap.find(_name_of(event), screen.active.scope, context)
        if action is None or action.id != "attention.next":
            context.visited_needs.clear()
        if action and action.id in _STOP_ACTIONS and event.key == "escape" and screen.composer.is_escape_stray:
            context.notify("That may have been a slip, so it did nothing. Wait a second, and press it again.")
        elif action and action.id == "composer.image":  # the keys that follow wait, or a prompt could leave without it
            await context.perform(action)
        elif action:
            start(context.app, context.perform, action)
        elif screen.active is screen.centre.terminal:
            screen.centre.terminal.press(event.key, event.character)
        elif HOTKEY.fullmatch(_name_of(event)):
            start(context.app, automation.press_hotkey, context, _name_of(event))
        elif screen.active is screen.composer:
            await self._edit(screen.composer, event)
        elif text := _text_of(event):
            await self._paste(text)

    async def _press_in_dialog(self, dialog: Dialog[object], event: events.Key) -> None:
        context, quit_action = self._context, self._context.keymap.get("app.quit")
        if _name_of(event) in quit_action.keys:
            dialog.finish(None)
            start(context.app, context.perform, quit_action)
        elif dialog is self._typing_behind and event.key == "backspace":
            context.screen.composer.action_delete_left()
        elif isinstance(dialog.text_field, PromptField) and event.key == "ctrl+v":
            await dialog.text_field.paste_image()
        elif not dialog.press(_name_of(event)) and dialog.text_field:
            await self._edit(dialog.text_field, event)

    async def _paste(self, text: str) -> None:
        """Insert text into whichever field or terminal takes text now."""
        screen = self._context.screen
        if (dialog := self._dialog) and dialog.text_field:
            await dialog.text_field.paste(text)
        elif screen.active is screen.centre.terminal:
            screen.centre.terminal.paste(text)
        elif screen.active is screen.tasks:
            screen.tasks.set_filter(screen.tasks.filter + text, is_typing=True)
        else:
            await screen.composer.paste(text)

    async def _edit(self, field: TextField, event: events.Key) -> None:
        if text := _text_of(event):
            field.type_text(text)
        elif bound := field.screen.active_bindings.get(event.key):
            await self._context.app.run_action(bound.binding.action, bound.node)


def _text_of(event: events.Key | events.Paste) -> str | None:
    if isinstance(event, events.Paste):
        return event.text
    is_chord = any(modifier in ("ctrl", "alt", "super") for modifier in event.key.split("+")[:-1])
    return event.character if event.is_printable and not is_chord else None


def _name_of(event: events.Key) -> str:
    """A printable key is named by its character, whatever the terminal calls it."""
    return (_text_of(event) or "").strip() or name_of_chord(event.key)
