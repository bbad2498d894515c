"""What an action is, how keys are named, and which key runs which action once a person's settings are applied."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum, auto
from typing import Generic, TypeVar

from textual.keys import key_to_character

from cockpit_server.protocol.operations.settings import SettingValue
from cockpit_tui.rendering.labels import KeyLabel
from cockpit_tui.scope import Job, Scope

_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}
_NAMES = {label: name for name, label in _LABELS.items()}
_EDITING = {"space", "backspace", "delete", "left", "right", "home", "end"}
_NAMED = {*_LABELS, *_EDITING, "enter", "tab", "insert", *(f"f{number}" for number in range(1, 25))}
_MODIFIERS = ("alt", "ctrl", "shift", "super")  # in the order in which Textual names them
_SENT_AS = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace", "ctrl+[": "esc"}
# The context that an action receives. It is a type parameter because the app's own context holds the keymap.
ContextT = TypeVar("ContextT")
SETTING_PREFIX = "keys."
NO_KEY = "none"
Keys = dict[str, tuple[str, ...]]  # by action id


def label_of(key: str) -> str:
    *modifiers, name = _parts(key)
    return "+".join([*modifiers, _LABELS.get(name, name)])


def name_of_chord(key: str) -> str:
    """Turn Textual's name for a chord, such as `ctrl+right_square_bracket`, into `ctrl+]`."""
    *modifiers, name = _parts(key)
    character = "\\" if name == "backslash" else key_to_character(name)  # Textual misses that one
    return "+".join([*modifiers, name if name in _NAMED else character or name])


def is_for_typing(key: str) -> bool:
    return len(key) == 1 or key in _EDITING


def parse_key(typed: str) -> str:
    """Parse a key as it is written in a setting. Raises `ValueError` with the reason if it is not valid."""
    if not typed.isprintable():
        raise ValueError(f"{typed!a} is not a key")
    if len(typed) == 1:
        return _NAMES.get(typed, typed)
    *modifiers, name = _parts(typed.lower())
    name = _NAMES.get(name, name)
    if not set(modifiers) <= set(_MODIFIERS) or not (name in _NAMED or len(name) == 1):
        raise ValueError(f"{typed} is not a key; write one as in ctrl+k, alt+up, f5 or x")
    if modifiers == ["shift"] and len(name) == 1:
        raise ValueError(f"write {typed} as the character that it types")
    key = "+".join([*(modifier for modifier in _MODIFIERS if modifier in modifiers), name])
    if key in _SENT_AS:
        raise ValueError(f"terminals send {key} as {_SENT_AS[key]}")
    return key


def _parts(key: str) -> list[str]:
    return re.split(r"\+(?=.)", key)


class KeyTiming(Enum):
    """When a key that could also be typed as text takes effect."""

    IMMEDIATE = auto()  # for keys that only move a cursor or a view
    AFTER_PAUSE = auto()
    # Like AFTER_PAUSE, but several in a row still count as keys, because they spell no word.
    REPEATABLE = auto()


@dataclass(frozen=True)
class Action(Generic[ContextT]):
    """An action is declared once. Its keys, footer hint, help entry and palette entry all follow from that."""

    id: str  # stable, so that a keymap or a hint can name it
    title: str
    run: Callable[[ContextT], Awaitable[None] | None]
    keys: tuple[str, ...]  # Textual's names, but a printable key is its character
    when: Callable[[ContextT], object]
    hint: str  # its label in the footer; without one it is not shown there
    in_palette: bool  # the palette offers it in any scope
    timing: KeyTiming  # applies only to keys that are characters
    words: str = ""  # what people call it, where its title does not say so. The palette finds it by these too
    job: Job | None = None  # its group in the help, if that is not the job of its scope
    # A text that replaces `hint` while the key would only prepare for the action, such as by showing the rest.
    hint_override: Callable[[ContextT], str] = lambda _: ""

    @property
    def key_labels(self) -> list[str]:
        return [label_of(name) for name in self.keys]


