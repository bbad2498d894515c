"""Attachments that came with chat messages. They are kept for a week, and longer only while their message waits."""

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
from cockpit_server.integrations.discord.client.models import File, Said
from cockpit_server.integrations.discord.crew_chat.connection import Connection
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Receipt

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
