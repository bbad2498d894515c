"""Why the last server ended, if nobody had told it to. Clients show this, and so does the next server."""

from contextlib import suppress
from pathlib import Path

from cockpit_server.protocol.home import Home

_RESERVED_BYTES = 2048


def read(home: Home) -> str:
    with suppress(OSError):
        return home.stop_reason_file.read_text(errors="replace").strip()
    return ""


def clear(home: Home) -> None:
    """This also sets room aside, since the likeliest reason is a full disk."""
    home.stop_reason_file.unlink(missing_ok=True)
    _reserve(home).write_bytes(b" " * _RESERVED_BYTES)


def write(home: Home, reason: str) -> None:
    path = home.stop_reason_file if home.stop_reason_file.exists() else _reserve(home)
    with suppress(OSError):
        path.touch()
        with path.open("r+b") as file:  # in place, which needs no new block
            file.write(reason.encode(errors="replace")[:_RESERVED_BYTES])
            file.truncate()
        path.rename(home.stop_reason_file)


def _reserve(home: Home) -> Path:
    return home.stop_reason_file.with_suffix(".reserved")