class Keymap(Generic[ContextT]):
    """If several actions share a key, the first one that applies gets it, starting from the nearest scope."""

    def __init__(self, table: Mapping[Scope, Sequence[Action[ContextT]]]) -> None:
        self.defaults = {action.id: action for actions in table.values() for action in actions}
        self.scopes = {action.id: scope for scope, actions in table.items() for action in actions}
        # By action id, the key that hints show. An action without a key shows the palette's key.
        self.labels: dict[str, str] = {}
        self.rebind({})

    def rebind(self, settings: Mapping[str, SettingValue]) -> list[str]:
        """Apply the `keys.*` settings and return their problems.

        An action with an invalid setting keeps its defaults.
        """
        keys, problems = self._resolve(settings)
        self.actions = [replace(action, keys=keys[action.id]) for action in self.defaults.values()]
        self._bound = {scope: [a for a in self.actions if a.keys and self.scopes[a.id] is scope] for scope in Scope}
        self._by_key: dict[tuple[Scope, str], list[Action[ContextT]]] = {}
        for scope in Scope:
            for action in self._reachable(scope):
                for key in action.keys:
                    self._by_key.setdefault((scope, key), []).append(action)
        palette_keys = keys.get("app.palette", ("",))
        for action in self.actions:
            self.labels[action.id] = KeyLabel.of(action.id, label_of((action.keys or palette_keys)[0]))
        return problems

    def problems_with(self, settings: Mapping[str, SettingValue]) -> list[str]:
        return self._resolve(settings)[1]

    def get(self, action_id: str) -> Action[ContextT]:
        return next(action for action in self.actions if action.id == action_id)

    def find(self, key: str, scope: Scope, context: ContextT) -> Action[ContextT] | None:
        return next((action for action in self._by_key.get((scope, key), ()) if action.when(context)), None)

    def hints(self, scope: Scope, context: ContextT) -> list[tuple[str, str]]:
        keys: dict[str, str] = {}  # by hint; of several keys with one hint, the first is shown
        for action in self._reachable(scope):
            if action.hint and self.find(action.keys[0], scope, context) is action:
                keys.setdefault(action.hint_override(context) or action.hint, self.labels[action.id])
        return [(key, hint) for hint, key in keys.items()]

    def bound_in(self, scope: Scope) -> list[Action[ContextT]]:
        return self._bound[scope]

    def job_of(self, action: Action[ContextT]) -> Job:
        return action.job or self.scopes[action.id].job

    def _reachable(self, scope: Scope) -> Iterator[Action[ContextT]]:
        return (action for near in scope.chain for action in self._bound[near])

    def _resolve(self, settings: Mapping[str, SettingValue]) -> tuple[Keys, list[str]]:
        keys, problems = {action.id: action.keys for action in self.defaults.values()}, []
        for name, value in settings.items():
            if name.startswith(SETTING_PREFIX) and value is not None:
                try:
                    action_id = name.removeprefix(SETTING_PREFIX)
                    keys[action_id] = self._parse(action_id, str(value))
                except ValueError as error:
                    problems.append(f"{name}: {error}.")
        # All settings are checked together, so that two actions can swap keys. An action that falls back to its default
        # keys may cause a new conflict, so the check repeats.
        while conflict := next(self._conflicts(keys), None):
            action_id, key, other = conflict
            problems.append(f"{SETTING_PREFIX}{action_id}: {label_of(key)} is taken by {other.id} ({other.title}).")
            keys[action_id] = self.defaults[action_id].keys
        return keys, problems

    def _parse(self, action_id: str, typed: str) -> tuple[str, ...]:
        if not (action := self.defaults.get(action_id)):
            similar = get_close_matches(action_id, self.defaults, n=1)
            raise ValueError("there is no such action" + (f"; the nearest is {similar[0]}" if similar else ""))
        keys = () if typed.strip().lower() == NO_KEY else tuple(dict.fromkeys(map(parse_key, typed.split())))
        if not keys and not action.in_palette:
            raise ValueError("it needs a key, since the palette does not offer it")
        for key in keys:
            if key not in action.keys and is_for_typing(key) and self.scopes[action_id].takes_text:
                raise ValueError(f"{label_of(key)} is needed for typing there")
        return keys

    def _conflicts(self, keys: Keys) -> Iterator[tuple[str, str, Action[ContextT]]]:
        """Actions that share a default key are designed to take turns, so they may share any other key too."""
        for action in self.defaults.values():
            for key in (key for key in keys[action.id] if key not in action.keys):
                for other in self.defaults.values():
                    can_clash = other is not action and not set(other.keys) & set(action.keys)
                    if can_clash and key in keys[other.id] and self.scopes[action.id].meets(self.scopes[other.id]):
                        yield action.id, key, other
