"""Run a command, and end all that it started if it is stopped."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import Field

from cockpit_server.host.agents.builtin.program.tools.base import Action, Arguments, Bounded, Place, Result
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.transcript import ToolCall, ToolStatus

_DRAIN_SECONDS = 0.5


class Bash(Arguments):
    """Run a bash command in the working directory, with no input. Gives its output and exit status."""

    command: str = Field(min_length=1)
    timeout: float = Field(default=600, gt=0, le=86_400, description="Seconds after which it is ended.")

    def prepare(self, place: Place) -> Action:
        request = RequestContent(
            kind=RequestKind.APPROVAL,
            request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
            action="run",
            detail=self.command,
            directory=str(place.directory),
        )
        argv = ["bash", "-c", "--", self.command]
        return Action(
            ToolCall(name="Run", subject=self.command), lambda _: execute(argv, place.directory, self.timeout), request
        )


class _Output(asyncio.Protocol):
    def __init__(self) -> None:
        self.text = Bounded()
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.text.add(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


async def execute(argv: Sequence[str], directory: Path, seconds: float) -> Result:
    # A pipe of our own, as asyncio would wait for a server that the command leaves running in the background.
    reading, writing = os.pipe()
    try:
        _, output = await asyncio.get_running_loop().connect_read_pipe(_Output, os.fdopen(reading, "rb"))
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=directory, stdin=DEVNULL, stdout=writing, stderr=writing, start_new_session=True
        )
    finally:
        os.close(writing)
    try:
        exit_code = await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        return Result(f"{output.text}\nThe command was ended after {seconds:g} seconds.", ToolStatus.FAILED)
    finally:
        if process.returncode is None:
            _kill_tree(process.pid)
    await asyncio.wait([output.closed], timeout=_DRAIN_SECONDS)
    return Result(str(output.text), ToolStatus.FAILED if exit_code else ToolStatus.DONE, exit_code)


def _kill_tree(pid: int) -> None:
    descendants: list[psutil.Process] = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)  # some may have left the group
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
