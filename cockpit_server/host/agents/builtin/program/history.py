"""Stores a conversation on disk, one message per line. Each message is written before anything acts on it.

A tool call runs only right after the reply that contains it arrives. If a crash leaves a call without a result, it is
reported to the model as interrupted, and is never run again.
"""

import os
import uuid
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict
from pydantic_ai.messages import ModelMessage

from cockpit_server.core.store.files import write_whole
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.tasks import ErrorReason


class _Line(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    message: ModelMessage | None = None  # None: the held messages join the conversation here
    held: bool = False


class History:
    def __init__(self, folder: Path, session_id: str | None = None) -> None:
        self.session_id = session_id or str(uuid.uuid4())
        self.messages: list[ModelMessage] = []
        self.held: list[ModelMessage] = []  # prompts that arrived while the model or a tool was busy
        self._path = folder / f"{self.session_id}.jsonl"

    @classmethod
    def resume(cls, folder: Path, session_id: str) -> Self:
        history = cls(folder, session_id)
        try:
            whole = history._path.read_bytes()
            *lines, torn = whole.split(b"\n")
            for line in lines:
                history._apply(_Line.model_validate_json(line))
            os.truncate(history._path, len(whole) - len(torn))
        except (OSError, ValueError):
            raise AgentError(f"The conversation {session_id} is gone or damaged.", ErrorReason.SESSION_LOST) from None
        return history

    def add(self, message: ModelMessage, held: bool = False) -> None:
        self._record(_Line(message=message, held=held))

    def release(self) -> None:
        if self.held:
            self._record(_Line())

    def replace(self, messages: list[ModelMessage]) -> None:
        lines = [*(_Line(message=each) for each in messages), *(_Line(message=each, held=True) for each in self.held)]
        write_whole(self._path, "".join(f"{line.model_dump_json()}\n" for line in lines))
        self.messages = messages

    def _record(self, line: _Line) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        size = self._path.stat().st_size if self._path.exists() else 0
        try:
            with self._path.open("ab") as file:
                file.write(line.model_dump_json().encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(self._path, size)  # after a full disk, a partial line would corrupt the next one
            raise
        self._apply(line)

    def _apply(self, line: _Line) -> None:
        if line.message is None:
            self.messages += self.held
            self.held = []
        else:
            (self.held if line.held else self.messages).append(line.message)
