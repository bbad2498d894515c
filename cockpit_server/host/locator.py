"""Starts, finds and ends the hosts of a home.

Each host has a file in `hosts/`, and holds a lock on it for as long as it lives. It listens on loopback, like the
server, so a sandbox that keeps a task from the one keeps it from the other.
"""

import asyncio
import fcntl
import hashlib
import os
import secrets
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import cockpit_server
from cockpit_server.host.link import Link
from cockpit_server.host.processes.spawner import start_detached
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.outage import is_held

FROM_A_SERVER = signal.SIGHUP  # how a server, unlike `cockpit stop`, tells a host to end
# A host speaks no TLS, and without OpenSSL it is an eighth smaller. The standard library works without these two.
_PROGRAM = "import sys; sys.modules.update(ssl=None, _hashlib=None); from cockpit_server.host.main import main; main()"
_END_SECONDS = 8  # a sweep needs two for a process that ignores its signal


class HostAddress(Model):
    id: str
    pid: int
    port: int
    token: str
    protocol: int
    build: str


def installed_build() -> str:
    """Differs after any upgrade, also one that keeps the version, such as a `git pull`."""
    package = Path(cockpit_server.__file__).parent
    files = sorted((str(path), (found := path.stat()).st_size, found.st_mtime_ns) for path in package.rglob("*.py"))
    return hashlib.sha256(repr((sys.executable, files)).encode()).hexdigest()[:16]


class Locator:
    def __init__(self, home: Home) -> None:
        self._home = home

    def file_of(self, host_id: str) -> Path:
        return self._home.hosts / f"{host_id}.json"

    def running(self) -> list[HostAddress]:
        """This also clears away the files of those that have died."""
        found = []
        for path in self._home.hosts.glob("*.json"):
            if not _is_locked(path):
                path.unlink(missing_ok=True)
                continue
            with suppress(FileNotFoundError):
                found.append(HostAddress.model_validate_json(path.read_bytes()))
        return found

    def start(self, protocol: int, build: str) -> HostAddress:
        """It can be connected to at once, and reads what it is sent when it has loaded."""
        host_id, home = secrets.token_hex(6), self._home
        home.hosts.mkdir(mode=0o700, exist_ok=True)
        draft = home.hosts / "starting"
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with socket.create_server(("127.0.0.1", 0)) as listener, draft.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            descriptors = (listener.fileno(), file.fileno())
            command = [sys.executable, "-E", "-P", "-Xno_debug_ranges", "-c", _PROGRAM, str(home.path), host_id]
            pid = start_detached([*command, *map(str, descriptors)], os.environ, home.host_log, descriptors).pid
            port, token = listener.getsockname()[1], secrets.token_hex(32)
            address = HostAddress(id=host_id, pid=pid, port=port, token=token, protocol=protocol, build=build)
            file.write(address.model_dump_json())
        draft.rename(self.file_of(host_id))
        return address

    async def connect(self, address: HostAddress) -> Link:
        return Link(*await asyncio.open_connection("127.0.0.1", address.port))

    async def end(self, address: HostAddress, request: signal.Signals = FROM_A_SERVER) -> None:
        """A host ends its runs as it leaves. If it had to be killed, the caller must sweep them."""
        await asyncio.to_thread(self._end, address, request)

    def _end(self, address: HostAddress, request: signal.Signals) -> None:
        # The lock proves that the pid is still the host's.
        with suppress(FileNotFoundError, ProcessLookupError), self.file_of(address.id).open("rb") as file:
            for numbers in ((request, signal.SIGCONT), (signal.SIGKILL,)):
                for number in numbers if is_held(file.fileno()) else ():
                    os.kill(address.pid, number)
                deadline = time.monotonic() + _END_SECONDS
                while is_held(file.fileno()) and time.monotonic() < deadline:
                    time.sleep(0.01)
        self.file_of(address.id).unlink(missing_ok=True)


def _is_locked(path: Path) -> bool:
    """Any other error is raised, since a live host must not be taken for dead."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return is_held(file.fileno())
    return False
