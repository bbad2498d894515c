"""Whether a client that finds no server should wait for one.

The launcher loads this while a server is starting, perhaps in hundreds of processes at once. So it imports nothing
heavy, and repeats the file names of `home`.
"""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

RECOVERY_SECONDS = 20  # how long a call without a timeout of its own waits for the next server
SILENCE_SECONDS = 8  # a server that gives no sign of life for this long does not answer
POLL_SECONDS = 0.1
_FULL_BYTES = 1 << 20


class Outage:
    """One stretch without a server, from the moment at which a client noticed it."""

    def __init__(self, home: str | Path, deadline: float = 0) -> None:
        """`deadline` is when the caller's own timeout ends, by `time.time`."""
        self._home = Path(home)
        self._deadline = deadline
        self._began = time.monotonic()

    @property
    def is_silent(self) -> bool:
        """Whether a server holds the home without saying where it listens. A healthy one puts its address back."""
        return self._lasted >= SILENCE_SECONDS and not self._has_address and has_server(self._home)

    @property
    def reason(self) -> str:
        return stop_reason(self._home)

    def awaits_server(self, is_expected: bool = False) -> bool:
        """`is_expected` says that the caller has a reason of its own to expect one: it was cut off, for example."""
        return self.awaits_start() or (self._is_in_time and self._may_return(is_expected))

    def awaits_start(self) -> bool:
        """As `awaits_server`, but only for a server whose process exists already."""
        return self._is_in_time and has_server(self._home) and not self.is_silent

    def awaits_pipe(self) -> bool:
        """As `awaits_server`, for a task whose file IPC folder has no listener. It may be unable to read the home."""
        return self.awaits_start() or (self._is_in_time and not self.reason)

    def _may_return(self, is_expected: bool) -> bool:
        # A stop removes the address. A crash or a restart leaves it.
        return self._has_address and (is_expected or has_host(self._home)) and not self.reason

    @property
    def _lasted(self) -> float:
        return time.monotonic() - self._began

    @property
    def _is_in_time(self) -> bool:
        return self._lasted < RECOVERY_SECONDS or time.time() < self._deadline

    @property
    def _has_address(self) -> bool:
        return os.access(self._home / "cli-runtime.json", os.F_OK)


def has_server(home: Path) -> bool:
    return _is_locked(home / "server.lock")


def has_host(home: Path) -> bool:
    """A host keeps the agents while no server runs, and starts the next one unless a supervisor does."""
    with suppress(OSError):
        return any(map(_is_locked, home.glob("hosts/*.json")))
    return False


def stop_reason(home: Path) -> str:
    """Why the last server ended, if nobody had told it to."""
    with suppress(OSError):
        if reason := (home / "stop-reason.txt").read_text(errors="replace").strip():
            return reason
    with suppress(KeyError, OSError):  # a sandboxed task can see only this much
        disk = os.statvfs(os.environ["AGI_COCKPIT_IPC_DIR"])
        if disk.f_bavail * disk.f_frsize < _FULL_BYTES:
            return "The disk that holds Cockpit's files is full."
    return ""


def is_held(descriptor: int) -> bool:
    """Whether another process has locked this open file."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _is_locked(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return is_held(file.fileno())
    return False
