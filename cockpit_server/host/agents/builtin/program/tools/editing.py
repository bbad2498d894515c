"""The tools that change a file. What is written is exactly what the diff showed, or nothing."""

import asyncio
import os
import stat
from pathlib import Path

from pydantic import Field

from cockpit_server.core.store.files import write_whole
from cockpit_server.host.agents.builtin.program.tools.base import Action, Arguments, Place, Result, ToolError
from cockpit_server.host.agents.builtin.program.tools.reading import read_bytes
from cockpit_server.host.agents.wire import diffs
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.transcript import FileChange, ToolCall


class Write(Arguments):
    """Create a file and its folders, or replace all of a file."""

    path: str
    content: str

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        return _changing("Write", path, _contents(path), self.content, place)


class Replacement(Model):
    old_text: str = Field(min_length=1, description="Exact text that occurs once in the file.")
    new_text: str


class Edit(Arguments):
    """Replace pieces of a file, one after the other. If any does not fit, nothing is changed."""

    path: str
    edits: list[Replacement] = Field(min_length=1)

    def prepare(self, place: Place) -> Action:
        path = place.locate(self.path)
        before = read_bytes(path)
        try:
            text = before.decode()
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8 text.") from None
        for number, edit in enumerate(self.edits, 1):
            old, new = edit.old_text, edit.new_text
            if "\r\n" in text and _with_crlf(old) in text:  # `read` shows the model plain line feeds
                old, new = _with_crlf(old), _with_crlf(new)
            if (count := text.count(old)) != 1:
                raise ToolError(f"The oldText of edit {number} occurs {count} times in {path}. It must occur once.")
            text = text.replace(old, new)
        return _changing("Edit", path, before, text, place)


def _changing(verb: str, path: Path, before: bytes | None, after: str, place: Place) -> Action:
    diff = diffs.unified((before or b"").decode(errors="replace"), after)
    changes = [FileChange(path=str(path), kind="add" if before is None else "update", diff=diff)]
    request = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.FILE_CHANGE_APPROVAL,
        action=diffs.summary(changes),
        detail=str(path),
        changes=changes,
    )

    def save() -> Result:
        if path.resolve() != path or _contents(path) != before:
            raise ToolError(f"{path} has changed meanwhile, and was left alone. Read it again.")
        if before is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()  # gives it the mode that the user's umask does
        if not os.access(path, os.W_OK):
            raise ToolError(f"{path} is read-only.")
        write_whole(path, after, stat.S_IMODE(path.stat().st_mode))
        return Result(f"{'Created' if before is None else 'Changed'} {place.name(path)}.", changes=changes)

    return Action(
        ToolCall(name=verb, subject=place.name(path), changes=changes),
        lambda _: asyncio.to_thread(save),
        request,
    )


def _contents(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")
