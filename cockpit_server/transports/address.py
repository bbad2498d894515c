"""Keeps `cli-runtime.json` in place, since no client can find the server without it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cockpit_server.core.store.files import write_whole
from cockpit_server.protocol.home import Address, Home

log = logging.getLogger(__name__)
_CHECK_SECONDS = 1


@asynccontextmanager
async def keeping_address(home: Home, address: Address) -> AsyncIterator[None]:
    """Write the file again whenever it is missing."""
    lock = home.lock.stat()

    async def keep() -> None:
        while await asyncio.sleep(_CHECK_SECONDS, True):
            with suppress(OSError):
                # A home that was removed whole stays removed, and one that was made anew is another server's.
                if not home.address_file.exists() and home.lock.stat().st_ino == lock.st_ino:
                    write_whole(home.address_file, address.model_dump_json())
                    log.warning("Wrote %s again, because it had been deleted", home.address_file.name)

    keeping = asyncio.create_task(keep())
    try:
        yield
    finally:
        keeping.cancel()
