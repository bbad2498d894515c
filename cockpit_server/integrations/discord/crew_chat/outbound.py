"""The operations that a Crew's own session calls in the chat: reply, post, start a thread and read history.

Whatever can be checked is checked before anything is posted. A long text is cut at line breaks into several messages,
and a code block is closed before each cut and opened again after it.
"""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.integrations.discord.client.models import Author, Upload
from cockpit_server.integrations.discord.crew_chat import admission
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.service import CrewChats
from cockpit_server.protocol import limits
from cockpit_server.protocol.chats import ChatMessage, prefixed
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import chats as operations
from cockpit_server.protocol.operations.chats import History, NewThread, Posted, Speech

MESSAGE_CHARACTERS = 2_000
_FENCE_CHARACTERS = 100  # a longer line neither opens nor closes a block
_OPENING = re.compile(r"\s*(`{3,10})[^`]*")
handlers = Handlers[CrewChats]()
_MAX_PARTS, _MAX_HISTORY = 10, 500
_MAX_FILES, _MAX_FILES_BYTES = 10, 20 * limits.MIB  # in one message


@dataclass(frozen=True)
class Part:
    text: str
    start: int  # in the whole text
    reopening: str  # the fence that is repeated before it, if it starts inside a code block

    def remaining_text(self, whole: str) -> str:
        """The text that is left unsent if this part is the first to fail."""
        return self.reopening + whole[self.start :]


def split(text: str) -> Iterator[Part]:
    """Only the line break at a cut is left out, and any part that would be blank, which Discord refuses."""
    start, fence = 0, ""
    while start < len(text):
        reopening = _reopening(fence)
        room = MESSAGE_CHARACTERS - len(reopening)
        end, fence = (len(text), "") if len(text) - start <= room else _cut(text, start, fence, start + room)
        if text[start:end].strip():
            yield Part(reopening + text[start:end] + _closing(fence), start, reopening)
        start = end + text.startswith("\n", end)


def _cut(text: str, start: int, fence: str, limit: int) -> tuple[int, str]:
    """Where the part ends, and the line that opened the block which is open there."""
    best, position = (start, fence), start
    while True:
        line_end = found if (found := text.find("\n", position)) >= 0 else len(text)
        after = _fence_after(text[position:line_end], fence)
        if line_end + len(_closing(after)) > limit:
            break
        if fence or not after:  # a part never ends on the line that opens a block
            best = line_end, after
        fence, position = after, line_end + 1
    fits_alone = len(_reopening(fence)) + line_end - position + len(_closing(after)) <= MESSAGE_CHARACTERS
    # Both pieces of a cut line must stay too long to be mistaken for a fence.
    end = min(limit - len(_closing(fence)), line_end - _FENCE_CHARACTERS - 1)
    return best if fits_alone or end - position <= _FENCE_CHARACTERS else (end, fence)


def _fence_after(line: str, fence: str) -> str:
    if len(line) > _FENCE_CHARACTERS:
        return fence
    if fence:
        return "" if line.rstrip().endswith(_closing(fence).strip()) else fence
    return line if _OPENING.fullmatch(line) else ""


def _reopening(fence: str) -> str:
    return f"{fence}\n" if fence else ""


def _closing(fence: str) -> str:
    opening = _OPENING.fullmatch(fence)
    return f"\n{opening[1]}" if opening else ""


@dataclass
class _Draft:
    """One Discord message that is about to be posted."""

    part: Part | None = None
    files: list[str] = field(default_factory=list)
    size: int = 0


@handlers.operation
async def reply(chats: CrewChats, call: operations.Reply, caller: Caller) -> Posted:
    connection = chats.find(call, caller)
    drafts, (place_id, message_id) = _drafts(connection, call), call.message_id.split(":")
    if await _has_thread(connection, message_id):
        return await _post(connection, call, drafts, message_id)
    return await _post(connection, call, drafts, place_id, replying_to=message_id)


@handlers.operation
async def post(chats: CrewChats, call: operations.Post, caller: Caller) -> Posted:
    connection = chats.find(call, caller)
    return await _post(connection, call, _drafts(connection, call), call.place_id)


@handlers.operation
async def start_thread(chats: CrewChats, call: operations.StartThread, caller: Caller) -> NewThread:
    connection = chats.find(call, caller)
    if not call.name.strip():
        raise CockpitError(Code.NAME_REQUIRED, "A thread needs a name.")
    thread_id = await connection.api.start_thread(call.channel_id, call.name)
    connection.record.join_thread(thread_id)
    connection.save()
    return NewThread(place_id=thread_id)


