"""Reads YAML as plain values, with the line of each.

It works from the parser's events, so the limits on size and depth apply before a large value has been built.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

KeyPath = tuple[str | int, ...]  # the keys that lead to a value

MAX_VALUES = 100_000  # with aliases written out
MAX_DEPTH = 40
_CHARACTERS_PER_VALUE = 40
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,14})?")


class DefinitionError(Exception):
    def __init__(self, key_path: KeyPath, problem: str, line: int | None = None) -> None:
        self.key_path, self.problem, self.line = key_path, problem, line


@dataclass
class Document:
    value: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def line_of(self, key_path: KeyPath) -> int:
        """The line of the value, or else of the nearest value that contains it."""
        return next(
            (self.lines[key_path[:end]] for end in range(len(key_path), 0, -1) if key_path[:end] in self.lines), 1
        )


class Decimal(float):
    """Remembers its spelling, since `1.10` may be meant as text."""

    spelling = ""


def read_document(text: str) -> Document:
    import yaml

    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))).build()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise DefinitionError((), f"This is not valid YAML: {error.problem}{begun}.", line + 1) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise DefinitionError((), "There is a control character here. Save the file as UTF-8 text.", line) from None


def as_text(value: object) -> str:
    """How a value reads in a prompt, a command or a text field."""
    if isinstance(value, Decimal):
        return value.spelling
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._document = Document()
        self._anchors: dict[str, tuple[Any, int]] = {}  # each complete anchor's value and size
        self._size = 0
        self._line = 1

    def build(self) -> Document:
        self._next()
        if self._next()[0] == "DocumentStart":
            self._document.value = self._value(*self._next(), ())
            self._next()
            if self._next()[0] == "DocumentStart":
                raise self._error("A file holds one Fleet, but a second document begins here.")
        return self._document

    def _next(self) -> tuple[str, Any]:
        event = next(self._events)
        self._line = event.start_mark.line + 1
        return type(event).__name__.removesuffix("Event"), event

    def _value(self, kind: str, event: Any, key_path: KeyPath) -> Any:
        if kind == "Alias":
            if event.anchor not in self._anchors:
                raise self._error(f"The alias *{event.anchor} names no anchor that is complete by this line.")
            value, size = self._anchors[event.anchor]
            self._grow(size)
            return value
        if event.tag:
            raise self._error("YAML tags are not supported. Put quotes around text that begins with `!`.")
        if len(key_path) > MAX_DEPTH:
            raise self._error(f"Values nest at most {MAX_DEPTH} deep.")
        before = self._size
        self._grow(1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE)
        if kind == "Scalar":
            value = event.value if event.style else _read_unquoted(event.value)
        else:
            value = self._mapping(key_path) if kind == "MappingStart" else self._sequence(key_path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _sequence(self, key_path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while (found := self._next())[0] != "SequenceEnd":
            self._document.lines[*key_path, len(items)] = self._line
            items.append(self._value(*found, (*key_path, len(items))))
        return items

    def _mapping(self, key_path: KeyPath) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while (found := self._next())[0] != "MappingEnd":
            if found[0] != "Scalar":
                raise self._error("A key must be a word. Put quotes around a value that begins with `{{`.")
            if (key := found[1].value) in entries:
                raise self._error(f"`{key}` is given twice; see line {self._document.lines[*key_path, key]}.")
            self._grow(len(key) // _CHARACTERS_PER_VALUE)
            self._document.lines[*key_path, key] = self._line
            entries[key] = self._value(*self._next(), (*key_path, key))
        merged = entries.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise DefinitionError((), "`<<` merges only mappings.", self._document.lines[*key_path, "<<"])
            entries |= {key: value for key, value in other.items() if key not in entries}
        return entries

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_VALUES:
            raise self._error(f"With its aliases written out, the file is over the limit of {MAX_VALUES:,} values.")

    def _error(self, problem: str) -> DefinitionError:
        return DefinitionError((), problem, self._line)


def _read_unquoted(word: str) -> object:
    """Only JSON's constants and numbers are converted, so `no`, `on` and `12:30` stay text."""
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    if not (number := _NUMBER.fullmatch(word)):
        return word
    if not number[2]:
        return int(word)
    decimal = Decimal(word)
    decimal.spelling = word
    return decimal
