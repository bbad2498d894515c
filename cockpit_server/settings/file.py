"""Read and write `settings.toml`, keeping its comments. An edit by hand counts from the next read."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from cockpit_server.core.observers import Observers
from cockpit_server.core.store.events import EventLog
from cockpit_server.core.store.files import write_whole
from cockpit_server.host.agents.registry import AGENTS, agent_named
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import SettingChanged
from cockpit_server.protocol.operations.settings import SettingValue
from cockpit_server.settings.definitions import COMMAND_PREFIX, DEFINITIONS, Definition, find_effective, meant_by

_DEFAULTS = {definition.key: definition.default for definition in DEFINITIONS}
_Table = MutableMapping[str, Any]


@dataclass(frozen=True)
class Fault:
    """An invalid line. Its setting takes the default, and anything that must not use the default is refused."""

    problem: str
    governs: str | None  # the setting that it was meant to be


class Settings:
    def __init__(self, path: Path, events: EventLog) -> None:
        self.observers = Observers[[]]()  # told of each write
        self._path = path
        self._events = events
        self._text = ""
        self._values = _DEFAULTS
        self._faults: dict[str, Fault] = {}

    def read(self) -> Mapping[str, SettingValue]:
        """Refuses a file that is not TOML, since nobody can tell what it was meant to say."""
        text = self._read_text()
        if text != self._text:
            (self._values, self._faults), self._text = _interpret(self._parse(text)), text
        return self._values

    def faults(self) -> Mapping[str, Fault]:
        """By key: a setting's own, or an unknown one as it is written."""
        self.read()
        return self._faults

    def problems(self) -> dict[str, str]:
        try:
            return {key: f"{self._path.name}: {fault.problem}" for key, fault in self.faults().items()}
        except CockpitError as error:
            return {"": error.message}

    def problem_with(self, key: str) -> str | None:
        return next((fault.problem for fault in self.faults().values() if fault.governs == key), None)

    def read_last_good(self) -> Mapping[str, SettingValue]:
        """Fall back on the last valid contents, so that a typo in the file does not break work that is under way."""
        with suppress(CockpitError):
            self.read()
        return self._values

    def agents(self) -> dict[str, AgentSpec]:
        """The known ones, and those that a command under a new name adds."""
        added = (key.removeprefix(COMMAND_PREFIX) for key in self.read_last_good() if key.startswith(COMMAND_PREFIX))
        return {name: agent_named(name) for name in (*AGENTS, *added)}

    def agent(self, name: str) -> AgentSpec:
        agents = self.agents()
        if spec := agents.get(name):
            return spec
        message = f"There is no agent {name!r}. Choose from: {', '.join(agents)}."
        raise CockpitError(Code.UNKNOWN_AGENT, message, choices=list(agents))

    def value(self, key: str) -> SettingValue:
        """Refuses a faulty one: a mistyped approval mode must not quietly become another."""
        if problem := self.problem_with(key):
            raise self._faulty(problem)
        return self.read().get(key)

    def text(self, key: str) -> str | None:
        value = self.value(key)
        return None if value is None else str(value)

    def write(self, definition: Definition, value: SettingValue) -> None:
        """None removes the key. This also mends a faulty value of that key, and leaves other faults as they are."""
        document = self._parse(self._read_text())
        places = [(table, name) for key, table, name in _leaves(document) if key.lower() == definition.key.lower()]
        for table, name in places if value is None else places[1:]:
            del table[name]
        if value is not None:
            # A new one is one quoted key, which fits however the rest is arranged.
            table, name = places[0] if places else (document, definition.key)
            table[name] = value
        text = tomlkit.dumps(document)
        values, faults = _interpret(self._parse(text))
        if fault := faults.get(definition.key):
            raise self._faulty(fault.problem)
        write_whole(self._path, text)
        self._events.append(SettingChanged(key=definition.key, value=values.get(definition.key)))
        self.observers.notify()

    def _read_text(self) -> str:
        try:
            return self._path.read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError:
            raise self._faulty("It is not UTF-8. Save it as UTF-8.") from None
        except OSError as error:
            raise self._faulty(f"{error.strerror}.") from None

    def _parse(self, text: str) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(text)
        except TOMLKitError as error:
            raise self._faulty(f"{error}.") from None

    def _faulty(self, cause: str) -> CockpitError:
        return CockpitError(Code.SETTINGS_FILE_INVALID, f"{self._path}: {cause}")


def _interpret(document: tomlkit.TOMLDocument) -> tuple[dict[str, SettingValue], dict[str, Fault]]:
    lines = [(key, table[name]) for key, table, name in _leaves(document.unwrap())]
    commands = (key.lower() for key, _ in lines if key.lower().startswith(COMMAND_PREFIX))
    agents = {*AGENTS, *(key.removeprefix(COMMAND_PREFIX) for key in commands)}
    given: dict[str, SettingValue] = {}
    faults: dict[str, Fault] = {}
    for key, raw in lines:
        try:
            definition = find_effective(key, agents)
        except CockpitError as error:
            faults[key] = Fault(error.message, meant_by(key))
            continue
        try:
            if definition.key in given:
                raise CockpitError(Code.INVALID_SETTING, f"{definition.key} is set twice.")
            value = given[definition.key] = definition.parse(raw)
            if definition.key == "agents.default" and value not in agents:
                raise CockpitError(Code.INVALID_SETTING, f"agents.default cannot be {value!r}: there is no such agent.")
        except CockpitError as error:
            given[definition.key], faults[definition.key] = definition.default, Fault(error.message, definition.key)
    return _DEFAULTS | given, faults


def _leaves(table: _Table, prefix: str = "") -> Iterator[tuple[str, _Table, str]]:
    """Each value's dotted key, with the table and name under which it stands."""
    for name, value in table.items():
        if isinstance(value, MutableMapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", table, name
