"""Writes plain files atomically, and reports a full or read-only disk."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)


def write_whole(path: Path, text: str, mode: int = 0o600) -> None:
    """A reader, or a crash, sees all of it or none."""
    target = path.resolve()  # a dotfile manager's link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    content, draft = text.encode(), None
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(target)
    except OSError as error:
        if draft:
            Path(draft).unlink()
        raise OSError(error.errno, error.strerror, str(target)) from None


@contextmanager
def naming_disk_errors(code: Code) -> Iterator[None]:
    """Report a disk problem under `code`, since it is no bug in Cockpit."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_ERRORS:
            raise
        path = error.filename2 or error.filename  # of a copy, the target
        raise CockpitError(code, f"Cannot use {path or 'the disk'}: {error.strerror}.") from error
