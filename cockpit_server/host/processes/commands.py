"""Run a user's command to its end."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from cockpit_server.host.processes.spawner import ProcessGroup

# The status comes by a pipe of its own, because whatever the command leaves running holds its output open.
_SHELL = 'exec <"$1"; shift; "$@" 2>&1; echo $? >&2'
_LAST_OUTPUT_SECONDS = 2


async def run_to_end(
    process_group: ProcessGroup,
    argv: Sequence[str],
    listen: Callable[[asyncio.StreamReader], Coroutine[Any, Any, None]],
    seconds: float | None = None,
    stdin: Path = Path(os.devnull),
    interrupts: bool = False,
) -> int:
    """Return the exit status, or raise TimeoutError. `listen` reads stdout and stderr. Its children end with it.

    If it `interrupts`, a command that is cut short first gets the signal of ctrl+c.
    """
    listening = status = None
    try:
        process = await process_group.spawn(["/bin/sh", "-c", _SHELL, "sh", str(stdin), *argv])
        assert process.stdout
        assert process.stderr
        listening = asyncio.create_task(listen(process.stdout))
        async with asyncio.timeout(seconds):
            status = b"".join((await process.stderr.read()).split()[-1:])
        return int(status) if status.isdigit() else os.EX_SOFTWARE
    finally:
        if interrupts and listening and status is None:
            await process_group.interrupt()
        await process_group.end()
        if listening:
            await asyncio.wait([listening], timeout=_LAST_OUTPUT_SECONDS)
            listening.cancel()
            await asyncio.wait([listening])
