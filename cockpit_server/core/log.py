"""The server's log file, written for a person. It names tasks and causes, never prompts or tokens."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from cockpit_server.protocol import limits

_SOURCES = {"cockpit_server": logging.INFO, "aiohttp": logging.WARNING, "asyncio": logging.WARNING}


class _Log(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802 - the library's name
        """On a full disk the line is lost. Standard error may be the app's screen, so nothing goes there."""
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    handler = _Log(path, maxBytes=5 * limits.MIB, backupCount=2, encoding="utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    for name, level in _SOURCES.items():
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in _SOURCES:
            logging.getLogger(name).removeHandler(handler)
        with suppress(OSError):
            handler.close()
