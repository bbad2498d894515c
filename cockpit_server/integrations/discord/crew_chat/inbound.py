"""Delivers admitted messages to the Crew's queue, in order, each with its thread and its attachments."""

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
from cockpit_server.core.timers import Timers
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.integrations.discord.client.models import DiscordMessage, File, Named, Place
from cockpit_server.integrations.discord.crew_chat import admission
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.integrations.discord.crew_chat.record import InboundMessage, Payload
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
CLEAN_UP_SECONDS = timedelta(hours=1).total_seconds()  # a single long timer would pause while the machine sleeps
_CLEAN_UP = "clean up"
_MENTION = re.compile(r"<(@[!&]?|#)\d+>")


class AttachmentStore:
    """Keeps the attachments of chat messages for a week, or longer if their message has not been handled yet."""

    def __init__(self, crews: Crews) -> None:
        self._crews = crews
        self._timers = Timers(crews.tasks.now)

    async def fetch(self, connection: Connection, message: DiscordMessage) -> tuple[list[Path], list[str]]:
        """The paths of the files that were loaded, and the names of the rest."""
        if not message.files:
            return [], []
        folder = self._folder(connection.crew) / message.id
        paths = [folder / f"{number}-{_safe_name(file.name)}" for number, file in enumerate(message.files, 1)]
        loaded = await asyncio.gather(*map(partial(self._load, connection), message.files, paths))
        self.clean_up_after(CLEAN_UP_SECONDS)
        return (
            [path for path, is_loaded in zip(paths, loaded, strict=True) if is_loaded],
            [file.name for file, is_loaded in zip(message.files, loaded, strict=True) if not is_loaded],
        )

    def clean_up_after(self, seconds: float) -> None:
        if _CLEAN_UP not in self._timers:
            self._timers.after(_CLEAN_UP, seconds, self._clean_up)

    async def close(self) -> None:
        await self._timers.close()

    def _clean_up(self) -> None:
        """Remove the expired attachments. This repeats for as long as any are left."""
        crews, is_any_left = self._crews, False
        for crew in crews.store.by_id.values():
            waiting = crews.tasks.mailbox.with_receipt(crews.store.task(crew), Receipt.QUEUED)
            needed = {
                (one.origin.source_id or "").rpartition(":")[2] for one in (*waiting, *crews.turns.messages(crew))
            }
            for folder in self._folder(crew).glob("*"):
                if crews.tasks.now().timestamp() - folder.lstat().st_mtime < _KEPT_SECONDS or folder.name in needed:
                    is_any_left = True
                else:
                    shutil.rmtree(folder, ignore_errors=True)
        if is_any_left:
            self.clean_up_after(CLEAN_UP_SECONDS)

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
        return self._crews.tasks.media_folder(self._crews.store.task(crew)) / "chat"


def _images_among(paths: list[Path]) -> list[str]:
    """The files that an agent can be shown as images."""
    images = []
    for path in paths:
        with suppress(CockpitError):
            images += [image.path for image in attachments.examine([str(path)], attachments.FOR_PROMPT)]
    return images[: limits.ATTACHMENTS]


def _safe_name(name: str) -> str:
    """A name that is safe in a path and in a list. Its end is kept, because the suffix is there."""
    return re.sub(r"[^\w.-]", "_", name)[-60:]


def _write(path: Path, content: bytes, arrived_at: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path.parent, (arrived_at, arrived_at))


class Delivery:
    def __init__(self, connection: Connection, attachment_store: AttachmentStore) -> None:
        self._connection, self._attachment_store = connection, attachment_store
        self._job: asyncio.Task[None] | None = None

    def wake(self) -> None:
        """Call this when a message has been admitted, Discord has connected, or the queue may have room."""
        if self._can_deliver() and (self._job is None or self._job.done()):
            self._job = self._connection.background.start(self._deliver_all())

    def _can_deliver(self) -> bool:
        connection = self._connection
        is_due = bool(connection.inbound_store.waiting) and connection.gateway.is_usable
        return is_due and connection.task.queued < limits.QUEUED_MESSAGES

    async def _deliver_all(self) -> None:
        while self._can_deliver():
            inbound = self._connection.inbound_store.waiting[0]
            assert inbound.payload, "it is still waiting"
            await self._deliver(inbound, inbound.payload)
            await asyncio.sleep(0)  # a burst must not hold up the server

    async def _deliver(self, inbound: InboundMessage, payload: Payload) -> None:
        connection, message, place = self._connection, payload.message, payload.place
        bot = connection.gateway.bot
        thread = await self._start_thread(message, place) if payload.starts_thread else None
        loaded, skipped = await self._attachment_store.fetch(connection, message)
        if not connection.gateway.is_current(bot):
            return  # the gateway was stopped meanwhile, so this is tried again when it next connects
        if thread:
            place = thread
            connection.record.join_thread(thread.id)
            connection.save()
        speaker = Speaker.OWNER if admission.is_owner(connection.record, message.author) else Speaker.MEMBER
        label = f"{message.author.name} in {_describe(place)}"
        origin = Origin(kind=OriginKind.CHAT, source_id=inbound.id, speaker=speaker, label=label)
        own = bot.api.account()
        # The Crew does not know its bot's id, so a mention is replaced by the name.
        message.text = re.sub(f"<@!?{own.user_id}>", lambda _: f"@{own.name}", message.text)
        text = _prompt_text(inbound, message, place, speaker, loaded, skipped)
        connection.inbound_store.waiting.popleft()
        inbound.payload, inbound.reply_place_id = None, place.id
        inbound.message_id = connection.crews.post(connection.crew, text, origin, _images_among(loaded)).id
        connection.inbound_store.save(inbound)

    async def _start_thread(self, message: DiscordMessage, channel: Place) -> Place | None:
        name = one_line(_MENTION.sub("", message.text), 60) or message.author.name
        try:
            api = self._connection.api
            # The message may have a thread already. It is used only if this bot started it, before a restart.
            if await api.start_thread_from(channel.id, message.id, name) or await api.has_own_thread(message.id):
                parent = Named(id=channel.id, name=channel.name)
                return Place(id=message.id, name=name, server=channel.server, parent=parent)
        except CockpitError as error:
            log.info("No thread could be started in %s: %s", channel.id, error.message)
        return None


def _describe(place: Place) -> str:
    if place.parent:
        return f"#{place.parent.name} › {place.name}"
    return f"#{place.name}" if place.server else place.name


def _prompt_text(
    inbound: InboundMessage,
    message: DiscordMessage,
    place: Place,
    speaker: Speaker,
    loaded: list[Path],
    skipped: list[str],
) -> str:
    return wrap(
        "message",
        message.text,
        platform=PLATFORM,
        place=_describe(place),
        place_id=prefixed(place.id),
        message_id=inbound.id,
        author=message.author.name,
        author_id=prefixed(message.author.id),
        role=speaker,
        time=format_time(message.time),
        reply_to=message.replies_to and prefixed(message.place_id, message.replies_to),
        files=", ".join(map(str, loaded)) or None,
        skipped_files=", ".join(skipped) or None,
    )
