"""What a person has written and not sent, on disk, so that it outlasts the app. It needs no server.

A value belongs to one app at a time, which keeps its file locked. So two apps never overwrite each other's text, and
never both offer to send it. When an app ends, however it ends, the next one that asks takes its values over.
"""

import asyncio
import fcntl
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from cockpit_server.protocol.home import Home
from cockpit_tui.state.signal import Signal

Value = TypeVar("Value", bound=BaseModel)
_Key = tuple[str, str]

DELAY_SECONDS = 0.3  # so that a key costs no write


class SavedState:
    """A value is named by its `subject`, such as the id of a task, and by its `kind`, such as "draft"."""

    def __init__(self, home: Home) -> None:
        self.failed = Signal[[OSError]]()
        self._home = home
        self._held = defaultdict[_Key, dict[Path, BinaryIO]](dict)
        self._unwritten: dict[_Key, Callable[[], BaseModel | None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._forgotten: set[str] = set()
        self._is_closed = False

    def take(self, subject: str, kind: str, model: type[Value]) -> list[Value]:
        """The values that other apps have left, oldest first. The next `put` replaces them all."""
        values = []
        for path in sorted(self.folder_of(subject).glob(f"{kind}.*.json")):
            with suppress(OSError, ValidationError), ExitStack() as closing:  # a damaged file is left as it is
                file = closing.enter_context(path.open("rb"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.exists():  # its app may have replaced it just now
                    values.append(model.model_validate_json(file.read()))
                    self._held[subject, kind][path] = file
                    closing.pop_all()
        return values

    def latest(self, subject: str, kind: str, model: type[Value]) -> Value | None:
        """For a value that all apps share: the one that was written last, by whichever app."""
        self.flush()
        self.take(subject, kind, model)
        for path in sorted(self.folder_of(subject).glob(f"{kind}.*.json"), reverse=True):
            with suppress(OSError, ValidationError):
                return model.model_validate_json(path.read_bytes())
        return None

    def put(self, subject: str, kind: str, current: Callable[[], BaseModel | None]) -> None:
        """In a moment, write what `current` then returns. None deletes the value."""
        if not (self._is_closed or subject in self._forgotten):
            self._unwritten[subject, kind] = current
            self._timer = self._timer or asyncio.get_running_loop().call_later(DELAY_SECONDS, self.flush)

    def forget(self, subject: str) -> None:
        """Delete all that belongs to the subject, and save nothing more for it."""
        self._forgotten.add(subject)
        self._unwritten = {key: current for key, current in self._unwritten.items() if key[0] != subject}
        shutil.rmtree(self.folder_of(subject), ignore_errors=True)

    def folder_of(self, subject: str) -> Path:
        return self._home.app_state / quote(subject, safe="")

    def add_file(self, subject: str, content: bytes, suffix: str) -> Path:
        path = self._new_path(subject, "file", suffix)
        with self._create(path) as file:
            file.write(content)
        return path

    def holds(self, path: Path) -> bool:
        return path.parent.parent == self._home.app_state

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        for key, current in list(self._unwritten.items()):
            try:
                self._replace(key, current())
                del self._unwritten[key]
            except OSError as error:
                self.failed.emit(error)

    def close(self) -> None:
        """Write what is due, and leave all values to the next app."""
        self.flush()
        self._is_closed = True
        while self._held:
            for file in self._held.popitem()[1].values():
                file.close()

    def _replace(self, key: _Key, value: BaseModel | None) -> None:
        earlier, self._held[key] = self._held[key], {} if value is None else self._write(*key, value)
        for path, file in earlier.items():
            with file:
                path.unlink(missing_ok=True)

    def _write(self, subject: str, kind: str, value: BaseModel) -> dict[Path, BinaryIO]:
        path = self._new_path(subject, kind, ".json")
        partial = path.with_suffix(".partial")
        with ExitStack() as undoing:
            file = undoing.enter_context(self._create(partial))
            undoing.callback(partial.unlink)
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(value.model_dump_json().encode())
            file.flush()
            partial.rename(path)
            undoing.pop_all()
        return {path: file}

    def _new_path(self, subject: str, kind: str, suffix: str) -> Path:
        return self.folder_of(subject) / f"{kind}.{time.time_ns()}-{os.getpid()}{suffix}"

    def _create(self, path: Path) -> BinaryIO:
        """Only its owner can read it."""
        for folder in (self._home.path, self._home.app_state, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))
