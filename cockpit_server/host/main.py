"""The host's process. `locator` starts it, with its listening socket and its locked file already open."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.core.log import logging_to
from cockpit_server.host.link import Link
from cockpit_server.host.locator import FROM_A_SERVER, HostAddress, Locator
from cockpit_server.host.service import Host
from cockpit_server.host.supervisor import Supervisor
from cockpit_server.protocol import limits
from cockpit_server.protocol.home import Home

log = logging.getLogger("cockpit_server.host")


async def _serve(home: Home, host_id: str, listener: int, own_file: int) -> None:
    def token() -> str:
        return HostAddress.model_validate_json(os.pread(own_file, limits.MIB, 0)).token

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.start(host.serve(Link(reader, writer)))

    def end(number: signal.Signals) -> None:
        supervisor.is_replaced = number == FROM_A_SERVER
        supervising.cancel()

    host, connections = Host(home, host_id, token), Background()
    supervisor = Supervisor(home, host)
    listening = await asyncio.start_server(accept, sock=socket.socket(fileno=listener))
    supervising = asyncio.create_task(supervisor.run())
    for number in (signal.SIGINT, signal.SIGTERM, FROM_A_SERVER):
        asyncio.get_running_loop().add_signal_handler(number, end, number)
    await asyncio.wait([supervising])
    if not supervising.cancelled() and (error := supervising.exception()):
        log.critical("The host ends on an unexpected error", exc_info=error)
    listening.close()
    await connections.cancel()
    await host.close()
    Locator(home).file_of(host_id).unlink(missing_ok=True)


def main() -> None:
    gc.set_threshold(50_000)
    path, own_id, *descriptors = sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(int(descriptor), False)
    with logging_to(Home(Path(path)).host_log):
        asyncio.run(_serve(Home(Path(path)), own_id, *map(int, descriptors)))
    gc.freeze()  # whoever stops the host waits for its end, which a last collection would only delay
