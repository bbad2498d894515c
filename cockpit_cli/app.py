"""Runs the app or one of its mini apps. It needs no parser, so a bare `cockpit` paints without loading one."""

import asyncio
import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_cli import serve
from cockpit_cli.commands.invocation import sendable
from cockpit_cli.hangup import signal_when_terminal_closes
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operation import Role

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp


def open_app(directory: str) -> int:
    from cockpit_tui.app import CockpitApp

    return asyncio.run(run_app(CockpitApp, directory))


async def run_app(kind: type["CockpitApp"], directory: str, in_process: bool = False) -> int:
    signal_when_terminal_closes()
    # What is loaded by now stays. Painted lines do not, but they refer to themselves, so only the collector frees them.
    gc.freeze()
    gc.set_threshold(10_000, 1, 1)
    async with Client(Home.from_environment(), Role.APP) as client:
        starter = serve.InProcessStarter(client) if in_process else serve.DetachedStarter(client)
        app = kind(client, starter, Path(directory), sendable(os.environ))
        try:
            await app.run_async()
        finally:
            await starter.close()
    return app.return_code or 0