@handlers.operation
async def read_history(chats: CrewChats, call: operations.ReadHistory, caller: Caller) -> History:
    connection = chats.find(call, caller)
    api, record = connection.api, connection.record
    own_id = api.account().user_id

    def role_of(author: Author) -> Literal["self", "owner", "member"]:
        if author.id == own_id:
            return "self"
        return "owner" if admission.is_owner(record, author) else "member"

    messages = [
        ChatMessage(
            id=f"{message.place_id}:{message.id}",
            author=message.author.name,
            author_id=message.author.id,
            role=role_of(message.author),
            text=message.text,
            files=[file.name for file in message.files],
            time=message.time,
        )
        for message in await api.history(call.place_id, min(call.limit, _MAX_HISTORY))
    ]
    return History(messages=messages)


async def _has_thread(connection: Connection, message_id: str) -> bool:
    api = connection.api
    try:
        return await api.has_own_thread(message_id)
    except CockpitError as error:
        message = f"Nothing was posted, as it is not known whether the message has a thread. {error.message}"
        raise CockpitError(Code.REQUEST_FAILED, message) from None


def _drafts(connection: Connection, speech: Speech) -> list[_Draft]:
    drafts = [_Draft(part) for part in islice(split(speech.text), _MAX_PARTS + 1)]
    if len(drafts) > _MAX_PARTS:
        message = f"The text needs more than {_MAX_PARTS} messages. Post a summary, and attach the whole as a file."
        raise CockpitError(Code.TEXT_TOO_LONG, message, limit=_MAX_PARTS)
    if not drafts and not speech.files:
        raise CockpitError(Code.TEXT_REQUIRED, "There is no text and no file to send.")
    for path in speech.files:
        size = _checked_size(connection, Path(path))
        if not drafts or len(drafts[-1].files) == _MAX_FILES or drafts[-1].size + size > _MAX_FILES_BYTES:
            drafts.append(_Draft())
        drafts[-1].files.append(path)
        drafts[-1].size += size
    return drafts


def _checked_size(connection: Connection, path: Path) -> int:
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises for a name that is too long
        raise CockpitError(Code.FILE_NOT_FOUND, f"There is no file {path}.", path=str(path))
    secret_paths = (connection.logins.token_folder.resolve(), connection.tasks.home.address_file.resolve())
    if not os.access(path, os.R_OK) or any(map(path.resolve().is_relative_to, secret_paths)):
        raise CockpitError(Code.FILE_UNREADABLE, f"{path} may not be read.", path=str(path))
    if (size := path.stat().st_size) > _MAX_FILES_BYTES:
        raise CockpitError(Code.FILE_TOO_LARGE, f"{path} is over Discord's limit of 20 MiB.", limit=_MAX_FILES_BYTES)
    return size


async def _post(
    connection: Connection, speech: Speech, drafts: list[_Draft], place_id: str, replying_to: str | None = None
) -> Posted:
    posted: list[str] = []
    async with connection.tasks.lock(f"post {connection.crew.id} {place_id}"):  # so that no parts interleave
        for number, draft in enumerate(drafts):
            try:
                uploads = await asyncio.to_thread(_read, draft.files)
                text = draft.part.text if draft.part else ""
                sent = await connection.api.send(place_id, text, uploads, None if posted else replying_to)
            except CockpitError as error:
                raise _partial_failure(error, speech, drafts[number:], place_id, posted) if posted else error from None
            posted.append(f"{place_id}:{sent}")
            if number == 0:
                await _note_post(connection, place_id)
    return Posted(message_ids=posted)


def _read(paths: list[str]) -> list[Upload]:
    try:
        return [Upload(Path(path).name, Path(path).read_bytes()) for path in paths]
    except OSError as error:
        raise CockpitError(Code.FILE_UNREADABLE, f"Cannot read {error.filename}: {error.strerror}.") from None


async def _note_post(connection: Connection, place_id: str) -> None:
    if connection.is_removed:
        return
    connection.typing_indicator.note_post(place_id)
    connection.inbound_store.note_post(place_id)
    with suppress(CockpitError):  # the post has been made, so this must not fail the call
        if place_id in connection.record.thread_ids or (await connection.api.place(place_id)).parent:
            connection.record.join_thread(place_id)
    connection.save()


def _partial_failure(
    error: CockpitError, speech: Speech, rest: list[_Draft], place_id: str, posted: list[str]
) -> CockpitError:
    beside = {
        "messageIds": [prefixed(message_id) for message_id in posted],
        "placeId": prefixed(place_id),
        "unsentText": rest[0].part.remaining_text(speech.text) if rest[0].part else "",
        "unsentFiles": [path for draft in rest for path in draft.files],
    }
    message = f"{error.message} A part has been posted: post only unsentText, with unsentFiles, to placeId."
    return CockpitError(error.code, message, **error.details, beside=beside)
