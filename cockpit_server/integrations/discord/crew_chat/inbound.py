"""Carry the messages that were let in to the Crew's queue, in order, each with its thread and its files."""

import asyncio
import logging
import os
import re
import shutil
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from cockpit_server.core import attachments
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.integrations.discord.client.models import File, Named, Place, Said
from cockpit_server.integrations.discord.crew_chat import admission
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.record import Arrival, Parcel
from cockpit_server.protocol import limits
from cockpit_server.protocol.chats import PLATFORM, prefixed
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.text import one_line

log = logging.getLogger(__name__)
FILE_BYTES = 25 * limits.MIB
_KEPT_SECONDS = timedelta(days=7).total_seconds()
TIDY_SECONDS = timedelta(hours=1).total_seconds()  # one long wait would stand still while the machine sleeps


class Shelf:
    def __init__(self, crews: Crews) -> None:
        self._crews = crews
        self._filled = asyncio.Event()

    async def fetch(self, connection: Connection, said: Said) -> tuple[list[Path], list[str]]:
        """The paths of the files that were loaded, and the names of the rest."""
        if not said.files:
            return [], []
        folder = self._folder(connection.crew) / said.id
        paths = [folder / f"{number}-{_plain(file.name)}" for number, file in enumerate(said.files, 1)]
        loaded = await asyncio.gather(*map(partial(self._load, connection), said.files, paths))
        self._filled.set()
        return (
            [path for path, is_loaded in zip(paths, loaded, strict=True) if is_loaded],
            [file.name for file, is_loaded in zip(said.files, loaded, strict=True) if not is_loaded],
        )

    async def keep_tidy(self) -> None:
        while True:
            self._filled.clear()
            await (asyncio.sleep(TIDY_SECONDS) if self._tidy() else self._filled.wait())

    def _tidy(self) -> bool:
        """Remove what is due. Returns whether anything is left."""
        crews, is_any_left = self._crews, False
        for crew in crews.roster.by_id.values():
            waiting = crews.tasks.mailbox.with_receipt(crews.roster.task(crew), Receipt.QUEUED)
            needed = {
                (one.origin.source_id or "").rpartition(":")[2] for one in (*waiting, *crews.turns.messages(crew))
            }
            for folder in self._folder(crew).glob("*"):
                if crews.tasks.now().timestamp() - folder.lstat().st_mtime < _KEPT_SECONDS or folder.name in needed:
                    is_any_left = True
                else:
                    shutil.rmtree(folder, ignore_errors=True)
        return is_any_left

    async def _load(self, connection: Connection, file: File, path: Path) -> bool:
        if file.size > FILE_BYTES:
            return False
        try:
            content = await connection.api.download(file)
            await asyncio.to_thread(_write, path, content, self._crews.tasks.now().timestamp())
        except (CockpitError, OSError) as error:
            log.warning("An attachment could not be loaded: %s", error)
            return False
        return True

    def _folder(self, crew: CrewRecord) -> Path:
        return self._crews.tasks.media_folder(self._crews.roster.task(crew)) / "chat"


def images_among(paths: list[Path]) -> list[str]:
    """Those that an agent can be shown."""
    images = []
    for path in paths:
        with suppress(CockpitError):
            images += [image.path for image in attachments.examine([str(path)], attachments.FOR_PROMPT)]
    return images[: limits.ATTACHMENTS]


def _plain(name: str) -> str:
    """Safe as a file's name, and in a list. Its end is kept, for the suffix."""
    return re.sub(r"[^\w.-]", "_", name)[-60:]


def _write(path: Path, content: bytes, arrived_at: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path.parent, (arrived_at, arrived_at))


_MENTION = re.compile(r"<(@[!&]?|#)\d+>")


class Porter:
    def __init__(self, connection: Connection, shelf: Shelf) -> None:
        self._connection, self._shelf = connection, shelf
        self._job: asyncio.Task[None] | None = None

    def wake(self) -> None:
        """There may be a message to carry, a link to carry it over, or room for it."""
        if self._can_go_on() and (self._job is None or self._job.done()):
            self._job = self._connection.background.start(self._carry_all())

    def _can_go_on(self) -> bool:
        connection = self._connection
        is_due = bool(connection.arrivals.waiting) and connection.link.is_usable
        return is_due and connection.task.queued < limits.QUEUED_MESSAGES

    async def _carry_all(self) -> None:
        while self._can_go_on():
            arrival = self._connection.arrivals.waiting[0]
            assert arrival.parcel, "it is still waiting"
            await self._carry(arrival, arrival.parcel)
            await asyncio.sleep(0)  # a burst must not hold up the server

    async def _carry(self, arrival: Arrival, parcel: Parcel) -> None:
        connection, said, place = self._connection, parcel.said, parcel.place
        bot = connection.link.bot
        thread = await self._start_thread(said, place) if parcel.starts_thread else None
        kept, skipped = await self._shelf.fetch(connection, said)
        if not connection.link.is_current(bot):
            return  # what has failed was cut off by a stop, so the next link tries again
        if thread:
            place = thread
            connection.record.join(thread.id)
            connection.save()
        speaker = Speaker.OWNER if admission.is_owner(connection.record, said.author) else Speaker.MEMBER
        label = f"{said.author.name} in {_described(place)}"
        origin = Origin(kind=OriginKind.CHAT, source_id=arrival.id, speaker=speaker, label=label)
        own = bot.api.account()
        said.text = re.sub(f"<@!?{own.user_id}>", lambda _: f"@{own.name}", said.text)  # it does not know its own id
        text = _wrapped(arrival, said, place, speaker, kept, skipped)
        connection.arrivals.waiting.popleft()
        arrival.parcel, arrival.reply_place_id = None, place.id
        arrival.message_id = connection.crews.post(connection.crew, text, origin, images_among(kept)).id
        connection.arrivals.save(arrival)

    async def _start_thread(self, said: Said, channel: Place) -> Place | None:
        name = one_line(_MENTION.sub("", said.text), 60) or said.author.name
        try:
            api = self._connection.api
            # It may be there already: somebody else's, or ours from before a kill.
            if await api.start_thread(channel.id, name, said.id) or await api.has_own_thread(said.id):
                parent = Named(id=channel.id, name=channel.name)
                return Place(id=said.id, name=name, server=channel.server, parent=parent)
        except CockpitError as error:
            log.info("No thread could be started in %s: %s", channel.id, error.message)
        return None


def _described(place: Place) -> str:
    if place.parent:
        return f"#{place.parent.name} › {place.name}"
    return f"#{place.name}" if place.server else place.name


def _wrapped(arrival: Arrival, said: Said, place: Place, speaker: Speaker, kept: list[Path], skipped: list[str]) -> str:
    return wrap(
        "message",
        said.text,
        platform=PLATFORM,
        place=_described(place),
        place_id=prefixed(place.id),
        message_id=arrival.id,
        author=said.author.name,
        author_id=prefixed(said.author.id),
        role=speaker,
        time=format_time(said.time),
        reply_to=said.replies_to and prefixed(said.place_id, said.replies_to),
        files=", ".join(map(str, kept)) or None,
        skipped_files=", ".join(skipped) or None,
    )
