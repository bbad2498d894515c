"""File IPC: a folder for each running task, which its sandbox may write.

The launcher writes `ID.request`, makes the named pipe `ID.reply`, and writes the id as a line to the named pipe
`bell`. The answer flows through `ID.reply`. Pipes wake both sides at once, and tell each when the other has gone.

Whatever comes through a folder is its task's call. The task controls the folder's contents, so every file is
opened relative to the folder as it was made, without following a link, and is checked for its type.
"""

import asyncio
import json
import logging
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from cockpit_server.core.background import Background
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.protocol.operation import Role
from cockpit_server.transports.command_line import ENVELOPE_BYTES, CommandLine
from cockpit_server.transports.http import refusal_line, too_large

log = logging.getLogger(__name__)
_REQUEST_ID = re.compile(rb"^[0-9a-f]{32}$", re.MULTILINE)
_ID_LINE_BYTES = 33  # an id and its line feed. Pipes keep so short a write whole.


class PipeTransport:
    def __init__(self, root: Path, dispatcher: Dispatcher, command_line: CommandLine) -> None:
        self.root = root
        self._dispatcher = dispatcher
        self._command_line = command_line
        self._is_open = asyncio.Event()
        self._served: dict[str, ExitStack] = {}
        self._background = Background()

    def serve(self, task_id: str, is_new: bool = True) -> Path:
        """A new folder is empty, so nothing that an earlier run left there is acted on.

        For a run that has outlived the last server, it must be the very folder that its sandbox was given.
        """
        path, loop = self.root / task_id, asyncio.get_running_loop()
        if is_new or path.is_symlink() or not path.is_dir():
            self.remove(task_id)
            path.mkdir(mode=0o700, parents=True)
        with ExitStack() as stack:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, folder)
            # Made aside, since a launcher that finds no bell takes the server for stopped.
            os.mkfifo(new_bell := path / secrets.token_hex(8), 0o600)
            if (path / "bell").is_dir():
                _delete(path / "bell")
            new_bell.rename(path / "bell")
            # Open for writing too, or each launcher that left would look like the end of the pipe.
            bell = stack.enter_context(_open(folder, "bell", os.O_RDWR, stat.S_ISFIFO))
            listening = self._background.start(self._listen(bell, folder, Caller(Role.TASK, task_id)))
            stack.callback(loop.remove_reader, bell)
            stack.callback(listening.cancel)
            self._served[task_id] = stack.pop_all()
        return path

    def remove(self, task_id: str) -> None:
        self._served.pop(task_id, ExitStack()).close()
        _delete(self.root / task_id)

    def open(self) -> None:
        """Requests wait until now, when the server is whole."""
        self._is_open.set()
        self.root.mkdir(exist_ok=True)
        for path in self.root.iterdir():
            if path.name not in self._served:
                _delete(path)

    async def close(self) -> None:
        """The folders stay, for the next server."""
        while self._served:
            self._served.popitem()[1].close()
        await self._background.cancel()

    async def _listen(self, bell: BinaryIO, folder: int, caller: Caller) -> None:
        await self._is_open.wait()
        asyncio.get_running_loop().add_reader(bell, self._read_requests, bell, folder, caller)

    def _read_requests(self, bell: BinaryIO, folder: int, caller: Caller) -> None:
        for found in _REQUEST_ID.findall(bell.read(_ID_LINE_BYTES * 64) or b""):
            try:
                with _open(folder, f"{found.decode()}.request", os.O_RDONLY, stat.S_ISREG) as request:
                    envelope = request.read(ENVELOPE_BYTES + 1)
                os.unlink(f"{found.decode()}.request", dir_fd=folder)
                reply = _open(folder, f"{found.decode()}.reply", os.O_WRONLY, stat.S_ISFIFO)
            except OSError as error:
                log.warning("%s: dropped a file IPC request: %s", caller.task_id, error)
            else:
                self._background.start(self._serve(envelope, caller, reply))

    async def _serve(self, envelope: bytes, caller: Caller, reply: BinaryIO) -> None:
        transport, pipe = await asyncio.get_running_loop().connect_write_pipe(_ReplyPipe, reply)

        async def send(line: dict[str, Any]) -> None:
            transport.write(json.dumps(line).encode() + b"\n")
            await pipe.has_room.wait()

        if len(envelope) > ENVELOPE_BYTES:
            answer = send({"out": refusal_line(too_large(ENVELOPE_BYTES)), "exit": 1})
        else:
            answer = self._command_line.run(envelope, self._dispatcher, caller, send)
        pipe.command = self._background.start(answer)
        try:
            await asyncio.wait([pipe.command])
        finally:
            transport.close()


class _ReplyPipe(asyncio.BaseProtocol):
    def __init__(self) -> None:
        self.command: asyncio.Task[None] | None = None
        self.has_room = asyncio.Event()
        self.has_room.set()

    def pause_writing(self) -> None:
        self.has_room.clear()

    def resume_writing(self) -> None:
        self.has_room.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.has_room.set()
        if self.command:
            self.command.cancel()


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)  # first, since `rmtree` would open a named pipe, and wait for ever
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def _open(folder: int, name: str, access: int, is_right_type: Callable[[int], bool]) -> BinaryIO:
    descriptor = os.open(name, access | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    found = os.fstat(descriptor)
    if not is_right_type(found.st_mode) or found.st_nlink > 1:
        os.close(descriptor)
        raise OSError(f"{name} is not what the launcher makes")
    return os.fdopen(descriptor, "wb" if access == os.O_WRONLY else "rb", buffering=0)
