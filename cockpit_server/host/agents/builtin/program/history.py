"""Stores a conversation on disk, one message per line. Each message is written before anything acts on it.

A tool call runs only right after the reply that contains it arrives. If a crash leaves a call without a result, it is
reported to the model as interrupted, and is never run again.

The file only grows, so its length at any moment marks the conversation as it was then.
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
    """With no field set, the held messages join the conversation here."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    message: ModelMessage | None = None
    held: bool = False
    replacement: list[ModelMessage] | None = None  # for all messages so far


class History:
    def __init__(self, folder: Path, session_id: str | None = None) -> None:
        self.session_id = session_id or str(uuid.uuid4())
        self.messages: list[ModelMessage] = []
        self.held: list[ModelMessage] = []  # prompts that arrived while the model or a tool was busy
        self._path = folder / f"{self.session_id}.jsonl"

    @classmethod
    def resume(cls, folder: Path, session_id: str, fork_before: str | None = None) -> Self:
        """With a mark, the result is a copy under a new id, which ends there."""
        history = cls(folder, session_id)
        try:
            whole = history._path.read_bytes()
            if fork_before is not None:
                if len(whole) < int(fork_before):
                    raise ValueError(fork_before)
                history, whole = cls(folder), whole[: int(fork_before)]
                write_whole(history._path, whole.decode())
            *lines, torn = whole.split(b"\n")
            for line in lines:
                history._apply(_Line.model_validate_json(line))
            os.truncate(history._path, len(whole) - len(torn))
        except (OSError, ValueError):
            raise AgentError(f"The conversation {session_id} is gone or damaged.", ErrorReason.SESSION_LOST) from None
        return history

    def mark(self) -> str:
        return str(self._size())

    def add(self, message: ModelMessage, held: bool = False) -> None:
        self._record(_Line(message=message, held=held))

    def release(self) -> None:
        if self.held:
            self._record(_Line())

    def replace(self, messages: list[ModelMessage]) -> None:
        self._record(_Line(replacement=messages))

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _record(self, line: _Line) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        size = self._size()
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
        if line.replacement is not None:
            self.messages = line.replacement
        elif line.message is None:
            self.messages += self.held
            self.held = []
        else:
            (self.held if line.held else self.messages).append(line.message)
